"""A convolution's parameters, and the checks on them.

Each operation relates an x, a w and a y, and computes one of them from the other two.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._core import checks
from ..._core.arguments import Padding, PerAxis
from ..._core.axes import Axis, Channels, Role
from ..._core.dtypes import COMPLEX
from ..._core.layout import Layout, Shape, dense
from ..._core.operation import Problem
from ..._core.scalars import Number
from ..activation.infer import Activation, check_kind

Roles = tuple[Role, Role, Role]
_RANKS = range(3, 6)
_AXES = "batch, channels, and 1 to 3 spatial ones"


class ConvParameters(NamedTuple):
    """The public functions pass these by position, which is quicker."""

    stride: PerAxis = 1
    padding: Padding = 0
    dilation: PerAxis = 1
    groups: int = 1
    flip: bool = False
    channel_axis: int = 1
    # cuDNN fixes these two in a convolution's plan, so they cannot be bound at the launch.
    alpha: float = 1.0
    beta: float = 0.0
    activation: str | None = None  # only for the forward convolution
    output_padding: PerAxis = 0  # only for the transposed one and its gradients
    x_shape: Sequence[int] | None = None  # only for the gradient that has this shape
    w_shape: Sequence[int] | None = None  # likewise


class BiasParameters(NamedTuple):
    channel_axis: int = 1
    alpha: Number = 1.0
    beta: Number = 0.0


@dataclass(frozen=True, kw_only=True)
class ConvProblem(Problem):
    roles: Roles  # of the first two inputs, and of the output
    axes: tuple[Axis, ...]
    flip: bool
    channels: Channels
    channels_innermost: bool
    has_addend: bool
    activation: Activation | None
    is_transposed: bool  # or a gradient of that


@dataclass(frozen=True, kw_only=True)
class BiasProblem(Problem):
    channels: Channels
    channels_innermost: bool


def infer_forward(
    x: Layout, w: Layout, bias: Layout | None, residual: Layout | None, p: ConvParameters
) -> ConvProblem:
    checks.same_dtype(x=x, w=w, bias=bias, residual=residual)
    channels = _channels(p, x=x, w=w)
    y_shape, axes = _forward(channels.first(x).shape, channels.first(w).shape, p)
    _check_bias(bias, y_shape)
    checks.require_shape(residual, channels.user_shape(y_shape), "residual", "the result has")
    activation = None if p.activation is None else check_kind(p.activation, None, "activation")
    if activation and x.dtype in COMPLEX:
        raise ValueError(
            f"x is {x.dtype}, and {activation.kind} is not defined for complex numbers"
        )
    addend = bias is not None or residual is not None
    return _problem(("x", "w", "y"), (x, w), y_shape, axes, p, channels, False, addend, activation)


def infer_transposed(x: Layout, w: Layout, bias: Layout | None, p: ConvParameters) -> ConvProblem:
    """The backward-data convolution, with the user's x in the role of y."""
    checks.same_dtype(x=x, w=w, bias=bias)
    channels = _channels(p, x=x, w=w)
    shape, axes = _transposed(channels.first(x).shape, channels.first(w).shape, p)
    _check_bias(bias, shape)
    return _problem(("y", "w", "x"), (x, w), shape, axes, p, channels, True, bias is not None)


def infer_backward_data(
    dy: Layout, w: Layout, p: ConvParameters, *, transposed: bool = False
) -> ConvProblem:
    x = dense(checks.shape_argument(p.x_shape, "x_shape"), checks.same_dtype(dy=dy, w=w))
    channels = _channels(p, dy=dy, w=w, x_shape=x)
    axes = _check_gradient(dy, x, w, p, channels, transposed)
    roles: Roles = ("x", "w", "y") if transposed else ("y", "w", "x")
    return _problem(roles, (dy, w), channels.first(x).shape, axes, p, channels, transposed)


def infer_backward_filter(
    dy: Layout, x: Layout, p: ConvParameters, *, transposed: bool = False
) -> ConvProblem:
    w = dense(checks.shape_argument(p.w_shape, "w_shape"), checks.same_dtype(dy=dy, x=x))
    channels = _channels(p, dy=dy, x=x, w_shape=w)
    axes = _check_gradient(dy, x, w, p, channels, transposed)
    roles: Roles = ("x", "y", "w") if transposed else ("y", "x", "w")
    return _problem(roles, (x, dy), channels.first(w).shape, axes, p, channels, transposed)


def infer_backward_bias(dy: Layout, p: BiasParameters) -> BiasProblem:
    checks.require_rank(dy, _RANKS, "dy", _AXES)
    channels = Channels(p.channel_axis, dy.ndim)
    return BiasProblem(
        results=(dense([channels.first(dy).shape[1]], dy.dtype),),
        blends=(checks.blend(p.alpha, p.beta),),
        channels=channels,
        channels_innermost=channels.are_innermost(dy),
    )


def _channels(p: ConvParameters, **layouts: Layout) -> Channels:
    (first, leader), *others = layouts.items()
    checks.require_rank(leader, _RANKS, first, _AXES)
    for name, layout in others:
        if layout.ndim != leader.ndim:
            raise ValueError(
                f"{first} has the shape {leader.shape} and {name} {layout.shape}, "
                "but they need equally many axes"
            )
    return Channels(p.channel_axis, leader.ndim)


def _forward(x: Shape, w: Shape, p: ConvParameters) -> tuple[Shape, list[Axis]]:
    groups = checks.integer(p.groups, "groups", 1)
    _require_divisible(x[1], "x", "channels", groups)
    _require_divisible(w[0], "w", "filters", groups)
    if w[1] * groups != x[1]:
        raise ValueError(
            f"x has {x[1]} channels, so with groups={groups} each filter of w needs "
            f"{x[1] // groups}, but has {w[1]}"
        )
    strides, dilations, spans = _steps(w[2:], p)
    axes = []
    for index, (before, after) in enumerate(padding_pairs(p.padding, x[2:], spans, strides)):
        size, stride = x[2 + index], strides[index]
        if (slack := before + size + after - spans[index]) < 0:
            raise ValueError(
                f"along spatial axis {index} the filter spans {spans[index]}, but x with its "
                f"padding only {before + size + after}; pad more, or use a smaller filter"
            )
        axes.append(Axis(size, w[2 + index], slack // stride + 1, stride, dilations[index], before))
    return (x[0], w[0], *(axis.y for axis in axes)), axes


def _transposed(x: Shape, w: Shape, p: ConvParameters) -> tuple[Shape, list[Axis]]:
    batch, features, *sizes = x
    filters, per_group, *window = w
    groups = checks.integer(p.groups, "groups", 1)
    if features != filters:
        raise ValueError(
            f"x has {features} channels, but w, whose first axis is the input's, has {filters}"
        )
    _require_divisible(features, "x", "channels", groups)
    strides, dilations, spans = _steps(window, p)
    extras = checks.per_axis(p.output_padding, len(sizes), "output_padding", 0)
    outputs = [size * stride for size, stride in zip(sizes, strides, strict=True)]
    pads = padding_pairs(p.padding, outputs, spans, strides)
    axes = []
    for index, (size, (before, after)) in enumerate(zip(sizes, pads, strict=True)):
        stride, dilation, extra = strides[index], dilations[index], extras[index]
        if extra >= max(stride, dilation):
            raise ValueError(f"output_padding {extra} must be less than the stride or the dilation")
        output = (size - 1) * stride + spans[index] - before - after
        output = (outputs[index] if p.padding == "same" else output) + extra
        if size < 1 or output < 1:
            raise ValueError(
                f"x of length {size} along spatial axis {index} gives a result of length "
                f"{output}; use a larger x or less padding"
            )
        axes.append(Axis(output, window[index], size, stride, dilation, before))
    return (batch, per_group * groups, *(axis.x for axis in axes)), axes


def _check_gradient(
    dy: Layout, x: Layout, w: Layout, p: ConvParameters, channels: Channels, transposed: bool
) -> list[Axis]:
    forward = _transposed if transposed else _forward
    y_shape, axes = forward(channels.first(x).shape, channels.first(w).shape, p)
    checks.require_shape(dy, channels.user_shape(y_shape), "dy", "this convolution's result has")
    return axes


def _steps(window: Shape | list[int], p: ConvParameters) -> tuple[Shape, Shape, Shape]:
    """The strides, the dilations, and the length that the dilated filter spans."""
    if 0 in window:
        raise ValueError(f"w has a window of {tuple(window)}; it needs at least 1 along each axis")
    strides = checks.per_axis(p.stride, len(window), "stride", 1)
    dilations = checks.per_axis(p.dilation, len(window), "dilation", 1)
    return (
        strides,
        dilations,
        tuple((n - 1) * d + 1 for n, d in zip(window, dilations, strict=True)),
    )


def padding_pairs(
    padding: Any, sizes: Shape | list[int], spans: Shape, strides: Shape
) -> list[tuple[int, int]]:
    if isinstance(padding, str):
        checks.choice(padding, ("valid", "same", "full"), "padding")
        if padding != "same":
            return [(span - 1, span - 1) if padding == "full" else (0, 0) for span in spans]
        # A traced program takes any size. So that is read only if it matters, and never compared.
        lacks = [
            span - 1 - (size - 1) % stride if stride > 1 else span - 1
            for size, span, stride in zip(sizes, spans, strides, strict=True)
        ]
        totals = [(each + abs(each)) // 2 for each in lacks]
        return [(total // 2, total - total // 2) for total in totals]
    entries = padding if isinstance(padding, tuple) else (padding,)
    if len(entries) not in (1, len(sizes)):
        raise ValueError(
            f"padding is {padding}, but needs one entry, or one for each of {len(sizes)} axes; "
            "an entry is an int or a (before, after) pair"
        )
    pairs = [checks.per_axis(entry, 2, "padding", 0) for entry in entries]
    return [(before, after) for before, after in pairs] * (len(sizes) // len(pairs))


def _require_divisible(count: int, name: str, what: str, groups: int) -> None:
    if count % groups:
        raise ValueError(f"{name} has {count} {what}, which do not divide into groups={groups}")


def _check_bias(bias: Layout | None, result: Shape) -> None:
    checks.require_vector(bias, (result[1],), "bias", "one value for each channel of the result")


def _problem(
    roles: Roles,
    leaders: tuple[Layout, Layout],
    shape: Shape,
    axes: list[Axis],
    p: ConvParameters,
    channels: Channels,
    is_transposed: bool,
    has_addend: bool = False,
    activation: Activation | None = None,
) -> ConvProblem:
    checks.choice(p.flip, (False, True), "flip")
    innermost = channels.are_innermost(*leaders)
    blend = checks.blend(p.alpha, p.beta, activation and activation.kind)
    return ConvProblem(
        results=(channels.result(shape, leaders[0].dtype, innermost),),
        blends=(blend,),
        roles=roles,
        axes=tuple(axes),
        flip=bool(p.flip),
        channels=channels,
        channels_innermost=innermost,
        has_addend=has_addend,
        activation=activation,
        is_transposed=is_transposed,
    )
