"""A bounded cache whose hits cost one dict look-up."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import Generic, Protocol, TypeVar


class Entry(Protocol):
    used: bool  # set on each hit


E = TypeVar("E", bound=Entry)


class Cache(Generic[E]):
    """Evicts the oldest entry that has not been used since eviction last passed it."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.entries: dict[Hashable, E] = {}
        self._lock = threading.RLock()

    def add(self, key: Hashable, entry: E, *, may_evict: bool = True) -> None:
        with self._lock:
            entries = self.entries
            while may_evict and len(entries) >= self.capacity:
                oldest = entries.pop(oldest_key := next(iter(entries)))
                if oldest.used:
                    oldest.used = False
                    entries[oldest_key] = oldest
            entries[key] = entry

    def clear(self) -> None:
        with self._lock:
            self.entries.clear()
