"""Remembers what tuning has found, in this process and on disk.

Each finding is a file of its own, put in place by a rename, so writers need no lock. A file that
cannot be read or written costs one more measurement, and nothing else.
"""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from cudnn_bindings import v9 as cudnn

from .._core.cache import Cache

_FORMAT = 5  # also raise it when a route's name comes to mean other steps, or the tuner changes
_MAX_REMEMBERED = 4096
_MAX_FILE_BYTES = 2**16
_remembered: Cache[Any] = Cache(_MAX_REMEMBERED, clearable=True)


def folder() -> Path | None:
    if (named := os.environ.get("CUDNN_GEN_TUNING_CACHE")) is not None:
        return Path(named).expanduser() if named else None
    if root := os.environ.get("CUDNN_GEN_CACHE"):
        return Path(root).expanduser() / "tuning"
    import platformdirs

    return platformdirs.user_cache_path("cudnn-gen", appauthor=False) / "tuning"


@cache
def _machine(device: int) -> str:
    from cudnn_bindings._runtime.loader.driver import query_driver

    driver = query_driver()
    assert driver is not None
    return f"{driver.gpus[device]}; cuDNN {cudnn.get_version()}; CUDA {cudnn.get_cudart_version()}"


def key(device: int, *problem: object) -> str:
    """Each part must have a `repr` that says all about it, and is the same in every process."""
    return f"{_machine(device)}; {problem!r}"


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
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as staging:
                (staged := Path(staging, path.name)).write_text(text, encoding="utf-8")
                staged.replace(path)


def erase() -> None:
    """Delete the files of this format and earlier ones, and no other."""
    for path in ((place := folder()) and place.glob(f"tuned-[1-{_FORMAT}]-*.json")) or ():
        with suppress(OSError):
            path.unlink()


def _path(key: str) -> Path | None:
    name = f"tuned-{_FORMAT}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
    return (place := folder()) and place / name
