"""Describes layouts and numbers to cuDNN's classic calls."""

from __future__ import annotations

from typing import Any

from cudnn_bindings import v9 as cudnn

from .._core.cache import memoized
from .._core.dtypes import FLOAT32, FLOAT64, DType
from .._core.layout import MAX_ELEMENTS, Layout, Shape
from .._core.scalars import Blend, Number
from .steps import HostNumber

SHARED_DESCRIPTORS = 256  # of each kind


def unsupported(reason: str) -> cudnn.NotSupportedError:
    return cudnn.NotSupportedError(reason, cudnn.Status.NOT_SUPPORTED)


def require_indexable(layout: Layout) -> None:
    """The user's arrays have been checked, but a padded copy of one is larger."""
    if layout.size > MAX_ELEMENTS:
        raise unsupported(f"a copy of shape {layout.shape} is too large; split the batch")


def four_axes(layout: Layout) -> Layout:
    """Up to three axes become N, C, H, 1, the form in which cuDNN spots a transposition."""
    if layout.ndim >= 4:
        return layout
    if (missing := 3 - layout.ndim) > 0:
        outer = max(layout.span, 1) * layout.dtype.size
        shape, strides = (1,) * missing + layout.shape, (outer,) * missing + layout.strides
        layout = layout._replace(shape=shape, strides=strides)
    return layout.with_unit_axis(3)


def describe(layout: Layout) -> cudnn.TensorDescriptor:
    """Equal layouts share a descriptor, so it must not be changed."""
    return _described(layout.shape, layout.strides, layout.dtype)


@memoized(SHARED_DESCRIPTORS)
def _described(shape: Shape, strides: Shape, dtype: DType) -> cudnn.TensorDescriptor:
    require_indexable(layout := Layout(shape, strides, dtype))
    layout = four_axes(layout)
    descriptor = cudnn.TensorDescriptor()
    descriptor.set_nd(layout.dtype.cudnn, layout.shape, layout.element_strides)
    return descriptor


def tensor_arguments(*layouts: Layout) -> list[Any]:
    """A descriptor and a pointer for each, as most calls take them."""
    return [part for layout in layouts for part in (describe(layout), layout)]


def factor(value: Number, dtype: DType) -> HostNumber:
    return HostNumber(value, FLOAT64 if dtype is FLOAT64 else FLOAT32)


def factors(blend: Blend, dtype: DType) -> tuple[HostNumber, HostNumber]:
    return factor(blend.alpha, dtype), factor(blend.beta, dtype)
