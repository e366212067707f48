"""Captures operations as a CUDA graph."""

from __future__ import annotations

import gc
import operator
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Generic, TypeVar

from .._arrays import core, imported_frameworks
from .._arrays.base import DEFAULT_STREAM, Runtime, Stream
from .._checks.common import integer
from . import lifetimes
from .handles import lane_for, require_gpu, this_thread
from .recording import Recording, recording

T = TypeVar("T")


class Replay(Generic[T]):
    """Call it to run the graph, on the current stream. Each call returns the same arrays."""

    def __init__(
        self, result: T, launch: Callable[[], None], runtime: Runtime, device: int, noted: Recording
    ) -> None:
        self._result, self._launch, self._noted = result, launch, noted
        self._runtime, self._device = runtime, device
        self._last_stream: Stream | None = None
        # The runtime's own arrays are on its current stream. These may be on any other.
        self._foreign = [pair for pair in noted.arrays.values() if pair[0] is not runtime]  # type: ignore[comparison-overlap]
        self._readers = [r for f, array in noted.arrays.values() if (r := f.address_reader(array))]
        self._addresses = list(map(operator.call, self._readers))

    def __call__(self) -> T:
        if this_thread.recording:
            raise ValueError("a replay cannot be part of another capture; call its function there")
        require_gpu()
        if list(map(operator.call, self._readers)) != self._addresses:
            raise ValueError(
                "the storage of a captured tensor has been resized, which moves it; capture again"
            )
        stream = self._last_stream = self._runtime.current_stream(self._device)
        if not self._foreign:
            self._launch()
            return self._result
        with self._runtime.session(self._device, stream) as session:
            streams = (framework.stream_of(array) for framework, array in self._foreign)
            others = {each.address: each for each in streams if each.address != stream.address}
            for other in others.values():
                session.wait_for(other)
            self._launch()
            for other in others.values():
                session.record(stream).hold_back(other)
        for framework, array in self._foreign:
            framework.note_update(array, stream)
        return self._result

    def __del__(self, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        """The last replay may still be running on the plans and buffers."""
        if self._last_stream is not None and not exiting():
            with suppress(Exception):  # such as in a forked child, where nothing runs
                require_gpu()
                with self._runtime.session(self._device, self._last_stream) as session:
                    kept = (self._launch, self._noted)
                    if session.is_capturing():
                        lifetimes.pin(kept)
                    else:
                        lifetimes.hold_until(session.record(self._last_stream), kept)


def capture(function: Callable[[], T], *, warmup: int = 1) -> Replay[T]:
    """Capture the GPU work of `function` as a CUDA graph over the arrays that it uses.

    It first really runs `warmup` times, to plan and tune, with every effect that it has: running
    statistics move, `beta` accumulates, dropout advances. The capture itself runs nothing. To
    change an input, write into its array.
    """
    if this_thread.recording and this_thread.recording.stream:
        raise ValueError("captures cannot be nested; call the inner function directly")
    warmup, seen = integer(warmup, "warmup", 0), Recording()
    require_gpu()
    with recording(seen):
        for _ in range(warmup):
            function()
    frameworks = [f for f in imported_frameworks() if f in seen.frameworks or not seen.frameworks]
    runtime, *followers = [each.runtime() for each in frameworks] or [core.RUNTIME]
    device = next(iter(seen.devices)) if seen.devices else runtime.current_device()
    with runtime.session(device, DEFAULT_STREAM) as session:
        lane_for(session)  # a handle cannot be made during the capture

    def enqueue(stream: Stream) -> tuple[T, Recording]:
        noted = Recording(stream)
        noted.devices.add(device)
        noted.keep(function)  # and so what only the framework's own calls in it read
        with ExitStack() as stack, recording(noted):
            for each in (runtime, *followers):
                noted.keep(stack.enter_context(each.following(device, stream)))
            return function(), noted

    # A collection could destroy a plan or another graph in the middle of the capture.
    collecting = gc.isenabled()
    try:
        gc.disable()
        (result, noted), launch = runtime.capture(device, enqueue)
    finally:
        if collecting:
            gc.enable()
    return Replay(result, launch, runtime, device, noted)
