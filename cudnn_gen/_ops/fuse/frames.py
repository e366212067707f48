"""How a graph sees its arrays: cuDNN wants three or four axes, and ours may have any number."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..._core.layout import Layout, Order, Shape, c_order, channel_order, dense
from ..._lowering import trust
from ..._lowering.descriptors import unsupported

_ROW = 4096


class Frame(NamedTuple):
    shape: Shape  # of the values that the graph computes
    order: Order  # in which its arrays must be dense
    groups: Sequence[Sequence[int]]  # the axes that each of the graph's stands for
    lengths: Shape  # of the graph's axes
    memory: Order  # of those

    def lengths_for(self, shape: Shape) -> Shape:
        """For an array that broadcasts to the values."""
        lengths = []
        for group, length in zip(self.groups, self.lengths, strict=True):
            are_whole = {shape[axis] > 1 for axis in group if self.shape[axis] > 1}
            if len(are_whole) > 1:
                raise unsupported(f"an array of the shape {shape} broadcasts along too many axes")
            lengths.append(1 if False in are_whole else length)
        return tuple(lengths)

    def shape_for(self, lengths: Shape) -> Shape:
        """The other way round."""
        whole = [axis for g, n in zip(self.groups, lengths, strict=True) if n > 1 for axis in g]
        return tuple(n if axis in whole else 1 for axis, n in enumerate(self.shape))

    def view(self, layout: Layout) -> Layout:
        seen = dense(self.lengths_for(layout.shape), layout.dtype, self.memory)
        return layout._replace(shape=seen.shape, strides=seen.strides)


def grouped(shape: Shape, order: Order, groups: Sequence[Sequence[int]], memory: Order) -> Frame:
    lengths = tuple(math.prod(shape[axis] for axis in group) for group in groups)
    return Frame(shape, order, groups, lengths, memory)


def for_pointwise(shape: Shape, order: Order, others: Iterable[Shape], *, reduces: bool) -> Frame:
    """Neighbouring axes merge where all the arrays broadcast alike along them."""
    arrays, long = list(others), [axis for axis in order if shape[axis] > 1]
    runs = itertools.groupby(long, lambda axis: [each[axis] > 1 for each in arrays])
    groups = [list(run) for _, run in runs]
    if len(groups) > (2 if reduces else 3):
        raise unsupported("its arrays broadcast or reduce along more axes than cuDNN's engine has")
    lengths = [math.prod(shape[axis] for axis in group) for group in groups]
    if len(groups) < (2 if reduces else 3) and lengths and lengths[-1] > trust.MAX_POINTWISE_ROW:
        row = next((n for n in _row_lengths() if lengths[-1] % n == 0), lengths[-1])
        groups, lengths = [*groups, groups[-1]], [*lengths[:-1], lengths[-1] // row, row]
    missing = (2 if reduces else 3) - len(groups)
    groups, lengths = [[]] * missing + groups, [1] * missing + lengths
    if max(lengths[-1], 1 if reduces else lengths[0]) > trust.MAX_POINTWISE_ROW:
        raise unsupported(f"cuDNN's engine takes rows of up to {trust.MAX_POINTWISE_ROW} elements")
    if reduces:  # it does so only with the channels last
        return Frame(shape, order, [*groups, [], []], (*lengths, 1, 1), channel_order(4, True))
    return Frame(shape, order, groups, tuple(lengths), c_order(3))


def _row_lengths() -> Iterable[int]:
    """Those that are whole vectors come first."""
    return itertools.chain(range(_ROW, 0, -8), range(_ROW, 7, -1))
