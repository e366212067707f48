"""Batch normalization's public functions."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..._core.arguments import Array, outputs
from ..._core.operation import Outcome
from ..._runtime.dispatch import dispatch
from ..._runtime.plan import Call, call_by_name, plannable
from .infer import SHARED_FIELDS, GradientParameters
from .operations import BACKWARD, INFER, INFER_BACKWARD, TRAIN
from .results import BatchNormGradients, BatchNormResult, BatchNormSaved


def _y_of(out: Any) -> Any:
    """`out` may be y alone, or a tuple like the result."""
    return outputs(out, BatchNormResult._fields)[0]


def _training_call(given: Mapping[str, Any]) -> Call:
    return call_by_name(TRAIN, {**given, "out": _y_of(given["out"])})


def _training_result(outcome: Outcome) -> BatchNormResult:
    return BatchNormResult(outcome.results[0], BatchNormSaved(outcome))


def _backward_call(dy: Array, saved: BatchNormSaved, out: Any, *factors: float) -> tuple[Any, ...]:
    """The parameters, the arrays and the options."""
    if not isinstance(saved, BatchNormSaved):
        raise TypeError(f"saved must come from batch_norm_train, not be a {type(saved).__name__}")
    forward, route, options = saved._trace
    parameters = (*forward[:SHARED_FIELDS], *factors, saved._has_residual, route)
    return parameters, (dy, *saved._arrays, *outputs(out, BACKWARD.outputs)), options


def _backward_call_by_name(given: Mapping[str, Any]) -> Call:
    names = ("dy", "saved", "out", *BACKWARD.scalars)
    parameters, arrays, options = _backward_call(*(given[name] for name in names))
    return Call(GradientParameters(*parameters), arrays, options)


def _gradients(outcome: Outcome) -> BatchNormGradients:
    return BatchNormGradients(*outcome.results)


@plannable(TRAIN, _training_call, _training_result)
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
    """Normalize by the batch's own statistics, and update the running ones.

    With `normalized = scale * (x - mean) / sqrt(variance + eps) + bias`, it computes
    `activation(alpha * normalized + residual) + beta * out`.

    Args:
        x: Floats with the axes batch, channels, and up to three spatial ones.
        scale: One value for each feature, or None for ones. It is float32 if x has 16 bits, and
            otherwise of x's type, as are the bias and the statistics.
        bias: One value for each feature, or None for zeros.
        running_mean: It is updated in place, to `(1 - momentum) * old + momentum * mean`. If it is
            read-only, as JAX's arrays are, the new one is `saved.running_mean`.
        running_var: Likewise, with the unbiased variance. Pass both running arrays, or neither.
        momentum: The weight of this batch in the running statistics, from 0 to 1.
        eps: It is added to the variance.
        mode: With "spatial" each channel is a feature, and with "per_activation" each element of a
            sample is.
        residual: An array of x's shape, which is added. `out` may be this same array.
        activation: None or "relu". It cannot go with `beta`.
        channel_axis: 1, or -1 if the channels are the last axis.
        alpha, beta, out, stream: As in every operation.

    Returns:
        y, and `saved` for `batch_norm_backward`.

    Raises:
        TypeError: If an array holds no floats.
        ValueError: If the shapes or dtypes do not fit together, a setting is out of range, or each
            feature has only one value.

    Examples:
        >>> x, mean, var = np.array([[1.0], [5.0]]), np.zeros(1), np.ones(1)
        >>> y, saved = cg.batch_norm_train(x, None, None, running_mean=mean, running_var=var)
        >>> y.round(3).ravel(), mean, var
        (array([-1.,  1.]), array([0.3]), array([1.7]))
    """
    y = out if out is None else _y_of(out)
    arrays = (x, scale, bias, running_mean, running_var, residual, y, None, None, None)
    parameters = (eps, mode, activation, channel_axis, alpha, beta, momentum)
    return _training_result(dispatch(TRAIN, parameters, arrays, stream))


@plannable(INFER)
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
    """Normalize by given statistics, with the formula of `batch_norm_train`.

    Args:
        x, scale, bias: As in `batch_norm_train`.
        mean: One value for each feature, usually the running mean.
        var: One value for each feature, usually the running variance.
        eps, mode, residual, activation, channel_axis: As in `batch_norm_train`.
        alpha, beta, out, stream: As in every operation.

    Returns:
        y, with the shape and dtype of x.

    Raises:
        TypeError: If an array holds no floats.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> mean, var = np.array([1.0]), np.array([4.0])
        >>> cg.batch_norm_infer(np.array([[7.0]]), None, None, mean=mean, var=var, eps=0)
        array([[3.]])
    """
    parameters = (eps, mode, activation, channel_axis, alpha, beta)
    return dispatch(INFER, parameters, (x, scale, bias, mean, var, residual, out), stream)


@plannable(BACKWARD, _backward_call_by_name, _gradients)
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
    """Compute the gradients of `batch_norm_train`, under the options that that call had.

    Args:
        dy: The gradient of y. The dx in `out` may be this same array.
        saved: What the forward call returned. It may be used more than once.
        alpha: Multiplies dx and dresidual.
        beta: Adds so many times what `out` holds to dx and dresidual.
        param_alpha: Multiplies dscale and dbias.
        param_beta: Adds so many times what `out` holds to dscale and dbias. 1 accumulates them.
        out: Arrays to write the gradients into, in the order of the result. Those that are None or
            left out are allocated.
        stream: As in every operation.

    Returns:
        dx, dscale, dbias and dresidual.

    Raises:
        TypeError: If `saved` is not from `batch_norm_train`, or dy holds no floats.
        ValueError: If dy or an array of `out` has the wrong shape or dtype, or a beta is given for
            a gradient that `out` lacks.

    Examples:
        >>> y, saved = cg.batch_norm_train(np.array([[1.0], [5.0]]), np.ones(1), np.zeros(1))
        >>> gradients = cg.batch_norm_backward(np.array([[0.0], [2.0]]), saved)
        >>> gradients.dscale.round(3), gradients.dbias
        (array([2.]), array([2.]))
    """
    factors = (alpha, beta, param_alpha, param_beta)
    parameters, arrays, options = _backward_call(dy, saved, out, *factors)
    return _gradients(dispatch(BACKWARD, parameters, arrays, stream, options))


@plannable(INFER_BACKWARD, finish=_gradients)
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
    """Compute the gradients of `batch_norm_infer`, whose statistics count as constants.

    Args:
        dy: The gradient of y. After a fused ReLU, pass it through `activation_backward` first; that
            is then also the gradient of the residual.
        x, scale, mean, var, eps, mode, channel_axis: As in `batch_norm_infer`.
        alpha, beta, param_alpha, param_beta, out: As in `batch_norm_backward`.
        stream: As in every operation.

    Returns:
        dx, dscale and dbias, and None for dresidual.

    Raises:
        TypeError: If an array holds no floats.
        ValueError: If the shapes or dtypes do not fit together, or a beta is given for a gradient
            that `out` lacks.

    Examples:
        >>> x, mean, var = np.array([[7.0], [3.0]]), np.array([1.0]), np.array([4.0])
        >>> gradients = cg.batch_norm_infer_backward(x**0, x, None, mean=mean, var=var, eps=0)
        >>> gradients.dx.ravel(), gradients.dscale
        (array([0.5, 0.5]), array([4.]))
    """
    arrays = (dy, x, scale, mean, var, *outputs(out, INFER_BACKWARD.outputs))
    factors = (alpha, beta, param_alpha, param_beta)
    parameters = (eps, mode, None, channel_axis, *factors)
    return _gradients(dispatch(INFER_BACKWARD, parameters, arrays, stream))
