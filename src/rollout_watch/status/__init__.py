"""Judges objects as they change, and publishes the differences."""
