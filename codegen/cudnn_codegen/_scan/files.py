"""Finds and reads a project's source files. A file that cannot be read costs only a warning."""

import os
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from .._errors import CodegenError
from .._text import decode
from .reading.languages import language_of

Warn = Callable[[str], None]

MAX_BYTES = 64 * 2**20
_VERSION_CONTROL = frozenset({".git", ".hg", ".svn"})
_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})


def find_sources(roots: Sequence[Path], excludes: Sequence[str], warn: Warn) -> list[Path]:
    """Each source file once, however many names it has."""
    for root in roots:
        if not os.path.exists(root):  # noqa: PTH110 - Path.exists raises on some errors
            raise CodegenError(f"cannot find {root}. Name a source file or a folder.")
    patterns = [each.removeprefix("./").rstrip("/") for each in excludes]
    found = [path for root in roots for path in _walk(root, roots, patterns, warn)]
    by_identity: dict[tuple[int, int], Path] = {}
    for path in sorted(found, key=os.path.islink):  # a file's own name comes before a link to it
        try:
            status = path.stat()
        except OSError as error:
            warn(f"skipped {path}: {error.strerror}")
            continue
        if path.is_file():  # reading a pipe or a device might never end
            by_identity.setdefault((status.st_dev, status.st_ino), path)
        else:
            warn(f"skipped {path}: it is not a regular file")
    return sorted(by_identity.values())


def read_source(path: Path, warn: Warn) -> str | None:
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                warn(f"skipped {path}: it is larger than the limit of {MAX_BYTES // 2**20} MiB")
                return None
            data = file.read()
    except OSError as error:
        warn(f"skipped {path}: {error.strerror}")
        return None
    text = decode(data)
    if "\0" in text[:4096]:
        warn(f"skipped {path}: it is a binary file")
        return None
    return text


def _walk(root: Path, roots: Sequence[Path], patterns: Sequence[str], warn: Warn) -> Iterator[Path]:
    if not root.is_dir():
        if any(_is_excluded(each, Path(), patterns) for each in (root, *root.parents[:-1])):
            return
        if language_of(root):
            yield root
        else:
            warn(f"skipped {root}: its suffix is not that of a language that scan reads")
        return
    pending = [root]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            warn(f"skipped {folder}: {error.strerror}")
            continue
        if folder != root and any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
            continue
        for entry in entries:
            path = folder / entry.name
            if entry.name in _VERSION_CONTROL or _is_excluded(path, root, patterns):
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(path)
            elif entry.is_symlink() and os.path.isdir(path):  # noqa: PTH112 - as above
                if not any(path.resolve().is_relative_to(each.resolve()) for each in roots):
                    warn(f"skipped {path}: it links to a folder elsewhere. Name it to scan it.")
            elif language_of(path):
                yield path


def _is_excluded(path: Path, root: Path, patterns: Sequence[str]) -> bool:
    if not patterns:
        return False
    below = path.relative_to(root) if path.is_relative_to(root) else path
    # The folders above `root` are no part of the project, so a pattern must spell them out.
    return any(
        (fnmatchcase(path.as_posix(), pattern) and not pattern.startswith("*"))
        or fnmatchcase(f"/{below.as_posix()}", f"*/{pattern.removeprefix('**/')}")
        for pattern in patterns
    )
