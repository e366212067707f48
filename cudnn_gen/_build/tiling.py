"""Cuts an array into boxes, each for a call of its own. All of it is pure."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from .._layout import Layout, Shape

Box = Sequence[tuple[int, int]]  # the start and stop along each axis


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
