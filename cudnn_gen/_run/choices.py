"""Lists the ways to run one problem on arrays of given layouts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cudnn_bindings import v9 as cudnn

from .._build.builder import AS_IS, Builder, Route
from .._build.copying import as_bytes
from .._build.graph import EngineOption, Graph
from .._build.steps import Execute
from .._layout import Layout
from .._operation import Operation, Problem
from .._options import Options
from .program import Engine, Program

# How cuDNN turns down what it cannot do. Running out of memory is never among them.
REFUSALS = (cudnn.NotSupportedError, cudnn.BadParamError, cudnn.InternalError)
FAILURES = (*REFUSALS, cudnn.ExecutionFailedError)


@dataclass(frozen=True)
class Task:
    """All that decides the programs, which is all but the addresses."""

    operation: Operation
    problem: Problem
    layouts: tuple[Layout | None, ...]  # of the inputs and outputs, each at its own slot
    written: tuple[int, ...]
    aliased: tuple[int, ...]  # inputs that are also the output, and must be copied first
    options: Options
    device: int


@dataclass(frozen=True)
class Choice:
    route: Route
    builder: Builder
    option: EngineOption | None = None

    @property
    def tier(self) -> object:
        return self.route.tier, bool(self.option and self.option.is_fallback)

    @property
    def engine(self) -> Engine:
        option = self.option
        return Engine(self.route.name, *((option.index, option.knobs) if option else ()))

    def program(self) -> Program:
        """Raises one of REFUSALS if the engine cannot be planned."""
        builder, steps, workspace = self.builder, [], self.builder.workspace_bytes
        for step in builder.steps:
            if isinstance(step, Graph):
                assert self.option is not None
                plan = self.option.plan(builder.handle)
                workspace = max(workspace, plan.workspace_size)
                step = Execute(plan, step.operands)
            steps.append(step)
        return Program(self.engine, steps, builder.temporary_bytes, workspace, builder.reserve)


def choices(
    task: Task, handle: cudnn.Handle, refusals: list[Exception], route_name: str | None = None
) -> Iterator[Choice]:
    """The likeliest to be best comes first. Why a route has none is added to `refusals`."""
    for route in routes(task):
        if route_name not in (None, route.name):
            continue
        try:
            builder = built(task, route, handle)
            graph = next((step for step in builder.steps if isinstance(step, Graph)), None)
            if graph is None:
                yield Choice(route, builder)
            else:
                for option in graph.engines(handle, task.options):
                    yield Choice(route, builder, option)
        except REFUSALS as refusal:
            refusals.append(refusal.with_traceback(None))


def routes(task: Task) -> Sequence[Route]:
    if not any(each and each.size for each in task.problem.results):
        return [Route("nothing to do", None, AS_IS, lambda *layouts: None)]
    return list(task.operation.routes(task.problem, task.options))


def built(task: Task, route: Route, handle: cudnn.Handle) -> Builder:
    """The route's steps, between the copies that stand in for misaligned or aliased arrays."""
    b = Builder(handle, task.device, task.options, route.form, len(task.layouts))
    layouts, copies_back = list(task.layouts), []
    for slot, layout in enumerate(task.layouts):
        if layout and layout.size and (slot in task.aliased or not layout.is_element_aligned):
            layouts[slot] = stand_in = b.temporary(layout.shape, layout.dtype, layout.order)
            pair = (stand_in, layout)
            if not layout.is_element_aligned:
                pair = as_bytes(stand_in), as_bytes(layout)
            b.copy(*pair)
            copies_back += [pair] * (slot in task.written)
    route.build(b, *layouts)
    for stand_in, layout in copies_back:
        b.copy(layout, stand_in)
    return b
