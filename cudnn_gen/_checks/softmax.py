"""Checks softmax and log-softmax."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from .._layout import Layout, dense
from .._operation import Problem
from . import common


@dataclass(frozen=True, kw_only=True)
class SoftmaxProblem(Problem):
    axes: tuple[int, ...]
    algorithm: str  # "accurate", "fast" or "log"


def check_forward(
    x: Layout, axis: Any, algorithm: Any, log: bool, alpha: Any, beta: Any
) -> SoftmaxProblem:
    common.choice(algorithm, ("accurate", "fast"), "algorithm")
    given, ndim = axis if isinstance(axis, tuple) else (axis,), max(x.ndim, 1)
    if not all(isinstance(each, Integral) for each in given):
        raise TypeError(f"axis must be an int or a tuple of ints, not {axis!r}")
    if not all(-ndim <= each < ndim for each in given):
        raise ValueError(f"axis {axis} is out of range for the shape {x.shape}")
    axes = sorted({int(each) % ndim for each in given})
    if not given or len(axes) != len(given):
        raise ValueError(f"axis {axis} must name at least one axis, and each only once")
    return SoftmaxProblem(
        results=(dense(x.shape, x.dtype, x.order),),
        blends=(common.blend(alpha, beta),),
        axes=tuple(axes[: x.ndim]),
        algorithm="log" if log else algorithm,
    )


def check_backward(dy: Layout, y: Layout, *given: Any) -> SoftmaxProblem:
    common.same_dtype(dy=dy, y=y)
    common.require_shape(dy, y.shape, "dy", "y has")
    return check_forward(y, *given)
