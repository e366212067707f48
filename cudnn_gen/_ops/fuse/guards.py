"""Notices when something has changed that a traced function read besides its arguments.

A trace has such values in it: a global, a variable of the closure, `self.gain`, or an entry of a
dict of settings.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from numbers import Number
from types import FunctionType
from typing import Any

from .places import reachable, value_at

_CONTAINERS = (dict, list, tuple, deque)
_IGNORED = object()


class Guards:
    """It keeps no argument alive, since it reads each place from the arguments of the call."""

    def __init__(self, roots: Sequence[Any], watched: Sequence[int]) -> None:
        """The roots are the arguments and then the function. `watched` are places among them."""
        self._places = reachable(roots, watched)
        self._expected = self._summaries(roots)

    def ignore_changes(self, roots: Sequence[Any]) -> None:
        """For what the function has changed itself, which would have it traced at every call."""
        pairs = zip(self._expected, self._summaries(roots), strict=True)
        self._expected = [old if old == new else _IGNORED for old, new in pairs]

    def hold(self, roots: Sequence[Any]) -> bool:
        if not self._places or (found := self._summaries(roots)) == self._expected:
            return True
        return all(a == b or a is _IGNORED for a, b in zip(self._expected, found, strict=True))

    def _summaries(self, roots: Sequence[Any]) -> list[Any]:
        values = [*roots]
        for parent, read in self._places:
            values.append(value_at(read, values[parent]))
        return [*map(_summary, values[len(roots) :])]


def _summary(value: Any) -> Any:
    if isinstance(value, (float, int, str, bytes, frozenset, Number)):
        return type(value), value
    if isinstance(value, FunctionType):  # a new one may have the address of the last
        return id(value), value.__code__
    return id(value), len(value) if isinstance(value, _CONTAINERS) else type(value)
