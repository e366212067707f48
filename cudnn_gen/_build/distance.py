"""Measures on the GPU how far one array is from another, for the tuners' checks."""

from __future__ import annotations

from typing import Any

from .._layout import Layout, dense
from .._operation import Blend
from . import copying, deprecated, trust
from .builder import Builder


def result_layout(expected: Layout) -> Layout:
    """For each chunk, the largest expected magnitude and the largest difference."""
    return dense((2, -(-expected.size // trust.MAX_LAUNCH)), expected.dtype.compute)


def build(b: Builder, actual: Layout, expected: Layout, out: Layout) -> None:
    values = b.copied(expected, expected.order, out.dtype)
    largest = b.temporary((1, 1), out.dtype)
    for row in range(2):
        if row:
            b.copy(values, actual, Blend(-1.0, 1.0))
        for column, (chunk,) in enumerate(copying.chunks(values)):
            if chunk.size == 1:  # cuDNN refuses a reduction that reduces nothing
                chunk = b.copied(chunk._replace(shape=(2,), strides=(0,)), (0,))
            deprecated.largest_magnitude(b, largest, chunk)
            b.copy(out.sliced(0, row, row + 1).sliced(1, column, column + 1), largest)


def is_within(result: Any, tolerance: float) -> bool:
    """Of a result on the host. The tolerance is a share of the largest value, and NaN fails."""
    magnitude, difference = result.max(axis=1)
    return bool(difference <= tolerance * magnitude)
