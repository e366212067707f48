"""Loading one install per major."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import LibraryError
from .names import file_name
from .process import open_library, resident
from .versions import Version, split_version


class Library(NamedTuple):
    path: str
    version: Version


_lock = threading.RLock()
_loaded: dict[int, Library] = {}


def _find(major: int, path: str | os.PathLike[str] | None) -> Path | None:
    name = file_name(major)
    entries = [path] if path else os.environ.get("CUDNN_GEN_LIBRARY", "").split(os.pathsep)
    for entry in map(Path, filter(None, entries)):
        for file in (entry / name, entry / "lib" / name, entry):
            if file.is_file() and file.name.startswith(name):
                return file.absolute()
    if path:
        return None
    wheels = (Path(folder, "nvidia/cudnn/lib", name).absolute() for folder in sys.path)
    return resident(name) or next(filter(Path.is_file, wheels), None)


def load(major: int, path: str | os.PathLike[str] | None = None) -> Library:
    with _lock:
        if major not in _loaded:
            file = _find(major, path)
            if file is None:
                raise LibraryError(f"cuDNN {major} was not found.")
            _loaded[major] = Library(str(file), split_version(open_library(file).cudnnGetVersion()))
        return _loaded[major]


def choose_major(supported: Sequence[int], path: str | os.PathLike[str] | None = None) -> int:
    for major in sorted(supported, reverse=True):
        if _find(major, path):
            return major
    raise LibraryError("cuDNN was not found.")
