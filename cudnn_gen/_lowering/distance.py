"""Measures on the GPU how far one array is from another, for the tuners' checks."""

from __future__ import annotations

from typing import Any

from cudnn_bindings.v9 import ReduceTensorOp

from .._core.layout import Layout, dense
from .._core.scalars import OVERWRITE, Blend
from . import deprecated
from .builder import Builder
from .tiling import Box, boxes, halved, part

_TILE_ELEMENTS = 2**23  # so that a check needs little memory


def result_layout(expected: Layout) -> Layout:
    """For each tile, the largest expected magnitude and the largest difference."""
    return dense((2, len(_boxes(expected))), expected.dtype.compute)


def lower(b: Builder, actual: Layout, expected: Layout, out: Layout) -> None:
    room = b.temporary([min(expected.size, _TILE_ELEMENTS) + 1], out.dtype)
    largest = b.temporary((1, 1), out.dtype)
    for column, box in enumerate(_boxes(expected)):
        tile = dense(part(expected, box).shape, out.dtype, expected.order)
        tile = room._replace(shape=tile.shape, strides=tile.strides)
        flat = room.sliced(0, 0, max(tile.size, 2))
        if tile.size == 1:  # cuDNN refuses a reduction that reduces nothing
            b.fill(flat, 0)
        for row, (source, blend) in enumerate(((expected, OVERWRITE), (actual, Blend(-1.0, 1.0)))):
            b.copy(tile, part(source, box), blend)
            deprecated.reduce(b, ReduceTensorOp.AMAX, largest, flat)
            b.copy(part(out, [(row, row + 1), (column, column + 1)]), largest)


def is_within(result: Any, tolerance: float) -> bool:
    """Of a result on the host. The tolerance is a share of the largest value, and NaN fails."""
    magnitude, difference = result.max(axis=1)
    return bool(difference <= tolerance * magnitude)


def _boxes(layout: Layout) -> list[Box]:
    return list(boxes(layout.shape, halved(layout.shape, layout.order, _TILE_ELEMENTS)))
