"""The API of every known release, packaged so that no headers are needed.

`python -m cudnn_codegen._history [RELEASE...]` takes in new ones.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from .._errors import CodegenError
from .._model import Api
from .layout import release_key
from .read import read_history

__all__ = ["all_apis", "api", "find", "releases"]

PATH = Path(__file__).with_name("history.txt")


def releases() -> tuple[str, ...]:
    """Exact package versions, such as `9.1.0.70`, oldest first."""
    return tuple(_packaged())


def api(release: str) -> Api:
    """What the headers of one of `releases()` declare, without locations."""
    if release not in _packaged():
        raise CodegenError(
            f"the history has no cuDNN {release}. It runs from {releases()[0]} to {releases()[-1]}."
        )
    return _packaged()[release]


def find(prefix: tuple[int, ...]) -> str | None:
    """The newest release whose number starts with `prefix`."""
    matches = (each for each in reversed(releases()) if release_key(each)[: len(prefix)] == prefix)
    return next(matches, None)


@cache
def all_apis() -> tuple[Api, ...]:
    """One for each of `releases()`. A declaration that did not change is one object in all."""
    return tuple(_packaged().values())


@cache
def _packaged() -> Mapping[str, Api]:
    return read_history(PATH)
