"""Remembers what tuning has found, in this process and on disk."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._core import disk
from .._core.cache import Cache

_FORMAT = 6  # also raise it when a route's name comes to mean other steps, or the tuner changes
_MAX_REMEMBERED = 4096
_MAX_FILE_BYTES = 2**16
_remembered: Cache[Any] = Cache(_MAX_REMEMBERED, clearable=True)


def key(device: int, *problem: object) -> str:
    """Each part must have a `repr` that says all about it, and is the same in every process."""
    return f"{disk.machine(device)}; {problem!r}"


def recall(key: str) -> Any:
    """What was remembered, or None. From disk it is untrusted JSON, for the caller to check."""
    if (known := _remembered.get(key)) is None and (path := _path(key)):
        with (
            suppress(OSError, ValueError, TypeError, KeyError, RecursionError),
            path.open("rb") as file,
        ):
            stored = json.loads(file.read(_MAX_FILE_BYTES))
            if (stored["format"], stored["key"]) == (_FORMAT, key):
                return stored["choice"]
    return known


def remember(key: str, choice: object) -> None:
    text = json.dumps({"format": _FORMAT, "key": key, "choice": choice})
    _remembered.add(key, json.loads(text)["choice"])
    if path := _path(key):
        disk.write(path, text.encode())


def erase() -> None:
    """Delete the files of this format and earlier ones, and no other."""
    disk.erase(f"tuned-[1-{_FORMAT}]-*.json")


def _path(key: str) -> Path | None:
    return disk.path_for(f"tuned-{_FORMAT}-*.json", key)
