"""What the history says of a symbol: since when it exists, is deprecated or is gone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._model import Api, Version
from .._model.symbols import symbols_of


@dataclass(frozen=True, slots=True)
class Lifetime:
    """Each is the first known release of which it is true."""

    since: Version
    is_as_old_as_history: bool
    deprecated: Version | None  # None unless the release being bound deprecates it
    removed: Version | None


class Releases:
    def __init__(self, declared: Api, history: Sequence[Api]) -> None:
        apis = {each.version: each for each in (*history, declared)}
        self._versions = sorted(apis)
        self._symbols = [symbols_of(apis[each]) for each in self._versions]
        self._now = self._versions.index(declared.version)

    def lifetime(self, c_name: str) -> Lifetime | None:
        """None for what no release up to this one declares, such as CUDA's own enum."""
        found = [symbols.get(c_name) for symbols in self._symbols]
        present = [index for index, symbol in enumerate(found) if symbol]
        if not present or present[0] > self._now:
            return None
        latest = max(index for index in present if index <= self._now)
        since = _run_start([each is not None for each in found], latest)
        marked = [each is not None and each.deprecated for each in found]
        return Lifetime(
            since=self._versions[since],
            is_as_old_as_history=since == 0,
            deprecated=self._versions[_run_start(marked, latest)] if marked[latest] else None,
            removed=next(iter(self._versions[present[-1] + 1 :]), None),
        )


def _run_start(holds: Sequence[bool], index: int) -> int:
    while index and holds[index - 1]:
        index -= 1
    return index
