"""Finds and reads a project's files. A file that cannot be read costs only a warning."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO

from .._errors import CodegenError
from .._text import decode
from .coverage import Coverage, LeftOut
from .kinds import kind_by_name, may_be_a_program

MAX_BYTES = 64 * 2**20
_VERSION_CONTROL = frozenset({".git", ".hg", ".svn"})
_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})


class Finder:
    def __init__(self, roots: Sequence[Path], excludes: Sequence[str], coverage: Coverage) -> None:
        self._roots, self._coverage = roots, coverage
        self._patterns = [each.removeprefix("./").rstrip("/") for each in excludes]

    def files(self, *, tracked: bool) -> list[Path]:
        """Each file that may hold code once, however many names it has."""
        for root in self._roots:
            if not os.path.exists(root):  # noqa: PTH110 - Path.exists raises on some errors
                raise CodegenError(f"cannot find {root}. Name a file or a folder.")
        found: list[Path] = []
        for root in self._roots:
            if root.is_dir():
                found += self._tracked(root) if tracked else self._walk(root)
            elif not self.leaves_out(root, Path()):
                found.append(root)
        by_identity: dict[tuple[int, int], Path] = {}
        # A file's own name comes before a link to it.
        for path in sorted(dict.fromkeys(found), key=os.path.islink):
            try:
                status = path.stat()
            except OSError as error:
                self._coverage.skip(path, str(error.strerror))
                continue
            if path.is_file():  # reading a pipe or a device might never end
                by_identity.setdefault((status.st_dev, status.st_ino), path)
            else:
                self._coverage.skip(path, "it is not a regular file")
        return sorted(by_identity.values())

    def leaves_out(self, path: Path, root: Path) -> bool:
        """Whether a pattern excludes the file, or one of the folders between it and `root`."""
        if not self._patterns:
            return False
        folders = (each for each in path.parents[:-1] if each not in (root, *root.parents))
        return any(self._excludes(each, root) for each in (path, *folders))

    def _walk(self, root: Path) -> Iterator[Path]:
        pending = [root]
        while pending:
            folder = pending.pop()
            try:
                with os.scandir(folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError as error:
                self._coverage.skip(folder, str(error.strerror))
                continue
            if folder != root and any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
                self._coverage.leave_out(LeftOut.ENVIRONMENTS)
                continue
            for entry in entries:
                path = folder / entry.name
                if entry.name in _VERSION_CONTROL or self._excludes(path, root):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(path)
                elif self._may_hold_code(path, is_link=entry.is_symlink()):
                    yield path

    def _tracked(self, root: Path) -> Iterator[Path]:
        try:
            done = subprocess.run(["git", "ls-files", "-z"], cwd=root, capture_output=True)
        except OSError as error:
            raise CodegenError(f"--tracked needs git: {error.strerror}. Install it.") from error
        if done.returncode:
            said = os.fsdecode(done.stderr).strip()
            raise CodegenError(f"--tracked needs a git checkout, but in {root} git says: {said}")
        for name in filter(None, done.stdout.split(b"\0")):
            path = root / os.fsdecode(name)
            if not os.path.lexists(path) or self.leaves_out(path, root):
                continue
            if not path.is_symlink() and path.is_dir():  # a submodule is another project
                self._coverage.leave_out(LeftOut.EXCLUDED)
            elif self._may_hold_code(path, is_link=path.is_symlink()):
                yield path

    def _may_hold_code(self, path: Path, *, is_link: bool) -> bool:
        if is_link and os.path.isdir(path):  # noqa: PTH112 - as above
            if not any(path.resolve().is_relative_to(each.resolve()) for each in self._roots):
                self._coverage.skip(path, "it links to a folder elsewhere. Name it to scan it.")
            return False
        if kind_by_name(path) or may_be_a_program(path):
            return True
        self._coverage.leave_out(LeftOut.OTHER_FILES)
        return False

    def _excludes(self, path: Path, root: Path) -> bool:
        if not self._patterns:
            return False
        below = path.relative_to(root) if path.is_relative_to(root) else path
        # The folders above `root` are no part of the project, so a pattern must spell them out.
        is_excluded = any(
            (fnmatchcase(path.as_posix(), pattern) and not pattern.startswith("*"))
            or fnmatchcase(f"/{below.as_posix()}", f"*/{pattern.removeprefix('**/')}")
            for pattern in self._patterns
        )
        if is_excluded:
            self._coverage.leave_out(LeftOut.EXCLUDED)
        return is_excluded


def read_source(path: Path, coverage: Coverage) -> str | None:
    try:
        with path.open("rb") as file:
            return source_text(path, file, os.fstat(file.fileno()).st_size, coverage)
    except OSError as error:
        coverage.skip(path, str(error.strerror))
        return None


def source_text(path: Path, file: IO[bytes], size: int, coverage: Coverage) -> str | None:
    if size > MAX_BYTES:
        coverage.skip(path, f"it is larger than the limit of {MAX_BYTES // 2**20} MiB")
        return None
    text = decode(file.read())
    if "\0" in text[:4096]:
        coverage.skip(path, "it is a binary file")
        return None
    return text
