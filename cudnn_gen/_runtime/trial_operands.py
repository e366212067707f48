"""Operands of the tuner's own, on which it times programs and checks their results.

The user's arrays will not do: outputs must stay as they are, and inputs may be zeros or NaN, on
which a wrong engine looks right.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial

from .._adapters.base import Memory, Session
from .._adapters.numpy import Staged, bytes_of
from .._core.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from .._core.layout import FULL_ALIGNMENT, Layout, dense
from .._core.options import changed
from .._core.routes import AS_IS, Route
from .._core.scalars import Scalars
from .._lowering import distance
from .._lowering.builder import Builder
from .._lowering.descriptors import unsupported
from .choices import FAILURES, Choice, choices, routes
from .handles import handle_for
from .program import Program
from .task import Task
from .tuner import Launcher

_ALLOCATOR_ALIGNMENT = 256
_PERIODS = (4099, 4111, 4127, 4129, 4133)  # primes, so that no axis or other operand is in step
# The values are eighths, whose products are exact in every type. So this allows only for rounding
# the result, and for the transforms of Winograd and FFT engines.
_TOLERANCES = {FLOAT16: 1e-2, BFLOAT16: 3e-2, FLOAT32: 2e-3, FLOAT64: 1e-9}


class TrialOperands:
    def __init__(self, task: Task, session: Session, scalars: Scalars) -> None:
        self.task, self._session, self._scalars = task, session, scalars
        self._memory: list[Memory] = []
        self._addresses: list[int] = []
        self._refills: dict[int, Callable[[], None]] = {}

    def allocate(self) -> None:
        """It must come first, but only where something is to be timed."""
        self._addresses = [self._filled(each) for each in self.task.layouts]

    def can_check(self) -> bool:
        """Whether there is a trusted result. It raises MemoryError if that is why there is none."""
        if isinstance(self._expected, MemoryError):
            raise copy(self._expected)
        return isinstance(self._expected, dict)

    def launcher(self, program: Program) -> Launcher:
        """For timing.

        Its arrays are aligned as an allocator's are, since engines rank otherwise on the least
        alignment that they accept, which is the one that they are checked on.
        """
        aligned = [each and each - FULL_ALIGNMENT for each in self._addresses]
        return _launcher(self._session, program, aligned, self._scalars)

    def is_right(self, program: Program) -> bool:
        """Whether it computes what the trusted route does. This waits for the GPU."""
        if isinstance(expected := self._expected, Exception):
            raise copy(expected)  # a traceback on the original would keep this memory alive
        self._refill(self._addresses[slot] for slot in expected)
        _launcher(self._session, program, self._addresses, self._scalars)(1)
        return all(self._agrees(slot, address) for slot, address in expected.items())

    @cached_property
    def _expected(self) -> dict[int, int] | Exception:
        """The addresses of the trusted results by slot, or why there are none.

        The last route is the plainest: unfused, padded by copies, and in float32 or wider. It runs
        on the heuristics' choice, without TF32. Where it cannot, the one before it stands in.
        """
        task = replace(self.task, options=changed(self.task.options, tf32=False))
        try:
            results = {slot: self._filled(task.layouts[slot]) for slot in task.written}
        except MemoryError as error:
            return MemoryError(str(error))
        addresses = [results.get(*pair) for pair in enumerate(self._addresses)]
        failure: Exception = unsupported("no route runs, so there is nothing to check against")
        for route in reversed(routes(task)):
            for choice in choices(task, handle_for(self._session).cudnn, [], route.name):
                try:
                    if task.options.fits(choice.program.workspace_bytes):
                        _launcher(self._session, choice.program, addresses, self._scalars)(1)
                        return results
                except MemoryError as error:
                    failure = MemoryError(str(error))
                    break
                except FAILURES:
                    self._refill(results.values())
        return failure

    def _refill(self, addresses: Iterable[int]) -> None:
        for address in filter(None, addresses):
            self._refills[address]()

    def _agrees(self, slot: int, expected: int) -> bool:
        layout = self.task.layouts[slot]
        assert layout is not None
        layout = layout.as_real()
        if not (layout.dtype.is_float and layout.size):  # cuDNN cannot subtract integers
            return True
        out = distance.result_layout(layout)
        result = self._session.allocate(out.extent[1])
        layouts = [each._replace(slot=place) for place, each in enumerate((layout, layout, out))]
        addresses = [self._addresses[slot], expected, result.address]
        _run(self.task, self._session, distance.lower, layouts, addresses)
        on_host = Staged(result, out).to_numpy(self._session)
        return distance.is_within(on_host, _TOLERANCES[layout.dtype])

    def _filled(self, layout: Layout | None) -> int:
        """The address of new memory for the layout. The same slot always gets the same values."""
        import numpy as np

        if layout is None or not layout.size:
            return 0
        layout = layout.as_real()
        low, high = layout.extent
        start = -(low // _ALLOCATOR_ALIGNMENT) * _ALLOCATOR_ALIGNMENT
        start += FULL_ALIGNMENT + layout.alignment % FULL_ALIGNMENT
        period, dtype = _PERIODS[layout.slot % len(_PERIODS)], layout.dtype
        whole = dense((-(-(start + high) // (period * dtype.size)), period), dtype)
        self._memory.append(memory := self._session.allocate(whole.extent[1]))
        eighths = np.random.default_rng(layout.slot).integers(-8, 9, period) / 8
        # Integers are lengths, indices or flags, for which most values would be out of range.
        values = eighths if dtype.is_float else np.ones(period)
        pattern = bytes_of(values.astype(dtype.compute.numpy()))
        self._memory.append(source := self._session.allocate(pattern.size))
        self._session.upload(source, pattern)
        repeated = Layout(whole.shape, (0, dtype.compute.size), dtype.compute, slot=1)
        addresses = [memory.address, source.address]
        refill = partial(_run, self.task, self._session, Builder.copy, [whole, repeated], addresses)
        self._refills[memory.address + start] = refill
        refill()
        return memory.address + start


def _run(
    task: Task,
    session: Session,
    lower: Callable[..., None],
    layouts: Sequence[Layout],
    addresses: Sequence[int],
) -> None:
    """Lower and launch steps that are no graph."""
    lower(b := Builder(handle_for(session).cudnn, task.device, task.options, AS_IS), *layouts)
    program = Choice(Route(AS_IS.name, None, AS_IS, lower), b).program
    _launcher(session, program, addresses, ())(1)


def _launcher(
    session: Session, program: Program, arrays: Sequence[int], scalars: Scalars
) -> Launcher:
    sizes = (program.reserve.extent[1] if program.reserve else 0, program.scratch_bytes)
    memory, handle = [session.allocate(each) for each in sizes], handle_for(session)
    addresses = (*arrays, *(each.address for each in memory))
    calls = program.bind(handle, session.stream.address, addresses, scalars)

    def launch(repeats: int, kept: object = memory) -> None:
        program.launch(calls * repeats, handle, session.stream.address, session.settle)

    return launch
