"""Compares rendered files with a folder, and writes them whole or not at all."""

from __future__ import annotations

import difflib
import hashlib
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from .._errors import CodegenError
from .manifest import NAME, UNFINISHED, Manifest

_STAGING = ".cudnn-gen-staging"
_DIFF_LINES = 20


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """One run at a time for each output folder. The lock lies elsewhere, to keep that clean."""
    from filelock import FileLock, Timeout

    key = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:24]
    lock = FileLock(Path(tempfile.gettempdir()) / f"cudnn-gen-{key}.lock")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another run to finish with {folder}.", file=sys.stderr)
        held = lock.acquire()
    with held:
        yield


def drift(folder: Path, files: Mapping[str, str], before: Manifest, after: Manifest) -> list[str]:
    """How the folder differs from what would be written, as text for a person."""
    found = [f"{folder / name}: no longer generated" for name in sorted(before.files - after.files)]
    for name, text in sorted({**files, NAME: after.text()}.items()):
        path = folder / name
        if not path.is_file():
            found.append(f"{path}: missing")
        # A checkout on Windows may have changed the line ends.
        elif (actual := path.read_text(encoding="utf-8", errors="replace")) != text:
            lines = list(
                difflib.unified_diff(
                    actual.splitlines(), text.splitlines(), "on disk", "generated", lineterm="", n=1
                )
            )
            more = ["..."] * (len(lines) > _DIFF_LINES)
            found.append("\n  ".join([f"{path}: differs", *lines[:_DIFF_LINES], *more]))
    return found


def write(folder: Path, files: Mapping[str, str], before: Manifest, after: Manifest) -> int:
    """Make the folder hold `files` and drop what `after` no longer owns. Returns the changes."""
    contents = {name: text.encode() for name, text in files.items()}
    _refuse_foreign(folder, {NAME, *contents, *before.files}, before.files | {NAME})
    shutil.rmtree(folder / _STAGING, ignore_errors=True)  # left by a run that was killed
    changed = {
        name: data
        for name, data in (contents | {NAME: after.text().encode()}).items()
        if not (folder / name).is_file() or (folder / name).read_bytes() != data
    }
    stale = [name for name in sorted(before.files - after.files) if (folder / name).is_file()]
    if not changed and not stale:
        return 0
    # Until the last step the manifest claims old and new files alike and vouches for no major,
    # so that after a kill the next run may replace any file, and regenerates every major.
    unfinished = {n: replace(origin, generator=UNFINISHED) for n, origin in before.majors.items()}
    interim = Manifest(unfinished, before.files | after.files).text().encode()
    final = changed.pop(NAME, after.text().encode())
    steps = [(NAME, interim), *changed.items(), *((name, None) for name in stale), (NAME, final)]
    transaction = _Transaction(folder)
    try:
        transaction.run(steps)
    except OSError as error:
        state = "Run this again to mend it." if transaction.undo else "It is left as it was."
        raise CodegenError(f"cannot write {folder}: {error.strerror or error}. {state}") from error
    for name in stale:
        with suppress(OSError):  # it holds other files
            (folder / name).parent.rmdir()
    return len(changed) + len(stale)


def _refuse_foreign(folder: Path, names: Set[str], owned: Set[str]) -> None:
    foreign = set()
    for name in names:
        path = folder / name
        if path.is_symlink() or path.is_dir() or (path.exists() and name not in owned):
            foreign.add(path)
        parents = (folder / each for each in Path(name).parents[:-1])
        foreign |= {each for each in parents if each.is_symlink() or each.is_file()}
    if foreign:
        listed = "".join(f"\n  {path}" for path in sorted(foreign)[:10])
        raise CodegenError(
            f"cudnn-gen did not write these, and will not overwrite them:{listed}\n"
            "Move them away, or choose another --out."
        )


class _Transaction:
    """Stages every file first, then renames them into place, and undoes that on any failure."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.staging = folder / _STAGING
        self.made_folders: list[Path] = []
        self.undo: list[tuple[Path, Path | None]] = []

    def run(self, steps: list[tuple[str, bytes | None]]) -> None:
        try:
            self._make_folder(self.staging)
            for index, (_, data) in enumerate(steps):
                if data is not None:
                    (self.staging / f"{index}.new").write_bytes(data)
            for index, (name, data) in enumerate(steps):
                self._swap(self.folder / name, index, remove=data is None)
        except BaseException:
            self._roll_back()
            raise
        shutil.rmtree(self.staging, ignore_errors=True)

    def _swap(self, path: Path, index: int, *, remove: bool) -> None:
        self._make_folder(path.parent)
        backup = self.staging / f"{index}.old" if path.exists() else None
        if backup:
            shutil.copy2(path, backup)
        self.undo.append((path, backup))
        if remove:
            path.unlink()
        else:
            (self.staging / f"{index}.new").replace(path)

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            self.made_folders.append(folder)
            folder.mkdir(exist_ok=True)

    def _roll_back(self) -> None:
        # Stopping at a failure leaves the interim manifest, with which the next run can go on.
        with suppress(OSError):
            while self.undo:
                path, backup = self.undo[-1]
                backup.replace(path) if backup else path.unlink(missing_ok=True)
                self.undo.pop()
        shutil.rmtree(self.staging, ignore_errors=True)
        for folder in reversed(self.made_folders):
            with suppress(OSError):
                folder.rmdir()
