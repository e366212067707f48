"""Turns a run of a traced function's steps into one backend graph, or says why it cannot."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from cudnn_bindings.v9 import PointwiseMode as Mode
from cudnn_bindings.v9 import ReduceTensorOp

from ..._core.dtypes import BOOL, FLOAT32
from ..._core.layout import Layout, c_order, channel_order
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
from ..norm import graphs as norm
from ..norm.infer import NormProblem
from . import frames, rules
from .memory import Memory
from .nodes import Applied, Pointwise, Reduction, Value

_ACTIVATIONS = range(Function.RELU, Function.GELU_TANH + 1)
_MODES = {
    **{"COPY": "IDENTITY", "FMOD": "MOD", "AND": "MUL", "OR": "MAX", "NE": "CMP_NEQ"},
    **{name: f"CMP_{name}" for name in ("EQ", "GT", "GE", "LT", "LE")},
    **{name: f"{name}_FWD" for name in ("TANH", "SIGMOID", "SOFTPLUS")},
}


class _Assembly:
    def __init__(self, b: Builder, memory: Memory, run: Sequence[Value]) -> None:
        self._b, self._memory, self._run = b, memory, run
        self._nodes: dict[Value, Node] = {}
        self._inputs: dict[Layout, Node] = {}
        self._shape = rules.domain(run[0])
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
            x, w = map(self._memory.read_as_declared, head.sources)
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
            sources = map(memory.read_as_declared, step.sources)
            factors = matmul.fused_factors(b, problem.product, *sources)
            # A factor that shared its tensor with another operand would be misread.
            return self.graph.matmul(*map(self.graph.input, factors))
        assert isinstance(problem, NormProblem)
        scale, bias = (
            b.vector(memory.read_as_declared(each)) if isinstance(each, Value) else None
            for each in step.operands[1:]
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
            x, *rest = self._whole(x, *rest)
            is_chosen = g.pointwise(Mode.CMP_NEQ, x, self._operand(0.0))  # else 0.5 would be false
            return g.pointwise(Mode.BINARY_SELECT, *rest, is_chosen)
        if function in (Function.MAXIMUM, Function.MINIMUM):  # cuDNN's own drop NaN
            x, *rest = self._whole(x, *rest)
            wins = g.pointwise(
                Mode.CMP_GT if function is Function.MAXIMUM else Mode.CMP_LT, x, *rest
            )
            chosen = g.pointwise(Mode.BINARY_SELECT, x, *rest, wins)
            return g.pointwise(Mode.BINARY_SELECT, x, chosen, g.pointwise(Mode.CMP_NEQ, x, x))
        return g.pointwise(Mode[_MODES.get(function.name, function.name)], x, *rest)

    def _whole(self, *nodes: Node) -> list[Node]:
        """With the graph's whole shape, since a selection misreads operands that broadcast."""
        g, lengths = self.graph, self._frame.lengths
        wholes = [each for each in nodes if each.layout.shape == lengths]
        if len(wholes) == len(nodes):
            return wholes
        whole = wholes[0] if wholes else reduce(partial(g.pointwise, Mode.ADD), nodes)
        zeros = g.pointwise(Mode.CMP_LT, whole, whole)  # even where it is NaN
        return [each if each in wholes else g.pointwise(Mode.SUB, each, zeros) for each in nodes]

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
        b, frame = self._b, self._frame
        wanted = lengths = frame.lengths_for(layout.shape)
        if lengths == frame.lengths:
            return b.take(layout, frame.order)
        if len(lengths) == 3:
            wanted = trust.broadcast_operand(lengths, frame.lengths, multiplies=bool(self._heads))
        elif max(lengths[0], *lengths[2:]) > 1:
            raise unsupported(f"the engine is not trusted to broadcast the shape {layout.shape}")
        # Engines are trusted to broadcast flags, and columns, only in float32.
        is_widened = layout.dtype is BOOL or (len(lengths) == 3 and lengths[2] == 1)
        dtype = FLOAT32 if is_widened else layout.dtype
        if (wanted, dtype) == (lengths, layout.dtype):
            return b.take(layout, frame.order)
        elementwise.copy(
            b, copy := b.temporary(frame.shape_for(wanted), dtype, frame.order), layout
        )
        return copy

    def _input(self, layout: Layout) -> Node:
        if layout not in self._inputs:
            self._inputs[layout] = self.graph.input(layout)
        return self._inputs[layout]


def assembled(b: Builder, memory: Memory, run: Sequence[Value]) -> Graph:
    """It adds the copies that the graph needs, or raises a refusal."""
    if any(isinstance(each, Applied) for each in run) and not rules.is_connected(run):
        raise unsupported("its parts have nothing to do with each other")
    return _Assembly(b, memory, run).finished()
