"""Turns a SOURCE of the command line into headers on disk, or a model file.

Importing this is cheap. Network clients and decompressors load only when they have work to do.
"""

from .cache import cache_dir
from .releases import list_releases
from .source import Source, resolve
from .versions import parse_release

__all__ = ["Source", "cache_dir", "list_releases", "parse_release", "resolve"]
