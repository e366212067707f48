"""Chooses, checks and loads cuDNN's shared libraries."""

from .choosing import choose_major
from .loading import Library, lack_of, load
from .versions import split_version

__all__ = ["Library", "choose_major", "lack_of", "load", "split_version"]
