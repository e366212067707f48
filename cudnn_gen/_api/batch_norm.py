"""Batch normalization, and its gradients."""

from collections.abc import Sequence
from typing import NamedTuple

from .._build import batch_norm as build
from .._build.builder import in_each_form
from .._checks import batch_norm as checks
from .._checks.common import number
from .._operation import Operation, Outcome
from .._run.dispatch import dispatch
from .common import Array, outputs


class BatchNormSaved:
    """What `batch_norm_backward` needs of a training call, and the statistics of that call."""

    __slots__ = ("_arrays", "_options", "_problem", "_route", "_running")

    def __init__(self, forward: Outcome) -> None:
        (x, scale, bias, mean, var, _), (y, statistics, new_mean, new_var) = forward[:2]
        _, _, reserve, self._problem, self._route, self._options = forward
        if not self._problem.relu:  # then the gradients need neither
            y = bias = None
        self._arrays: tuple[Array, ...] = (x, y, scale, bias, statistics, reserve)
        self._running = (
            mean if new_mean is None else new_mean,
            var if new_var is None else new_var,
        )

    @property
    def mean(self) -> Array:
        """Of the batch."""
        return self._arrays[4][0]

    @property
    def inv_std(self) -> Array:
        """`1 / sqrt(variance + eps)` of the batch."""
        return self._arrays[4][1]

    @property
    def running_mean(self) -> Array | None:
        """The updated one: the array that was passed, or a new one if that was read-only."""
        return self._running[0]

    @property
    def running_var(self) -> Array | None:
        return self._running[1]


class BatchNormResult(NamedTuple):
    y: Array
    saved: BatchNormSaved


class BatchNormGradients(NamedTuple):
    dx: Array
    dscale: Array
    dbias: Array
    dresidual: Array | None


TRAIN = Operation(
    name="batch_norm_train",
    inputs=("x", "scale", "bias", "running_mean", "running_var", "residual"),
    outputs=("out", "statistics", "new running_mean", "new running_var"),
    optional=("scale", "bias", "running_mean", "running_var", "residual"),
    updated=("running_mean", "running_var"),
    in_place={"out": ("residual",)},
    check=checks.check_train,
    routes=build.train_routes,
    finish=lambda outcome: BatchNormResult(outcome.results[0], BatchNormSaved(outcome)),
)
INFER = Operation(
    name="batch_norm_infer",
    inputs=("x", "scale", "bias", "mean", "var", "residual"),
    optional=("scale", "bias", "residual"),
    in_place={"out": ("x", "residual")},
    check=checks.check_infer,
    routes=in_each_form(build.build_infer),
)
BACKWARD = Operation(
    name="batch_norm_backward",
    inputs=("dy", "x", "y", "scale", "bias", "statistics", "reserve"),
    outputs=BatchNormGradients._fields,
    optional=("y", "scale", "bias", "reserve"),
    in_place={"dx": ("dy",)},
    check=checks.check_backward,
    routes=build.backward_routes,
    finish=lambda outcome: BatchNormGradients(*outcome.results),
)
INFER_BACKWARD = Operation(
    name="batch_norm_infer_backward",
    inputs=("dy", "x", "scale", "mean", "var"),
    outputs=BatchNormGradients._fields,
    optional=("scale",),
    in_place={"dx": ("dy",)},
    check=checks.check_infer_backward,
    routes=in_each_form(build.build_infer_backward),
    finish=BACKWARD.finish,
)


def batch_norm_train(
    x: Array,
    scale: Array | None,
    bias: Array | None,
    *,
    running_mean: Array | None = None,
    running_var: Array | None = None,
    momentum: float = 0.1,
    eps: float = 1e-5,
    mode: str = "spatial",
    residual: Array | None = None,
    activation: str | None = None,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> BatchNormResult:
    """`activation(alpha * normalized + residual) + beta * out`, by the batch's own statistics.

    The running statistics are updated in place, with the unbiased variance. In "spatial" mode there
    is a parameter for each channel, and in "per_activation" mode for each element of a sample.
    The only activation is "relu".
    """
    if type(momentum) is not float or not 0 <= momentum <= 1:
        momentum = number(momentum, "momentum")
        if not 0 <= momentum <= 1:
            raise ValueError(f"momentum must be from 0 to 1, not {momentum}")
    if out is not None:
        out, _ = outputs(out, BatchNormResult._fields)
    arrays = (x, scale, bias, running_mean, running_var, residual, out, None, None, None)
    parameters = (alpha, beta, eps, mode, activation, channel_axis)
    result: BatchNormResult = dispatch(TRAIN, parameters, arrays, stream, (momentum,))
    return result


def batch_norm_infer(
    x: Array,
    scale: Array | None,
    bias: Array | None,
    *,
    mean: Array,
    var: Array,
    eps: float = 1e-5,
    mode: str = "spatial",
    residual: Array | None = None,
    activation: str | None = None,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Like `batch_norm_train`, by the given statistics."""
    parameters = (alpha, beta, eps, mode, activation, channel_axis)
    return dispatch(INFER, parameters, (x, scale, bias, mean, var, residual, out), stream)


def batch_norm_backward(
    dy: Array,
    saved: BatchNormSaved,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    param_alpha: float = 1.0,
    param_beta: float = 0.0,
    out: Sequence[Array | None] | None = None,
    stream: object = None,
) -> BatchNormGradients:
    """The gradients of `batch_norm_train`, under that call's options.

    `alpha` and `beta` blend dx and dresidual into `out`; the `param_` pair, dscale and dbias.
    """
    if not isinstance(saved, BatchNormSaved):
        raise TypeError(f"saved must come from batch_norm_train, not be a {type(saved).__name__}")
    problem, route, options = saved._problem, saved._route, saved._options
    arrays = (dy, *saved._arrays, *outputs(out, BACKWARD.outputs))
    factors = (alpha, beta, param_alpha, param_beta)
    parameters = (problem.has_residual, route, factors, *problem.settings)
    gradients: BatchNormGradients = dispatch(BACKWARD, parameters, arrays, stream, (), options)
    return gradients


def batch_norm_infer_backward(
    dy: Array,
    x: Array,
    scale: Array | None,
    *,
    mean: Array,
    var: Array,
    eps: float = 1e-5,
    mode: str = "spatial",
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    param_alpha: float = 1.0,
    param_beta: float = 0.0,
    out: Sequence[Array | None] | None = None,
    stream: object = None,
) -> BatchNormGradients:
    """The gradients of `batch_norm_infer`, whose statistics are constants. dresidual is None."""
    arrays = (dy, x, scale, mean, var, *outputs(out, INFER_BACKWARD.outputs))
    parameters = ((alpha, beta, param_alpha, param_beta), eps, mode, None, channel_axis)
    gradients: BatchNormGradients = dispatch(INFER_BACKWARD, parameters, arrays, stream)
    return gradients
