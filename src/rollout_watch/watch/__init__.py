"""Keeps a cache equal to the server: list, watch, resume, and the sharing of streams."""
