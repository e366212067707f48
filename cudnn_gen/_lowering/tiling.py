"""Cuts an array into boxes, each for a call of its own. All of it is pure."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

from .._core.layout import Layout, Order, Shape

Box = Sequence[tuple[int, int]]  # the start and stop along each axis


def halved(shape: Shape, order: Order, most: int) -> Shape:
    """A tile of at most so many elements, cut from the outermost axes first."""
    tile = list(shape)
    for axis in order:
        while tile[axis] > 1 and math.prod(tile) > most:
            tile[axis] = -(-tile[axis] // 2)
    return tuple(tile)


def boxes(shape: Shape, tile: Shape) -> Iterator[Box]:
    spans = (
        [(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip(shape, tile, strict=True)
    )
    return itertools.product(*spans)


def part(layout: Layout, box: Box) -> Layout:
    for axis, (start, stop) in enumerate(box):
        layout = layout.sliced(axis, start, stop)
    return layout
