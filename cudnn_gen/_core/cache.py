"""The one kind of bounded cache."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Generic, TypeVar
from weakref import WeakSet

V = TypeVar("V")
F = TypeVar("F", bound=Callable[..., Any])


class Entry(Generic[V]):
    __slots__ = ("used", "value")

    def __init__(self, value: V) -> None:
        self.value = value
        self.used = False


class Cache(Generic[V]):
    """Evicts by the clock algorithm: the oldest entry goes, unless it was used since its last turn.

    A hit takes no lock. Where the call of `get` is too slow, look in `entries` and set `used`.
    `clear_caches` empties the caches that are `clearable`.
    """

    def __init__(self, capacity: int, *, clearable: bool = False) -> None:
        self.capacity = capacity
        self.entries: dict[Hashable, Entry[V]] = {}
        self._lock = threading.RLock()  # letting go of a value can run any finalizer
        if clearable:
            with _registry_lock:
                _clearable.add(self)

    def get(self, key: Hashable) -> V | None:
        if (entry := self.entries.get(key)) is None:
            return None
        entry.used = True
        return entry.value

    def add(self, key: Hashable, value: V, *, may_evict: bool = True) -> Entry[V]:
        with self._lock:
            entries = self.entries
            while may_evict and len(entries) >= self.capacity and key not in entries:
                oldest = entries.pop(oldest_key := next(iter(entries)))
                if oldest.used:
                    oldest.used = False
                    entries[oldest_key] = oldest
            entries[key] = entry = Entry(value)
        return entry

    def get_or_make(self, key: Hashable, make: Callable[[], V]) -> V:
        """Other threads wait for `make`, and do not repeat its work."""
        with self._lock:
            value = self.get(key)
            return self.add(key, make()).value if value is None else value

    def clear(self) -> None:
        with self._lock:
            self.entries.clear()


_clearable: WeakSet[Cache[Any]] = WeakSet()
_registry_lock = threading.RLock()


def clear_all() -> None:
    with _registry_lock:
        caches = list(_clearable)
    for cache in caches:
        cache.clear()


def memoized(capacity: int) -> Callable[[F], F]:
    """For a pure function of positional arguments."""

    def decorate(function: F) -> F:
        cache: Cache[Any] = Cache(capacity)

        @wraps(function)
        def call(*arguments: Hashable) -> Any:
            entry = cache.entries.get(arguments) or cache.add(arguments, function(*arguments))
            entry.used = True
            return entry.value

        return call  # type: ignore[return-value]

    return decorate
