"""The short way, for a call like one that has run: one framework, on its current stream."""

from __future__ import annotations

from typing import Any

from cudnn_bindings.v9 import check

from .._arrays.base import Shortcuts
from .._checks.outputs import touching, written_slots
from .._dtypes import FLOAT32
from .._layout import dense
from .handles import Lane, this_thread
from .lifetimes import in_flight, release_finished
from .request import Request, returned

# Allocating costs as much as a launch, so each thread keeps this much for each recent stream.
_KEPT_SCRATCH_BYTES = 2**18
_KEPT_STREAMS = 8


class Shortcut:
    def __init__(self, request: Request, framework: Shortcuts) -> None:
        selection, views = request.selection, request.views
        assert selection.program is not None
        self.used = False
        self._task, self._program, self._device = selection.task, selection.program, request.device
        self._ready_stream = framework.ready_stream(request.device)
        self._address_of = framework.address_of
        operation, program = self._task.operation, self._program
        self._allocators = [
            (slot, framework.allocator(layout))
            for slot, layout in enumerate(self._task.layouts)
            if layout and views[slot] is None
        ]
        self._reserve = program.reserve and framework.allocator(program.reserve)
        self._keeps_scratch = 0 < program.scratch_bytes <= _KEPT_SCRATCH_BYTES
        size = _KEPT_SCRATCH_BYTES if self._keeps_scratch else program.scratch_bytes
        self._scratch = (
            framework.allocator(dense([-(-size // FLOAT32.size)], FLOAT32)) if size else None
        )
        layouts = [view and view.layout for view in views]
        self._written = written_slots(operation, layouts)
        self._extents = [each and each.extent for each in layouts]
        self._only_result = None if operation.finish else len(operation.inputs)

    def run(self, arrays: Any, addresses: list[int], values: tuple[Any, ...]) -> Any:
        """The result, or None where the call must go the long way after all."""
        lane = this_thread.quick_lanes.get(self._device)
        if lane is None or (stream := self._ready_stream()) is None:
            return None
        if in_flight:
            release_finished()
        self.used = True
        program, address_of = self._program, self._address_of
        if self._allocators:
            arrays = list(arrays)
            for slot, allocate in self._allocators:
                arrays[slot] = result = allocate()
                addresses[slot] = address_of(result)
        reserve, reserve_address, scratch_address = None, 0, 0
        if self._reserve:
            reserve_address = address_of(reserve := self._reserve())
        if self._scratch:
            scratch = lane.scratch.get((address_of, stream)) if self._keeps_scratch else None
            if (scratch := scratch or self._new_scratch(lane, stream)) is None:
                return None
            scratch_address = scratch[1]

        every = (*addresses, *values, reserve_address, scratch_address)
        if (calls := program.bindings.get(every)) is None:
            if any(touching(self._written, self._extents, addresses)):
                return None
            calls = program.bind(every)
        if lane.stream != stream:
            lane.switch_to(stream)
        with program.lock:
            for function, arguments, name in calls:
                if status := function(lane.pointer, *arguments):
                    check(status, name)
        if self._only_result is not None:
            return arrays[self._only_result]
        return returned(self._task, program, arrays, reserve)

    def _new_scratch(self, lane: Lane, stream: int) -> tuple[Any, int] | None:
        assert self._scratch is not None
        try:
            memory = self._scratch()
        except (MemoryError, RuntimeError):  # PyTorch's class for lack of memory is the latter
            return None
        scratch = memory, self._address_of(memory)
        if self._keeps_scratch:
            if len(lane.scratch) >= _KEPT_STREAMS:
                lane.scratch.clear()
            lane.scratch[self._address_of, stream] = scratch
        return scratch
