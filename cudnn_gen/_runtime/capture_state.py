"""Notes what the operations touch while `capture` warms up and captures."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .._adapters.base import Framework, Stream
from .handles import this_thread


class CaptureState:
    def __init__(self, stream: Stream | None = None) -> None:
        self.stream = stream  # that of the capture; None in the warm-up
        self.devices: set[int] = set()
        self.frameworks: set[Framework] = set()
        self.kept: dict[int, object] = {}
        self.arrays: dict[tuple[Framework, int], tuple[Framework, Any]] = {}
        self._pooled: set[int] = set()

    def see(self, arrays: Iterable[tuple[Framework, str]]) -> None:
        for framework, name in arrays:
            if not framework.can_be_captured:
                raise ValueError(
                    f"{name} is a {framework.name} array, and a CUDA graph can capture only "
                    "PyTorch's, CuPy's and DeviceArrays; convert it first"
                )
            self.frameworks.add(framework)

    def see_device(self, device: int) -> None:
        self.devices.add(device)
        if len(self.devices) > 1:
            raise ValueError(
                f"a CUDA graph is for one GPU, but this one uses {sorted(self.devices)}"
            )

    def keep(self, *objects: object) -> None:
        self.kept.update({id(each): each for each in objects})

    def keep_array(self, framework: Framework, array: Any, address: int, *, is_new: bool) -> None:
        """What comes from the graph's own pool is let go, so that later calls can reuse it."""
        if is_new and framework.runtime().pools_for_graphs:
            self._pooled.add(address)
        elif address not in self._pooled:
            self.arrays[framework, address] = framework, framework.holder(array)


class _Thread(threading.local):
    state: CaptureState | None = None


current = _Thread()


def captured_stream() -> Stream | None:
    """That of our own capture, if this thread is making one."""
    return current.state.stream if current.state else None


@contextmanager
def noting_in(state: CaptureState | None) -> Iterator[None]:
    """The fast path notes nothing, so it is off meanwhile."""
    before = current.state, this_thread.fast_handles
    try:
        current.state, this_thread.fast_handles = state, {} if state else this_thread.handles
        yield
    finally:
        current.state, this_thread.fast_handles = before
