"""Replays calls on fixed addresses from a CUDA graph, once they have run often enough to pay."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, compress, takewhile

from cudnn_bindings import v9 as cudnn

from .._adapters import libcuda
from .._core.cache import Cache
from .._core.log import log
from .handles import ThreadHandle

RUNS_BEFORE_CAPTURE = 4  # making a graph takes as long as one and a half
_MAX_GRAPHS, _MAX_COUNTED = 256, 4096

# What the frameworks call a wait for the whole device. A thread whose innermost function names one
# of these may be on its way into the driver.
_WAITS = frozenset(
    [
        *("synchronize", "sync", "_cuda_synchronize", "_accelerator_synchronizeDevice"),
        *("deviceSynchronize", "cudaDeviceSynchronize", "cuCtxSynchronize"),
    ]
)
_NAMES_IN_FRAME = operator.attrgetter("f_code.co_names")

Calls = Sequence[tuple[libcuda.Function, tuple[int, ...]]]
MakeCalls = Callable[[int, int], Calls]  # from the addresses of a handle and of its stream

# A finalizer can run in the middle of someone's capture, so it only lists its graph here.
_unused: list[int] = []


class _Graph:
    def __init__(self, executable: int, handle: cudnn.Handle) -> None:
        self.executable, self._handle, self._unused = executable, handle, _unused

    def __del__(self) -> None:
        self._unused.append(self.executable)


class _Graphs(Cache[_Graph]):
    def clear(self) -> None:
        super().clear()
        with suppress(cudnn.CudnnError):  # as in a forked child
            _destroy_unused()


_graphs = _Graphs(_MAX_GRAPHS, clearable=True)
_runs: Cache[float] = Cache(_MAX_COUNTED, clearable=True)


def launch(calls: MakeCalls, handle: ThreadHandle, stream: int) -> None:
    """With no graph."""
    if handle.stream != stream:
        handle.switch_to(stream)
    for function, arguments in calls(libcuda.address_of(handle.pointer), stream):
        if status := function.unchecked(*arguments):
            handle.fail()
            function.fail(status)


def replay(key: Hashable, calls: MakeCalls, handle: ThreadHandle, stream: int, spare: int) -> None:
    """The key must fix all the calls' arguments, and keep alive what they point to.

    `spare` is a stream to capture on, which no other thread uses meanwhile.
    """
    if graph := _graphs.get(key):
        return libcuda.launch_graph(graph.executable, stream)
    launch(calls, handle, stream)  # which also loads the kernels, as a capture must not
    runs = (_runs.get(key) or 0) + 1
    if runs >= RUNS_BEFORE_CAPTURE:
        try:
            with libcuda.beside_captures():
                executable = _captured(calls, handle, spare)
            if executable:
                _graphs.add(key, _Graph(executable, handle.cudnn))
                _destroy_unused()
                runs = 0  # if it is evicted, it has to pay again
        except cudnn.CudnnError as error:
            log.debug("a graph could not be captured: %s", str(error))
            runs = -25 * RUNS_BEFORE_CAPTURE
    _runs.add(key, runs)
    return None


def _captured(calls: MakeCalls, handle: ThreadHandle, stream: int) -> int | None:
    """None if it must be put off, since a thread that starts to wait for the device would fail.

    No Python code runs from the look at the other threads to the end of the capture, and the calls
    keep the GIL. So no other thread can get to such a wait meanwhile.
    """
    handle.switch_to(stream)
    graph = cudnn.ffi.new("uintptr_t *")
    steps = [
        (libcuda.begin_capture, (stream, libcuda.RELAXED)),
        *calls(libcuda.address_of(handle.pointer), stream),
        (libcuda.end_capture, (stream, libcuda.address_of(graph))),
    ]
    *body, end = (partial(function.holding_gil, *arguments) for function, arguments in steps)
    frames = chain.from_iterable(map(dict.values, map(operator.call, [sys._current_frames])))
    is_quiet = partial(all, map(_WAITS.isdisjoint, map(_NAMES_IN_FRAME, frames)))
    until_failure = takewhile(operator.not_, map(operator.call, body))
    capture = chain(until_failure, map(operator.call, [end]))
    statuses = list(chain.from_iterable(compress([capture], map(operator.call, [is_quiet]))))
    if not statuses:
        return None
    try:
        if statuses != [0] * len(steps):
            handle.fail()
            failed, _ = steps[len(statuses) - 1]
            raise cudnn.ExecutionFailedError(f"{failed.name} failed")
        return libcuda.instantiate.result(graph[0], 0)
    finally:
        if graph[0]:
            libcuda.destroy_graph(graph[0])


def clear() -> None:
    """Graphs take about half a megabyte each, outside any framework's allocator."""
    _graphs.clear()


def _destroy_unused() -> None:
    """CUDA lets a graph that is still running finish."""
    with suppress(IndexError):
        while True:
            executable = _unused.pop()
            with libcuda.beside_captures():
                libcuda.destroy_executable(executable)
