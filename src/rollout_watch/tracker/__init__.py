"""Judges objects as they change, tells the differences, and ends waits."""
