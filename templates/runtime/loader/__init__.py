"""Chooses, checks and loads cuDNN's shared libraries."""

from .choosing import choose_major
from .loading import Library, check_releases, lack_of, load
from .versions import split_version

__all__ = ["Library", "check_releases", "choose_major", "lack_of", "load", "split_version"]
