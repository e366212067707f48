"""Backend operation graphs, and the engines that can run them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import BackendHeurMode, BackendNumericalNote, backend

from .._dtypes import FLOAT32, DType
from .._layout import Layout
from .._options import Options
from .descriptors import require_indexable, unsupported

_FIRST_VIRTUAL_ID = 100


class EngineOption:
    """An engine with its knobs set, as the heuristics offer it."""

    def __init__(self, config: backend.EngineConfig, is_fallback: bool) -> None:
        self.config = config
        self.is_fallback = is_fallback
        self._engine = config.engine
        self.notes = frozenset(self._engine.numerical_note)

    @cached_property
    def index(self) -> int:
        return self._engine.global_index

    @cached_property
    def knobs(self) -> tuple[tuple[str, int], ...]:
        choices = self.config.knob_choices
        return tuple(sorted((each.knob_type.name, each.knob_value) for each in choices))

    @property
    def compiles(self) -> bool:
        return cudnn.BackendBehaviorNote.RUNTIME_COMPILATION in self._engine.behavior_note

    def plan(self, handle: cudnn.Handle) -> backend.ExecutionPlan:
        return backend.ExecutionPlan(handle=handle, engine_config=self.config)


def is_allowed(notes: frozenset[BackendNumericalNote], dtype: DType, options: Options) -> bool:
    if BackendNumericalNote.DOWN_CONVERT_INPUTS in notes:
        return False
    if BackendNumericalNote.NONDETERMINISTIC in notes and options.deterministic:
        return False
    return not (BackendNumericalNote.TENSOR_CORE in notes and dtype is FLOAT32 and not options.tf32)


class Graph:
    def __init__(
        self,
        dtype: DType,
        trusts: Callable[[EngineOption], bool] = lambda engine: True,
        *,
        takes_fallback: bool = True,
        multiplies: bool = True,
    ) -> None:
        self.dtype = dtype
        self.operands: list[Layout] = []  # each one's unique id is its position plus 1
        self.operations: list[backend.Operation] = []
        self._trusts, self._takes_fallback = trusts, takes_fallback
        # cuDNN notes tensor cores even for an engine that multiplies no matrices.
        self._ignored_notes = frozenset(() if multiplies else [BackendNumericalNote.TENSOR_CORE])

    def tensor(self, layout: Layout) -> backend.Tensor:
        require_indexable(layout)
        self.operands.append(layout)
        return _tensor(layout, layout.dtype, len(self.operands), is_virtual=False)

    def virtual(self, like: Layout) -> backend.Tensor:
        """The result of the next operation, which never reaches memory."""
        unique_id = _FIRST_VIRTUAL_ID + len(self.operations)
        return _tensor(like, self.dtype.compute, unique_id, is_virtual=True)

    def pointwise(self, settings: dict[str, Any], **tensors: backend.Tensor) -> None:
        function = backend.Pointwise(math_prec=self.dtype.compute.cudnn, **settings)
        arguments: dict[str, Any] = {"pointwise": function, **tensors}
        self.operations.append(backend.OperationPointwise(**arguments))

    def finalized(self, handle: cudnn.Handle | None) -> backend.OperationGraph:
        return backend.OperationGraph(handle=handle, ops=self.operations)

    def engines(self, handle: cudnn.Handle, options: Options) -> Iterator[EngineOption]:
        """Those that are trusted and allowed, from the likeliest to be fastest to the slowest."""
        graph = self.finalized(handle)
        for mode in (BackendHeurMode.A, BackendHeurMode.FALLBACK)[: 1 + self._takes_fallback]:
            configs = []
            with suppress(cudnn.NotSupportedError):
                configs = backend.EngineHeuristics(mode=mode, operation_graph=graph).results
            # Else why they passed over other engines would head the text of some later error.
            cudnn.get_last_error_string()
            for config in configs:
                option = EngineOption(config, mode is BackendHeurMode.FALLBACK)
                notes = option.notes - self._ignored_notes
                if is_allowed(notes, self.dtype, options) and self._trusts(option):
                    yield option

    def first_plan(self, handle: cudnn.Handle, options: Options) -> backend.ExecutionPlan:
        for option in self.engines(handle, options):
            with suppress(cudnn.NotSupportedError):
                return option.plan(handle)
        raise unsupported("no engine runs this graph")


def _tensor(layout: Layout, dtype: DType, unique_id: int, *, is_virtual: bool) -> backend.Tensor:
    return backend.Tensor(
        data_type=dtype.cudnn,
        dimensions=layout.shape,
        strides=layout.element_strides,
        unique_id=unique_id,
        byte_alignment=16 if is_virtual else layout.alignment,
        is_virtual=is_virtual,
    )
