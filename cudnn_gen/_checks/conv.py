"""Checks convolutions. Each relates an x, a w and a y, and computes one from the other two."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from .._layout import Layout, Shape, dense
from .._operation import Blend, Problem
from . import common
from .activation import Activation, check_kind
from .common import Channels

Role = Literal["x", "w", "y"]
_RANKS = range(3, 6)
_AXES = "batch, channels, and 1 to 3 spatial ones"


class Settings(NamedTuple):
    """The parameters as the user gave them."""

    stride: Any
    padding: Any
    dilation: Any
    groups: Any
    flip: Any
    channel_axis: Any
    alpha: Any
    beta: Any


class Axis(NamedTuple):
    """One spatial axis."""

    x: int
    w: int
    y: int
    stride: int
    dilation: int
    before: int

    @property
    def reach(self) -> int:
        """How much of the padded x the windows cover."""
        return (self.y - 1) * self.stride + (self.w - 1) * self.dilation + 1

    @property
    def after(self) -> int | None:
        """A padding that gives this y, as even as can be. None where x would have to be cut."""
        least = self.reach - self.x - self.before
        fitting = (each for each in (self.before, max(least, 0)) if 0 <= each - least < self.stride)
        return next(fitting, None)


@dataclass(frozen=True, kw_only=True)
class ConvProblem(Problem):
    roles: tuple[Role, Role, Role]  # of the first two inputs, and of the output
    axes: tuple[Axis, ...]
    flip: bool
    channels: Channels
    channels_innermost: bool
    has_addend: bool
    activation: Activation | None


@dataclass(frozen=True, kw_only=True)
class BiasProblem(Problem):
    channels: Channels
    channels_innermost: bool


def check_forward(
    x: Layout, w: Layout, bias: Layout | None, residual: Layout | None, kind: Any, *given: Any
) -> ConvProblem:
    settings = Settings(*given)
    common.same_dtype(x=x, w=w, bias=bias, residual=residual)
    channels = _channels(settings, x=x, w=w)
    y_shape, axes = _forward(channels.first(x).shape, channels.first(w).shape, settings)
    _check_bias(bias, y_shape)
    common.require_shape(residual, channels.user_shape(y_shape), "residual", "the result has")
    activation = None if kind is None else check_kind(kind, None, "activation")
    addend = bias is not None or residual is not None
    return _problem(("x", "w", "y"), (x, w), y_shape, axes, settings, channels, addend, activation)


def check_transposed(
    x: Layout, w: Layout, bias: Layout | None, output_padding: Any, *given: Any
) -> ConvProblem:
    """The backward-data convolution, with the user's x in the role of y."""
    settings = Settings(*given)
    common.same_dtype(x=x, w=w, bias=bias)
    channels = _channels(settings, x=x, w=w)
    batch, features, *sizes = channels.first(x).shape
    filters, per_group, *window = channels.first(w).shape
    groups = common.integer(settings.groups, "groups", 1)
    if features != filters:
        raise ValueError(
            f"x has {features} channels, but w, whose first axis is the input's, has {filters}"
        )
    _require_divisible(features, "x", "channels", groups)
    strides, dilations, spans = _steps(window, settings)
    extras = common.per_axis(output_padding, len(sizes), "output_padding", 0)
    outputs = [size * stride for size, stride in zip(sizes, strides, strict=True)]
    pads = _padding(settings.padding, outputs, spans, strides)
    axes = []
    for index, (size, (before, after)) in enumerate(zip(sizes, pads, strict=True)):
        stride, dilation, extra = strides[index], dilations[index], extras[index]
        if extra >= max(stride, dilation):
            raise ValueError(f"output_padding {extra} must be less than the stride or the dilation")
        output = (size - 1) * stride + spans[index] - before - after
        output = (outputs[index] if settings.padding == "same" else output) + extra
        if size < 1 or output < 1:
            raise ValueError(
                f"x of length {size} along spatial axis {index} gives a result of length "
                f"{output}; use a larger x or less padding"
            )
        axes.append(Axis(output, window[index], size, stride, dilation, before))
    shape = (batch, per_group * groups, *(axis.x for axis in axes))
    _check_bias(bias, shape)
    return _problem(("y", "w", "x"), (x, w), shape, axes, settings, channels, bias is not None)


def check_backward_data(dy: Layout, w: Layout, x_shape: Any, *given: Any) -> ConvProblem:
    settings = Settings(*given)
    x = dense(common.shape_argument(x_shape, "x_shape"), common.same_dtype(dy=dy, w=w))
    channels = _channels(settings, dy=dy, w=w, x_shape=x)
    axes = _check_gradient(dy, x, w, settings, channels)
    return _problem(("y", "w", "x"), (dy, w), channels.first(x).shape, axes, settings, channels)


def check_backward_filter(dy: Layout, x: Layout, w_shape: Any, *given: Any) -> ConvProblem:
    settings = Settings(*given)
    w = dense(common.shape_argument(w_shape, "w_shape"), common.same_dtype(dy=dy, x=x))
    channels = _channels(settings, dy=dy, x=x, w_shape=w)
    axes = _check_gradient(dy, x, w, settings, channels)
    return _problem(("y", "x", "w"), (x, dy), channels.first(w).shape, axes, settings, channels)


def check_backward_bias(dy: Layout, channel_axis: Any, alpha: Any, beta: Any) -> BiasProblem:
    common.require_rank(dy, _RANKS, "dy", _AXES)
    channels = Channels(channel_axis, dy.ndim)
    return BiasProblem(
        results=(dense([channels.first(dy).shape[1]], dy.dtype),),
        blends=(common.blend(alpha, beta),),
        channels=channels,
        channels_innermost=channels.are_innermost(dy),
    )


def _channels(settings: Settings, **layouts: Layout) -> Channels:
    (first, leader), *others = layouts.items()
    common.require_rank(leader, _RANKS, first, _AXES)
    for name, layout in others:
        if layout.ndim != leader.ndim:
            raise ValueError(
                f"{first} has the shape {leader.shape} and {name} {layout.shape}, "
                "but they need equally many axes"
            )
    return Channels(settings.channel_axis, leader.ndim)


def _forward(x: Shape, w: Shape, settings: Settings) -> tuple[Shape, list[Axis]]:
    groups = common.integer(settings.groups, "groups", 1)
    _require_divisible(x[1], "x", "channels", groups)
    _require_divisible(w[0], "w", "filters", groups)
    if w[1] * groups != x[1]:
        raise ValueError(
            f"x has {x[1]} channels, so with groups={groups} each filter of w needs "
            f"{x[1] // groups}, but has {w[1]}"
        )
    strides, dilations, spans = _steps(w[2:], settings)
    axes = []
    for index, (before, after) in enumerate(_padding(settings.padding, x[2:], spans, strides)):
        size, stride = x[2 + index], strides[index]
        if (slack := before + size + after - spans[index]) < 0:
            raise ValueError(
                f"along spatial axis {index} the filter spans {spans[index]}, but x with its "
                f"padding only {before + size + after}; pad more, or use a smaller filter"
            )
        axes.append(Axis(size, w[2 + index], slack // stride + 1, stride, dilations[index], before))
    return (x[0], w[0], *(axis.y for axis in axes)), axes


def _check_gradient(
    dy: Layout, x: Layout, w: Layout, settings: Settings, channels: Channels
) -> list[Axis]:
    y_shape, axes = _forward(channels.first(x).shape, channels.first(w).shape, settings)
    common.require_shape(dy, channels.user_shape(y_shape), "dy", "this convolution's result has")
    return axes


def _steps(window: Shape | list[int], settings: Settings) -> tuple[Shape, Shape, Shape]:
    """The strides, the dilations, and the length that the dilated filter spans."""
    if 0 in window:
        raise ValueError(f"w has a window of {tuple(window)}; it needs at least 1 along each axis")
    strides = common.per_axis(settings.stride, len(window), "stride", 1)
    dilations = common.per_axis(settings.dilation, len(window), "dilation", 1)
    return (
        strides,
        dilations,
        tuple((n - 1) * d + 1 for n, d in zip(window, dilations, strict=True)),
    )


def _padding(
    padding: Any, sizes: Shape | list[int], spans: Shape, strides: Shape
) -> list[tuple[int, int]]:
    if isinstance(padding, str):
        common.choice(padding, ("valid", "same", "full"), "padding")
        if padding != "same":
            return [(span - 1, span - 1) if padding == "full" else (0, 0) for span in spans]
        totals = [
            max((-(-size // stride) - 1) * stride + span - size, 0)
            for size, span, stride in zip(sizes, spans, strides, strict=True)
        ]
        return [(total // 2, total - total // 2) for total in totals]
    entries = padding if isinstance(padding, tuple) else (padding,)
    if len(entries) not in (1, len(sizes)):
        raise ValueError(
            f"padding is {padding}, but needs one entry, or one for each of {len(sizes)} axes; "
            "an entry is an int or a (before, after) pair"
        )
    pairs = [common.per_axis(entry, 2, "padding", 0) for entry in entries]
    return [(before, after) for before, after in pairs] * (len(sizes) // len(pairs))


def _require_divisible(count: int, name: str, what: str, groups: int) -> None:
    if count % groups:
        raise ValueError(f"{name} has {count} {what}, which do not divide into groups={groups}")


def _check_bias(bias: Layout | None, result: Shape) -> None:
    common.require_vector(bias, (result[1],), "bias", "one value for each channel of the result")


def _problem(
    roles: tuple[Role, Role, Role],
    leaders: tuple[Layout, Layout],
    shape: Shape,
    axes: list[Axis],
    settings: Settings,
    channels: Channels,
    has_addend: bool = False,
    activation: Activation | None = None,
) -> ConvProblem:
    common.choice(settings.flip, (False, True), "flip")
    innermost = channels.are_innermost(*leaders)
    blend: Blend = common.blend(settings.alpha, settings.beta, activation and activation.kind)
    return ConvProblem(
        results=(channels.result(shape, leaders[0].dtype, innermost),),
        blends=(blend,),
        roles=roles,
        axes=tuple(axes),
        flip=bool(settings.flip),
        channels=channels,
        channels_innermost=innermost,
        has_addend=has_addend,
        activation=activation,
    )
