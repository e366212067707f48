"""The axes of images and filters: where the channels are, and how windows cover the rest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from .dtypes import DType
from .layout import Layout, Shape, channel_order, dense

Role = Literal["x", "w", "y"]  # of an array in a convolution


class Channels:
    """Translates between the user's axes and N, C, spatial."""

    def __init__(self, channel_axis: Any, ndim: int) -> None:
        if channel_axis not in (1, -1, ndim - 1):
            raise ValueError(f"channel_axis must be 1 or -1, not {channel_axis!r}")
        self.are_last: bool = channel_axis != 1
        self._inward = (0, ndim - 1, *range(1, ndim - 1)) if self.are_last else tuple(range(ndim))
        self._outward = channel_order(ndim, self.are_last)

    def __repr__(self) -> str:
        return f"Channels(last={self.are_last})"

    def first(self, layout: Layout) -> Layout:
        return layout.transposed(self._inward) if self.are_last else layout

    def as_image(self, layout: Layout) -> Layout:
        """N, C, spatial, with at least the two spatial axes that cuDNN wants."""
        layout = self.first(layout)
        return layout.with_unit_axis(2) if layout.ndim == 3 else layout

    def user_shape(self, shape: Sequence[int]) -> Shape:
        return tuple(shape[axis] for axis in self._outward)

    def are_innermost(self, *layouts: Layout) -> bool:
        """What the first layout that is not ambiguous says, and else the user's axes."""
        for layout in map(self.first, layouts):
            spatial = [
                abs(s) for n, s in zip(layout.shape[2:], layout.strides[2:], strict=True) if n > 1
            ]
            if layout.shape[1] > 1 and spatial and layout.strides[1] and all(spatial):
                return abs(layout.strides[1]) < min(spatial)
        return self.are_last

    def result(self, shape: Shape, dtype: DType, innermost: bool) -> Layout:
        """How to allocate an N, C, spatial shape, on the user's axes."""
        return dense(shape, dtype, channel_order(len(shape), innermost)).transposed(self._outward)


class Axis(NamedTuple):
    """One spatial axis of a convolution."""

    x: int
    w: int
    y: int
    stride: int
    dilation: int
    before: int

    @property
    def reach(self) -> int:
        """How much of the padded x the windows cover."""
        return (self.y - 1) * self.stride + (self.w - 1) * self.dilation + 1

    @property
    def after(self) -> int | None:
        """A padding that gives this y, as even as can be. None where x would have to be cut."""
        least = self.reach - self.x - self.before
        fitting = (each for each in (self.before, max(least, 0)) if 0 <= each - least < self.stride)
        return next(fitting, None)

    @property
    def spacing(self) -> int:
        """Windows touch the padded x only at multiples of this."""
        return math.gcd(self.stride, self.dilation)

    @property
    def gathered(self) -> Axis:
        """The same sums, over a copy of the padded x that holds only those multiples."""
        spacing = self.spacing
        x = (self.reach - 1) // spacing + 1
        return Axis(x, self.w, self.y, self.stride // spacing, self.dilation // spacing, before=0)
