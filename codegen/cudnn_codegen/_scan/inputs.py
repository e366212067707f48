"""Hands each file, and each member of a wheel, to the reader of its kind."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from .compiled import Binary, UnreadableError, mentions_cudnn, read_binary
from .compiled.libraries import is_cudnn_file
from .coverage import Coverage, LeftOut
from .files import Finder, read_source, source_text
from .kinds import HEAD_BYTES, FileKind, kind_by_head, kind_by_name
from .project import Project
from .reading.languages import Language

MAX_MEMBER_BYTES = 8 * 2**30
# RuntimeError is for a password or an unknown compression.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class Inputs:
    def __init__(
        self, roots: Sequence[Path], excludes: Sequence[str], coverage: Coverage, *, tracked: bool
    ) -> None:
        self.project = Project(coverage)
        self.binaries: list[Binary] = []
        self._coverage, self._named = coverage, set(roots)
        self._finder = Finder(roots, excludes, coverage)
        for path in self._finder.files(tracked=tracked):
            try:
                self._add(path)
            except OSError as error:
                coverage.skip(path, error.strerror or str(error))
        self.project.finish()

    def _add(self, path: Path) -> None:
        if not (kind := kind_by_name(path)):
            with path.open("rb") as file:
                kind = kind_by_head(file.read(HEAD_BYTES))
        if isinstance(kind, Language):
            if (text := read_source(path, self._coverage)) is not None:
                self.project.add(path, kind, text)
        elif kind is FileKind.WHEEL:
            self._add_wheel(path)
        elif is_cudnn_file(path.name):
            self._coverage.leave_out(LeftOut.CUDNN_COPIES)
        elif kind is FileKind.BINARY:
            with path.open("rb") as file:
                self._add_binary(path, file)
        elif path in self._named:
            self._coverage.skip(path, "it is not a kind of file that scan reads")
        elif kind is FileKind.UNREAD and mentions_cudnn(path):
            self._coverage.skip(path, "it names cuDNN's functions, in a form that scan cannot read")
        else:
            self._coverage.leave_out(LeftOut.OTHER_FILES)

    def _add_binary(self, path: Path, file: IO[bytes]) -> None:
        try:
            self.binaries.append(read_binary(path, file))
        except UnreadableError as error:
            self._coverage.skip(path, str(error))

    def _add_wheel(self, path: Path) -> None:
        try:
            wheel = zipfile.ZipFile(path)
        except _ZIP_ERRORS as error:
            self._coverage.skip(path, f"it is a damaged wheel ({error})")
            return
        with wheel:
            for member in wheel.infolist():
                inner = Path(f"{path}/{member.filename}")
                if member.filename.endswith("/") or self._finder.leaves_out(inner, path):
                    continue
                try:
                    with wheel.open(member) as file:
                        self._add_member(inner, file, member.file_size)
                except (*_ZIP_ERRORS, OSError) as error:
                    self._coverage.skip(inner, f"it cannot be unpacked ({error})")

    def _add_member(self, path: Path, file: IO[bytes], size: int) -> None:
        """Only what runs is read. Nothing compiles the C that a wheel ships."""
        kind = kind_by_name(path) or kind_by_head(file.read(HEAD_BYTES))
        file.seek(0)
        if kind is Language.PYTHON:
            if (text := source_text(path, file, size, self._coverage)) is not None:
                self.project.add(path, kind, text)
        elif kind is not FileKind.BINARY:
            self._coverage.leave_out(LeftOut.OTHER_FILES)
        elif is_cudnn_file(path.name):
            self._coverage.leave_out(LeftOut.CUDNN_COPIES)
        elif size > MAX_MEMBER_BYTES:
            limit = f"{MAX_MEMBER_BYTES // 2**30} GiB"
            self._coverage.skip(path, f"it is larger than the limit of {limit}. Unpack the wheel.")
        else:
            # The readers seek back and forth, and each step back would inflate the member anew.
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(file, copy)
                copy.flush()
                self._add_binary(path, copy)
