"""Max and average pooling, and their gradients."""

from dataclasses import replace

from .._build import pool as build
from .._build.builder import in_each_form
from .._checks import pool as checks
from .._operation import Operation
from .._run.dispatch import dispatch
from .common import Array, PerAxis

MAX_POOL = Operation(
    name="max_pool",
    inputs=("x",),
    check=checks.check_forward,
    routes=in_each_form(build.build_forward),
)
MAX_POOL_BACKWARD = Operation(
    name="max_pool_backward",
    inputs=("dy", "x", "y"),
    optional=("y",),
    check=checks.check_backward,
    routes=in_each_form(build.build_backward),
)
AVG_POOL = replace(MAX_POOL, name="avg_pool")
AVG_POOL_BACKWARD = replace(MAX_POOL_BACKWARD, name="avg_pool_backward")


def max_pool(
    x: Array,
    window: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The maximum of each window, in one to three dimensions. The stride defaults to the window."""
    parameters = (True, window, stride, padding, ceil_mode, False, channel_axis, alpha, beta)
    return dispatch(MAX_POOL, parameters, (x, out), stream)


def max_pool_backward(
    dy: Array,
    window: PerAxis,
    *,
    x: Array,
    y: Array | None = None,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The gradient of `max_pool`. Without y, it pools x again."""
    parameters = (True, window, stride, padding, ceil_mode, False, channel_axis, alpha, beta)
    return dispatch(MAX_POOL_BACKWARD, parameters, (dy, x, y, out), stream)


def avg_pool(
    x: Array,
    window: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The mean of each window, in one to three dimensions. The stride defaults to the window."""
    parameters = (
        False,
        window,
        stride,
        padding,
        ceil_mode,
        count_include_pad,
        channel_axis,
        alpha,
        beta,
    )
    return dispatch(AVG_POOL, parameters, (x, out), stream)


def avg_pool_backward(
    dy: Array,
    window: PerAxis,
    *,
    x: Array,
    y: Array | None = None,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The gradient of `avg_pool`. Of x and y it reads only the layouts."""
    parameters = (
        False,
        window,
        stride,
        padding,
        ceil_mode,
        count_include_pad,
        channel_axis,
        alpha,
        beta,
    )
    return dispatch(AVG_POOL_BACKWARD, parameters, (dy, x, y, out), stream)
