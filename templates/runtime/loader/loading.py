"""Loading one checked install for each major."""

from __future__ import annotations

import ctypes
import os
import threading
from dataclasses import dataclass
from pathlib import Path

from ..errors import LibraryError
from . import companions
from .candidates import VARIABLE, Candidate
from .choosing import choose
from .folders import same_file
from .install import REINSTALL, Install, inspect
from .names import file_name, version_check_name
from .process import open_library, resident
from .versions import Version, dotted, split_version


@dataclass(frozen=True)
class Library:
    """A loaded cuDNN. `path` is absolute, and names the main library."""

    path: str
    version: Version


_lock = threading.RLock()
_loaded: dict[int, Library] = {}
_installs: dict[int, Install] = {}


def load(major: int, path: str | os.PathLike[str] | None = None) -> Library:
    """Choose, check and load a major, or return the one loaded before. Raises LibraryError."""
    if path is None and major in _loaded:
        return _loaded[major]
    with _lock:
        if path is not None or major not in _loaded:
            candidate = choose(major, path)
            _refuse_other_copy(candidate)
            if major not in _loaded:
                _installs[major] = inspect(candidate)
                _loaded[major] = load_install(_installs[major])
        return _loaded[major]


def lack_of(companion: str, major: int) -> str | None:
    """What a loaded major cannot open of one of CUDA's libraries, with the cure."""
    install = _installs[major]
    return companions.lack_of(companion, install, query(install, "cudnnGetCudartVersion") // 1000)


def load_install(install: Install) -> Library:
    """Load every part now, by its absolute path.

    The linker answers a later request for the same name with the copy it already has, so no
    search path can then slip in a part of another release, however late cuDNN asks for it.
    """
    _refuse_foreign_parts(install)
    if linked := companions.linked_cuda_major(install):
        companions.provide(install, linked)
    handles = [_open(part.binary.path, install) for part in install.parts]
    for part, handle in zip(install.parts, handles, strict=True):
        check = getattr(handle, version_check_name(part.name), None)
        if check is not None and check() != 0:
            raise LibraryError(
                f"Releases of cuDNN are mixed in one install: {part.binary.path} is not of the "
                f"same release as the files that it uses, such as {install.core.path}. {REINSTALL}"
            )
    # The main library comes last, so that a refused install is not taken for the resident copy.
    version = split_version(query(install, "cudnnGetVersion"))
    if version[0] != install.major:
        raise LibraryError(
            f"{install.main.path} is cuDNN {dotted(version)}, not {install.major}. "
            f"A link cannot turn one major into another. {REINSTALL}"
        )
    companions.provide(install, query(install, "cudnnGetCudartVersion") // 1000)
    return Library(str(install.main.path), version)


def query(install: Install, name: str) -> int:
    """Call one of the functions that report a version."""
    main = _open(install.main.path, install)
    if not (hasattr(main, name) and hasattr(_open(install.core.path, install), name)):
        raise LibraryError(f"{install.core.path} is not cuDNN: it lacks {name}. {REINSTALL}")
    function = main[name]
    function.restype = ctypes.c_size_t
    return int(function())


def _open(path: Path, install: Install) -> ctypes.CDLL:
    try:
        return open_library(path)
    except OSError as error:
        reason = str(error).removeprefix(f"{path}: ")
        if "undefined symbol" in reason:
            cure = f"It is likely of another release than {install.core.path}. {REINSTALL}"
        elif "libcublas" in reason:
            cure = "Install cuBLAS: pip brings it with cuDNN unless told --no-deps."
        else:
            cure = "If that names a library that is missing, install it. Otherwise reinstall cuDNN."
        raise LibraryError(f"Could not load {path}: {reason}. {cure}") from None


def _refuse_other_copy(candidate: Candidate) -> None:
    present = resident(file_name(candidate.major))
    if present and not same_file(present, candidate.path):
        raise LibraryError(
            f"Cannot load {candidate.path} ({candidate.origin.value}): {present} is already in "
            f"this process, which can hold only one cuDNN {candidate.major}. Use that copy, or "
            "load yours before anything else loads cuDNN, as importing PyTorch does."
        )


def _refuse_foreign_parts(install: Install) -> None:
    foreign = [
        f"\n  {present} is loaded, in place of {part.binary.path}"
        for part in install.parts
        if (present := resident(file_name(install.major, part.name)))
        and not same_file(present, part.binary.path)
    ]
    if foreign:
        raise LibraryError(
            "Two installs of cuDNN would be mixed: this process already holds part of another. "
            f"Restart with that one off the library path, or with {VARIABLE} set to it."
            + "".join(foreign)
        )
