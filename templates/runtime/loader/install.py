"""Checking that an install is whole and of one release, before any of it is loaded.

The main library only forwards calls. It opens each sub-library at the first call that needs it,
and can abort the process if that fails. The core sub-library opens the engines in its turn, and
returns an error if it cannot do without one.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from ..errors import LibraryError
from .binary import Binary, read_binary
from .candidates import VARIABLE, Candidate
from .folders import (
    default_folders,
    entries,
    is_file,
    is_folder,
    newest_first,
    same_file,
    searched_first_by,
)
from .names import WINDOWS, file_name, parse_name, requested_names
from .versions import Version, dotted

REINSTALL = f"Reinstall cuDNN, or set {VARIABLE} to another install."

# The part that all others link to, in 9 and in 8. It opens further parts of its own.
_CORES = ("graph", "ops_infer")

# The release from which an install needs each engine library. A core may name one earlier: 9.20
# asks for tensor_ir, ships none, and runs without. So one that is not listed counts as optional.
_ENGINES_NEEDED_FROM = {
    "engines_precompiled": (0, 0, 0),
    "engines_runtime_compiled": (0, 0, 0),
    "heuristic": (0, 0, 0),
    "engines_tensor_ir": (9, 21, 0),
}


@dataclass(frozen=True)
class Part:
    name: str
    binary: Binary


@dataclass(frozen=True)
class Install:
    """Each of `parts` comes after those that it links to. `absent` are optional, and not there."""

    major: int
    main: Binary
    parts: tuple[Part, ...]
    version: Version | None
    absent: tuple[str, ...]

    @property
    def core(self) -> Binary:
        return next((part.binary for part in self.parts if part.name in _CORES), self.main)


def inspect(candidate: Candidate) -> Install:
    """The files that cuDNN would run on. Raises LibraryError if they do not make one release."""
    main = _read(candidate.path, find_parts=True)
    install = _assemble(candidate.major, main, main.path.parent)
    rival = _rival(install)
    if rival is None:
        return install
    if not candidate.explicit:
        # Nothing can stop cuDNN from taking those files, but a whole set of them is as good.
        with suppress(LibraryError):
            substitute = _assemble(candidate.major, main, rival.parent)
            if substitute.version == install.version and _rival(substitute) is None:
                return substitute
    raise LibraryError(
        f"Two installs of cuDNN would be mixed: {main.path} would load {rival} in place of its "
        f"own, since it asks for that name first. Set {VARIABLE} to {rival.parent}, or take that "
        "folder off the library path."
    )


def _assemble(major: int, main: Binary, folder: Path) -> Install:
    """Follow the names in the files themselves, so that a release with new parts is covered."""
    found: dict[str, Binary] = {}
    missing: set[str] = set()
    pending = [*main.parts, *_linked_parts(main)]
    while pending:
        part = pending.pop()
        if part in found or part in missing:
            continue
        if path := _locate(folder, file_name(major, part)):
            binary = found[part] = _read(path, find_parts=part in _CORES)
            pending += [*binary.parts, *_linked_parts(binary)]
        else:
            missing.add(part)
    version = _one_version([main, *(found[part] for part in sorted(found))])
    if lacking := missing & _needed(main, found.values(), version):
        names = ", ".join(file_name(major, part) for part in sorted(lacking))
        raise LibraryError(f"The cuDNN in {folder} is incomplete: it lacks {names}. {REINSTALL}")
    names_in_order = sorted(found, key=lambda part: (part not in _CORES, part))
    try:
        links = {part: _linked_parts(found[part]) for part in names_in_order}
        names_in_order = list(TopologicalSorter(links).static_order())
    except CycleError:
        pass  # The linker loads a cycle as one.
    parts = tuple(Part(part, found[part]) for part in names_in_order)
    return Install(major, main, parts, version, tuple(sorted(missing)))


def _needed(main: Binary, parts: Iterable[Binary], version: Version | None) -> set[str]:
    """All that the main library opens, all that any file links to, and the known engines."""
    linked = (name for binary in (main, *parts) for name in _linked_parts(binary))
    release = version or (0, 0, 0)
    engines = (name for name, first in _ENGINES_NEEDED_FROM.items() if release >= first)
    return {*main.parts, *linked, *engines}


def _locate(folder: Path, name: str) -> Path | None:
    """An archive that was unpacked without its links has only the fully numbered name."""
    paths = [folder / name, *newest_first(entries(folder, f"{name}.[0-9]*"))]
    return next((path for path in paths if is_file(path) and parse_name(path.name)), None)


def _read(path: Path, *, find_parts: bool) -> Binary:
    try:
        return read_binary(path, find_parts=find_parts)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise LibraryError(f"Cannot use {path}: {reason}. {REINSTALL}") from None


def _linked_parts(binary: Binary) -> list[str]:
    return [name.part for name in map(parse_name, binary.needed) if name and name.part]


def _one_version(binaries: list[Binary]) -> Version | None:
    """The release that the files agree on. Not every file tells its own."""
    known: dict[Path, Version] = {}
    for binary in binaries:
        name = parse_name(binary.path.resolve().name)
        if version := binary.version or (name.version if name else None):
            known[binary.path] = version
    if len(set(known.values())) > 1:
        files = "".join(f"\n  {path} is {dotted(version)}" for path, version in known.items())
        raise LibraryError(f"Releases of cuDNN are mixed in one install. {REINSTALL}{files}")
    return next(iter(known.values()), None)


def _rival(install: Install) -> Path | None:
    """A file of another install that cuDNN would open even with ours already loaded.

    On Linux, cuDNN 9 asks for libcudnn_ops.so.9.19.0, then .9.19, and only then .9.
    """
    if WINDOWS or install.major < 9 or install.version is None:
        return None
    places = list(filter(is_folder, searched_first_by(install.main) + default_folders()))
    for part in install.parts:
        names = requested_names(install.version, part.name)[:2]
        first = next(filter(is_file, (place / name for name in names for place in places)), None)
        if first and not same_file(first, part.binary.path):
            return first.absolute()
    return None
