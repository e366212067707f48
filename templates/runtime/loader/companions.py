"""The CUDA libraries that cuDNN uses: cuBLAS, and the NVRTC compiler."""

from __future__ import annotations

import mmap
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .folders import cuda_wheel_folders, entries, searched_first_by, system_folders
from .install import Install
from .names import cuda_pattern
from .process import open_library, opens, resident

# By the name that overlays use: the start of its files' names, and its wheel.
_REQUIRABLE = {"cuBLAS": ("cublas", "nvidia-cublas")}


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


def lack_of(companion: str, install: Install, cuda_major: int) -> str | None:
    """None once cuDNN is sure to get all that it asks for of `companion`."""
    prefix, wheel = _REQUIRABLE[companion]
    for stem in _stems(install.major):
        name = cuda_pattern(stem, cuda_major).replace("*", "")
        if not stem.startswith(prefix) or resident(name):
            continue
        own = _find(stem, cuda_major, searched_first_by(install.core))
        places = [*cuda_wheel_folders(install.main.path, cuda_major), *system_folders()]
        # The bare name leaves the choice to the linker, as cuDNN does.
        paths = filter(None, [own, Path(name), _find(stem, cuda_major, places)])
        if not any(map(opens, paths)) and _asks_for(install, name):
            return (
                f"cannot load {name}. Install it with "
                f'`pip install "{requirement(wheel, cuda_major)}"`, '
                "or put its folder on the library path."
            )
    return None


def requirement(wheel: str, cuda_major: int) -> str:
    """What to give pip for one of CUDA's wheels. From CUDA 13 on, they have no suffix."""
    return f"{wheel}-cu{cuda_major}" if cuda_major < 13 else f"{wheel}=={cuda_major}.*"


def _asks_for(install: Install, name: str) -> bool:
    """Some builds have the library compiled in, and then no part holds its file's name."""
    paths = (part.binary.path for part in install.parts)
    for path in sorted(paths, key=lambda each: each.stat().st_size):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data.find(name.encode()) >= 0:
                return True
    return False


def _stems(major: int) -> tuple[str, ...]:
    if major < 8:
        return ()
    return ("cublasLt", "cublas", "nvrtc") if major == 8 else ("cublasLt", "nvrtc")


def _find(stem: str, cuda_major: int, places: Iterable[Path]) -> Path | None:
    pattern = cuda_pattern(stem, cuda_major)
    found = (path for place in places for path in entries(place, pattern))
    return next((path.absolute() for path in found if ".alt." not in path.name), None)
