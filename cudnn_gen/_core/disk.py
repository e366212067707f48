"""The folder that keeps tuning results and compiled plans for later processes.

Each entry is a file of its own, put in place by a rename, so writers need no lock. A file that
cannot be read or written costs one more measurement or compilation, and nothing else.
"""

from __future__ import annotations

import hashlib
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from cudnn_bindings import v9 as cudnn


def folder() -> Path | None:
    if (named := os.environ.get("CUDNN_GEN_TUNING_CACHE")) is not None:
        return Path(named).expanduser() if named else None
    if root := os.environ.get("CUDNN_GEN_CACHE"):
        return Path(root).expanduser() / "tuning"
    import platformdirs

    return platformdirs.user_cache_path("cudnn-gen", appauthor=False) / "tuning"


@cache
def machine(device: int) -> str:
    """All that an entry depends on besides its problem."""
    from cudnn_bindings._runtime.loader.driver import query_driver

    driver = query_driver()
    assert driver is not None
    return f"{driver.gpus[device]}; cuDNN {cudnn.get_version()}; CUDA {cudnn.get_cudart_version()}"


def path_for(pattern: str, key: str) -> Path | None:
    """The pattern's `*` becomes a digest of the key."""
    name = pattern.replace("*", hashlib.sha256(key.encode()).hexdigest()[:32])
    return (place := folder()) and place / name


def write(path: Path, content: bytes) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as staging:
            (staged := Path(staging, path.name)).write_bytes(content)
            staged.replace(path)


def erase(pattern: str, keep: int = 0) -> None:
    """Delete the files that match, but for the newest `keep`."""
    with suppress(OSError):  # another process may be at it too
        paths = list(place.glob(pattern)) if (place := folder()) else []
        if keep and len(paths) > keep:
            paths.sort(key=lambda each: each.stat().st_mtime, reverse=True)
        for path in paths[keep:]:
            with suppress(OSError):
                path.unlink()
