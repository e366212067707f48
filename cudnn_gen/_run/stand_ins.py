"""Operands of the tuner's own, on which it times programs and checks their results.

The user's arrays will not do: outputs must stay as they are, and inputs may be zeros or NaN, on
which a wrong engine looks right.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from .._arrays.base import Memory, Session
from .._arrays.host import Staged, bytes_of
from .._build import distance
from .._build.builder import AS_IS, Builder
from .._build.descriptors import unsupported
from .._dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, UINT8
from .._layout import FULL_ALIGNMENT, Layout, dense
from .._options import changed
from .choices import FAILURES, Task, choices, routes
from .handles import lane_for
from .program import Engine, Program

_ALLOCATOR_ALIGNMENT = 256
_PERIODS = (4099, 4111, 4127, 4129, 4133)  # primes, so that no axis or other operand is in step
# The values are eighths, whose products are exact in every type. So this allows only for rounding
# the result, and for the transforms of Winograd and FFT engines.
_TOLERANCES = {FLOAT16: 1e-2, BFLOAT16: 3e-2, FLOAT32: 2e-3, FLOAT64: 1e-9}


class StandIns:
    def __init__(self, task: Task, session: Session, values: Sequence[Any]) -> None:
        self._task, self._session, self._values = task, session, values
        self._memory: list[Memory] = []
        self._refills: dict[int, Callable[[], None]] = {}
        self._addresses = [self._stand_in(each) for each in task.layouts]

    def launcher(self, program: Program) -> Callable[[int], None]:
        """For timing: a function that launches the program so many times.

        Its arrays are aligned as an allocator's are, since engines rank otherwise on the least
        alignment that they accept, which is the one that they are checked on.
        """
        aligned = [each and each - FULL_ALIGNMENT for each in self._addresses]
        return _launcher(self._session, program, [*aligned, *self._values])

    def is_right(self, program: Program) -> bool:
        """Whether it computes what the trusted route does. This waits for the GPU."""
        if isinstance(expected := self._expected, Exception):
            raise copy(expected)  # a traceback on the original would keep this memory alive
        self._refill(self._addresses[slot] for slot in expected)
        _launcher(self._session, program, [*self._addresses, *self._values])(1)
        return all(self._agrees(slot, address) for slot, address in expected.items())

    @cached_property
    def _expected(self) -> dict[int, int] | Exception:
        """The addresses of the trusted results by slot, or why there are none.

        The last route is the plainest: unfused, padded by copies, and in float32 or wider. It runs
        on the heuristics' choice, without TF32. Where it cannot, the one before it stands in.
        """
        task = replace(self._task, options=changed(self._task.options, tf32=False))
        limit = task.options.workspace_limit
        results = {slot: self._stand_in(task.layouts[slot]) for slot in task.written}
        addresses = [results.get(*pair) for pair in enumerate(self._addresses)]
        failure: Exception = unsupported("no route runs, so there is nothing to check against")
        for route in reversed(routes(task)):
            for choice in choices(task, lane_for(self._session).handle, [], route.name):
                try:
                    program = choice.program()
                    if limit is None or program.workspace_bytes <= limit:
                        _launcher(self._session, program, [*addresses, *self._values])(1)
                        return results
                except MemoryError as error:
                    failure = MemoryError(str(error))
                    break
                except FAILURES:
                    self._refill(results.values())
        return failure

    def _refill(self, addresses: Iterable[int]) -> None:
        for address in addresses:
            self._refills[address]()

    def _agrees(self, slot: int, expected: int) -> bool:
        layout = self._task.layouts[slot]
        assert layout is not None
        out = distance.result_layout(layout)
        result = self._session.allocate(out.extent[1])
        layouts = [each._replace(slot=place) for place, each in enumerate((layout, layout, out))]
        _run(
            self._task,
            self._session,
            distance.build,
            layouts,
            [self._addresses[slot], expected, result.address],
        )
        on_host = Staged(result, out).to_numpy(self._session)
        return distance.is_within(on_host, _TOLERANCES[layout.dtype])

    def _stand_in(self, layout: Layout | None) -> int:
        """The address of new memory for the layout. The same slot always gets the same values."""
        import numpy as np

        if layout is None or not layout.size:
            return 0
        low, high = layout.extent
        start = -(low // _ALLOCATOR_ALIGNMENT) * _ALLOCATOR_ALIGNMENT
        start += FULL_ALIGNMENT + layout.alignment % FULL_ALIGNMENT
        period, dtype = _PERIODS[layout.slot % len(_PERIODS)], layout.dtype
        whole = dense((-(-(start + high) // (period * dtype.size)), period), dtype)
        self._memory.append(memory := self._session.allocate(whole.extent[1]))
        if dtype is not UINT8:
            eighths = np.random.default_rng(layout.slot).integers(-8, 9, period) / 8
            pattern = bytes_of(eighths.astype(dtype.compute.numpy()))
            self._memory.append(source := self._session.allocate(pattern.size))
            self._session.upload(source, pattern)
            repeated = Layout(whole.shape, (0, dtype.compute.size), dtype.compute, slot=1)
            addresses = [memory.address, source.address]
            refill = partial(
                _run, self._task, self._session, Builder.copy, [whole, repeated], addresses
            )
            self._refills[memory.address + start] = refill
            refill()
        return memory.address + start


def _run(
    task: Task,
    session: Session,
    build: Callable[..., None],
    layouts: Sequence[Layout],
    addresses: Sequence[int],
) -> None:
    """Build and launch steps that are no graph."""
    b = Builder(lane_for(session).handle, task.device, task.options, AS_IS, len(layouts))
    build(b, *layouts)
    steps: Any = b.steps
    program = Program(Engine(AS_IS.name), steps, b.temporary_bytes, b.workspace_bytes, None)
    _launcher(session, program, addresses)(1)


def _launcher(session: Session, program: Program, given: Sequence[Any]) -> Callable[[int], None]:
    reserve = session.allocate(program.reserve.extent[1] if program.reserve else 0)
    scratch = session.allocate(program.scratch_bytes)
    return lambda repeats: program.launch(
        session, (*given, reserve.address, scratch.address), repeats
    )
