"""An operation that is planned from layouts and launched from addresses, as a compiler needs it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from .._adapters.base import DEFAULT_STREAM, Runtime, Stream
from .._adapters.driver import require_gpu
from .._core.dtypes import UINT8
from .._core.layout import Layout, dense
from .._core.operation import Operation
from .._core.options import Options
from .._core.outputs import aliased_inputs
from .arguments import Arguments
from .handles import ThreadHandle, handle_for, this_thread
from .program import Addresses
from .selection import Selection
from .task import Task


class Executable:
    """It allocates nothing and orders no streams. No other engine takes over if a launch fails.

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
    ) -> None:
        """`layouts` are the inputs', and may go on with the outputs'. `runtime` serves tuning."""
        self._operation, self._runtime, self._device = operation, runtime, device
        self._arguments = arguments = Arguments.of(operation, parameters, options)
        every = (*layouts, *[None] * (len(operation.arrays) - len(layouts)))
        self._task = Task.of(
            operation, every, arguments.parameters, options, device, keeps_order=keeps_order
        )
        require_gpu()
        with runtime.session(device, DEFAULT_STREAM) as session:
            self._program = Selection(self._task).prepare(session, arguments.scalars)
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
        handle, scalars = self._handle(stream), given.scalars
        if (handle, stream, addresses, scalars) not in self._program.bindings.entries:
            self._check(addresses)
        calls = self._program.bound(handle, stream, addresses, scalars)
        settle = partial(self._runtime.settle, self._device, Stream(stream))
        self._program.launch(calls, handle, stream, settle)

    def _handle(self, stream: int) -> ThreadHandle:
        if (handle := this_thread.handles.get(self._device)) and not handle.has_failed:
            return handle
        require_gpu()
        with self._runtime.session(self._device, Stream(stream)) as session:
            return handle_for(session)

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
