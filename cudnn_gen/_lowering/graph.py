"""Backend operation graphs. A node knows its shape, and is virtual until it becomes an output."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import BackendNumericalNote, PointwiseMode, backend

from .._core.cache import memoized
from .._core.dtypes import DType
from .._core.layout import Layout, Shape, dense
from .._core.log import log
from .._core.options import Options
from .._core.scalars import Number
from .descriptors import SHARED_DESCRIPTORS, require_indexable, unsupported
from .engines import EngineOption, offered, why_not_allowed
from .steps import Execute, HostNumber

D = TypeVar("D")


@dataclass(eq=False)
class Node:
    """A tensor of a graph."""

    layout: Layout
    operand: Layout | HostNumber | None = None  # where it lies; None if it is virtual


class Graph:
    def __init__(
        self,
        dtype: DType,
        distrusts: Callable[[EngineOption], str | None] = lambda engine: None,
        *,
        takes_fallback: bool = True,
        multiplies: bool = True,
    ) -> None:
        self.dtype = dtype
        self.targets: list[Layout] = []
        self._nodes: list[Node] = []
        self._operations: list[tuple[Callable[..., backend.Operation], dict[str, Any]]] = []
        self._distrusts, self._takes_fallback = distrusts, takes_fallback
        # cuDNN notes tensor cores even for an engine that multiplies no matrices.
        self._ignored_notes = frozenset(() if multiplies else [BackendNumericalNote.TENSOR_CORE])

    @property
    def operands(self) -> list[Layout | HostNumber]:
        """Each one's unique id is its position plus 1."""
        return [node.operand for node in self._nodes if node.operand is not None]

    def input(self, layout: Layout) -> Node:
        require_indexable(layout)
        return self._node(layout, layout)

    def scalar(self, value: Number, ndim: int, dtype: DType | None = None) -> Node:
        """A number that is passed by value, so that a `Scalar` can change without a new plan."""
        dtype = dtype or self.dtype.compute
        return self._node(dense([1] * ndim, dtype), HostNumber(value, dtype))

    def output(self, node: Node, layout: Layout) -> None:
        """Have an operation's result written to memory, in the layout's type."""
        assert node.operand is None and node.layout.shape == layout.shape
        require_indexable(layout)
        node.layout = node.operand = layout
        self.targets.append(layout)

    def add(
        self, kind: Callable[..., backend.Operation], result: str, like: Layout, **attributes: Any
    ) -> Node:
        """Any backend operation, with nodes for its tensors. `result` names its output's."""
        node = self._node(like, None)
        self._operations.append((kind, attributes | {result: node}))
        return node

    def pointwise(
        self,
        mode: PointwiseMode,
        x: Node,
        b: Node | None = None,
        *,
        dtype: DType | None = None,
        **settings: Any,
    ) -> Node:
        """Of one or two tensors with equally many axes, which broadcast as in NumPy."""
        inputs = {"x": x} if b is None else {"x": x, "b": b}
        return self._pointwise(mode, "y", inputs, dtype, settings)

    def pointwise_backward(self, mode: PointwiseMode, dy: Node, x: Node, **settings: Any) -> Node:
        return self._pointwise(mode, "dx", {"dy": dy, "x": x}, None, settings)

    def finalized(self, handle: cudnn.Handle | None) -> backend.OperationGraph:
        real_first = sorted(self._nodes, key=lambda node: node.operand is None)
        tensors = {node: _tensor(node, number) for number, node in enumerate(real_first, 1)}
        operations = [
            kind(**{k: tensors[v] if isinstance(v, Node) else v for k, v in attributes.items()})
            for kind, attributes in self._operations
        ]
        return backend.OperationGraph(handle=handle, ops=operations)

    def engines(self, handle: cudnn.Handle, options: Options) -> Iterator[EngineOption]:
        """Those that are trusted and allowed, from the likeliest to be fastest to the slowest."""
        for engine in offered(self.finalized(handle), self._takes_fallback):
            notes = engine.notes - self._ignored_notes
            if reason := why_not_allowed(notes, self.dtype, options) or self._distrusts(engine):
                log.debug("engine %s is left out, since %s", engine, reason)
            else:
                yield engine

    def first_engine(self, handle: cudnn.Handle, options: Options) -> EngineOption:
        """The first that can be planned."""
        for engine in self.engines(handle, options):
            with suppress(cudnn.NotSupportedError):
                engine.plan(handle)
                return engine
        raise unsupported("no engine runs this graph")

    def step(self, plan: backend.ExecutionPlan) -> Execute:
        return Execute(plan, self.operands, self.targets)

    def _node(self, layout: Layout, operand: Layout | HostNumber | None) -> Node:
        self._nodes.append(node := Node(layout, operand))
        return node

    def _pointwise(
        self,
        mode: PointwiseMode,
        result: str,
        inputs: dict[str, Node],
        dtype: DType | None,
        settings: dict[str, Any],
    ) -> Node:
        precision = self.dtype.compute.cudnn
        function = shared(backend.Pointwise, mode=mode, math_prec=precision, **settings)
        like = _broadcast([each.layout for each in inputs.values()], dtype or self.dtype.compute)
        return self.add(backend.OperationPointwise, result, like, pointwise=function, **inputs)


def _broadcast(layouts: list[Layout], dtype: DType) -> Layout:
    """The result of an elementwise operation, in the order of its largest input."""
    lengths = list(zip(*(each.shape for each in layouts), strict=True))
    assert all(len(set(each) - {1}) <= 1 for each in lengths), "the shapes do not broadcast"
    shape, largest = tuple(map(max, lengths)), max(layouts, key=lambda each: each.size)
    if largest.shape != shape:
        return dense(shape, dtype, largest.order)
    # cuDNN reads the format off all the strides, even those of length-1 axes.
    return Layout(shape, tuple(each * dtype.size for each in largest.element_strides), dtype)


def _tensor(node: Node, unique_id: int) -> backend.Tensor:
    shape, strides, dtype, alignment = node.layout[:4]
    is_virtual, is_by_value = node.operand is None, isinstance(node.operand, HostNumber)
    return _shared_tensor(shape, strides, dtype, alignment, unique_id, is_virtual, is_by_value)


# A finalized descriptor never changes, so graphs can share those that a new shape leaves as they
# were, such as a filter's.
@memoized(SHARED_DESCRIPTORS)
def _shared_tensor(
    shape: Shape,
    strides: Shape,
    dtype: DType,
    alignment: int,
    unique_id: int,
    is_virtual: bool,
    is_by_value: bool,
) -> backend.Tensor:
    return backend.Tensor(
        data_type=dtype.cudnn,
        dimensions=list(shape),
        strides=[stride // dtype.size for stride in strides],
        unique_id=unique_id,
        byte_alignment=alignment,
        is_virtual=is_virtual or None,
        is_by_value=is_by_value or None,
    )


def shared(kind: Callable[..., D], **attributes: Hashable) -> D:
    """A descriptor that holds no tensor, such as a convolution's. Equal ones are shared too."""
    descriptor: D = _shared_settings(kind, *attributes.items())
    return descriptor


@memoized(SHARED_DESCRIPTORS)
def _shared_settings(kind: Callable[..., Any], *attributes: tuple[str, Hashable]) -> Any:
    return kind(**dict(attributes))
