"""Lowers attention to cuDNN's flash engines, with the copies that they need.

An engine is compiled for its shapes and strides. The padded route therefore copies the arrays into
ones of a few standard sizes, and passes the true lengths at the launch.
"""

from __future__ import annotations

import math
from functools import partial

from cudnn_bindings import v9 as cudnn

from ..._adapters import libcuda
from ..._core.dtypes import FLOAT32, INT64, DType
from ..._core.layout import MAX_ELEMENTS, Layout, Order, Shape, c_order
from ..._lowering import elementwise, trust
from ..._lowering.builder import Builder
from ..._lowering.descriptors import unsupported
from ..._lowering.graph import Graph
from ..._lowering.kernels import parts, power_of_two
from ..integers import draw_seed
from . import graphs
from .infer import AttentionProblem, Sizes
from .kernels import Content, Kernels

_SIZE_UNIT, _STEP_UNIT = 8, 128
# Padding may multiply the arrays by this much, or else bring them up to so many elements.
_MAX_GROWTH, _SMALL_COPIES = 4, 2**24


def standard(length: int, unit: int) -> int:
    """Powers of two up to 8 units, and from there two sizes in each doubling."""
    whole = power_of_two(units := parts(length, unit))
    return unit * (whole * 3 // 4 if whole > 8 and units <= whole * 3 // 4 else whole)


def _engine_sizes(given: Sizes, *, is_padded: bool) -> Sizes:
    size, value_size = (parts(each, _SIZE_UNIT) * _SIZE_UNIT for each in given[5:])
    sizes = given._replace(size=size, value_size=value_size)
    if not is_padded:
        return sizes
    queries, keys = (1 if n == 1 else standard(n, _STEP_UNIT) for n in (given.queries, given.keys))
    return sizes._replace(batch=standard(given.batch, 1), queries=queries, keys=keys)


def _elements(sizes: Sizes) -> int:
    """Of q, k, v and y together."""
    steps = sizes.heads * sizes.queries + sizes.kv_heads * sizes.keys
    return sizes.batch * steps * (sizes.size + sizes.value_size)


class _Flash:
    def __init__(
        self,
        problem: AttentionProblem,
        b: Builder,
        lengths: tuple[Layout | None, Layout | None],
        *,
        is_padded: bool,
        is_backward: bool,
    ) -> None:
        self.sizes = sizes = _engine_sizes(problem.sizes, is_padded=is_padded)
        unpadded = _elements(_engine_sizes(problem.sizes, is_padded=False))
        if _elements(sizes) > max(_MAX_GROWTH * unpadded, _SMALL_COPIES):
            raise unsupported(f"padding would take over {_MAX_GROWTH} times the arrays' memory")
        self.limits = limits = trust.Attention(
            libcuda.capability(b.device),
            problem.dtype,
            *sizes,
            problem.is_causal,
            problem.is_bottom_right,
            bool(problem.window),
            problem.has_bias,
            problem.dropout,
            problem.scale,
        )
        # A mask of dropout that one route draws, no other can draw again.
        if reason := limits.why_refused(differentiates=is_backward or bool(problem.dropout)):
            raise unsupported(reason)
        self._problem, self._b = problem, b
        self._is_padded, self._is_backward = is_padded, is_backward
        self.kernels = Kernels(problem, b, *lengths)
        self._has_lengths = is_padded or problem.has_lengths or limits.needs_lengths(is_backward)
        self._deliveries: list[partial[None]] = []

    def scores(self, bias: Layout | None, seed: Layout | None) -> graphs.Scores:
        problem = self._problem
        word = seed and seed._replace(dtype=INT64).reshaped(1, 1, 1, 1)
        return graphs.Scores(
            problem.scale,
            bias and self._bias(bias),
            problem.is_causal,
            problem.is_bottom_right,
            problem.window,
            self.kernels.clamped_lengths(self.sizes.batch) if self._has_lengths else None,
            problem.dropout,
            word and (word, word.shifted(16)),
        )

    def shape_for(self, layout: Layout, *, are_keys: bool = False) -> Shape:
        sizes = self.sizes
        size = parts(layout.shape[3], _SIZE_UNIT) * _SIZE_UNIT
        return sizes.batch, layout.shape[1], sizes.keys if are_keys else sizes.queries, size

    def read(
        self, layout: Layout, *, are_keys: bool = False, may_hold_nan: object = False
    ) -> Layout:
        """Engines read whole tiles, and a NaN past a sample's length would spoil its results."""
        shape = self.shape_for(layout, are_keys=are_keys)
        reason = self._why_copied(layout, shape) or (may_hold_nan and "its padding may hold NaN")
        if not reason:
            return layout.tidied(_order(layout))
        self._b.note_copy(layout, str(reason))
        copy, margin = self._b.temporary(shape, layout.dtype), trust.ATTENTION_OVERREAD
        self.kernels.move(copy, layout, Content.INPUT, are_keys=are_keys, margin=margin)
        return copy

    def result(self, layout: Layout, *, are_keys: bool = False) -> Layout:
        """Where the engine writes it. `finish` delivers it."""
        shape, copy = self.shape_for(layout, are_keys=are_keys), None
        if reason := self._why_copied(layout, shape):
            self._b.note_copy(layout, reason)
            copy = self._b.temporary(shape, layout.dtype)
        if copy or self._problem.has_lengths:
            move = partial(self.kernels.move, layout, copy, Content.RESULT, are_keys=are_keys)
            self._deliveries.append(move)
        return copy or layout.tidied(_order(layout))

    def rows(self, dtype: DType = FLOAT32, size: int = 1) -> Layout:
        return self._b.temporary((*self.sizes.scores[:3], size), dtype)

    def finish(self, graph: Graph) -> None:
        self._b.execute(graph)
        for deliver in self._deliveries:
            deliver()

    def _why_copied(self, layout: Layout, shape: Shape) -> str | None:
        if self._is_padded:
            return "its lengths keep changing, so it is padded to standard ones"
        if shape != layout.shape:
            return f"its size is no multiple of {_SIZE_UNIT}"
        return trust.why_not_attended(layout)

    def _bias(self, bias: Layout) -> Layout:
        """The backward engines accept a bias that is the same for all queries, and misread it."""
        given, sizes = self._problem.sizes, self.sizes
        bias = bias.broadcast(given.scores)
        for axis in (0, 1) if self._is_backward else (0, 1, 2):
            bias = bias if bias.strides[axis] else bias.sliced(axis, 0, 1)
        queries = sizes.queries if self._is_backward or bias.shape[2] > 1 else 1
        shape = (sizes.batch if bias.shape[0] > 1 else 1, bias.shape[1], queries, sizes.keys)
        is_usable = bias.dtype.is_float and bias.shape == shape and not self._is_padded
        if is_usable and not trust.why_not_taken(trust.DENSE, bias, c_order(4)):
            return bias.tidied(c_order(4))
        self._b.note_copy(bias, "the engine needs it as dense floats")
        copy = self._b.temporary(shape, bias.dtype if bias.dtype.is_float else self._problem.dtype)
        self.kernels.move_bias(copy, bias)
        return copy


def _order(layout: Layout) -> Order:
    return (*(axis for axis in layout.order if axis != 3), 3)


def lower_forward(
    problem: AttentionProblem, is_padded: bool, b: Builder, *layouts: Layout | None
) -> None:
    q, k, v, bias, q_lengths, kv_lengths, given_seed, out, statistics, seed = layouts
    assert q and k and v and out
    f = _Flash(problem, b, (q_lengths, kv_lengths), is_padded=is_padded, is_backward=False)
    if seed:
        if bias and math.prod(f.sizes.scores) > MAX_ELEMENTS:  # dropout ties it to this route
            raise unsupported(f"the backward call may need more than {MAX_ELEMENTS:,} scores")
        draw_seed(b, seed, problem.seed, given_seed)
    # One step of decoding would spend most of its time on a copy of the cache.
    reads_cache = bool(kv_lengths) and not is_padded and f.limits.decodes_in_place
    graph = Graph(problem.dtype, trust.why_overreads if reads_cache else None, recurs=True)
    q, k = f.read(q), f.read(k, are_keys=True)
    v = f.read(v, are_keys=True, may_hold_nan=kv_lengths and not reads_cache)
    statistics = statistics and statistics.with_unit_axis(3).tidied(c_order(4))
    rows = f.rows() if statistics and is_padded else statistics
    graphs.forward(graph, f.scores(bias, seed), q, k, v, f.result(out), rows)
    f.finish(graph)
    if statistics and rows is not statistics:
        f.kernels.move(statistics, rows, Content.RESULT)


def lower_backward(
    problem: AttentionProblem, is_padded: bool, b: Builder, *layouts: Layout | None
) -> None:
    dy, q, k, v, bias, q_lengths, kv_lengths, y, statistics, seed, dq, dk, dv, dbias = layouts
    assert dy and q and k and v and y and statistics and dq and dk and dv
    f = _Flash(problem, b, (q_lengths, kv_lengths), is_padded=is_padded, is_backward=True)
    inputs = [f.read(each, may_hold_nan=q_lengths) for each in (dy, q)]
    inputs += [f.read(each, are_keys=True, may_hold_nan=kv_lengths) for each in (k, v)]
    inputs.append(f.read(y))
    if is_padded or problem.has_bias or problem.has_lengths:
        f.kernels.move(rows := f.rows(), statistics.with_unit_axis(3), Content.STATISTICS)
    else:
        rows = b.vector(statistics).reshaped(*statistics.shape, 1)

    # cuDNN would add up a broadcast bias's gradient in 16 bits, so it writes every score's.
    ds = dbias and f.rows(problem.dtype, f.sizes.keys)
    dq_sums = None if ds or b.options.deterministic else f.rows(FLOAT32, f.sizes.size)
    if dq_sums and cudnn.get_version() < 9_06_00:  # later engines clear it themselves
        elementwise.copy(b, dq_sums, 0.0)
    targets = f.result(dq), f.result(dk, are_keys=True), f.result(dv, are_keys=True)
    results, graph = graphs.Gradients(*targets, ds, f.rows(), dq_sums), Graph(q.dtype, recurs=True)
    graphs.backward(graph, f.scores(bias, seed), inputs, rows, results)
    f.finish(graph)
    if dbias and ds:
        for axis, length in enumerate(problem.sizes.scores):
            ds = ds.sliced(axis, 0, length)
        elementwise.reduce(b, dbias.with_axes(4), ds)
