"""Chooses, checks and loads the cuDNN shared libraries."""

from .loading import Library, choose_major, load
from .versions import split_version

__all__ = ["Library", "choose_major", "load", "split_version"]
