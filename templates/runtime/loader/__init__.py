"""Chooses, checks and loads cuDNN's shared libraries."""

from .choosing import choose_major
from .loading import Library, load
from .versions import split_version

__all__ = ["Library", "choose_major", "load", "split_version"]
