"""Softmax and log-softmax, and their gradients."""

from dataclasses import replace

from .._build import softmax as build
from .._build.builder import in_each_form
from .._checks import softmax as checks
from .._operation import Operation
from .._run.dispatch import dispatch
from .common import Array, PerAxis

SOFTMAX = Operation(
    name="softmax",
    inputs=("x",),
    in_place={"out": ("x",)},
    kernel_works_in_place=True,
    check=checks.check_forward,
    routes=in_each_form(build.build_forward),
)
SOFTMAX_BACKWARD = Operation(
    name="softmax_backward",
    inputs=("dy", "y"),
    in_place={"out": ("dy", "y")},
    check=checks.check_backward,
    routes=in_each_form(build.build_backward),
)
LOG_SOFTMAX = replace(SOFTMAX, name="log_softmax")
LOG_SOFTMAX_BACKWARD = replace(SOFTMAX_BACKWARD, name="log_softmax_backward")


def softmax(
    x: Array,
    axis: PerAxis = -1,
    *,
    algorithm: str = "accurate",
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Softmax over one axis, or over a tuple of axes together.

    The "fast" algorithm does not subtract the maximum first, so large inputs overflow.
    """
    return dispatch(SOFTMAX, (axis, algorithm, False, alpha, beta), (x, out), stream)


def softmax_backward(
    dy: Array,
    y: Array,
    axis: PerAxis = -1,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The gradient of `softmax`, whose result was y."""
    return dispatch(SOFTMAX_BACKWARD, (axis, "accurate", False, alpha, beta), (dy, y, out), stream)


def log_softmax(
    x: Array,
    axis: PerAxis = -1,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The logarithm of `softmax`, computed without overflow."""
    return dispatch(LOG_SOFTMAX, (axis, "accurate", True, alpha, beta), (x, out), stream)


def log_softmax_backward(
    dy: Array,
    y: Array,
    axis: PerAxis = -1,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The gradient of `log_softmax`, whose result was y."""
    return dispatch(
        LOG_SOFTMAX_BACKWARD, (axis, "accurate", True, alpha, beta), (dy, y, out), stream
    )
