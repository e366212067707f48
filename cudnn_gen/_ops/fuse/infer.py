"""Works out how a traced function's values lie in memory, and the order to compute them in."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from ..._core.layout import Layout, Order, c_order, dense
from ..._core.operation import Problem, Variant
from .nodes import Applied, Argument, Pointwise, Reduction, Value, View


class Recorded:
    """A traced function, without the values that its results do not need."""

    def __init__(self, values: Sequence[Value], results: Sequence[Value], family: Hashable) -> None:
        self.arguments = [each for each in values if isinstance(each, Argument)]
        self.results, self.family, needed = results, family, set(results)
        for value in reversed(values):
            needed.update(value.sources if value in needed else ())
        self.values = [each for each in values if each in needed or isinstance(each, Argument)]
        self.steps = _scheduled([v for v in self.values if not isinstance(v, (Argument, View))])
        self.readers: dict[Value, list[Value]] = defaultdict(list)  # of each value's memory
        for step in self.steps:
            for source in step.sources:
                self.readers[source.base].append(step)

    def __repr__(self) -> str:
        """The same in every process, for the tuning cache."""
        places = {value: place for place, value in enumerate(self.values)}
        rows = [
            {
                k: [places.get(e, e) for e in v] if k == "operands" else v
                for k, v in vars(value).items()
                if k not in ("of", "operation")
            }
            for value in self.values
        ]
        return repr((rows, [places[each] for each in self.results]))


@dataclass(frozen=True, kw_only=True)
class FusedProblem(Problem):
    function: Recorded
    layouts: Mapping[Value, Layout] = field(repr=False)  # as each would be allocated
    problems: Mapping[Value, Problem] = field(repr=False)  # of the operations that it calls


def infer(function: Recorded, *arguments: Layout) -> FusedProblem:
    """The last of the arguments is the record of scalars."""
    layouts: dict[Value, Layout] = dict(zip(function.arguments, arguments[:-1], strict=True))
    problems: dict[Value, Problem] = {}
    for value in function.values:
        sources = [layouts[each] for each in value.sources]
        if isinstance(value, View):
            layouts[value] = value.of(sources[0])
        elif isinstance(value, Applied):
            inputs = [layouts[each] if isinstance(each, Value) else None for each in value.operands]
            problems[value] = problem = value.operation.infer(inputs, value.parameters)
            assert problem.results[0] is not None
            layouts[value] = problem.results[0]
        elif isinstance(value, (Pointwise, Reduction)):
            layouts[value] = dense(value.shape, value.dtype, _order(value, sources))
    lengths = tuple(length for each in function.arguments for length in each.shape)
    # These can follow from a number among the arguments, as a slice of a cache does.
    constants = (
        *(each.shape for each in function.values if isinstance(each, View)),
        *(each.coefficient for each in function.values if isinstance(each, Pointwise)),
    )
    return FusedProblem(
        results=tuple(
            dense(each.shape, each.dtype, layouts[each].order) for each in function.results
        ),
        variant=Variant(function.family, lengths, constants=constants),
        is_tunable=all(each.is_tunable for each in problems.values()),
        function=function,
        layouts=layouts,
        problems=problems,
    )


def _order(value: Value, sources: Sequence[Layout]) -> Order:
    """That of the first source that has its whole shape."""
    if isinstance(value, Reduction):
        order = sources[0].order
        if len(order) == len(value.shape):
            return order
        kept = [axis for axis in range(len(order)) if axis not in value.axes]
        return tuple(kept.index(axis) for axis in order if axis in kept)
    whole = (each.order for each in sources if each.shape == value.shape)
    return next(whole, c_order(len(value.shape)))


def _scheduled(steps: Sequence[Value]) -> list[Value]:
    """As they were written, but each small value as early as can be, lest it split larger ones."""
    every = set(steps)
    waiting = {step: {each.base for each in step.sources} & every for step in steps}
    followers: dict[Value, list[tuple[int, int]]] = defaultdict(list)
    ready: list[tuple[int, int]] = []
    for place, step in enumerate(steps):
        shape = next(step.sources).shape if isinstance(step, Reduction) else step.shape
        for queue in [followers[each] for each in waiting[step]] or [ready]:
            queue.append((math.prod(shape), place))
    heapq.heapify(ready)
    order = []
    while ready:
        order.append(step := steps[heapq.heappop(ready)[1]])
        for entry in followers[step]:
            waiting[steps[entry[1]]].remove(step)
            if not waiting[steps[entry[1]]]:
                heapq.heappush(ready, entry)
    return order
