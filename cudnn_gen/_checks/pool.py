"""Checks pooling."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from .._layout import Layout, Shape
from .._operation import Problem
from . import common
from .common import Channels


@dataclass(frozen=True, kw_only=True)
class PoolProblem(Problem):
    is_max: bool
    window: Shape
    stride: Shape
    padding: Shape
    counts_padding: bool
    overhangs: bool  # ceil_mode has added a window that reaches past the padding
    channels: Channels
    channels_innermost: bool


def check_forward(
    x: Layout,
    is_max: bool,
    window: Any,
    stride: Any,
    padding: Any,
    ceil_mode: Any,
    count_include_pad: Any,
    channel_axis: Any,
    alpha: Any,
    beta: Any,
) -> PoolProblem:
    common.require_rank(x, range(3, 6), "x", "batch, channels, and 1 to 3 spatial ones")
    channels = Channels(channel_axis, x.ndim)
    batch, features, *sizes = channels.first(x).shape
    window = common.per_axis(window, len(sizes), "window", 1)
    stride = window if stride is None else common.per_axis(stride, len(sizes), "stride", 1)
    padding = common.per_axis(padding, len(sizes), "padding", 0)
    outputs, overhangs = [], False
    for size, length, step, pad in zip(sizes, window, stride, padding, strict=True):
        if 2 * pad > length:
            raise ValueError(f"padding {padding} must be at most half of the window {window}")
        slack = size + 2 * pad - length
        count = (slack + (step - 1) * bool(ceil_mode)) // step + 1
        count -= (count - 1) * step >= size + pad  # no window starts in the padding
        if size < 1 or count < 1:
            raise ValueError(
                f"the window {window} is larger than x, which is {tuple(sizes)} with padding "
                f"{padding}; use a smaller window"
            )
        overhangs |= (count - 1) * step > slack
        outputs.append(count)
    innermost = channels.are_innermost(x)
    return PoolProblem(
        results=(channels.result((batch, features, *outputs), x.dtype, innermost),),
        blends=(common.blend(alpha, beta),),
        is_max=is_max,
        window=window,
        stride=stride,
        padding=padding,
        counts_padding=bool(count_include_pad) and any(padding),
        overhangs=overhangs,
        channels=channels,
        channels_innermost=innermost,
    )


def check_backward(dy: Layout, x: Layout, y: Layout | None, *given: Any) -> PoolProblem:
    common.same_dtype(dy=dy, x=x, y=y)
    forward = check_forward(x, *given)
    assert forward.results[0] is not None
    for name, layout in (("dy", dy), ("y", y)):
        common.require_shape(layout, forward.results[0].shape, name, "pooling x gives")
    shape = forward.channels.first(x).shape
    dx = forward.channels.result(shape, x.dtype, forward.channels_innermost)
    return replace(forward, results=(dx,))
