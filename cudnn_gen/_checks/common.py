"""Checks that several operations share."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any

from .._dtypes import DType
from .._layout import Layout, Shape, channel_order, dense
from .._operation import Blend

_MAX_PARAMETER = 2**31 - 1


def same_dtype(**layouts: Layout | None) -> DType:
    present = {name: each.dtype for name, each in layouts.items() if each is not None}
    (first, dtype), *others = present.items()
    for name, other in others:
        if other is not dtype:
            raise ValueError(f"{first} is {dtype} but {name} is {other}; convert one of them")
    return dtype


def require_shape(layout: Layout | None, shape: Shape, name: str, reason: str) -> None:
    if layout is not None and layout.shape != shape:
        raise ValueError(f"{name} has the shape {layout.shape}, but {reason} {shape}")


def require_vector(layout: Layout | None, shape: Shape, name: str, what: str) -> None:
    """The shape, give or take axes of length 1."""
    if layout is not None and [n for n in layout.shape if n != 1] != [n for n in shape if n != 1]:
        raise ValueError(f"{name} has the shape {layout.shape}, but needs {shape}: {what}")


def require_rank(layout: Layout, ranks: range, name: str, what: str) -> None:
    if layout.ndim not in ranks:
        raise ValueError(
            f"{name} has the shape {layout.shape}, but needs {ranks[0]} to {ranks[-1]} axes: {what}"
        )


def integer(value: Any, name: str, minimum: int) -> int:
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be an int, not {value!r}")
    if not minimum <= int(value) <= _MAX_PARAMETER:
        raise ValueError(f"{name} must be from {minimum} to {_MAX_PARAMETER}, not {value}")
    return int(value)


def number(value: Any, name: str) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a Python number, not {type(value).__name__}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    return float(value)


def choice(value: Any, allowed: Collection[Any], name: str) -> None:
    if value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


def per_axis(value: Any, axes: int, name: str, minimum: int) -> Shape:
    values = value if isinstance(value, tuple) else (value,)
    if len(values) not in (1, axes):
        raise ValueError(f"{name} is {value}, but needs one int, or one for each of {axes} axes")
    return tuple(integer(each, name, minimum) for each in values) * (axes // len(values))


def shape_argument(value: Any, name: str) -> Shape:
    if not isinstance(value, tuple):
        raise TypeError(f"{name} must be a shape, not {type(value).__name__}")
    return tuple(integer(each, name, 0) for each in value)


def blend(alpha: Any, beta: Any, activation: str | None = None, prefix: str = "") -> Blend:
    checked = Blend(number(alpha, f"{prefix}alpha"), number(beta, f"{prefix}beta"))
    if checked.beta and activation:
        raise ValueError("beta cannot go with an activation; pass what to add as `residual`")
    return checked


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
        return layout.transposed(self._inward)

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
