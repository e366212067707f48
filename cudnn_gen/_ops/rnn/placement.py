"""The streams and buffers on which one call's chunks run.

Work comes as a function, and not as the body of a `with`: an interrupt can leave the generator of a
context manager suspended, and it would keep the lock.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..._adapters import libcuda
from ..._adapters.base import Stream
from ..._runtime import graph_cache
from ..._runtime.companions import Companion, companion_of
from ..._runtime.graph_cache import Calls
from ..._runtime.handles import ThreadHandle
from .call import Context

_MAX_REPLAYED_BYTES = 2**30


class Placement(NamedTuple):
    handle: ThreadHandle
    streams: list[int]  # by direction, as are the buffers
    buffers: list[int]
    companion: Companion | None = None
    replays: bool = False

    def launch(self, stream: int, method: Callable[..., Calls], *arguments: int) -> None:
        """The calls that a stage's method gives for these arguments."""
        calls = partial(method, *arguments)
        if self.replays and self.companion:
            key = (method, arguments)
            graph_cache.replay(key, calls, self.handle, stream, self.companion.stream)
        else:
            graph_cache.launch(calls, self.handle, stream)

    def side_by_side(self, work: Callable[[], None]) -> None:
        """Fork the directions' streams for it, and join them."""
        if self.companion is None or self.streams[0] == self.streams[-1]:
            return work()
        try:
            self.companion.wait_for(self.streams[0])
            return work()
        finally:
            self.companion.hold_back(self.streams[0])


class Needs(NamedTuple):
    device: int
    directions: int
    buffer_bytes: int  # of each direction
    overlaps: bool  # whether the directions may run at the same time

    def may_replay(self, is_wanted: bool) -> bool:
        return is_wanted and self.directions * self.buffer_bytes <= _MAX_REPLAYED_BYTES

    def scratch_bytes(self, replays: bool) -> int:
        """Graphs borrow their buffers. Otherwise those are part of the scratch memory."""
        return 0 if self.may_replay(replays) else self.directions * self.buffer_bytes

    def run(self, context: Context, scratch: int, work: Callable[[Placement], None]) -> None:
        handle, stream = context.handle, context.stream
        lender = context.lender if self.may_replay(context.lender is not None) else None
        in_scratch = self.may_replay(context.replays_in_scratch)
        if not (lender or in_scratch or self.overlaps):
            return work(Placement(handle, [stream] * self.directions, self._buffers(scratch)))
        is_captured = not lender and libcuda.is_capturing(stream)
        companion = companion_of(self.device, stream, is_captured)
        streams = [stream, companion.stream if self.overlaps else stream][: self.directions]
        with companion.lock:
            if not lender:
                replays = in_scratch and not is_captured
                return work(Placement(handle, streams, self._buffers(scratch), companion, replays))
            size = self.directions * self.buffer_bytes
            memory = lender.allocate(self.device, Stream(companion.stream), size)
            try:
                companion.hold_back(stream)
                buffers = self._buffers(memory.address)
                return work(Placement(handle, streams, buffers, companion, replays=True))
            finally:
                companion.wait_for(stream)
                del memory  # now, and not when an error's traceback goes

    def _buffers(self, start: int) -> list[int]:
        return [start + direction * self.buffer_bytes for direction in range(self.directions)]
