"""The general path of one call, which takes any mix of arrays and streams."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import AbstractContextManager
from typing import Any

from .._adapters import numpy
from .._adapters.base import Session
from .._adapters.driver import require_gpu
from .._core.cache import Cache
from .._core.log import log
from .._core.operation import Outcome, Trace
from . import capture_state, lifetimes, streams
from .arguments import Arguments
from .engine import Engine
from .handles import handle_for
from .operands import Operands
from .program import Program
from .selection import Selection
from .task import Task


class Request:
    """Making one raises for all that is wrong with the call, before the GPU is touched."""

    def __init__(
        self,
        arguments: Arguments,
        arrays: tuple[Any, ...],
        stream: object,
        cache: Cache[Selection],
        engine: Engine | None = None,
        may_vary: bool = False,
    ) -> None:
        self.arguments, self.arrays = arguments, arrays
        self.operands = operands = Operands(arguments.operation, arrays, stream)
        self._cache, self._stream_was_named = cache, stream is not None
        self._ran: Program | None = None
        if (device := operands.device) is None:
            self._task(0)  # bad arguments should be named even where there is no GPU
            require_gpu()
            device = operands.driver.runtime().current_device()
        if state := capture_state.current.state:
            state.see_device(device)
        placement = (operands.layouts, operands.aliased, operands.lead.keeps_order, device)
        self.key: Hashable = (arguments.key, placement)
        self.selection = cache.get(self.key) or Selection(self._task(device), engine, may_vary)

    def run(self) -> Any:
        """The result, or an Outcome if the operation has several."""
        operands, task, scalars = self.operands, self.selection.task, self.arguments.scalars
        lead, count = operands.lead, len(task.operation.inputs)
        with self._session() as session:
            capturing = self._begin(session)
            staged, addresses = self._stage(session)
            fresh = {}
            for slot, layout in enumerate(task.layouts[count:], count):
                if layout and operands.views[slot] is None:
                    fresh[slot], addresses[slot] = lead.empty(layout, session)
            kept = [slot for slot in task.written if self._is_read(slot)]

            def launch(program: Program) -> tuple[Program, Any, Any]:
                scratch = session.allocate(program.scratch_bytes) if program.scratch_bytes else None
                reserve, at = lead.empty(program.reserve, session) if program.reserve else (None, 0)
                handle, every = (
                    handle_for(session),
                    (*addresses, at, scratch.address if scratch else 0),
                )
                calls = program.bound(handle, session.stream.address, every, scalars)
                program.launch(calls, handle, session.stream.address, session.settle, kept)
                return program, reserve, scratch

            try:
                program, reserve, scratch = self.selection.run(launch, session, scalars)
            finally:
                if not capturing:
                    streams.protect(
                        operands, task, session, stream_was_named=self._stream_was_named
                    )
            self._ran = None if capturing else program
            if capturing:
                plans = (program, handle_for(session).cudnn, task)
                self._keep_for_graph(plans, (scratch, reserve), fresh, addresses)
            arrays = list(self.arrays)
            for slot in task.written:
                if slot in staged:
                    arrays[slot][...] = staged[slot].to_numpy(session)
            streams.note_uses(operands, task, arrays)
            for slot, result in fresh.items():
                arrays[slot] = lead.deliver(result, session)
            reserve = None if reserve is None else lead.deliver(reserve, session)
        if len(task.operation.outputs) == 1:
            return arrays[count]
        return Outcome(tuple(arrays[:count]), tuple(arrays[count:]), reserve, self.trace(program))

    def prepare(self) -> Program:
        """Choose and build the program, and write nothing."""
        with self._session() as session:
            self._begin(session)
            return self.selection.prepare(session, self.arguments.scalars)

    def trace(self, program: Program) -> Trace:
        return Trace(self.arguments.parameters, program.route, self.arguments.options)

    @property
    def may_be_repeated(self) -> bool:
        """After `run`: whether the fast path may launch the same program for arrays like these."""
        as_given = all(view.array is self.arrays[slot] for slot, _, view in self.operands.present())
        kept = self._ran is not None and self._ran is self.selection.program
        return as_given and kept and not self.operands.aliased

    def _task(self, device: int) -> Task:
        arguments, operands = self.arguments, self.operands
        return Task.of(
            arguments.operation,
            operands.layouts,
            arguments.parameters,
            arguments.options,
            device,
            aliased=operands.aliased,
            keeps_order=operands.lead.keeps_order,
        )

    def _session(self) -> AbstractContextManager[Session]:
        runtime = self.operands.driver.runtime()
        return runtime.session(self.selection.task.device, self.operands.stream)

    def _begin(self, session: Session) -> bool:
        """Returns whether the stream is being captured."""
        capturing = session.is_capturing()
        if capturing and any(view and view.on_host for view in self.operands.views):
            raise ValueError("a CUDA graph cannot capture a NumPy array; put it on the GPU first")
        if self.key not in self._cache.entries:
            self._cache.add(self.key, self.selection, may_evict=not capturing)
        if not capturing:
            lifetimes.release_finished()
            streams.wait_for_producers(self.operands, self.selection.task, session)
        return capturing

    def _keep_for_graph(
        self,
        plans: tuple[object, ...],
        memory: tuple[object, ...],
        fresh: dict[int, Any],
        addresses: list[int],
    ) -> None:
        """Keep what a capture has touched: with our own graph, or else for good."""
        operands, state = self.operands, capture_state.current.state
        if state is None or state.stream is None:
            arrays = (*fresh.values(), *(view.array for view in operands.views if view))
            lifetimes.pin(*plans, *operands.driver.pins(*memory, *arrays))
            return
        state.keep(*plans, *(() if operands.driver.runtime().pools_for_graphs else memory))
        for slot, array in fresh.items():
            state.keep_array(operands.lead, array, addresses[slot], is_new=True)
        for _, framework, view in operands.present():
            state.keep_array(framework, view.array, view.address, is_new=False)

    def _stage(self, session: Session) -> tuple[dict[int, numpy.Staged], list[int]]:
        """Copy the host arrays to the GPU, and list every array's address there."""
        staged, operation = {}, self.arguments.operation
        addresses = [view.address if view else 0 for view in self.operands.views]
        for slot, view in enumerate(self.operands.views):
            if view and view.on_host:
                staged[slot] = numpy.FRAMEWORK.stage(view, session, with_values=self._is_read(slot))
                addresses[slot] = staged[slot].memory.address
                name = operation.arrays[slot]
                log.debug("%s: %s is copied, since it is on the host", operation.name, name)
        return staged, addresses

    def _is_read(self, slot: int) -> bool:
        """Whether the result depends on what an array holds before the call."""
        task, views = self.selection.task, self.operands.views
        count, blends, view = len(task.operation.inputs), task.problem.blends, views[slot]
        if slot < count or (slot - count < len(blends) and blends[slot - count].beta != 0):
            return True
        inputs = (each.address for each in views[:count] if each)
        return view is not None and not view.on_host and view.address in inputs
