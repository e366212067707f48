"""Attention as matrix products around a softmax, in float32 or wider, for any problem.

The heads that share keys count as more rows of one product, so their gradients add up by
themselves. The scores are computed a tile at a time, so memory does not grow with their square.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..._core.layout import Layout, c_order
from ..._core.scalars import ACCUMULATE
from ..._lowering import elementwise, trust
from ..._lowering.builder import Builder
from ..._lowering.descriptors import require_indexable
from ..._lowering.elementwise import Function
from ..._lowering.products import multiply
from ..integers import draw_seed
from .infer import AttentionProblem
from .kernels import Content, Kernels

_TILE_ELEMENTS = 2**26
_TRANSPOSED = (0, 2, 1)


class _Tile(NamedTuple):
    """Whole matrices, or else some rows of one."""

    matrices: tuple[int, int]
    rows: tuple[int, int]
    first_row: int

    def of_keys(self, layout: Layout) -> Layout:
        return layout.sliced(0, *self.matrices)

    def of_queries(self, layout: Layout) -> Layout:
        return self.of_keys(layout).sliced(1, *self.rows)

    def within(self, room: Layout) -> Layout:
        shape = (len(range(*self.matrices)), len(range(*self.rows)), room.shape[2])
        return room.reshaped(*shape)


class _Unfused:
    def __init__(self, problem: AttentionProblem, b: Builder, *lengths: Layout | None) -> None:
        self.kernels, self._b, self._problem = Kernels(problem, b, *lengths), b, problem
        sizes = problem.sizes
        self.count = sizes.batch * sizes.kv_heads
        self.rows = sizes.heads // sizes.kv_heads * sizes.queries
        rows = min(self.rows, max(_TILE_ELEMENTS // sizes.keys, 1))
        count = min(self.count, max(_TILE_ELEMENTS // (self.rows * sizes.keys), 1))
        self._tile = (count, rows, sizes.keys)

    def tiles(self) -> Iterator[_Tile]:
        count, rows, _ = self._tile
        for first in range(0, self.count, count):
            for row in range(0, self.rows, rows):
                spans = (first, min(first + count, self.count)), (row, min(row + rows, self.rows))
                yield _Tile(*spans, first * self.rows + row)

    def multiply(self, target: Layout, left: Layout, right: Layout) -> None:
        """TF32 keeps as many bits as float16 has."""
        with self._b.reusing():  # else each tile would have its own copies and partial sums
            multiply(self._b, target, left, right, may_round=self._problem.dtype.size == 2)

    def room(self) -> Layout:
        return self._b.temporary(self._tile, self._problem.dtype.compute)

    def read(self, layout: Layout, *, are_keys: bool = False, is_masked: bool = False) -> Layout:
        """As matrices. Padding could hold NaN, and becomes zeros unless it `is_masked` later."""
        if not self._is_direct(layout) or (self._problem.has_lengths and not is_masked):
            source, layout = layout, self._b.temporary(layout.shape, layout.dtype.compute)
            self._b.note_copy(source, "the unfused route needs it dense, wide and zero-padded")
            self.kernels.move(layout, source, Content.INPUT, are_keys=are_keys)
        return self.matrices(layout)

    def result(self, layout: Layout) -> Layout:
        """Where to compute it. `deliver` must follow."""
        if self._is_direct(layout):
            return layout
        return self._b.temporary(layout.shape, layout.dtype.compute)

    def deliver(self, target: Layout, result: Layout, *, are_keys: bool = False) -> None:
        if result is not target or self._problem.has_lengths:
            source = None if result is target else result
            self.kernels.move(target, source, Content.RESULT, are_keys=are_keys)

    def matrices(self, layout: Layout) -> Layout:
        return layout.reshaped(
            self.count, layout.size // self.count // layout.shape[3], layout.shape[3]
        )

    def _is_direct(self, layout: Layout) -> bool:
        return layout.dtype.size > 2 and not trust.why_not_taken(trust.DENSE, layout, c_order(4))


def lower_forward(problem: AttentionProblem, b: Builder, *layouts: Layout | None) -> None:
    q, k, v, bias, q_lengths, kv_lengths, given_seed, out, statistics, seed = layouts
    assert q and k and v and out
    if seed:
        draw_seed(b, seed, problem.seed, given_seed)
    u = _Unfused(problem, b, q_lengths, kv_lengths)
    q, k = u.read(q, is_masked=True), u.read(k, are_keys=True, is_masked=True)
    v, y, room = u.read(v, are_keys=True), u.result(out), u.room()
    for tile in u.tiles():
        scores = tile.within(room)
        u.multiply(scores, tile.of_queries(q), tile.of_keys(k).transposed(_TRANSPOSED))
        u.kernels.softmax(tile.first_row, scores, None, statistics, bias, seed)
        u.multiply(tile.of_queries(u.matrices(y)), scores, tile.of_keys(v))
    u.deliver(out, y)


def lower_backward(problem: AttentionProblem, b: Builder, *layouts: Layout | None) -> None:
    """It computes the probabilities anew, and needs neither y nor the statistics."""
    dy, q, k, v, bias, q_lengths, kv_lengths, _, _, seed, *targets, dbias = layouts
    assert dy and q and k and v
    u = _Unfused(problem, b, q_lengths, kv_lengths)
    dy, q, k, v = u.read(dy), u.read(q), u.read(k, are_keys=True), u.read(v, are_keys=True)
    results = [u.result(each) for each in targets if each]
    (dq, dk, dv), room = map(u.matrices, results), u.room()
    every = dbias and b.temporary(problem.sizes.scores, problem.dtype.compute)
    if every:
        require_indexable(every)
    other_room = every or u.room()
    terms = {each: b.temporary((1, *each.shape[1:]), each.dtype) for each in (dk, dv)}

    for tile in u.tiles():
        probabilities = tile.within(room)
        ds = tile.of_queries(u.matrices(every)) if every else tile.within(other_room)
        queries, gradients = tile.of_queries(q), tile.of_queries(dy)
        u.multiply(probabilities, queries, tile.of_keys(k).transposed(_TRANSPOSED))
        u.multiply(ds, gradients, tile.of_keys(v).transposed(_TRANSPOSED))
        u.kernels.softmax(tile.first_row, probabilities, ds, None, bias, seed)
        u.multiply(tile.of_queries(dq), ds, tile.of_keys(k))
        for total, left, right in ((dv, probabilities, gradients), (dk, ds, queries)):
            target = terms[total] if tile.rows[0] else tile.of_keys(total)
            u.multiply(target, left.transposed(_TRANSPOSED), right)
            if tile.rows[0]:
                elementwise.apply(b, tile.of_keys(total), Function.COPY, target, blend=ACCUMULATE)

    for each in (dq, dk):
        elementwise.apply(b, each, Function.MUL, each, problem.scale)
    for place, (target, result) in enumerate(zip(filter(None, targets), results, strict=True)):
        u.deliver(target, result, are_keys=place > 0)
    if dbias and every:
        elementwise.reduce(b, dbias.with_axes(4), every)
