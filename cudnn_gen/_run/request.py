"""One call, read and checked: the long way, which takes any mix of arrays and streams."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from .._arrays import framework_of, host, stream_from
from .._arrays.base import Framework, Session, Stream, View
from .._checks.outputs import aliased_inputs, check_outputs, written_slots
from .._layout import Layout, dense
from .._operation import Operation, Outcome
from .._options import Options
from . import lifetimes
from .cache import Cache
from .choices import Task
from .handles import lane_for, require_gpu, this_thread
from .parameters import types_of
from .program import Engine, Program
from .selection import Selection


class Arguments(NamedTuple):
    """What a public function hands over."""

    operation: Operation
    parameters: tuple[Any, ...]  # hashable, and part of the cache key
    arrays: tuple[Any, ...]  # the inputs, then the outputs; None where absent
    values: tuple[Any, ...]  # numbers that may change without a new plan
    options: Options

    @property
    def key(self) -> Hashable:
        return self.operation, self.parameters, types_of(self.parameters), self.options


class Request:
    """Making one raises for all that is wrong with the call, before the GPU is touched."""

    def __init__(
        self,
        arguments: Arguments,
        stream: object,
        cache: Cache[Selection],
        engine: Engine | None = None,
    ) -> None:
        self.arguments = arguments
        self._cache, self._stream_was_given = cache, stream is not None
        self._ran: Program | None = None
        operation, options = arguments.operation, arguments.options
        self._frameworks = _frameworks(operation, arguments.arrays)
        present = [(f, a) for f, a in zip(self._frameworks, arguments.arrays, strict=True) if f]
        self._lead = present[0][0]
        self._driver, driving = next((p for p in present if p[0] is not host.FRAMEWORK), present[0])
        if recording := this_thread.recording:
            recording.see(
                (f, name) for f, name in zip(self._frameworks, operation.arrays, strict=True) if f
            )
        if self._driver is not host.FRAMEWORK:
            require_gpu()
        self._stream = _launch_stream(self._driver, driving, stream)
        self.views = [
            framework.view(array, name, self._stream) if framework else None
            for framework, array, name in zip(
                self._frameworks, arguments.arrays, operation.arrays, strict=True
            )
        ]
        layouts = tuple(view and view.layout for view in self.views)
        device = _common_device(operation, self.views)
        key: Hashable = (arguments.key, layouts, self._lead.keeps_order)
        aliased = _aliased(operation, self.views)
        if device is None:  # nothing says which GPU, and bad arguments should be named without one
            self._task(layouts, aliased, options, 0)
            require_gpu()
            device = self._driver.runtime().current_device()
        if recording:
            recording.see_device(device)
        self.device, self._key = device, (key, aliased, device)
        if known := cache.entries.get(self._key):
            known.used = True
        self.selection = known or Selection(self._task(layouts, aliased, options, device), engine)

    def run(self) -> Any:
        with self._driver.runtime().session(self.device, self._stream) as session:
            capturing = self._begin(session)
            task, views = self.selection.task, self.views
            count = len(task.operation.inputs)
            staged, addresses = self._stage(session)
            fresh = {}
            for slot, layout in enumerate(task.layouts[count:], count):
                if layout and views[slot] is None:
                    fresh[slot], addresses[slot] = self._lead.empty(layout, session)

            kept = [slot for slot in task.written if self._is_read(slot)]

            def launch(program: Program) -> tuple[Program, Any, Any]:
                scratch = session.allocate(program.scratch_bytes) if program.scratch_bytes else None
                reserve, at = (
                    self._lead.empty(program.reserve, session) if program.reserve else (None, 0)
                )
                every = (*addresses, *self.arguments.values, at, scratch.address if scratch else 0)
                program.launch(session, every, kept=kept)
                return program, reserve, scratch

            try:
                program, reserve, scratch = self.selection.run(
                    launch, session, self.arguments.values
                )
            finally:
                if not capturing:
                    self._protect(session)
            self._ran = None if capturing else program
            if capturing:
                self._pin((program, lane_for(session).handle), scratch, reserve, fresh, addresses)
            for slot in task.written:
                if slot in staged:
                    self.arguments.arrays[slot][...] = staged[slot].to_numpy(session)
            self._note_uses()
            arrays = list(self.arguments.arrays)
            for slot, result in fresh.items():
                arrays[slot] = self._lead.deliver(result, session)
            reserve = None if reserve is None else self._lead.deliver(reserve, session)
        return returned(task, program, arrays, reserve)

    def prepare(self) -> None:
        """Choose and build the program, and write nothing."""
        with self._driver.runtime().session(self.device, self._stream) as session:
            self._begin(session)
            self.selection.run(lambda program: None, session, self.arguments.values, proves=False)

    @property
    def may_be_repeated(self) -> bool:
        """After `run`: whether a shortcut may launch the same program for arrays like these."""
        arrays = zip(self.views, self.arguments.arrays, strict=True)
        as_given = all(view is None or view.array is array for view, array in arrays)
        kept = self._ran is not None and self._ran is self.selection.program
        return as_given and kept and not self.selection.task.aliased

    @property
    def framework(self) -> Framework:
        """The one whose runtime allocates and launches."""
        return self._driver

    def _task(
        self,
        layouts: Sequence[Layout | None],
        aliased: tuple[int, ...],
        options: Options,
        device: int,
    ) -> Task:
        operation, count = self.arguments.operation, len(self.arguments.operation.inputs)
        problem = operation.check(*layouts[:count], *self.arguments.parameters)
        check_outputs(operation, problem, layouts)
        results = [
            result
            if result is None or self._lead.keeps_order
            else dense(result.shape, result.dtype)
            for result in problem.results
        ]
        every = [
            *layouts[:count],
            *(out or new for out, new in zip(layouts[count:], results, strict=True)),
        ]
        placed = tuple(each and each._replace(slot=slot) for slot, each in enumerate(every))
        return Task(
            operation,
            problem,
            placed,
            tuple(written_slots(operation, placed)),
            aliased,
            options,
            device,
        )

    def _begin(self, session: Session) -> bool:
        capturing = session.is_capturing()
        if capturing and any(view and view.on_host for view in self.views):
            raise ValueError("a CUDA graph cannot capture a NumPy array; put it on the GPU first")
        if self._key not in self._cache.entries:
            self._cache.add(self._key, self.selection, may_evict=not capturing)
        if not capturing:
            lifetimes.release_finished()
            for producer in self._other_streams():
                session.wait_for(producer)
        return capturing

    def _pin(
        self,
        plans: tuple[object, ...],
        scratch: Any,
        reserve: Any,
        fresh: dict[int, Any],
        addresses: list[int],
    ) -> None:
        """Keep what a capture has touched: with our own graph, or else for good."""
        plans = (*plans, self.selection.task)
        if (recording := this_thread.recording) is None or recording.stream is None:
            arrays = (*fresh.values(), *(view.array for view in self.views if view))
            lifetimes.pin(*plans, *self._driver.pins(scratch, reserve, *arrays))
            return
        recording.keep(
            *plans, *(() if self._driver.runtime().pools_for_graphs else (scratch, reserve))
        )
        for slot, array in fresh.items():
            recording.keep_array(self._lead, array, addresses[slot], is_new=True)
        for framework, view in zip(self._frameworks, self.views, strict=True):
            if framework and view:
                recording.keep_array(framework, view.array, view.address, is_new=False)

    def _note_uses(self) -> None:
        task = self.selection.task
        for slot, (framework, array) in enumerate(
            zip(self._frameworks, self.arguments.arrays, strict=True)
        ):
            if framework and slot not in task.written:
                framework.note_read(array, self._stream)
            elif framework and slot < len(task.operation.inputs):
                framework.note_update(array, self._stream)
            elif framework:
                framework.note_write(array, self._stream)

    def _other_streams(self) -> list[Any]:
        streams = {v.stream.address: v.stream for v in self.views if v and v.stream}
        for slot in self.selection.task.written:
            streams |= {each.address: each for each in getattr(self.views[slot], "readers", ())}
        return [each for address, each in streams.items() if address != self._stream.address]

    def _stage(self, session: Session) -> tuple[dict[int, host.Staged], list[int]]:
        """Copy the host arrays to the GPU, and list every array's address there."""
        staged = {}
        addresses = [view.address if view else 0 for view in self.views]
        for slot, view in enumerate(self.views):
            if view and view.on_host:
                staged[slot] = host.FRAMEWORK.stage(view, session, with_values=self._is_read(slot))
                addresses[slot] = staged[slot].memory.address
        return staged, addresses

    def _is_read(self, slot: int) -> bool:
        """Whether the result depends on what an array holds before the call."""
        task, view = self.selection.task, self.views[slot]
        count, blends = len(task.operation.inputs), task.problem.blends
        if slot < count or (slot - count < len(blends) and blends[slot - count].beta != 0):
            return True
        inputs = (each.address for each in self.views[:count] if each)
        return view is not None and not view.on_host and view.address in inputs

    def _protect(self, session: Session) -> None:
        """Keep other streams' memory from being reused or overwritten under the new work."""
        launched = self._stream.address
        exposed = [
            framework.holder(view.array)
            for framework, view in zip(self._frameworks, self.views, strict=True)
            if framework and view and not view.on_host and view.freed_on != launched
        ]
        # A stream that the user named runs beside theirs. Ours must look like theirs.
        followers = [] if self._stream_was_given else self._other_streams()
        if exposed or followers:
            event = session.record(self._stream)
            lifetimes.hold_until(event, exposed)
            for stream in followers:
                event.hold_back(stream)


def session_for(arrays: Sequence[Any], stream: object) -> AbstractContextManager[Session]:
    """The device and stream that a call on these arrays would use."""
    present = [(framework_of(each, "x"), each) for each in arrays if each is not None]
    framework, array = next((p for p in present if p[0] is not host.FRAMEWORK), present[0])
    require_gpu()
    launch = _launch_stream(framework, array, stream)
    runtime, device = framework.runtime(), framework.device_of(array)
    return runtime.session(runtime.current_device() if device is None else device, launch)


def returned(task: Task, program: Program, arrays: Sequence[Any], reserve: Any) -> Any:
    operation, count = task.operation, len(task.operation.inputs)
    if operation.finish is None:
        return arrays[count]
    outcome = Outcome(
        arrays[:count], arrays[count:], reserve, task.problem, program.engine.route, task.options
    )
    return operation.finish(outcome)


def _launch_stream(framework: Framework, array: Any, given: object) -> Stream:
    """A capture has one stream, whatever a call asks for."""
    if this_thread.recording and this_thread.recording.stream:
        return this_thread.recording.stream
    return framework.stream_of(array) if given is None else stream_from(given)


def _frameworks(operation: Operation, arrays: Sequence[Any]) -> list[Framework | None]:
    may_be_absent = (*operation.optional, *operation.outputs)
    return [
        None if array is None and name in may_be_absent else framework_of(array, name)
        for name, array in zip(operation.arrays, arrays, strict=True)
    ]


def _common_device(operation: Operation, views: Sequence[View | None]) -> int | None:
    named = zip(operation.arrays, views, strict=True)
    devices = {
        view.device: name
        for name, view in reversed(list(named))
        if view and view.device is not None
    }
    if len(devices) > 1:
        places = " but ".join(f"{name} is on GPU {device}" for device, name in devices.items())
        raise ValueError(f"{places}; move them to one device")
    return next(iter(devices), None)


def _aliased(operation: Operation, views: Sequence[View | None]) -> tuple[int, ...]:
    """Host and device arrays share one address space, so they can be checked together."""
    places = [
        (None, 0)
        if view is None
        else host.where_it_lies(view)
        if view.on_host
        else (view.layout, view.address)
        for view in views
    ]
    layouts, addresses = zip(*places, strict=True)
    return aliased_inputs(operation, layouts, addresses)
