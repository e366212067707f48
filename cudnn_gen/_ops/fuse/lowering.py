"""Splits a traced function into the longest runs of steps that have engines."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..._core.layout import Layout
from ..._core.options import Options
from ..._core.routes import AS_IS, Route
from ..._lowering import elementwise
from ..._lowering.builder import Builder
from ..._lowering.descriptors import unsupported
from ..._runtime.choices import REFUSALS
from . import graphs, rules
from .infer import FusedProblem
from .memory import Memory
from .nodes import Applied, Pointwise, Reduction, Value

FUSED, SEPARATE, LAST_RESORT = "fused", "separate", "last resort"
_MAX_STEPS = 32  # of one graph, since each that is refused is tried again with one step less


def routes(compiles: bool, problem: FusedProblem, options: Options) -> Iterator[Route]:
    if compiles:
        yield Route(FUSED, 0, AS_IS, partial(_lower, problem, FUSED), is_specialized=True)
    yield Route(SEPARATE, 1, AS_IS, partial(_lower, problem, SEPARATE))
    if problem.problems:  # for an operation whose first engine cannot be planned or launched
        yield Route(LAST_RESORT, 2, AS_IS, partial(_lower, problem, LAST_RESORT))


def _lower(problem: FusedProblem, route: str, b: Builder, *layouts: Layout) -> None:
    lowering, steps = _Lowering(problem, route, b, layouts), problem.function.steps
    pending = set(steps)
    while steps:
        count = lowering.add_first(steps)
        done, steps = steps[:count], steps[count:]
        pending.difference_update(done)
        lowering.memory.forget(done, pending)
    lowering.memory.deliver()


class _Lowering:
    def __init__(
        self, problem: FusedProblem, route: str, b: Builder, layouts: Sequence[Layout]
    ) -> None:
        self._problem, self._b = problem, b
        self._fuses, self._is_last_resort = route == FUSED, route == LAST_RESORT
        self.memory = Memory(problem, b, layouts)

    def add_first(self, steps: Sequence[Value]) -> int:
        """Adds one graph, or else one step by itself, and says how many steps that took."""
        count, reason = self._longest_run(steps) if self._fuses else (0, None)
        refusals = []
        # An operation or a reduction that has nothing to fuse with runs in its own way.
        while count > isinstance(steps[0], (Applied, Reduction)):
            if not (refusal := self._attempt(partial(self._add_graph, steps[:count]))):
                break
            refusals.append(f"as one graph up to {steps[count - 1].name}, {refusal}")
            count -= 1
        else:
            count = 1
            self._add_alone(steps[0])
        self._b.remark(", ".join(each.name for each in steps[:count]), (*refusals, reason)[0])
        return count

    def _longest_run(self, steps: Sequence[Value]) -> tuple[int, str | None]:
        """How many steps our rules let into one graph, and why no more."""
        for count, step in enumerate(steps):
            if count == _MAX_STEPS:
                return count, f"a graph holds at most {_MAX_STEPS} steps"
            reason = rules.why_alone(step, self._problem.problems.get(step), self._b.options)
            if reason := reason or (rules.why_not_after(steps[:count], step) if count else None):
                return count, reason
        return len(steps), None

    def _attempt(self, add: Callable[[], None]) -> str | None:
        """Undoes what was added, and says why, unless all of its graphs have engines."""
        b, stored = self._b, dict(self.memory.stored)
        known = len(b.graphs)
        try:
            with b.undoing(*REFUSALS):
                add()
                for graph in b.graphs[known:]:
                    if self._is_last_resort:
                        graph.require_plan()
                    if next(graph.engines(b.handle, b.device, b.options), None) is None:
                        raise graph.refusal()
        except REFUSALS as refusal:
            self.memory.stored = stored
            return str(refusal)
        return None

    def _add_graph(self, run: Sequence[Value]) -> None:
        self._b.execute(graphs.assembled(self._b, self.memory, run))

    def _add_alone(self, step: Value) -> None:
        b, memory, order = self._b, self.memory, self._problem.layouts[step].order
        if isinstance(step, Applied):
            return self._add_operation(step, memory.allocate(step, order, step.dtype))
        sources = [
            memory.read(e) if isinstance(e, Value) else e for e in step.operands if e is not None
        ]
        target = memory.allocate(step, order, memory.dtype_for(step))
        if isinstance(step, Pointwise):
            return elementwise.apply(
                b, target, step.function, *sources, coefficient=step.coefficient
            )
        assert isinstance(step, Reduction) and isinstance(sources[0], Layout)
        target = step.unreduced(target)
        return elementwise.reduce(b, target, sources[0], is_max=step.is_max, divisor=step.divisor)

    def _add_operation(self, step: Applied, target: Layout) -> None:
        """By the first of its own routes that has engines, or as a last resort by the last."""
        b, memory, reasons = self._b, self.memory, []
        if not target.size:
            return
        inputs = [
            memory.read_as_declared(e) if isinstance(e, Value) else None for e in step.operands
        ]
        ways = [*step.operation.routes(self._problem.problems[step], b.options)]
        ways = ways[::-1] if self._is_last_resort else ways
        for route in sorted(ways, key=lambda each: each.is_specialized and not self._fuses):
            b.form = route.form
            refusal, b.form = self._attempt(partial(route.lower, b, *inputs, target)), AS_IS
            if refusal is None:
                return
            reasons.append(refusal)
        raise unsupported(f"{step.name} has no engine: {reasons[0]}")
