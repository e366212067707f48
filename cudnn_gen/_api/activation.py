"""Activations, and their gradients."""

from .._build import activation as build
from .._build.builder import in_each_form
from .._checks import activation as checks
from .._operation import Operation
from .._run.dispatch import dispatch
from .common import Array

ACTIVATION = Operation(
    name="activation",
    inputs=("x",),
    in_place={"out": ("x",)},
    kernel_works_in_place=True,
    check=checks.check_forward,
    routes=in_each_form(build.build_forward),
)
ACTIVATION_BACKWARD = Operation(
    name="activation_backward",
    inputs=("dy", "x", "y"),
    optional=("x", "y"),
    in_place={"out": ("dy", "x", "y")},
    check=checks.check_backward,
    routes=in_each_form(build.build_backward),
)


def activation(
    x: Array,
    kind: str,
    *,
    coefficient: float | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """One of "relu", "sigmoid", "tanh", "elu", "clipped_relu", "swish" and "gelu".

    `coefficient` is elu's alpha (1), clipped_relu's ceiling (6) or swish's beta (1).
    """
    return dispatch(ACTIVATION, (kind, coefficient, alpha, beta), (x, out), stream)


def activation_backward(
    dy: Array,
    kind: str,
    *,
    x: Array | None = None,
    y: Array | None = None,
    coefficient: float | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """The gradient of `activation`. x will do; for relu, sigmoid and tanh so will y."""
    return dispatch(ACTIVATION_BACKWARD, (kind, coefficient, alpha, beta), (dy, x, y, out), stream)
