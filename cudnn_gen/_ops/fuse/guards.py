"""Notices when something has changed that a traced function read besides its arguments.

A trace has such values in it: a global, a variable of the closure, `self.gain`, or an entry of a
dict of settings.
"""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Sequence
from numbers import Number
from types import FunctionType
from typing import Any

from .places import UNREADABLE, reachable, value_at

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
        pairs = zip(self._expected, found, strict=True)
        return all(old == new or old is _IGNORED or new is UNREADABLE for old, new in pairs)

    def _summaries(self, roots: Sequence[Any]) -> list[Any]:
        values = [*roots]
        for parent, read in self._places:
            values.append(value_at(read, values[parent]))
        return [*map(_summary, values[len(roots) :])]


def _summary(value: Any) -> Any:
    if isinstance(value, (float, int, str, bytes, frozenset, Number)):
        return type(value), value
    if value is UNREADABLE:
        return value
    # A new object may have the address of the last, so the address alone does not do. It comes
    # first, lest two objects be compared with their own `==`.
    if isinstance(value, FunctionType):
        return id(value), value.__code__
    if isinstance(value, _CONTAINERS):  # its entries are watched
        return id(value), len(value)
    if type(value).__weakrefoffset__:
        return id(value), weakref.ref(value)
    # Slots are watched too, and may hold a model's weights. All else is kept, as is its address.
    return id(value), type(value) if hasattr(type(value), "__slots__") else value
