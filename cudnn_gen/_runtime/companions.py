"""Streams of our own, each of which works beside a user's stream.

A companion runs what can overlap, and gives graphs their memory. PyTorch's and CuPy's allocators
keep freed blocks apart by stream. So a block that is freed on a companion comes back at the same
address, which a graph needs, and yet the allocator can release it when memory runs short.
"""

from __future__ import annotations

import itertools
import threading

from .._adapters import libcuda
from .._core.cache import Cache

_FOR_EACH_DEVICE = 8  # more of the user's streams share them, and then take turns
_MAX_STREAMS = 256


class Companion:
    def __init__(self) -> None:
        with libcuda.beside_captures():
            self.stream, self._event = libcuda.new_stream(), libcuda.new_event()
        self.lock = threading.RLock()  # for all of one call's launches

    def wait_for(self, stream: int) -> None:
        libcuda.order(stream, self.stream, self._event)

    def hold_back(self, stream: int) -> None:
        libcuda.order(self.stream, stream, self._event)


_companions: dict[tuple[int, int, bool], Companion] = {}
_assigned: Cache[Companion] = Cache(_MAX_STREAMS)
_turns = itertools.count()


def companion_of(device: int, stream: int, is_capturing: bool) -> Companion:
    """One that joins a capture stays in it to its end, and so can serve no other stream."""

    def assign() -> Companion:
        key = (device, stream if is_capturing else next(_turns) % _FOR_EACH_DEVICE, is_capturing)
        if key not in _companions:
            _companions[key] = Companion()
        return _companions[key]

    key = (device, stream, is_capturing)
    return _assigned.get(key) or _assigned.get_or_make(key, assign)
