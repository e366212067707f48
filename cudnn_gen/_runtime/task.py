"""A task is all that decides how a call runs, which is all but its addresses and scalars."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._core.layout import Layout, dense
from .._core.operation import Operation, Problem
from .._core.options import Options
from .._core.outputs import check_outputs, written_slots


@dataclass(frozen=True)
class Task:
    operation: Operation
    problem: Problem
    layouts: tuple[Layout | None, ...]  # of the inputs and outputs, each at its own slot
    written: tuple[int, ...]
    aliased: tuple[int, ...]  # inputs that are also the output, and must be copied first
    options: Options
    device: int

    @classmethod
    def of(
        cls,
        operation: Operation,
        layouts: Sequence[Layout | None],
        parameters: Any,
        options: Options,
        device: int,
        *,
        aliased: tuple[int, ...] = (),
        keeps_order: bool = True,
    ) -> Task:
        """It is pure. `layouts` has None for each output that is to be allocated.

        Those are in C order, unless `keeps_order` lets them follow the inputs.
        """
        count = len(operation.inputs)
        problem = operation.infer(layouts[:count], parameters)
        check_outputs(operation, problem, layouts)
        results = (
            r if r is None or keeps_order else dense(r.shape, r.dtype) for r in problem.results
        )
        outputs = (out or new for out, new in zip(layouts[count:], results, strict=True))
        placed = tuple(
            each and each._replace(slot=slot)
            for slot, each in enumerate((*layouts[:count], *outputs))
        )
        written = tuple(written_slots(operation, placed))
        return cls(operation, problem, placed, written, aliased, options, device)

    def __str__(self) -> str:
        arrays = zip(self.operation.arrays, self.layouts, strict=True)
        shapes = (f"{name} {each.dtype}{list(each.shape)}" for name, each in arrays if each)
        return f"{self.operation.name} of {', '.join(shapes)}"
