"""Chooses, caches and launches programs."""
