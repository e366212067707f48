"""Finding the installs of cuDNN, in order of preference."""

from __future__ import annotations

import importlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from ..errors import LibraryError
from . import folders
from .folders import is_file, is_folder
from .isolation import isolated
from .names import file_name, parse_name
from .process import resident
from .versions import dotted

VARIABLE = "CUDNN_GEN_LIBRARY"
_PATHFINDER_MAJOR = 9
_PATHFINDER_FLOOR = (1, 7)  # its first release that knows cuDNN
_CONCEIVABLE_MAJORS = range(15, 4, -1)


class Origin(Enum):
    ARGUMENT = "the path given"
    VARIABLE = VARIABLE
    PROCESS = "this process"
    WHEEL = "wheel"
    PATHFINDER = "cuda-pathfinder"
    CONDA = "conda"
    SYSTEM = "system"


@dataclass(frozen=True)
class Candidate:
    """A main library, not yet checked."""

    path: Path
    major: int
    origin: Origin

    @property
    def explicit(self) -> bool:
        return self.origin in (Origin.ARGUMENT, Origin.VARIABLE)


def ask_pathfinder() -> str | None:
    """The main library that cuda-pathfinder finds. It can tell only by loading it."""
    try:
        found = importlib.import_module("cuda.pathfinder").load_nvidia_dynamic_lib("cudnn")
        return str(found.abs_path) if found.abs_path else None
    except Exception:  # It is optional, and its releases differ in how they say "not found".
        return None


def ask_pathfinder_apart() -> str | None:
    """The same answer, with nothing loaded into this process."""
    try:
        return isolated("cuda-pathfinder", ask_pathfinder)
    except LibraryError:
        return None  # The search goes on, and comes to the install that crashed it.


def pathfinder_advice(major: int) -> str | None:
    """What to do if cuda-pathfinder might have found this major, were it not too old."""
    try:
        version = importlib.import_module("cuda.pathfinder").__version__
    except (ImportError, AttributeError):
        return None
    numbers = tuple(map(int, re.findall(r"\d+", version)))
    if major != _PATHFINDER_MAJOR or numbers >= _PATHFINDER_FLOOR:
        return None
    return (
        f"cuda-pathfinder {version} is too old to look for cuDNN. To have it search too, run "
        f'`pip install "cuda-pathfinder>={dotted(_PATHFINDER_FLOOR)}"`.'
    )


def at_path(path: str | os.PathLike[str], origin: Origin) -> list[Candidate]:
    """What a user's file, folder or install root holds, newest major first. Never empty."""
    place = _absolute(path)
    if is_folder(place):
        found = list(_in_folders(folders.under_root(place), origin))
        problem = "holds no cuDNN library, directly or in a lib or bin folder"
    elif is_file(place):
        found = list(_from_file(place, origin))
        problem = "is not cuDNN's main library"
    else:
        found, problem = [], "does not exist or cannot be read"
    if not found:
        source = f" (from {VARIABLE})" if origin is Origin.VARIABLE else ""
        raise LibraryError(
            f"{place}{source} {problem}. Name a file such as {file_name(9)}, "
            "its folder, or the root of its install."
        )
    return found


def from_variable() -> list[Candidate]:
    return [found for place in named_places() for found in at_path(place, Origin.VARIABLE)]


def named_places() -> list[Path]:
    return [_absolute(entry) for entry in os.environ.get(VARIABLE, "").split(os.pathsep) if entry]


def discover(
    major: int | None = None, pathfinder: Callable[[], str | None] = ask_pathfinder
) -> Iterator[Candidate]:
    """The installs that the user did not name, of one major or all. Searches only as needed."""
    return (found for found in _discover(major, pathfinder) if major in (None, found.major))


def searched_folders() -> list[Path]:
    """The folders that `discover` looks in, of those that exist."""
    return list(dict.fromkeys(filter(is_folder, folders.every_folder())))


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's raises on ~unknown)


def _discover(major: int | None, pathfinder: Callable[[], str | None]) -> Iterator[Candidate]:
    for each in _CONCEIVABLE_MAJORS if major is None else (major,):
        if path := resident(file_name(each)):
            yield Candidate(path, each, Origin.PROCESS)
    yield from _in_folders(folders.wheel_folders(), Origin.WHEEL)
    if major in (None, _PATHFINDER_MAJOR) and (found := pathfinder()):
        yield from _from_file(Path(found), Origin.PATHFINDER)
    yield from _in_folders(folders.conda_folders(), Origin.CONDA)
    yield from _in_folders(folders.system_folders(), Origin.SYSTEM)


def _in_folders(places: Iterable[Path], origin: Origin) -> Iterator[Candidate]:
    for folder in dict.fromkeys(places):
        best: dict[int, Path] = {}
        for path in folders.newest_first(folders.entries(folder, "*cudnn*")):
            name = parse_name(path.name)
            if name is None or name.part or not is_file(path):
                continue
            # Where several releases share a folder, the linker's link says which is current.
            if name.major not in best or path.name == file_name(name.major):
                best[name.major] = path
        for major in sorted(best, reverse=True):
            yield Candidate(_at_home(best[major].absolute(), major), major, origin)


def _from_file(path: Path, origin: Origin) -> Iterator[Candidate]:
    name = parse_name(path.name) or parse_name(path.resolve().name)
    if name and not name.part:
        yield Candidate(_at_home(path, name.major), name.major, origin)


def _at_home(path: Path, major: int) -> Path:
    """Follow a link that stands apart from its sub-libraries, as cuDNN looks beside itself."""
    names = (parse_name(each.name) for each in folders.entries(path.parent, "*cudnn_*"))
    if any(name and name.major == major for name in names):
        return path
    target = path.resolve()
    return path if target.parent == path.parent.resolve() else target
