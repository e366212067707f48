"""Chooses how a call runs, remembers that, and launches it on the right stream."""
