"""Lowers the exact GELU, x times the normal distribution function of x."""

from __future__ import annotations

import math

from cudnn_bindings.v9 import PointwiseMode

from ..._core.dtypes import FLOAT64
from ..._core.layout import Layout, Shape
from ..._core.scalars import ACCUMULATE, OVERWRITE, Blend
from ..._lowering import deprecated
from ..._lowering.builder import Builder
from ..._lowering.graph import Graph
from . import kernels
from .infer import Activation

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
            _pointwise(b, target, x)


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
            _pointwise(b, target, x, dy)


def _pointwise(b: Builder, target: Layout, x: Layout, dy: Layout | None = None) -> None:
    """As rows and a remainder, since the engine fails to launch on one very long axis."""
    rows = x.size // _ROW if x.size > _LONGEST_AXIS else 0
    for start, shape in ((0, (1, rows, _ROW)), (rows * _ROW, (1, 1, x.size - rows * _ROW))):
        if math.prod(shape):
            graph = Graph(x.dtype, multiplies=False)
            source = graph.input(_part(x, start, shape))
            if dy is None:
                result = graph.pointwise(PointwiseMode.GELU_FWD, source)
            else:
                gradient = graph.input(_part(dy, start, shape))
                result = graph.pointwise_backward(PointwiseMode.GELU_BWD, gradient, source)
            graph.output(result, _part(target, start, shape))
            b.execute(graph)


def _part(layout: Layout, start: int, shape: Shape) -> Layout:
    return _flat(layout).sliced(2, start, start + math.prod(shape)).reshaped(*shape)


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
    kernels.forward(b, clip, x, clamped)
    kernels.forward(b, clip, term, clamped, Blend(-1.0, 1.0))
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
    kernels.forward(b, _EXP_MINUS_ONE, term, total, Blend(weight, 1.0))
