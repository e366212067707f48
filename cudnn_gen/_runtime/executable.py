"""An operation that is planned from layouts and launched from addresses, as a compiler needs it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from .._adapters import libcuda
from .._adapters.base import DEFAULT_STREAM, Memory, Runtime, Session, Stream
from .._adapters.driver import require_gpu
from .._core.dtypes import UINT8
from .._core.layout import Layout, dense
from .._core.operation import Operation
from .._core.options import Options
from .._core.outputs import aliased_inputs
from .arguments import Arguments
from .engine import Engine
from .handles import ThreadHandle, handle_for, provide_spare, this_thread
from .program import Addresses, Program
from .selection import Selection
from .task import Task


class Executable:
    """A launch allocates nothing and orders no streams, and no other engine takes over if it fails.

    The caller allocates `results`, `reserve` and `scratch_bytes`, and keeps them, the inputs and
    this object alive until the GPU has finished.
    """

    def __init__(
        self,
        operation: Operation,
        layouts: Sequence[Layout | None],
        parameters: Any,
        options: Options,
        runtime: Runtime,
        device: int,
        *,
        keeps_order: bool = True,
        route: str | None = None,
        scratch_limit: float = math.inf,
        tries: bool = False,
        stream: Stream = DEFAULT_STREAM,
    ) -> None:
        """`layouts` are the inputs', and may go on with the outputs'.

        Some engines refuse only at the launch. If it `tries`, it launches once on zeros, so that
        another can still be chosen. `runtime` and `stream` serve that, and tuning.
        """
        self._operation, self._runtime, self._device = operation, runtime, device
        self._arguments = arguments = Arguments.of(operation, parameters, options)
        every = (*layouts, *[None] * (len(operation.arrays) - len(layouts)))
        self._task = Task.of(
            operation, every, arguments.parameters, options, device, keeps_order=keeps_order
        )
        require_gpu()

        def admitted(program: Program) -> Program:
            if program.scratch_bytes > scratch_limit:
                raise MemoryError(f"it has only {scratch_limit:,} bytes of scratch memory")
            if tries:
                self._try(program, session)
            return program

        selection = Selection(self._task, Engine(route) if route else None)
        with runtime.session(device, stream) as session:
            provide_spare(device)
            self._program = selection.run(admitted, session, arguments.scalars, proves=False)
            if tries:
                session.release_cached()
        self.results = self._task.layouts[len(operation.inputs) :]
        self.reserve, self.scratch_bytes = self._program.reserve, self._program.scratch_bytes
        self.route = self._program.route

    def launch(self, addresses: Addresses, stream: int, parameters: Any = None) -> None:
        """On a stream of the planned device, which must be current.

        `addresses` are those of the inputs, the results, the reserve and the scratch memory, with 0
        for each that is absent. `parameters` may differ from the planned ones in their scalars.
        """
        planned = given = self._arguments
        if parameters is not None:
            given = Arguments.of(self._operation, parameters, planned.options)
            if given.parameters != planned.parameters:
                raise ValueError(f"{parameters} needs other steps than were planned; plan again")
        program, handle = self._program, this_thread.handles.get(self._device)
        if handle is None or handle.has_failed:
            handle = self._new_handle(stream)
        settle = partial(self._settle, stream)
        if (
            calls := program.bindings.get(key := (handle, stream, addresses, given.scalars))
        ) is None:
            self._check(addresses)
            with libcuda.beside_captures():  # a handle's first call of a kind may allocate
                return program.launch(program.bound(*key), handle, stream, settle)
        return program.launch(calls, handle, stream, settle)

    def _new_handle(self, stream: int) -> ThreadHandle:
        require_gpu()
        with self._runtime.session(self._device, Stream(stream)) as session:
            provide_spare(self._device)
            return handle_for(session)

    def _settle(self, stream: int) -> None:
        self._runtime.settle(self._device, Stream(stream))

    def _try(self, program: Program, session: Session) -> None:
        """Where there is no memory for that, the program is taken on trust."""
        count, stream = len(self._operation.inputs), session.stream.address
        sizes = [each.extent[1] if each else 0 for each in (*self._task.layouts, program.reserve)]
        sizes = [max(sizes[:count]), *sizes[count:], program.scratch_bytes]  # the inputs share one
        try:
            memory = [session.allocate(size) if size else Memory(None, 0) for size in sizes]
        except MemoryError:
            return
        zeros, *others = (each.address for each in memory)
        if zeros:
            libcuda.memset(zeros, 0, sizes[0], stream)
        handle = handle_for(session)
        calls = program.bind(handle, stream, (*[zeros] * count, *others), self._arguments.scalars)
        program.launch(calls, handle, stream, session.settle)
        session.synchronize()

    def _check(self, addresses: Addresses) -> None:
        """What the layouts have promised, and only the addresses can show."""
        names = (*self._operation.arrays, "the reserve", "the scratch memory")
        scratch = dense([self.scratch_bytes], UINT8)
        layouts = (*self._task.layouts, self.reserve, scratch)
        if len(addresses) != len(names):
            raise ValueError(f"a launch needs an address for each of {', '.join(names)}")
        for name, layout, address in zip(names, layouts, addresses, strict=True):
            if layout and layout.size and (not address or address % layout.alignment):
                raise ValueError(
                    f"{name} is at {address:#x}, but was planned at a multiple of "
                    f"{layout.alignment} other than 0"
                )
        if aliased_inputs(self._operation, self._task.layouts, addresses):
            raise ValueError("an output is also an input, which was not planned; pass new memory")
