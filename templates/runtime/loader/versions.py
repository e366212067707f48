"""cuDNN's version numbers."""

from __future__ import annotations

Version = tuple[int, int, int]


def split_version(number: int) -> Version:
    """(major, minor, patch) of what `cudnnGetVersion` returns: 91002 is 9.10.2, 7605 is 7.6.5."""
    # cuDNN 9 widened the minor from one digit to two.
    major, rest = divmod(number, 10000 if number >= 10000 else 1000)
    minor, patch = divmod(rest, 100)
    return major, minor, patch


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
