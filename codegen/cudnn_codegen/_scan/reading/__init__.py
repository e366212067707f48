"""Reads one file: its code apart from comments and strings, its branches and its names."""
