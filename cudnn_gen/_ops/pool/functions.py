"""Pooling's operations, gradient rules and public functions."""

from dataclasses import replace
from functools import partial
from typing import Any

from ..._core.arguments import Array, PerAxis, outputs
from ..._core.checks import BLEND_FACTORS
from ..._core.gradient import Backward, Gradient
from ..._core.operation import Operation, Outcome
from ..._core.routes import in_each_form, only
from ..._runtime.dispatch import dispatch
from ..._runtime.plan import plannable
from ..integers import INTEGERS
from . import indexed
from .infer import (
    PoolParameters,
    infer_backward,
    infer_forward,
    infer_max_backward,
    infer_with_indices,
)
from .lowering import lower_backward, lower_forward


def _gradient(backward: Operation, *saves: str) -> Gradient:
    def rule(call: Backward, dy: Array) -> dict[str, Array]:
        saved = map(call.saved.get, ("x", "out", "indices")[: len(backward.inputs) - 1])
        return {"x": call.run(backward, call.parameters, dy, *saved)}

    return Gradient(lambda parameters: saves, rule)


AVG_POOL_BACKWARD = Operation(
    name="avg_pool_backward",
    parameters=PoolParameters,
    inputs=("dy", "x", "y"),
    optional=("y",),
    scalars=BLEND_FACTORS,
    infer_problem=partial(infer_backward, is_max=False),
    routes=in_each_form(lower_backward),
)
MAX_POOL_BACKWARD = replace(
    AVG_POOL_BACKWARD,
    name="max_pool_backward",
    inputs=("dy", "x", "y", "indices"),
    optional=("y", "indices"),
    dtypes={"indices": INTEGERS},
    infer_problem=infer_max_backward,
    routes=in_each_form(indexed.lower_backward),
)
MAX_POOL = Operation(
    name="max_pool",
    parameters=PoolParameters,
    inputs=("x",),
    scalars=BLEND_FACTORS,
    infer_problem=partial(infer_forward, is_max=True),
    routes=in_each_form(indexed.lower_forward),
    gradient=_gradient(MAX_POOL_BACKWARD, "x", "out"),
)
MAX_POOL_WITH_INDICES = replace(
    MAX_POOL,
    outputs=("out", "indices"),
    infer_problem=infer_with_indices,
    routes=only(indexed.lower_forward),
    gradient=_gradient(MAX_POOL_BACKWARD, "x", "indices"),
)
AVG_POOL = replace(
    MAX_POOL,
    name="avg_pool",
    infer_problem=partial(infer_forward, is_max=False),
    routes=in_each_form(lower_forward),
    gradient=_gradient(AVG_POOL_BACKWARD, "x"),
)


def _both(outcome: Outcome) -> tuple[Array, ...]:
    return outcome.results


@plannable(MAX_POOL_WITH_INDICES, finish=_both, flag="return_indices")
@plannable(MAX_POOL)
def max_pool(
    x: Array,
    window: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Any = None,
    stream: object = None,
) -> Array:
    """Take the maximum of each window, in one to three dimensions.

    Args:
        x: Floats with the axes batch, channels, and one to three spatial ones.
        window: The window's length along every spatial axis, or one length for each.
        stride: The step from one window to the next, which is by default the window's length.
        padding: How far a window may reach past each side of x. It is at most half the window.
        dilation: The step between a window's elements, as an int or one for each spatial axis.
        ceil_mode: Whether to add a last, partial window where the others leave elements over.
        return_indices: Whether to return where each maximum lies too. `out` may then be a pair.
        channel_axis: 1, or -1 if the channels are the last axis.
        alpha, beta, out, stream: As in every operation.

    Returns:
        An array like x, whose spatial lengths are `(length + 2 * padding - window) // stride + 1`,
            or with `ceil_mode` perhaps one more. A dilated window counts with its gaps. With
            `return_indices` it is a pair of that and an int64 array of the same shape, which counts
            through the spatial axes of x in C order, as in PyTorch.

    Raises:
        TypeError: If x is no array of floats, or a size is no int.
        ValueError: If x has not 3 to 5 axes, the window is larger than x with its padding, or `out`
            does not fit the result.

    Examples:
        >>> cg.max_pool(np.array([[[1.0, 5.0, 2.0, 3.0, 4.0]]]), 2, ceil_mode=True)
        array([[[5., 3., 4.]]])
    """
    parameters = (window, stride, padding, ceil_mode, channel_axis, alpha, beta, True, dilation)
    if return_indices:
        arrays = (x, *outputs(out, MAX_POOL_WITH_INDICES.outputs))
        return _both(dispatch(MAX_POOL_WITH_INDICES, parameters, arrays, stream))
    return dispatch(MAX_POOL, parameters, (x, out), stream)


@plannable(MAX_POOL_BACKWARD)
def max_pool_backward(
    dy: Array,
    window: PerAxis,
    *,
    x: Array,
    y: Array | None = None,
    indices: Array | None = None,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Compute the gradient of `max_pool` with respect to x.

    Args:
        dy: The gradient of the forward call's result.
        window, stride, padding, dilation, ceil_mode, channel_axis: As in `max_pool`.
        x: The forward call's input.
        y: The forward call's result. Without it, x is pooled again.
        indices: The forward call's indices. With them, only the shape and layout of x are read.
        alpha, beta, out, stream: As in every operation.

    Returns:
        dx, with the shape and dtype of x.

    Raises:
        TypeError: If an array holds no floats, or a size is no int.
        ValueError: If dy or y has not the shape that pooling x gives, or the dtypes differ.

    Examples:
        >>> x = np.array([[[1.0, 5.0, 3.0, 2.0]]])
        >>> cg.max_pool_backward(np.array([[[7.0, 8.0]]]), 2, x=x)
        array([[[0., 7., 8., 0.]]])
    """
    parameters = (window, stride, padding, ceil_mode, channel_axis, alpha, beta, True, dilation)
    return dispatch(MAX_POOL_BACKWARD, parameters, (dy, x, y, indices, out), stream)


@plannable(AVG_POOL)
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
    """Take the mean of each window, in one to three dimensions.

    Args:
        x, window, stride, padding, ceil_mode, channel_axis: As in `max_pool`.
        count_include_pad: Whether the padding counts as zeros in the mean, or is left out of it.
        alpha, beta, out, stream: As in every operation.

    Returns:
        An array with the shape that `max_pool` gives.

    Raises:
        TypeError: If x is no array of floats, or a size is no int.
        ValueError: If x has not 3 to 5 axes, the window is larger than x with its padding, or `out`
            does not fit the result.

    Examples:
        >>> cg.avg_pool(np.array([[[2.0, 4.0]]]), 2, padding=1)
        array([[[1., 2.]]])
    """
    parameters = (window, stride, padding, ceil_mode, channel_axis, alpha, beta, count_include_pad)
    return dispatch(AVG_POOL, parameters, (x, out), stream)


@plannable(AVG_POOL_BACKWARD)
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
    """Compute the gradient of `avg_pool` with respect to x.

    Args:
        dy: The gradient of the forward call's result.
        window, stride, padding, ceil_mode, count_include_pad, channel_axis: As in `avg_pool`.
        x: The forward call's input. Only its shape and layout are read.
        y: The forward call's result, which is only checked.
        alpha, beta, out, stream: As in every operation.

    Returns:
        dx, with the shape and dtype of x.

    Raises:
        TypeError: If an array holds no floats, or a size is no int.
        ValueError: If dy or y has not the shape that pooling x gives, or the dtypes differ.

    Examples:
        >>> cg.avg_pool_backward(np.array([[[2.0, 8.0]]]), 2, x=np.zeros((1, 1, 4)))
        array([[[1., 1., 4., 4.]]])
    """
    parameters = (window, stride, padding, ceil_mode, channel_axis, alpha, beta, count_include_pad)
    return dispatch(AVG_POOL_BACKWARD, parameters, (dy, x, y, out), stream)
