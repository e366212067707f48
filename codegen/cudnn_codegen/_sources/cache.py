"""The cache: folders that appear whole or not at all."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from .._errors import CodegenError
from .messages import note

_FORMAT = 1
_INVENTORY = ".inventory.json"


def cache_dir() -> Path:
    """The user's cache folder for this tool, or `CUDNN_GEN_CACHE`."""
    if chosen := os.environ.get("CUDNN_GEN_CACHE"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("cudnn-gen", appauthor=False)


def shelf(kind: str) -> Path:
    """The folder that holds the entries of one kind."""
    return cache_dir() / f"v{_FORMAT}" / kind


def is_whole(entry: Path) -> bool:
    """Whether `entry` still has all its files. Disk cleaners delete them one by one."""
    try:
        recorded = json.loads((entry / _INVENTORY).read_bytes())
        return all((entry / name).stat().st_size == size for name, size in recorded.items())
    except (OSError, ValueError, AttributeError):
        return False


def ensure(entry: Path, fill: Callable[[Path], None]) -> Path:
    """Returns `entry`, first making it from an empty folder that `fill` writes its files into."""
    if is_whole(entry):
        return entry
    from filelock import FileLock, Timeout

    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(entry.with_name(f".{entry.name}.lock"))
        try:
            lock.acquire(timeout=2)
        except Timeout:
            note(f"Waiting for another run that is fetching {entry.name}")
            lock.acquire()
        try:
            if not is_whole(entry):
                _build(entry, fill)
        finally:
            lock.release()
    except OSError as error:
        raise CodegenError(
            f"cannot write to the cache in {cache_dir()}: {error.strerror or error}. "
            "Make room there, or set CUDNN_GEN_CACHE to a folder that you can write to."
        ) from error
    return entry


def _build(entry: Path, fill: Callable[[Path], None]) -> None:
    # The lock makes one name enough, so the next run clears what a killed run left.
    draft = entry.with_name(f".{entry.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir()
        fill(draft)
        sizes = {file.name: file.stat().st_size for file in sorted(draft.iterdir())}
        (draft / _INVENTORY).write_text(json.dumps(sizes), encoding="ascii")
        for file in draft.iterdir():
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        shutil.rmtree(entry, ignore_errors=True)
        draft.rename(entry)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
