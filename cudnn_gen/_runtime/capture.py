"""Captures operations as a CUDA graph."""

from __future__ import annotations

import gc
import operator
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Generic, TypeVar

from .._adapters import cuda_core
from .._adapters.base import DEFAULT_STREAM, Runtime, Stream
from .._adapters.driver import require_gpu
from .._adapters.imported import imported_frameworks
from .._core.checks import integer
from . import lifetimes
from .capture_state import CaptureState, captured_stream, current, noting_in
from .handles import handle_for

T = TypeVar("T")


class Replay(Generic[T]):
    """A captured CUDA graph, which `capture` makes. It keeps its arrays and plans alive.

    Examples:
        >>> x = cg.to_device(np.zeros(2))
        >>> replay = cg.capture(lambda: cg.softmax(x))
        >>> replay() is replay()
        True
    """

    def __init__(
        self,
        result: T,
        launch: Callable[[], None],
        runtime: Runtime,
        device: int,
        noted: CaptureState,
    ) -> None:
        self._result, self._launch, self._noted = result, launch, noted
        self._runtime, self._device = runtime, device
        self._last_stream: Stream | None = None
        # The runtime's own arrays are on its current stream. These may be on any other.
        self._foreign = [pair for pair in noted.arrays.values() if pair[0] is not runtime]  # type: ignore[comparison-overlap]
        self._readers = [r for f, array in noted.arrays.values() if (r := f.address_reader(array))]
        self._addresses = list(map(operator.call, self._readers))

    def __call__(self) -> T:
        """Launch the graph on the current stream, without waiting for it.

        Returns:
            What the captured function returned. These are the same arrays at every call, so each
                replay overwrites the results of the one before.

        Raises:
            ValueError: If the storage of a captured tensor has been resized, or inside `capture`.
        """
        if current.state:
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
            streams = (s for f, a in self._foreign for s in (f.stream_of(a), *f.readers_of(a)))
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

    Replaying the graph costs one launch, however many operations it holds. To change an input,
    write into its array.

    Args:
        function: It takes no arguments, and works on one GPU, on PyTorch's or CuPy's arrays or on
            `DeviceArray`s. It may call those frameworks too, but must not wait for the GPU.
        warmup: How often it really runs first, to plan and tune. Those runs have every effect:
            running statistics move, `beta` accumulates, and dropout advances. The capture itself
            runs nothing.

    Returns:
        The graph. Calling it returns what `function` did.

    Raises:
        ValueError: If `function` uses another kind of array or several GPUs, or if captures are
            nested.

    Examples:
        >>> x = cg.to_device(np.zeros(2))
        >>> replay = cg.capture(lambda: cg.activation(x, "relu"))
        >>> x.copy_from([-1, 3])
        >>> replay().to_numpy()
        array([0., 3.])
    """
    if captured_stream():
        raise ValueError("captures cannot be nested; call the inner function directly")
    warmup, seen = integer(warmup, "warmup", 0), CaptureState()
    require_gpu()
    with noting_in(seen):
        for _ in range(warmup):
            function()
    frameworks = [f for f in imported_frameworks() if f in seen.frameworks or not seen.frameworks]
    runtime, *followers = [each.runtime() for each in frameworks] or [cuda_core.RUNTIME]
    device = next(iter(seen.devices)) if seen.devices else runtime.current_device()
    with runtime.session(device, DEFAULT_STREAM) as session:
        handle_for(session)  # a handle cannot be made during the capture

    def enqueue(stream: Stream) -> tuple[T, CaptureState]:
        noted = CaptureState(stream)
        noted.devices.add(device)
        noted.keep(function)  # and so what only the framework's own calls in it read
        with ExitStack() as stack, noting_in(noted):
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
