"""Takes releases into a history file."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from .. import _sources
from .._errors import CodegenError
from .._load import api_of
from .._model import Api
from .._text import write_atomically
from .read import read_history
from .write import history_text


def add_releases(path: Path, wanted: Sequence[str]) -> list[str]:
    """Parses the `wanted` releases into the history, or else all that can be had and it lacks.

    Returns the releases that were new or had changed. If one fails, the file stays as it was.
    """
    for name in wanted:
        if _sources.parse_release(name) is None:
            raise CodegenError(f"{name} is not a release. Give one such as 9.19, or latest.")
    known = _existing(path)
    parsed = {}
    for name in wanted or [each for each in _sources.list_releases() if each not in known]:
        source = _sources.resolve(name)
        assert source.release, "a source that names a release knows its exact number"
        parsed[source.release] = api_of(source)
    changed = [release for release, api in parsed.items() if known.get(release) != api]
    if changed:
        # Read again under a lock, so that what another run added meanwhile is kept.
        with FileLock(_sources.cache_dir() / "history.lock"):
            write_atomically(path, history_text(_existing(path) | parsed))
    return changed


def _existing(path: Path) -> dict[str, Api]:
    return read_history(path) if path.exists() else {}
