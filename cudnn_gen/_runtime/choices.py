"""Lists the ways to run a task: its routes, and the engines of their graphs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from cudnn_bindings import v9 as cudnn

from .._adapters import libcuda
from .._core.log import log
from .._core.routes import AS_IS, Route
from .._lowering import kernels, trust
from .._lowering.builder import Builder
from .._lowering.copying import as_bytes
from .._lowering.engines import EngineOption
from .._lowering.graph import Graph
from .._lowering.steps import Step
from .engine import Engine
from .program import Program
from .task import Task

# How cuDNN turns down what it cannot do. Running out of memory is never among them.
REFUSALS = (cudnn.NotSupportedError, cudnn.BadParamError, cudnn.InternalError)
FAILURES = (*REFUSALS, cudnn.ExecutionFailedError)
Refusals = list[tuple[str, Exception]]  # each with the route or engine that it is of


@dataclass(frozen=True)
class Choice:
    route: Route
    builder: Builder
    engines: tuple[EngineOption, ...] = ()  # the heuristics' for each graph of the route
    tuned: Mapping[int, EngineOption] = field(default_factory=dict)  # for graphs after the first

    @property
    def tier(self) -> object:
        return self.route.tier, bool(self.engines and self.engines[0].is_fallback)

    @property
    def chosen(self) -> list[EngineOption]:
        return [self.tuned.get(*each) for each in enumerate(self.engines)]

    @property
    def engine(self) -> Engine:
        return _engine(self.route.name, self.engines, self.tuned)

    @cached_property
    def program(self) -> Program:
        """Raises one of FAILURES if an engine cannot be planned."""
        builder, engines = self.builder, iter(self.chosen)
        steps: list[Step] = []
        workspace = builder.workspace_bytes
        for step in builder.steps:
            if isinstance(step, Graph):
                plan = (engine := next(engines)).plan(builder.handle)
                is_fenced = bool(steps) and isinstance(steps[-1], kernels.Launch)
                is_exposed = step.has_pointwise_input and not is_fenced
                if is_exposed and trust.reads_early(engine, libcuda.capability(builder.device)):
                    steps.append(kernels.fence(builder.device))
                workspace = max(workspace, plan.workspace_size)
                steps.append(step.step(plan))
            else:
                steps.append(step)
        # A program that referred to its choice would keep its plans until a garbage collection.
        name_engine = partial(_engine, self.route.name, self.engines[:1], self.tuned)
        return Program(self.route.name, name_engine, self.chosen, steps, builder, workspace)

    def variations(self, index: int, handle: cudnn.Handle) -> Iterator[Choice]:
        """This choice with each other engine for one of its later graphs."""
        usual, b = self.engines[index], self.builder
        for option in b.graphs[index].engines(handle, b.device, b.options):
            if (option.index, option.knobs) != (usual.index, usual.knobs):
                yield replace(self, tuned={**self.tuned, index: option})


def _engine(
    route: str, engines: Sequence[EngineOption], tuned: Mapping[int, EngineOption]
) -> Engine:
    if not engines:
        return Engine(route)
    knobs = list(engines[0].knobs)
    for index, option in tuned.items():
        graph = f"GRAPH_{index + 1}"
        knobs += [(graph, option.index), *((f"{graph}_{k}", v) for k, v in option.knobs)]
    return Engine(route, engines[0].index, tuple(knobs))


def choices(
    task: Task,
    handle: cudnn.Handle,
    refusals: Refusals,
    route_name: str | None = None,
    *,
    avoids_compiling: bool = False,
) -> Iterator[Choice]:
    """The likeliest to be best comes first. Why a route has none is added to `refusals`."""
    for route in sorted(routes(task), key=lambda each: avoids_compiling and each.is_specialized):
        if route_name not in (None, route.name):
            continue
        try:
            builder = lowered(task, route, handle)
            if not builder.graphs:
                yield Choice(route, builder)
                continue
            first, *others = builder.graphs
            later = [each.first_engine(handle, task.device, task.options) for each in others]
            option = None
            for option in first.engines(handle, task.device, task.options):
                yield Choice(route, builder, (option, *later))
            if option is None:
                raise first.refusal()
            log.debug("%s: '%s' has no engine left", task.operation.name, route.name)
        except REFUSALS as refusal:
            refuse(task, route.name, refusal, refusals)


def choices_named(
    engine: Engine, task: Task, handle: cudnn.Handle, refusals: Refusals
) -> Iterator[Choice]:
    """Those that cuDNN offers now under that name. With no number, that is all of its route's."""
    for choice in choices(task, handle, refusals, engine.route):
        for index in range(1, len(choice.engines)):
            if (wanted := _knobs_of_graph(engine, index)) and choice.engine[:2] == engine[:2]:
                others = choice.variations(index, handle)
                found = (each for each in others if _knobs_of_graph(each.engine, index) == wanted)
                choice = next(found, choice)
        if engine.number is None or choice.engine == engine:
            yield choice


def _knobs_of_graph(engine: Engine, index: int) -> list[tuple[str, int]]:
    return [knob for knob in engine.knobs if f"{knob[0]}_".startswith(f"GRAPH_{index + 1}_")]


def refuse(task: Task, what: object, refusal: Exception, refusals: Refusals) -> None:
    # The record of a log must not keep the frames, and with them the user's arrays.
    log.debug("%s: '%s' was refused: %s", task.operation.name, what, str(refusal))
    refusals.append((str(what), refusal.with_traceback(None)))


def routes(task: Task) -> Sequence[Route]:
    if not any(each and each.size for each in task.problem.results):
        return [Route("nothing to do", None, AS_IS, lambda *layouts: None)]
    return list(task.operation.routes(task.problem, task.options))


def lowered(task: Task, route: Route, handle: cudnn.Handle) -> Builder:
    """The route's steps, between the copies that stand in for misaligned or aliased arrays."""
    b = Builder(handle, task.device, task.options, route.form)
    layouts, copies_back = list(task.layouts), []
    for slot, layout in enumerate(task.layouts):
        if layout and layout.size and (slot in task.aliased or not layout.is_element_aligned):
            layouts[slot] = stand_in = b.temporary(layout.shape, layout.dtype, layout.order)
            pair, reason = (stand_in, layout), "the call overwrites it"
            if not layout.is_element_aligned:
                pair, reason = (as_bytes(stand_in), as_bytes(layout)), "its elements are misaligned"
            b.note_copy(layout, reason)
            b.copy(*pair)
            copies_back += [pair] * (slot in task.written)
    route.lower(b, *layouts)
    for stand_in, layout in copies_back:
        b.copy(layout, stand_in)
    return b
