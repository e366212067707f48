"""Turns a run of a traced function's steps into one backend graph, or says why it cannot."""

from __future__ import annotations

from collections.abc import Sequence

from cudnn_bindings.v9 import PointwiseMode as Mode
from cudnn_bindings.v9 import ReduceTensorOp

from ..._core.dtypes import BOOL, FLOAT32, FLOAT64
from ..._core.layout import Layout, Shape, c_order, channel_order
from ..._core.operation import Problem
from ..._core.scalars import Number
from ..._lowering import elementwise, trust
from ..._lowering.builder import Builder
from ..._lowering.descriptors import unsupported
from ..._lowering.elementwise import Function
from ..._lowering.graph import Graph, Node
from .. import matmul
from ..activation import lowering as activation
from ..activation.infer import Activation
from ..conv import lowering as conv
from ..conv.infer import ConvProblem
from ..conv.operations import CONV
from ..norm import graphs as norm
from ..norm.infer import NormProblem
from ..norm.operations import LAYER, RMS
from . import frames
from .memory import Memory
from .nodes import Applied, Pointwise, Reduction, Value

_ACTIVATIONS = range(Function.RELU, Function.GELU_TANH + 1)
_MODES = {
    **{"COPY": "IDENTITY", "FMOD": "MOD", "AND": "MUL", "OR": "MAX", "NE": "CMP_NEQ"},
    **{name: f"CMP_{name}" for name in ("EQ", "GT", "GE", "LT", "LE")},
    **{name: f"{name}_FWD" for name in ("TANH", "SIGMOID", "SOFTPLUS")},
}
_NORMS = (LAYER.infer, RMS.infer)


def why_alone(step: Value, problem: Problem | None, b: Builder) -> str | None:
    """Why no graph may hold this step together with others."""
    dtypes = {each.dtype for each in (step, *step.sources)}
    if FLOAT64 in dtypes:
        return "cuDNN fuses nothing in float64"
    if not all(each.is_float or each is BOOL for each in dtypes):
        return "cuDNN would round the integers to float32"
    if any(0 in each.shape for each in (step, *step.sources)):
        return "an array is empty"
    if isinstance(step, Pointwise) and step.function in (Function.SIN, Function.COS, Function.TAN):
        return f"cuDNN's {step.name} loses digits as its argument grows"
    if isinstance(step, Reduction) and (step.is_max or b.options.deterministic):
        return "cuDNN's max drops NaN" if step.is_max else "cuDNN's sums are not deterministic"
    if not isinstance(step, Applied):
        return None
    if step.operation is matmul.MATMUL:
        return "a factor is a vector" if min(len(s.shape) for s in step.sources) < 2 else None
    if step.operation is CONV and isinstance(problem, ConvProblem):
        is_usual = problem.channels_innermost and problem.blends[0].alpha == 1
        return None if is_usual else "a convolution fuses only with channels last, and no alpha"
    if step.operation in _NORMS and isinstance(problem, NormProblem):
        return None
    return f"cuDNN fuses nothing with {step.name}"


def why_not_after(run: Sequence[Value], step: Value) -> str | None:
    """Why a step cannot join the run of steps before it."""
    last, heads = run[-1], [each for each in run if isinstance(each, Applied)]
    if isinstance(last, Reduction):
        return "a reduction ends a graph"
    if _domain(step) != _domain(last):
        return f"{step.name} works on another shape"
    inner = [each for each in step.sources if each.base in run]
    if any(each.base is not each for each in inner):
        return f"{step.name} reads a view of a value, which must be in memory for that"
    if any(isinstance(each, Pointwise) and each.rounds for each in inner):
        return "a cast to 16 bits rounds only when it is stored"
    if isinstance(step, Reduction) and any(each.operation is not matmul.MATMUL for each in heads):
        return f"a reduction is not fused with {heads[0].name}"
    if isinstance(step, Applied):
        if any(each is not step.operands[0] or step.operation not in _NORMS for each in inner):
            return f"{step.name} reads its operands from memory"
        if any(not (each.operation is step.operation is matmul.MATMUL) for each in heads):
            return f"no engine takes both {heads[0].name} and {step.name}"
    return None


def _domain(step: Value) -> Shape:
    return next(step.sources).shape if isinstance(step, Reduction) else step.shape


class _Assembly:
    def __init__(self, b: Builder, memory: Memory, run: Sequence[Value]) -> None:
        self._b, self._memory, self._run = b, memory, run
        self._nodes: dict[Value, Node] = {}
        self._inputs: dict[Layout, Node] = {}
        self._shape = _domain(run[0])
        self._heads = [each for each in run if isinstance(each, Applied)]
        self._begin(self._heads[0] if self._heads else None)

    def finished(self) -> Graph:
        for step in self._run:
            if isinstance(step, Pointwise):
                self._nodes[step] = self._pointwise(step)
            elif isinstance(step, Reduction):
                self._reduction(step)
            elif isinstance(step, Applied) and step not in self._nodes:
                self._nodes[step] = self._head(step)
        memory, readers = self._memory, self._memory.problem.function.readers
        for step in self._run:
            is_needed = memory.is_result(step) or any(r not in self._run for r in readers[step])
            if is_needed and not isinstance(step, Reduction):
                dtype = step.dtype if self._heads else memory.dtype_for(step)
                target = memory.allocate(step, self._frame.order, dtype)
                self.graph.output(self._nodes[step], self._frame.view(target))
        return self.graph

    def _begin(self, head: Applied | None) -> None:
        """Chooses the frame, which the operation decides if there is one."""
        shape, axes = self._shape, c_order(len(self._shape))
        problem = head and self._memory.problem.problems[head]
        if head and isinstance(problem, ConvProblem):
            x, w = map(self._memory.read, head.sources)
            self.graph, self._nodes[head] = conv.start_graph(problem, self._b, x, w)
            channels = len(shape) - 1 if problem.channels.are_last else 1
            spatial = [[axis] for axis in axes[1:] if axis != channels]
            groups = [[0], [channels], *[[]] * (len(spatial) == 1), *spatial]
            order = (0, *(group[0] for group in spatial), channels)
            self._frame = frames.grouped(shape, order, groups, channel_order(len(groups), True))
        elif head and isinstance(problem, matmul.MatmulProblem):
            self.graph = Graph(head.dtype, trust.why_not_fusing, takes_fallback=False)
            split = 0 if problem.product.folds else -2
            self._frame = frames.grouped(
                shape, axes, [axes[:split], axes[split:-1], axes[-1:]], c_order(3)
            )
        elif head and isinstance(problem, NormProblem):
            self.graph = Graph(head.dtype, takes_fallback=False, multiplies=False)
            order, split = problem.order, len(problem.statistics_order)
            parts = [order[:split], order[split:], (), ()]
            self._frame = frames.grouped(shape, order, parts, channel_order(4, True))
        else:
            self.graph = Graph(FLOAT32, multiplies=False)
            first, last = self._run[0], self._run[-1]
            layouts = self._memory.problem.layouts
            order = layouts[next(first.sources) if isinstance(first, Reduction) else first].order
            others = [
                layouts[s].with_axes(len(shape)).shape for each in self._run for s in each.sources
            ]
            others += [last.unreduced(layouts[last]).shape] if isinstance(last, Reduction) else []
            self._frame = frames.for_pointwise(
                shape, order, others, reduces=isinstance(last, Reduction)
            )

    def _head(self, step: Applied) -> Node:
        problem, memory, b = self._memory.problem.problems[step], self._memory, self._b
        if isinstance(problem, matmul.MatmulProblem):
            if (problem.product.flat, step.dtype) != (self._frame.lengths, self.graph.dtype):
                raise unsupported("its products differ in their batches or their types")
            factors = matmul.fused_factors(b, problem.product, *map(memory.read, step.sources))
            return self.graph.matmul(*map(self._input, factors))
        assert isinstance(problem, NormProblem)
        scale, bias = (
            b.vector(memory.read(e)) if isinstance(e, Value) else None for e in step.operands[1:]
        )
        if reason := norm.why_refused(problem, memory.problem.layouts[step], scale, bias):
            raise unsupported(reason)
        return norm.node(self.graph, problem, self._operand(step.operands[0]), scale, bias)

    def _pointwise(self, step: Pointwise) -> Node:
        g, function = self.graph, step.function
        x, *rest = map(self._operand, step.operands)
        if function in _ACTIVATIONS:
            return activation.node(g, Activation(step.name, step.coefficient), x)
        if function is Function.NOT:
            return g.pointwise(Mode.CMP_EQ, x, self._operand(0.0))
        if function is Function.WHERE:
            return g.pointwise(Mode.BINARY_SELECT, *rest, x)
        if function in (Function.MAXIMUM, Function.MINIMUM):  # cuDNN's own drop NaN
            wins = g.pointwise(
                Mode.CMP_GT if function is Function.MAXIMUM else Mode.CMP_LT, x, *rest
            )
            chosen = g.pointwise(Mode.BINARY_SELECT, x, *rest, wins)
            first = step.operands[0]
            if isinstance(first, float) and first == first:
                return chosen
            return g.pointwise(Mode.BINARY_SELECT, x, chosen, g.pointwise(Mode.CMP_NEQ, x, x))
        return g.pointwise(Mode[_MODES.get(function.name, function.name)], x, *rest)

    def _reduction(self, step: Reduction) -> None:
        """cuDNN adds to its result atomically, and only in float32."""
        g, frame, memory = self.graph, self._frame, self._memory
        x = self._operand(step.operands[0])
        if step.divisor != 1:
            x = g.pointwise(Mode.MUL, x, self._operand(1 / step.divisor))
        kept = [axis for axis in range(len(self._shape)) if axis not in step.axes]
        order = frame.order
        if len(step.shape) < len(order):
            order = tuple(kept.index(axis) for axis in order if axis in kept)
        target = frame.view(step.unreduced(memory.allocate(step, order, FLOAT32)))
        if target.shape == frame.lengths:
            raise unsupported("it reduces only axes of length 1")
        elementwise.copy(self._b, target, 0.0)
        g.output(g.reduction(ReduceTensorOp.ADD, x, target.shape), target)

    def _operand(self, operand: Value | Number | None) -> Node:
        assert operand is not None
        if not isinstance(operand, Value):
            return self.graph.scalar(operand, len(self._frame.lengths))
        if operand not in self._nodes:
            layout = self._taken(self._memory.read(operand).with_axes(len(self._shape)))
            node, is_flag = self._input(self._frame.view(layout)), layout.dtype is BOOL
            self._nodes[operand] = self.graph.pointwise(Mode.IDENTITY, node) if is_flag else node
        return self._nodes[operand]

    def _taken(self, layout: Layout) -> Layout:
        """Engines accept operands that broadcast in any way, and misread some of them."""
        b, frame, lengths = self._b, self._frame, self._frame.lengths_for(layout.shape)
        if (
            len(lengths) == 3
            and (wanted := trust.broadcast_operand(lengths, frame.lengths)) != lengths
        ):
            expanded = b.temporary(frame.shape_for(wanted), layout.dtype, frame.order)
            elementwise.copy(b, expanded, layout)
            return expanded
        if len(lengths) > 3 and lengths != frame.lengths:
            is_norm = any(each.operation in _NORMS for each in self._heads)
            if is_norm or max(lengths[0], *lengths[2:]) > 1:
                raise unsupported(
                    f"the engine is not trusted to broadcast the shape {layout.shape}"
                )
        return b.take(layout, frame.order)

    def _input(self, layout: Layout) -> Node:
        if layout not in self._inputs:
            self._inputs[layout] = self.graph.input(layout)
        return self._inputs[layout]


def assembled(b: Builder, memory: Memory, run: Sequence[Value]) -> Graph:
    """It adds the copies that the graph needs, or raises a refusal."""
    if any(isinstance(each, Applied) for each in run) and not _is_connected(run):
        raise unsupported("its parts have nothing to do with each other")
    return _Assembly(b, memory, run).finished()


def _is_connected(run: Sequence[Value]) -> bool:
    parts: list[set[Value]] = []
    for step in run:
        joined = [each for each in parts if each & set(step.sources)]
        parts = [each for each in parts if each not in joined] + [{step}.union(*joined)]
    return len(parts) == 1
