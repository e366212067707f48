"""Builds the exact GELU, x times the normal distribution function of x."""

from __future__ import annotations

import math

from cudnn_bindings.v9 import PointwiseMode

from .._checks.activation import Activation
from .._dtypes import FLOAT64
from .._layout import Layout
from .._operation import ACCUMULATE, OVERWRITE, Blend
from . import deprecated
from .builder import Builder
from .graph import Graph

_SATURATION = 8.5  # past this, the distribution function is 0 or 1 to within float64's precision
_QUADRATURE_POINTS = 48
_LONGEST_AXIS, _ROW = 65535, 4096
_DENSITY_AT_ZERO = 1 / math.sqrt(2 * math.pi)
_EXP_MINUS_ONE = Activation("elu", 1.0)  # of an argument that is not positive


def forward(b: Builder, x: Layout, y: Layout, blend: Blend) -> None:
    order = y.order
    x = _flat(b.take(x, order))
    with b.blending(y, order, blend) as target:
        if x.dtype is FLOAT64:
            distribution, factor, _ = _distribution(b, x)
            # Else a huge negative x would magnify the quadrature's last bit.
            deprecated.bound(b, factor, x, -_SATURATION, is_upper=False)
            deprecated.multiply(b, distribution, distribution, factor, OVERWRITE)
            b.copy(_flat(target), distribution)
        else:
            _pointwise(b, PointwiseMode.GELU_FWD, x=x, y=target)


def backward(b: Builder, dy: Layout, x: Layout, dx: Layout, blend: Blend) -> None:
    order = dx.order
    dy, x = (_flat(b.take(each, order)) for each in (dy, x))
    with b.blending(dx, order, blend) as target:
        if x.dtype is FLOAT64:
            # The derivative is the distribution function, plus x times the density.
            slope, clamped, squares = _distribution(b, x)
            density = b.constant(x.shape, x.dtype, _DENSITY_AT_ZERO)
            _add_gaussian(b, density, squares, b.temporary(x.shape, x.dtype), 1, _DENSITY_AT_ZERO)
            deprecated.multiply(b, slope, clamped, density, ACCUMULATE)
            deprecated.multiply(b, slope, slope, dy, OVERWRITE)
            b.copy(_flat(target), slope)
        else:
            _pointwise(b, PointwiseMode.GELU_BWD, x=x, dy=dy, dx=target)


def _pointwise(b: Builder, mode: PointwiseMode, **layouts: Layout) -> None:
    """As rows and a remainder, since the engine fails to launch on one very long axis."""
    size = layouts["x"].size
    rows = size // _ROW if size > _LONGEST_AXIS else 0
    for start, shape in ((0, (1, rows, _ROW)), (rows * _ROW, (1, 1, size - rows * _ROW))):
        if count := math.prod(shape):
            graph = Graph(layouts["x"].dtype, multiplies=False)
            parts = {
                name: _flat(each).sliced(2, start, start + count) for name, each in layouts.items()
            }
            tensors = {name: graph.tensor(part.reshaped(*shape)) for name, part in parts.items()}
            graph.pointwise({"mode": mode}, **tensors)
            b.execute(graph)


def _flat(layout: Layout) -> Layout:
    return layout.reshaped(1, 1, layout.size)


def _distribution(b: Builder, x: Layout) -> tuple[Layout, Layout, Layout]:
    """The distribution function, x clamped, and the squares of that.

    cuDNN has no erf in float64. So this takes 1/2 + x * mean(density(t * x)) over t in [0, 1], by
    Gauss-Legendre quadrature.
    """
    from numpy.polynomial.legendre import leggauss

    clamped, squares, term = (b.temporary(x.shape, x.dtype) for _ in range(3))
    clip = Activation("clipped_relu", _SATURATION)
    b.copy(term, x, Blend(-1.0, 0.0))
    deprecated.activation_forward(b, clip, x, clamped)
    deprecated.activation_forward(b, clip, term, clamped, Blend(-1.0, 1.0))
    deprecated.multiply(b, squares, clamped, clamped, OVERWRITE)

    mean = b.constant(x.shape, x.dtype, _DENSITY_AT_ZERO)
    for point, weight in zip(*leggauss(_QUADRATURE_POINTS), strict=True):
        if point > 0:
            _add_gaussian(b, mean, squares, term, float(point), float(weight) * _DENSITY_AT_ZERO)
    distribution = b.constant(x.shape, x.dtype, 0.5)
    deprecated.multiply(b, distribution, clamped, mean, ACCUMULATE)
    return distribution, clamped, squares


def _add_gaussian(
    b: Builder, total: Layout, squares: Layout, term: Layout, point: float, weight: float
) -> None:
    """total += weight * (exp(-(point * x)**2 / 2) - 1)"""
    b.copy(term, squares, Blend(-point * point / 2, 0.0))
    deprecated.activation_forward(b, _EXP_MINUS_ONE, term, total, Blend(weight, 1.0))
