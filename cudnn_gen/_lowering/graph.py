"""Backend operation graphs. A node knows its shape, and is virtual until it becomes an output."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import (
    BackendNumericalNote,
    DataType,
    PointwiseMode,
    ReduceTensorOp,
    backend,
)

from .._core import disk
from .._core.cache import Cache, memoized
from .._core.dtypes import DType
from .._core.layout import Layout, Shape, dense
from .._core.log import log
from .._core.options import Options
from .._core.scalars import Number
from .descriptors import SHARED_DESCRIPTORS, require_indexable, unsupported
from .engines import EngineOption, numbered, offered, why_no_plan, why_not_allowed
from .steps import Execute, HostNumber

FLAG = DType("flag", 1, DataType.BOOLEAN)  # of a comparison; in memory cuDNN would pack its bits
_first_engines: Cache[EngineOption] = Cache(256, clearable=True)  # of the graphs that recur


@dataclass(eq=False)
class Node:
    """A tensor of a graph."""

    layout: Layout
    operand: Layout | HostNumber | None = None  # where it lies; None if it is virtual


class Settings(NamedTuple):
    """A descriptor that holds no tensor, such as a convolution's."""

    kind: Callable[..., Any]
    attributes: tuple[tuple[str, Hashable], ...]


def settings(kind: Callable[..., Any], **attributes: Hashable) -> Settings:
    return Settings(kind, tuple(attributes.items()))


class Graph:
    def __init__(
        self,
        dtype: DType,
        distrusts: Callable[[EngineOption], str | None] | None = None,
        *,
        takes_fallback: bool = True,
        multiplies: bool = True,
        recurs: bool = False,
        usual_engine: int | None = None,
    ) -> None:
        """It `recurs` if other problems come to this same graph, and should share its plan.

        The `usual_engine` is tried before the heuristics are asked, which can take milliseconds.
        """
        self.dtype, self.recurs, self._usual_engine = dtype, recurs, usual_engine
        self.targets: list[Layout] = []
        self.objections: dict[str, None] = {}  # why engines were left out, or none was offered
        self._nodes: list[Node] = []
        self._inputs: set[Node] = set()
        self._operations: list[tuple[Callable[..., backend.Operation], dict[str, Any]]] = []
        self._distrusts, self._takes_fallback = distrusts, takes_fallback
        self._needs_plan = False
        # cuDNN notes tensor cores even for an engine that multiplies no matrices.
        self._ignored_notes = frozenset(() if multiplies else [BackendNumericalNote.TENSOR_CORE])

    @property
    def operands(self) -> list[Layout | HostNumber]:
        """Each one's unique id is its position plus 1."""
        return [node.operand for node in self._nodes if node.operand is not None]

    @property
    def has_pointwise_input(self) -> bool:
        """Whether a pointwise function reads an array, such as a bias, from memory."""
        return any(
            isinstance(value, Node) and value in self._inputs
            for kind, attributes in self._operations
            if kind is backend.OperationPointwise
            for value in attributes.values()
        )

    def input(self, layout: Layout) -> Node:
        require_indexable(layout)
        self._inputs.add(node := self._node(layout, layout))
        return node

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

    def target(self, layout: Layout) -> Node:
        """For an operation's further results, which go to memory."""
        self.output(node := self._node(layout, None), layout)
        return node

    def add(
        self, kind: Callable[..., backend.Operation], result: str, like: Layout, **attributes: Any
    ) -> Node:
        """Any backend operation, with nodes for its tensors. `result` names its output's."""
        node = self._node(like, None)
        given = {name: value for name, value in attributes.items() if value is not None}
        self._operations.append((kind, given | {result: node}))
        return node

    def pointwise(
        self,
        mode: PointwiseMode,
        *inputs: Node,
        dtype: DType | None = None,
        precision: DType | None = None,
        **attributes: Any,
    ) -> Node:
        """Of one to three tensors with equally many axes, which broadcast as in NumPy."""
        math_prec = (precision or self.dtype.compute).cudnn
        function = settings(backend.Pointwise, mode=mode, math_prec=math_prec, **attributes)
        like = _broadcast([each.layout for each in inputs], dtype or self.dtype.compute)
        named = dict(zip("xbt", inputs, strict=False))
        return self.add(backend.OperationPointwise, "y", like, pointwise=function, **named)

    def pointwise_backward(self, mode: PointwiseMode, dy: Node, x: Node) -> Node:
        compute = self.dtype.compute
        function = settings(backend.Pointwise, mode=mode, math_prec=compute.cudnn)
        like = _broadcast([dy.layout, x.layout], compute)
        return self.add(backend.OperationPointwise, "dx", like, pointwise=function, dy=dy, x=x)

    def matmul(self, a: Node, b: Node, *, dtype: DType | None = None, **overrides: Any) -> Node:
        batch = map(max, a.layout.shape[:-2], b.layout.shape[:-2])
        like = dense((*batch, a.layout.shape[-2], b.layout.shape[-1]), dtype or self.dtype.compute)
        product = settings(backend.Matmul, comp_type=self.dtype.compute.cudnn)
        return self.add(backend.OperationMatmul, "c", like, a=a, b=b, matmul=product, **overrides)

    def reduction(self, operator: ReduceTensorOp, x: Node, shape: Shape) -> Node:
        compute = self.dtype.compute
        how = settings(backend.Reduction, operator=operator, comp_type=compute.cudnn)
        like = dense(shape, compute, x.layout.order)
        return self.add(backend.OperationReduction, "y", like, x=x, reduction=how)

    def finalized(self, handle: cudnn.Handle | None) -> backend.OperationGraph:
        tensors = {node: _tensor(*fields) for node, fields in self._tensors().items()}

        def described(value: Any) -> Any:
            if isinstance(value, Node):
                return tensors[value]
            return _descriptor(*value) if isinstance(value, Settings) else value

        operations = [
            kind(**{name: described(value) for name, value in attributes.items()})
            for kind, attributes in self._operations
        ]
        return backend.OperationGraph(handle=handle, ops=operations)

    def engines(
        self, handle: cudnn.Handle, device: int, options: Options
    ) -> Iterator[EngineOption]:
        """Those that are trusted and allowed, from the likeliest to be fastest to the slowest."""
        # One graph can serve problems that trust different engines.
        key = self.recurs and (self._description(), self._distrusts, device, options)
        if first := key and _first_engines.get(key):
            yield first

        def name() -> str:
            return f"{disk.machine(device)}; {self._description()!r}"

        graph = self.finalized(handle)
        others = offered(graph, self._takes_fallback, name, self.objections)
        for engine in chain(numbered(graph, self._usual_engine, name), others):
            notes = engine.notes - self._ignored_notes
            reason = why_not_allowed(notes, self.dtype, options)
            if not reason and self._distrusts:
                reason = self._distrusts(engine)
            if not reason and self._needs_plan:
                reason = why_no_plan(engine, handle, options)
            if reason:
                log.debug("engine %s is left out, since %s", engine, reason)
                self.objections[f"an engine is left out, since {reason}"] = None
            elif key and not first:
                yield (first := _first_engines.add(key, engine).value)
            elif not first or (engine.index, engine.knobs) != (first.index, first.knobs):
                yield engine

    def require_plan(self) -> None:
        """Have `engines` leave out those that cannot be planned, or need too much workspace."""
        self._needs_plan, self.recurs = True, False

    def first_engine(self, handle: cudnn.Handle, device: int, options: Options) -> EngineOption:
        """The first that can be planned."""
        for engine in self.engines(handle, device, options):
            try:
                engine.plan(handle)
            except cudnn.NotSupportedError as refusal:
                self.objections[str(refusal)] = None
            else:
                return engine
        raise self.refusal()

    def refusal(self) -> cudnn.NotSupportedError:
        """Why it has no engine, once they have been gone through."""
        return unsupported("; ".join(self.objections) or "cuDNN's heuristics offer no engine")

    def step(self, plan: backend.ExecutionPlan) -> Execute:
        return Execute(plan, self.operands, self.targets)

    def _node(self, layout: Layout, operand: Layout | HostNumber | None) -> Node:
        self._nodes.append(node := Node(layout, operand))
        return node

    def _tensors(self) -> dict[Node, tuple[Any, ...]]:
        """The arguments of `_tensor` for each node."""
        real_first = sorted(self._nodes, key=lambda node: node.operand is None)
        return {
            node: (*node.layout[:4], number, not node.operand, type(node.operand) is HostNumber)
            for number, node in enumerate(real_first, 1)
        }

    def _description(self) -> Hashable:
        """All that cuDNN is told, with the same `repr` in every process."""
        tensors = self._tensors()

        def described(value: Any) -> Any:
            if isinstance(value, Node):
                return tensors[value]
            return value.attributes if isinstance(value, Settings) else value

        return tuple(
            (kind.__name__, *[(name, described(value)) for name, value in attributes.items()])
            for kind, attributes in self._operations
        )


def _broadcast(layouts: list[Layout], dtype: DType) -> Layout:
    """The result of an elementwise operation, in the order of its largest input."""
    lengths = list(zip(*(each.shape for each in layouts), strict=True))
    assert all(len(set(each) - {1}) <= 1 for each in lengths), "the shapes do not broadcast"
    shape, largest = tuple(map(max, lengths)), max(layouts, key=lambda each: each.size)
    if largest.shape != shape:
        return dense(shape, dtype, largest.order)
    # cuDNN reads the format off all the strides, even those of length-1 axes.
    return Layout(shape, tuple(each * dtype.size for each in largest.element_strides), dtype)


# A finalized descriptor never changes, so graphs can share those that a new shape leaves as they
# were, such as a filter's.
@memoized(SHARED_DESCRIPTORS)
def _tensor(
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


@memoized(SHARED_DESCRIPTORS)
def _descriptor(kind: Callable[..., Any], attributes: tuple[tuple[str, Hashable], ...]) -> Any:
    return kind(**dict(attributes))
