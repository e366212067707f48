"""Pooling's parameters, and the checks on them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._core import checks
from ..._core.arguments import PerAxis
from ..._core.axes import Channels
from ..._core.layout import Layout, Shape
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


def infer_forward(x: Layout, p: PoolParameters, *, is_max: bool) -> PoolProblem:
    checks.require_rank(x, range(3, 6), "x", "batch, channels, and 1 to 3 spatial ones")
    channels = Channels(p.channel_axis, x.ndim)
    batch, features, *sizes = channels.first(x).shape
    window = checks.per_axis(p.window, len(sizes), "window", 1)
    stride = window if p.stride is None else checks.per_axis(p.stride, len(sizes), "stride", 1)
    padding = checks.per_axis(p.padding, len(sizes), "padding", 0)
    outputs, overhangs = [], False
    for size, length, step, pad in zip(sizes, window, stride, padding, strict=True):
        if 2 * pad > length:
            raise ValueError(f"padding {padding} must be at most half of the window {window}")
        slack = size + 2 * pad - length
        count = (slack + (step - 1) * bool(p.ceil_mode)) // step + 1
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
        blends=(checks.blend(p.alpha, p.beta),),
        is_max=is_max,
        window=window,
        stride=stride,
        padding=padding,
        counts_padding=not is_max and bool(p.count_include_pad) and any(padding),
        overhangs=overhangs,
        channels=channels,
        channels_innermost=innermost,
    )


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
