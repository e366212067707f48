"""Checks that several operations share."""

from __future__ import annotations

import math
from collections.abc import Collection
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
    factors = {f"{prefix}alpha": alpha, f"{prefix}beta": beta}
    checked = Blend(*(f if type(f) is Scalar else number(f, name) for name, f in factors.items()))
    if checked.beta and activation:
        raise ValueError("beta cannot go with an activation; pass what to add as `residual`")
    return checked


# As an operation's `scalars`.
BLEND_FACTORS = {"alpha": number, "beta": number}
