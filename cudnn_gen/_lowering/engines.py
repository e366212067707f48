"""The engines that cuDNN's heuristics offer for a backend graph."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import BackendHeurMode, backend
from cudnn_bindings.v9 import BackendNumericalNote as Note

from .._core.dtypes import FLOAT32, DType
from .._core.options import Options
from . import plan_store

_RESULTS = cudnn.CUDNN_ATTR_ENGINEHEUR_RESULTS
# cuDNN checks each result that it hands out, and all 40 would be half the cost of a new shape. The
# first mostly serves. Where it does not, as in float32 without TF32, the one that does tends to be
# far down, and each request starts from the top again. So the second asks for all.
_COUNTS = (1, None)
# Threads share the option of a graph that recurs, and cuDNN crashes if two compile it at once. With
# one lock for all options, a thread that has its own finds the other's plan on the disk.
_compiling = threading.RLock()


class EngineOption:
    """An engine with its knobs set, as the heuristics offer it."""

    def __init__(
        self,
        graph: backend.OperationGraph,
        config: backend.EngineConfig,
        is_fallback: bool,
        name_graph: Callable[[], str],
    ) -> None:
        self._name_graph = name_graph
        self.is_fallback = is_fallback
        self._graph = graph  # cuDNN does not say that a configuration outlives it
        self._config, self._engine = config, config.engine
        self.notes = frozenset(self._engine.numerical_note)
        self._plan: backend.ExecutionPlan | None = None

    def __str__(self) -> str:
        return str(self.index)

    @cached_property
    def index(self) -> int:
        return self._engine.global_index

    @cached_property
    def knobs(self) -> tuple[tuple[str, int], ...]:
        choices = self._config.knob_choices
        return tuple(sorted((each.knob_type.name, each.knob_value) for each in choices))

    @cached_property
    def compiles(self) -> bool:
        return cudnn.BackendBehaviorNote.RUNTIME_COMPILATION in self._engine.behavior_note

    def plan(self, handle: cudnn.Handle) -> backend.ExecutionPlan:
        if self._plan is not None:
            return self._plan
        if not self.compiles:
            self._plan = backend.ExecutionPlan(handle=handle, engine_config=self._config)
            return self._plan
        with _compiling:
            if self._plan is None:  # else another thread has made it meanwhile
                self._plan = self._compiled(handle)
            return self._plan

    def _compiled(self, handle: cudnn.Handle) -> backend.ExecutionPlan:
        key = f"{self._name_graph()}; engine {self.index} {self.knobs}"
        if (plan := plan_store.recall(key, handle)) is None:
            plan = backend.ExecutionPlan(handle=handle, engine_config=self._config)
            plan_store.remember(key, plan)
        return plan


def offered(
    graph: backend.OperationGraph,
    with_fallback: bool,
    name_graph: Callable[[], str],
    objections: dict[str, None],
) -> Iterator[EngineOption]:
    """The likeliest to be fastest comes first. If there is none, `objections` learns why."""
    for mode in (BackendHeurMode.A, BackendHeurMode.FALLBACK)[: 1 + with_fallback]:
        for config in _configurations(graph, mode, objections):
            yield EngineOption(graph, config, mode is BackendHeurMode.FALLBACK, name_graph)


def numbered(
    graph: backend.OperationGraph, index: int | None, name_graph: Callable[[], str]
) -> list[EngineOption]:
    """That engine with its default knobs, unless it refuses the graph."""
    if index is not None:
        with suppress(cudnn.NotSupportedError, cudnn.BadParamError):
            engine = backend.Engine(operation_graph=graph, global_index=index)
            return [EngineOption(graph, backend.EngineConfig(engine=engine), False, name_graph)]
    return []


def _configurations(
    graph: backend.OperationGraph, mode: BackendHeurMode, objections: dict[str, None]
) -> Iterator[backend.EngineConfig]:
    """The heuristics' results, fetched only as far as they are read."""
    heuristics, done = None, 0
    for count in _COUNTS:
        configs = []
        with suppress(cudnn.NotSupportedError):
            heuristics = heuristics or backend.EngineHeuristics(mode=mode, operation_graph=graph)
            configs = heuristics.get(_RESULTS, cudnn.CUDNN_TYPE_BACKEND_DESCRIPTOR, count)
        # Else why they passed over other engines would head the text of some later error.
        if (words := cudnn.get_last_error_string()) and not configs and mode is BackendHeurMode.A:
            objections[f"cuDNN offers no engine: {_first_reason(words)}"] = None
        yield from configs[done:]
        if (done := len(configs)) != count:
            return


def _first_reason(words: str) -> str:
    """For each engine, cuDNN names the check that failed, and then all that had called it."""
    found = re.search(r"Reason: (.*)", words)
    return found[1].strip() if found else " ".join(words.split())


def why_not_allowed(notes: frozenset[Note], dtype: DType, options: Options) -> str | None:
    if Note.DOWN_CONVERT_INPUTS in notes:
        return "it rounds its inputs to a narrower type"
    if Note.NONDETERMINISTIC in notes and options.deterministic:
        return "it is not deterministic"
    if Note.TENSOR_CORE in notes and dtype is FLOAT32 and not options.tf32:
        return "it uses TF32, which is off"
    return None


def why_no_plan(engine: EngineOption, handle: cudnn.Handle, options: Options) -> str | None:
    try:
        size = engine.plan(handle).workspace_size
    except cudnn.NotSupportedError as refusal:
        return str(refusal)
    return None if options.fits(size) else f"it needs {size:,} bytes of workspace"
