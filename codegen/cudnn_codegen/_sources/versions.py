"""Release numbers, whole or partial."""

import re
from bisect import bisect
from collections.abc import Iterable

Release = tuple[int, ...]

_EXACT_PARTS = 4
_RELEASE = re.compile(r"v?([0-9]{1,9}(?:\.[0-9]{1,9}){0,3})")


def parse_release(text: str) -> Release | None:
    """The numbers of `9`, `v9.1` or `9.19.0.56`, `()` for `latest`, and None for other text."""
    text = text.strip().lower()
    if text == "latest":
        return ()
    found = _RELEASE.fullmatch(text)
    return tuple(int(part) for part in found[1].split(".")) if found else None


def parse_exact(text: str) -> Release | None:
    """The numbers of a package's version. Stubs, dev and post releases give None."""
    release = parse_release(text)
    return release if release and is_exact(release) else None


def format_release(release: Release) -> str:
    return ".".join(map(str, release)) or "latest"


def is_exact(release: Release) -> bool:
    return len(release) == _EXACT_PARTS


def matches(release: Release, wanted: Release) -> bool:
    return release[: len(wanted)] == wanted


def nearest(wanted: Release, known: Iterable[Release]) -> list[Release]:
    """The two releases on each side of where `wanted` would be."""
    ordered = sorted(set(known))
    place = bisect(ordered, wanted)
    return ordered[max(place - 2, 0) : place + 2]
