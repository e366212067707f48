"""Notes what the operations touch while `capture` warms up and captures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .._arrays.base import Framework, Stream
from .handles import this_thread


class Recording:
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


@contextmanager
def recording(new: Recording | None) -> Iterator[None]:
    """Shortcuts note nothing, so they are off meanwhile."""
    before = this_thread.recording, this_thread.quick_lanes
    try:
        this_thread.recording, this_thread.quick_lanes = new, {} if new else this_thread.lanes
        yield
    finally:
        this_thread.recording, this_thread.quick_lanes = before
