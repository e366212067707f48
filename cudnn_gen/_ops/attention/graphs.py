"""The graphs that cuDNN recognizes as flash attention.

Its engines match these node for node, so a node that looks needless is not: without the product
with 1 in the backward graph, a plan still builds, and gives wrong gradients.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import PointwiseMode as Mode
from cudnn_bindings.v9 import ReduceTensorOp, RngDistribution, backend

from ..._core.dtypes import FLOAT32, INT32
from ..._core.layout import Layout, dense
from ..._core.scalars import Number
from ..._lowering.graph import FLAG, Graph, Node, settings

SWAPPED = (0, 1, 3, 2)
_LOWEST = -3.4028234663852886e38


class Scores(NamedTuple):
    """How the products of queries and keys become probabilities. All layouts have four axes."""

    scale: Number
    bias: Layout | None = None
    is_causal: bool = False
    is_bottom_right: bool = False  # needs the lengths
    window: int | None = None
    lengths: tuple[Layout, Layout] | None = None  # of the queries and of the keys, from 1 up
    dropout: float = 0.0
    seed: tuple[Layout, Layout] | None = None  # and the offset into its stream


class Gradients(NamedTuple):
    dq: Layout
    dk: Layout
    dv: Layout
    dbias: Layout | None
    row_sums: Layout  # scratch memory
    dq_sums: Layout | None  # likewise, for atomic sums; without it cuDNN stores all of dS


class _Nodes:
    """What both directions share."""

    def __init__(self, graph: Graph, scores: Scores) -> None:
        self.graph, self.scores = graph, scores
        lengths = [graph.input(each) for each in scores.lengths or ()]
        self.queries = lengths[0] if lengths else None
        self.keys = lengths[1] if lengths else None
        self.scale = graph.scalar(scores.scale, 4)

    def number(self, value: float) -> Node:
        return self.graph.scalar(value, 4)

    def product(self, a: Node, b: Node) -> Node:
        """Its rows are queries, and its columns keys."""
        return self.graph.matmul(a, b, gemm_m_override=self.queries, gemm_n_override=self.keys)

    def over_keys(self, a: Node, b: Node) -> Node:
        return self.graph.matmul(a, b, gemm_m_override=self.queries, gemm_k_override=self.keys)

    def over_queries(self, a: Node, b: Node, target: Layout) -> None:
        """The transpose of a, times b, summed over the heads of a group."""
        g = self.graph
        like = dense(a.layout.shape, g.dtype).transposed(SWAPPED)
        a = g.add(backend.OperationReshape, "y", like, x=a)
        result = g.matmul(
            a, b, dtype=g.dtype, gemm_m_override=self.keys, gemm_k_override=self.queries
        )
        if result.layout.shape != target.shape:
            result = g.reduction(ReduceTensorOp.ADD, result, target.shape)
        g.output(result, target)

    def biased(self, q: Node, k: Node) -> Node:
        g, bias = self.graph, self.scores.bias
        value = g.pointwise(Mode.MUL, self.product(q, k), self.scale)
        return g.pointwise(Mode.ADD, value, g.input(bias)) if bias else value

    def masked(self, value: Node, paddings: int = 1) -> Node:
        g, scores, queries, keys = self.graph, self.scores, self.queries, self.keys
        for _ in range(paddings if queries and keys else 0):
            assert queries and keys
            row, column = self._indices(value)
            within = self._flag(Mode.CMP_LT, row, queries), self._flag(Mode.CMP_LT, column, keys)
            value = self._kept(value, self._flag(Mode.LOGICAL_AND, *within))
        if scores.is_causal:
            row, column = self._indices(value)
            if scores.is_bottom_right:
                assert queries and keys
                row = self._integer(Mode.SUB, self._integer(Mode.ADD, row, keys), queries)
            value = self._kept(value, self._flag(Mode.CMP_GE, row, column))
        if scores.window:
            row, column = self._indices(value)
            column = self._integer(Mode.ADD, column, g.scalar(scores.window, 4, INT32))
            if scores.is_bottom_right:
                assert queries and keys
                column = self._integer(Mode.ADD, self._integer(Mode.SUB, column, keys), queries)
            value = self._kept(value, self._flag(Mode.CMP_GT, column, row))
        return value

    def survivors(self, like: Node) -> Node | None:
        """Dropout's mask, of ones and zeros."""
        if not self.scores.seed:
            return None
        how = settings(
            backend.Rng,
            distribution=RngDistribution.BERNOULLI,
            bernoulli_dist_probability=1 - self.scores.dropout,
        )
        seed, offset = map(self.graph.input, self.scores.seed)
        mask = dense(like.layout.shape, FLOAT32)
        return self.graph.add(backend.OperationRng, "y", mask, rng=how, seed=seed, offset=offset)

    def times(self, value: Node, *factors: Node | None) -> Node:
        for factor in filter(None, factors):
            value = self.graph.pointwise(Mode.MUL, value, factor)
        return value

    def _indices(self, like: Node) -> list[Node]:
        return [self._integer(Mode.GEN_INDEX, like, axis=axis) for axis in (2, 3)]

    def _integer(self, mode: Mode, *inputs: Node, **attributes: int) -> Node:
        return self.graph.pointwise(mode, *inputs, dtype=INT32, precision=INT32, **attributes)

    def _flag(self, mode: Mode, a: Node, b: Node) -> Node:
        return self.graph.pointwise(mode, a, b, dtype=FLAG, precision=FLAG)

    def _kept(self, value: Node, is_seen: Node) -> Node:
        hidden = self.number(-math.inf if cudnn.get_version() >= 9_10_00 else _LOWEST)
        return self.graph.pointwise(Mode.BINARY_SELECT, value, hidden, is_seen)


def forward(
    g: Graph, scores: Scores, q: Layout, k: Layout, v: Layout, y: Layout, statistics: Layout | None
) -> None:
    """The statistics are each row's logarithm of the sum of exponentials."""
    n, rows = _Nodes(g, scores), (*q.shape[:3], 1)
    value = n.masked(n.biased(g.input(q), g.input(k.transposed(SWAPPED))))
    largest = g.reduction(ReduceTensorOp.MAX, value, rows)
    value = g.pointwise(Mode.EXP, g.pointwise(Mode.SUB, value, largest))
    total = g.reduction(ReduceTensorOp.ADD, value, rows)
    logarithm = g.pointwise(Mode.ADD, largest, g.pointwise(Mode.LOG, total))
    if statistics:
        g.output(logarithm, statistics)
    value = g.pointwise(Mode.DIV, value, total)
    if survivors := n.survivors(value):
        value = n.times(value, survivors, n.number(1 / (1 - scores.dropout)))
    value.layout = dense(value.layout.shape, g.dtype)
    g.output(n.over_keys(value, g.input(v)), y)


def backward(
    g: Graph, scores: Scores, inputs: list[Layout], statistics: Layout, results: Gradients
) -> None:
    """`inputs` are dy, q, k, v and y."""
    n, (dy, q, _, _, y) = _Nodes(g, scores), inputs
    dy_node, q_node, y_node = map(g.input, (dy, q, y))
    k_node, v_node = (g.input(each.transposed(SWAPPED)) for each in inputs[2:4])

    row_sums = g.reduction(ReduceTensorOp.ADD, n.times(dy_node, y_node), statistics.shape)
    row_sums = n.times(row_sums, n.number(1 - scores.dropout))
    g.output(row_sums, results.row_sums)

    value = g.pointwise(Mode.SUB, n.biased(q_node, k_node), g.input(statistics))
    paddings = 1 if cudnn.get_version() >= 9_10_00 else 2  # earlier engines match the mask twice
    probabilities = g.pointwise(Mode.EXP, n.masked(value, paddings))
    survivors = n.survivors(probabilities)
    gain = survivors and n.number(1 / (1 - scores.dropout))
    n.over_queries(n.times(probabilities, survivors, gain), dy_node, results.dv)

    value = g.pointwise(Mode.SUB, n.times(n.product(dy_node, v_node), survivors), row_sums)
    value = n.times(value, probabilities, gain)
    if results.dbias:
        g.output(g.reduction(ReduceTensorOp.ADD, value, results.dbias.shape), results.dbias)
    value = n.times(value, n.scale)
    n.over_queries(value, q_node, results.dk)

    keys = g.add(backend.OperationReshape, "y", inputs[2], x=k_node)
    dq = n.over_keys(value, keys)
    if results.dq_sums:
        g.output(dq, results.dq_sums)
        dq = g.pointwise(Mode.IDENTITY, dq)
    g.output(dq, results.dq)
