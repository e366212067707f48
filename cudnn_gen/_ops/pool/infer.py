"""Pooling's parameters, and the checks on them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._core import checks
from ..._core.arguments import PerAxis
from ..._core.axes import Channels
from ..._core.dtypes import INT64
from ..._core.layout import Layout, Shape, dense
from ..._core.operation import Problem
from ..._core.scalars import Number


class PoolParameters(NamedTuple):
    window: PerAxis
    stride: PerAxis | None = None
    padding: PerAxis = 0
    ceil_mode: bool = False
    channel_axis: int = 1
    alpha: Number = 1.0
    beta: Number = 0.0
    count_include_pad: bool = True  # only for an average
    dilation: PerAxis = 1  # only for a maximum


@dataclass(frozen=True, kw_only=True)
class PoolProblem(Problem):
    is_max: bool
    window: Shape
    stride: Shape
    padding: Shape
    dilation: Shape
    counts_padding: bool
    overhangs: bool  # ceil_mode has added a window that reaches past the padding
    channels: Channels
    channels_innermost: bool


def infer_forward(x: Layout, p: PoolParameters, *, is_max: bool) -> PoolProblem:
    checks.require_rank(x, range(3, 6), "x", "batch, channels, and 1 to 3 spatial ones")
    channels = Channels(p.channel_axis, x.ndim)
    batch, features, *sizes = channels.first(x).shape
    window = checks.per_axis(p.window, len(sizes), "window", 1)
    stride = window if p.stride is None else checks.per_axis(p.stride, len(sizes), "stride", 1)
    padding = checks.per_axis(p.padding, len(sizes), "padding", 0)
    dilation = checks.per_axis(p.dilation, len(sizes), "dilation", 1)
    outputs, overhangs = [], False
    for size, length, step, pad, gap in zip(sizes, window, stride, padding, dilation, strict=True):
        if 2 * pad > length:
            raise ValueError(f"padding {padding} must be at most half of the window {window}")
        slack = size + 2 * pad - (length - 1) * gap - 1
        count = (slack + (step - 1) * bool(p.ceil_mode)) // step + 1
        count -= (count - 1) * step >= size + pad  # no window starts in the padding
        if size < 1 or count < 1:
            raise ValueError(
                f"the window {window}{f' with dilation {dilation}' * (gap > 1)} is larger than x, "
                f"which is {tuple(sizes)} with padding {padding}; use a smaller window"
            )
        overhangs |= (count - 1) * step > slack
        outputs.append(count)
    innermost = channels.are_innermost(x)
    return PoolProblem(
        results=(channels.result((batch, features, *outputs), x.dtype, innermost),),
        blends=(checks.blend(p.alpha, p.beta),),
        is_max=is_max,
        window=window,
        stride=stride,
        padding=padding,
        dilation=dilation,
        counts_padding=not is_max and bool(p.count_include_pad) and any(padding),
        overhangs=overhangs,
        channels=channels,
        channels_innermost=innermost,
    )


def infer_with_indices(x: Layout, p: PoolParameters) -> PoolProblem:
    problem = infer_forward(x, p, is_max=True)
    (y,) = problem.results
    assert y is not None
    return replace(problem, results=(y, dense(y.shape, INT64, y.order)))


def infer_max_backward(
    dy: Layout, x: Layout, y: Layout | None, indices: Layout | None, p: PoolParameters
) -> PoolProblem:
    checks.require_shape(indices, dy.shape, "indices", "dy has")
    return infer_backward(dy, x, y, p, is_max=True)


def infer_backward(
    dy: Layout, x: Layout, y: Layout | None, p: PoolParameters, *, is_max: bool
) -> PoolProblem:
    checks.same_dtype(dy=dy, x=x, y=y)
    forward = infer_forward(x, p, is_max=is_max)
    assert forward.results[0] is not None
    for name, layout in (("dy", dy), ("y", y)):
        checks.require_shape(layout, forward.results[0].shape, name, "pooling x gives")
    shape = forward.channels.first(x).shape
    dx = forward.channels.result(shape, x.dtype, forward.channels_innermost)
    return replace(forward, results=(dx,))
