"""The CUDA libraries that cuDNN uses: cuBLAS, and the NVRTC compiler."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .folders import cuda_wheel_folders, entries, searched_first_by, system_folders
from .install import Install
from .names import cuda_pattern
from .process import open_library, resident


def linked_cuda_major(install: Install) -> int | None:
    """The CUDA major of a release that links to cuBLAS, as early 8.x does, and so needs it now."""
    matches = (re.fullmatch(r"libcublas\w*\.so\.(\d+)", name) for name in install.core.needed)
    return next((int(match[1]) for match in matches if match), None)


def provide(install: Install, cuda_major: int) -> None:
    """Load from their wheels those that cuDNN would not find by its own search path.

    Many releases carry a search path that misses the wheels. A wheel goes before the system's
    copy because PyTorch, if it is imported later, needs the wheel's.
    """
    wheels = cuda_wheel_folders(install.main.path, cuda_major)
    own = searched_first_by(install.core)
    for stem in _stems(install.major):
        path = _find(stem, cuda_major, wheels)
        if path is None or resident(path.name):
            continue
        # The descriptors work without these, so a broken wheel must not stop the load.
        with suppress(OSError):
            if stem == "nvrtc" and (builtins := _find("nvrtc-builtins", cuda_major, [path.parent])):
                open_library(builtins)  # NVRTC opens it by name, and not always from its folder.
            if _find(stem, cuda_major, own) is None:
                open_library(path)


def missing(install: Install, cuda_major: int) -> list[str]:
    """Those that are nowhere to be found."""
    places = [
        *searched_first_by(install.core),
        *cuda_wheel_folders(install.main.path, cuda_major),
        *system_folders(),
    ]
    return [stem for stem in _stems(install.major) if _find(stem, cuda_major, places) is None]


def _stems(major: int) -> tuple[str, ...]:
    if major < 8:
        return ()
    return ("cublasLt", "cublas", "nvrtc") if major == 8 else ("cublasLt", "nvrtc")


def _find(stem: str, cuda_major: int, places: Iterable[Path]) -> Path | None:
    pattern = cuda_pattern(stem, cuda_major)
    found = (path for place in places for path in entries(place, pattern))
    return next((path.absolute() for path in found if ".alt." not in path.name), None)
