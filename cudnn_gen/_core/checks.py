"""Checks that several operations share."""

from __future__ import annotations

import math
from collections.abc import Collection
from itertools import zip_longest
from numbers import Integral, Real
from typing import Any

from .dtypes import DType
from .layout import Layout, Shape
from .scalars import Blend, Scalar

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


def fraction(value: Any, name: str) -> float:
    if not 0 <= number(value, name) <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {value}")
    return float(value)


def axes_argument(axis: Any, shape: Shape) -> tuple[int, ...]:
    """An axis or a tuple of them, counted from the start and in ascending order."""
    given, ndim = axis if isinstance(axis, tuple) else (axis,), max(len(shape), 1)
    numbers = [int(each) for each in given if isinstance(each, Integral)]
    if len(numbers) != len(given):
        raise TypeError(f"axis must be an int or a tuple of ints, not {axis!r}")
    if not all(-ndim <= each < ndim for each in numbers):
        raise ValueError(f"axis {axis} is out of range for the shape {shape}")
    axes = sorted({each % ndim for each in numbers})
    if not given or len(axes) != len(given):
        raise ValueError(f"axis {axis} must name at least one axis, and each only once")
    return tuple(axes[: len(shape)])


def broadcast(**shapes: Shape) -> Shape:
    """By NumPy's rules."""
    lengths = [
        set(each) - {1} for each in zip_longest(*map(reversed, shapes.values()), fillvalue=1)
    ]
    if any(len(each) > 1 for each in lengths):
        named = " and ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise ValueError(f"the shapes do not broadcast: {named}")
    return tuple(max(each, default=1) for each in reversed(lengths))


def require_broadcast(layout: Layout | None, shape: Shape, name: str, what: str) -> None:
    pairs = zip_longest(reversed(layout.shape if layout else ()), reversed(shape))
    if layout and not all(
        own is None or (full is not None and own in (1, full)) for own, full in pairs
    ):
        raise ValueError(
            f"{name} has the shape {layout.shape}, but must broadcast to {what} {shape}"
        )


def choice(value: Any, allowed: Collection[Any], name: str) -> None:
    if value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


def per_axis(value: Any, axes: int, name: str, minimum: int) -> Shape:
    values = value if isinstance(value, tuple) else (value,)
    if len(values) not in (1, axes):
        raise ValueError(f"{name} is {value}, but needs one int, or one for each of {axes} axes")
    return tuple(integer(each, name, minimum) for each in values) * (axes // len(values))


class ArrayShape(tuple[int, ...]):
    """One that was read off an array, and so needs no check. A compiler's lengths are symbols."""


def shape_argument(value: Any, name: str) -> Shape:
    if isinstance(value, ArrayShape):
        return tuple(value)
    if not isinstance(value, tuple):
        raise TypeError(f"{name} must be a shape, not {type(value).__name__}")
    return tuple(integer(each, name, 0) for each in value)


def blend(alpha: Any, beta: Any, activation: str | None = None, prefix: str = "") -> Blend:
    factors = {f"{prefix}alpha": alpha, f"{prefix}beta": beta}
    checked = Blend(*(f if type(f) is Scalar else number(f, name) for name, f in factors.items()))
    if checked.beta and activation:
        raise ValueError("beta cannot go with an activation; pass what to add as `residual`")
    return checked


# As an operation's `scalars`.
BLEND_FACTORS = {"alpha": number, "beta": number}
