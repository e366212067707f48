"""Finds the headers of the cuDNN that the bindings would load, without loading it."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._errors import CodegenError
from .layouts import find_header, top_header
from .versions import parse_release

_LIBRARY_MAJOR = re.compile(r"(?:libcudnn\.so\.|cudnn64_)([0-9]+)")
_HEADER_MAJOR = re.compile(rb"#\s*define\s+CUDNN_MAJOR\s+([0-9]+)")
# Folders between an install's root and its library, as in lib/x86_64-linux-gnu and bin/12.6/x64.
_LIBRARY_FOLDERS = {"lib", "lib64", "bin"}
_MOST_FOLDERS_UP = 3
_PATHFINDER_FLOOR = "1.7"  # its first release that knows cuDNN
_LIBRARY_PATH = "PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH"


def installed_header() -> Path:
    for chosen in _listed_paths("CUDNN_GEN_LIBRARY"):
        if not chosen.exists():
            raise CodegenError(
                f"CUDNN_GEN_LIBRARY names {chosen}, which does not exist. Correct it or unset it."
            )
        return _header_of_library(chosen)
    if header := next(filter(None, _headers_in_order()), None):
        return header
    raise CodegenError(
        "no installed cuDNN headers were found. Give a release instead, such as `9` or `latest`, "
        "or install cuDNN (`pip install nvidia-cudnn-cu12`, or your system's cuDNN development "
        "package), or set CUDNN_GEN_LIBRARY to its library." + (_old_pathfinder() or "")
    )


def _listed_paths(variable: str) -> list[Path]:
    entries = filter(None, os.environ.get(variable, "").split(os.pathsep))
    return [Path(os.path.expanduser(entry)).absolute() for entry in entries]  # noqa: PTH111


def _header_of_library(path: Path) -> Path:
    """The header that belongs to a library, its folder or its install. Another would mislead."""
    # A link's target comes first: that is the install that the library belongs to.
    for place in (path.resolve(), path):
        for root in _roots(place if place.is_dir() else place.parent):
            if (header := find_header(root)) and (header := _of_major(header, _major(path))):
                return header
    raise CodegenError(
        f"the cuDNN to be loaded is {path}, but its install has no headers of that release. "
        "Give the release instead, such as 9.19, or its include folder."
    )


def _roots(folder: Path) -> Iterator[Path]:
    yield folder
    for step in [folder, *folder.parents][:_MOST_FOLDERS_UP]:
        if step.name.lower() in _LIBRARY_FOLDERS:
            yield step.parent / "include"
            return


def _major(library: Path) -> int | None:
    """The major of a library file, or the newest in a folder."""
    files = library.glob("*cudnn*") if library.is_dir() else [library.resolve(), library]
    named = (_LIBRARY_MAJOR.match(file.name) for file in files)
    return max((int(found[1]) for found in named if found), default=None)


def _of_major(header: Path, major: int | None) -> Path | None:
    """`header` or its copy for `major`. Linux packages install several majors side by side."""
    if major is None:
        return header
    version = header.with_name(header.name.replace("cudnn", "cudnn_version", 1))
    stated = _HEADER_MAJOR.search((version if version.is_file() else header).read_bytes())
    if stated and int(stated[1]) == major:
        return header
    copies = (header.parent.glob(f"{below}cudnn_v{major}.h") for below in ("", "*/"))
    return next((copy for found in copies for copy in sorted(found)), None)


def _headers_in_order() -> Iterator[Path | None]:
    """One answer for each place, in the loader's order."""
    sites = [Path(entry).absolute() for entry in sys.path]
    yield from (top_header(site / "nvidia" / "cudnn" / "include") for site in sites)
    yield from _headers_of_libraries(site / "torch" / "lib" for site in sites)
    own = [Path(sys.prefix)] if Path(sys.prefix, "conda-meta").is_dir() else []
    for prefix in own + _listed_paths("CONDA_PREFIX"):
        yield top_header(prefix / "include") or top_header(prefix / "Library" / "include")
    yield from _headers_of_libraries(_listed_paths(_LIBRARY_PATH))
    if found := _ask_pathfinder():
        yield top_header(found)
    for name in ("CUDNN_PATH", "CUDA_HOME", "CUDA_PATH"):
        yield from (find_header(root / "include") for root in _listed_paths(name))
    yield from map(find_header, _system_folders())


def _headers_of_libraries(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in filter(os.path.isdir, folders):
        if _major(folder) is not None:
            yield _header_of_library(folder)


def _ask_pathfinder() -> Path | None:
    if _old_pathfinder():
        return None
    from cuda.pathfinder import find_nvidia_header_directory

    try:
        found = find_nvidia_header_directory("cudnn")
    except RuntimeError:  # a failed search of its own must not end ours
        return None
    return Path(found) if found else None


def _old_pathfinder() -> str | None:
    """A sentence to add to an error, if another package's pin has forced an old release."""
    from cuda.pathfinder import __version__
    from packaging.version import Version

    if Version(__version__) >= Version(_PATHFINDER_FLOOR):
        return None
    return (
        f" cuda-pathfinder {__version__} is too old to look for cuDNN. To have it search too, run "
        f'`pip install "cuda-pathfinder>={_PATHFINDER_FLOOR}"`.'
    )


def _system_folders() -> list[Path]:
    if sys.platform == "win32":
        root = Path(os.environ.get("PROGRAMFILES", ""), "NVIDIA", "CUDNN")
        return sorted(root.glob("v*"), key=lambda path: parse_release(path.name) or ())[::-1]
    return [Path("/usr/local/cuda/include"), Path("/usr/local/include"), Path("/usr/include")]
