"""The public functions of instance norm and group norm."""

from typing import Any

from ..._core.arguments import Array
from ..._runtime.dispatch import dispatch
from ..._runtime.plan import plannable
from ..saved import y_of
from .calls import backward_call, gradients, plannable_backward, plannable_training, result
from .operations import GROUP, INSTANCE
from .results import NormGradients, NormResult, NormSaved


@plannable(INSTANCE.infer)
def instance_norm(
    x: Array,
    scale: Array | None = None,
    bias: Array | None = None,
    *,
    eps: float = 1e-5,
    channel_axis: int = 1,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Normalize each channel of each sample by its own mean and variance.

    Args:
        x: Floats with the axes batch, channels, and one or more spatial ones. `out` may be this
            same array.
        scale: One value for each channel, or None for ones. Its dtype is that of x, or float32 if
            x has 16 bits.
        bias, eps: As in `layer_norm`.
        channel_axis: 1, or -1 if the channels are the last axis.
        out, stream: As in every operation.

    Returns:
        y, with the shape and dtype of x.

    Raises:
        TypeError: If an array holds no floats.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> cg.instance_norm(np.array([[[1.0, 5.0]]]), eps=0)
        array([[[-1.,  1.]]])
    """
    return dispatch(INSTANCE.infer, (eps, -1, channel_axis), (x, scale, bias, out), stream)


@plannable_training(INSTANCE)
def instance_norm_train(
    x: Array,
    scale: Array | None = None,
    bias: Array | None = None,
    *,
    eps: float = 1e-5,
    channel_axis: int = 1,
    out: Array | None = None,
    stream: object = None,
) -> NormResult:
    """Compute `instance_norm`, and keep what its gradients need.

    Args:
        x: As for `instance_norm`, but `out` must be another array.
        scale, bias, eps, channel_axis: As in `instance_norm`.
        out, stream: As in every operation.

    Returns:
        y, and `saved` for `instance_norm_backward`.

    Raises:
        TypeError: If an array holds no floats.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> y, saved = cg.instance_norm_train(np.array([[[1.0, 5.0]]]), eps=0)
        >>> saved.inv_std
        array([[0.5]])
    """
    arrays = (x, scale, bias, y_of(out), None, None)
    return result(INSTANCE, dispatch(INSTANCE.train, (eps, -1, channel_axis), arrays, stream))


@plannable_backward(INSTANCE)
def instance_norm_backward(
    dy: Array, saved: NormSaved, *, out: Any = None, stream: object = None
) -> NormGradients:
    """Compute the gradients of `instance_norm_train`.

    Args:
        dy, saved, out: As in `layer_norm_backward`.
        stream: As in every operation.

    Returns:
        dx, dscale and dbias. A parameter that the forward call did not have gets None.

    Raises:
        TypeError: If dy is no array of floats, or `saved` comes from another function.
        ValueError: If dy or `out` does not fit the forward call.

    Examples:
        >>> y, saved = cg.instance_norm_train(np.array([[[1.0, 5.0]]]), bias=np.zeros(1))
        >>> cg.instance_norm_backward(np.ones_like(y), saved).dbias
        array([2.])
    """
    return gradients(dispatch(INSTANCE.backward, *backward_call(INSTANCE, dy, saved, out), stream))


@plannable(GROUP.infer)
def group_norm(
    x: Array,
    groups: int,
    scale: Array | None = None,
    bias: Array | None = None,
    *,
    eps: float = 1e-5,
    channel_axis: int = 1,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Normalize each group of neighbouring channels of each sample by its own mean and variance.

    Args:
        x: Floats with the axes batch, channels, and any number of spatial ones. `out` may be this
            same array.
        groups: The number of groups, which must divide the channels.
        scale, bias, eps, channel_axis: As in `instance_norm`.
        out, stream: As in every operation.

    Returns:
        y, with the shape and dtype of x.

    Raises:
        TypeError: If an array holds no floats.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> cg.group_norm(np.array([[1.0, 5.0, 8.0, 0.0]]), 2, eps=0)
        array([[-1.,  1.,  1., -1.]])
    """
    return dispatch(GROUP.infer, (eps, -1, channel_axis, groups), (x, scale, bias, out), stream)


@plannable_training(GROUP)
def group_norm_train(
    x: Array,
    groups: int,
    scale: Array | None = None,
    bias: Array | None = None,
    *,
    eps: float = 1e-5,
    channel_axis: int = 1,
    out: Array | None = None,
    stream: object = None,
) -> NormResult:
    """Compute `group_norm`, and keep what its gradients need.

    Args:
        x: As for `group_norm`, but `out` must be another array.
        groups, scale, bias, eps, channel_axis: As in `group_norm`.
        out, stream: As in every operation.

    Returns:
        y, and `saved` for `group_norm_backward`.

    Raises:
        TypeError: If an array holds no floats.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> y, saved = cg.group_norm_train(np.array([[1.0, 5.0, 8.0, 0.0]]), 2, eps=0)
        >>> saved.inv_std
        array([[0.5 , 0.25]])
    """
    arrays = (x, scale, bias, y_of(out), None, None)
    return result(GROUP, dispatch(GROUP.train, (eps, -1, channel_axis, groups), arrays, stream))


@plannable_backward(GROUP)
def group_norm_backward(
    dy: Array, saved: NormSaved, *, out: Any = None, stream: object = None
) -> NormGradients:
    """Compute the gradients of `group_norm_train`.

    Args:
        dy, saved, out: As in `layer_norm_backward`.
        stream: As in every operation.

    Returns:
        dx, dscale and dbias. A parameter that the forward call did not have gets None.

    Raises:
        TypeError: If dy is no array of floats, or `saved` comes from another function.
        ValueError: If dy or `out` does not fit the forward call.

    Examples:
        >>> y, saved = cg.group_norm_train(np.array([[1.0, 5.0, 8.0, 0.0]]), 2, bias=np.zeros(4))
        >>> cg.group_norm_backward(np.ones_like(y), saved).dbias
        array([1., 1., 1., 1.])
    """
    return gradients(dispatch(GROUP.backward, *backward_call(GROUP, dy, saved, out), stream))
