"""Convolution in one to three dimensions, and its gradients."""

from collections.abc import Sequence

from .._build import conv as build
from .._build.builder import in_each_form
from .._checks import conv as checks
from .._operation import Operation
from .._run.dispatch import dispatch
from .common import Array, Padding, PerAxis

CONV = Operation(
    name="conv",
    inputs=("x", "w", "bias", "residual"),
    optional=("bias", "residual"),
    in_place={"out": ("residual",)},
    check=checks.check_forward,
    routes=build.routes,
)
TRANSPOSED = Operation(
    name="conv_transpose",
    inputs=("x", "w", "bias"),
    optional=("bias",),
    check=checks.check_transposed,
    routes=build.routes,
)
BACKWARD_DATA = Operation(
    name="conv_backward_data",
    inputs=("dy", "w"),
    check=checks.check_backward_data,
    routes=build.routes,
)
BACKWARD_FILTER = Operation(
    name="conv_backward_filter",
    inputs=("dy", "x"),
    check=checks.check_backward_filter,
    routes=build.routes,
)
BACKWARD_BIAS = Operation(
    name="conv_backward_bias",
    inputs=("dy",),
    check=checks.check_backward_bias,
    routes=in_each_form(build.build_backward_bias),
)


def conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    flip: bool = False,
    residual: Array | None = None,
    activation: str | None = None,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """`activation(alpha * conv(x, w) + bias + residual) + beta * out`

    x is N, C, spatial and w is K, C/groups, spatial; with `channel_axis=-1` the channels come last
    in both. `padding` is an int, one for each axis, (before, after) pairs, "valid", "same" or
    "full". Like PyTorch's this is a cross-correlation, unless `flip` is true.
    """
    parameters = (activation, stride, padding, dilation, groups, flip, channel_axis, alpha, beta)
    return dispatch(CONV, parameters, (x, w, bias, residual, out), stream)


def conv_transpose(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    output_padding: PerAxis = 0,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    flip: bool = False,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The transposed convolution. w is C, K/groups, spatial. "same" multiplies sizes by stride."""
    parameters = (
        output_padding,
        stride,
        padding,
        dilation,
        groups,
        flip,
        channel_axis,
        alpha,
        beta,
    )
    return dispatch(TRANSPOSED, parameters, (x, w, bias, out), stream)


def conv_backward_data(
    dy: Array,
    w: Array,
    x_shape: Sequence[int],
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    flip: bool = False,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The gradient of `conv` with respect to x."""
    parameters = (x_shape, stride, padding, dilation, groups, flip, channel_axis, alpha, beta)
    return dispatch(BACKWARD_DATA, parameters, (dy, w, out), stream)


def conv_backward_filter(
    dy: Array,
    x: Array,
    w_shape: Sequence[int],
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    flip: bool = False,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The gradient of `conv` with respect to w."""
    parameters = (w_shape, stride, padding, dilation, groups, flip, channel_axis, alpha, beta)
    return dispatch(BACKWARD_FILTER, parameters, (dy, x, out), stream)


def conv_backward_bias(
    dy: Array,
    *,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The gradient of `conv` with respect to the bias."""
    return dispatch(BACKWARD_BIAS, (channel_axis, alpha, beta), (dy, out), stream)
