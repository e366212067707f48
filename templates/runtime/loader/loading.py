"""Loading one checked install for each major."""

from __future__ import annotations

import ctypes
import os
import re
import threading
from dataclasses import dataclass
from pathlib import Path

from ..errors import LibraryError
from . import companions, driver
from .candidates import VARIABLE, Candidate
from .choosing import choose
from .folders import is_file, same_file, searched_by
from .install import REINSTALL, Install, Part, inspect
from .names import DRIVER, file_name, requested_names, version_check_name
from .process import open_library, opens, resident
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


def check_releases(major: int) -> None:
    """Have a loaded major's parts compare their releases. Starts CUDA on the current GPU."""
    run_version_checks(_installs[major])


def load_install(install: Install) -> Library:
    """Load every part now, by its absolute path. This does not start CUDA.

    The linker answers a later request for the same name with the copy it already has, so no
    search path can then slip in a part of another release, however late cuDNN asks for it.
    """
    _refuse_foreign_parts(install)
    if linked := companions.linked_cuda_major(install):
        companions.provide(install, linked)
    unloaded = [part.name for part in install.parts if _open_part(part, install) is None]
    for name in (*install.absent, *unloaded):
        _refuse_stand_in(install, name)
    if not driver.is_installed():  # With one, the checks wait for the first handle.
        run_version_checks(install)
    # The main library comes last, so that a refused install is not taken for the resident copy.
    version = split_version(query(install, "cudnnGetVersion"))
    if version[0] != install.major:
        raise LibraryError(
            f"{install.main.path} is cuDNN {dotted(version)}, not {install.major}. "
            f"A link cannot turn one major into another. {REINSTALL}"
        )
    companions.provide(install, query(install, "cudnnGetCudartVersion") // 1000)
    return Library(str(install.main.path), version)


def run_version_checks(install: Install) -> None:
    """cuDNN's own checks, which also cover parts that state no release. They start CUDA."""
    for part in install.parts:
        check = getattr(_open_part(part, install), version_check_name(part.name), None)
        if check is not None and check() != 0:
            raise LibraryError(
                f"Releases of cuDNN are mixed in one install: {part.binary.path} is not of the "
                f"same release as the files that it uses, such as {install.core.path}. {REINSTALL}"
            )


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
        raise _load_error(path, install, error) from None


def _open_part(part: Part, install: Install) -> ctypes.CDLL | None:
    """None for an engine library that links to the driver, as in 9.28, where there is none."""
    try:
        return open_library(part.binary.path)
    except OSError as error:
        if str(error).startswith(f"{DRIVER}:") and part.name not in install.main.parts:
            return None
        raise _load_error(part.binary.path, install, error) from None


def _load_error(path: Path, install: Install, error: OSError) -> LibraryError:
    reason = str(error).removeprefix(f"{path}: ")
    if DRIVER in reason or re.search("undefined symbol: cu[A-Z]", reason):
        cure = "Install or update the NVIDIA driver."
    elif "undefined symbol" in reason:
        cure = f"It is likely of another release than {install.core.path}. {REINSTALL}"
    elif "libcublas" in reason:
        cure = "Install cuBLAS: pip brings it with cuDNN unless told --no-deps."
    else:
        cure = "If that names a library that is missing, install it. Otherwise reinstall cuDNN."
    return LibraryError(f"Could not load {path}: {reason}. {cure}")


def _refuse_stand_in(install: Install, part: str) -> None:
    """cuDNN will search for a part that we could not load, and take the first file that links.

    Only loading a file tells whether it links. One that does not is harmless, and common.
    """
    version = install.version or (install.major, 0, 0)
    for name in requested_names(version, part):
        paths = (folder / name for folder in searched_by(install.core))
        path = resident(name) or next(filter(is_file, paths), None)
        if path and opens(path):
            raise LibraryError(
                f"Two installs of cuDNN would be mixed: {install.core.path} has no usable "
                f"{file_name(install.major, part)} beside it, and would load {path.absolute()}. "
                f"Upgrade this cuDNN, set {VARIABLE} to the other, or take the other off the "
                "library path. Then restart."
            )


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
