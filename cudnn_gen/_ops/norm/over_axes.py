"""The public functions of layer norm and RMS norm."""

from typing import Any

from ..._core.arguments import Array, PerAxis
from ..._runtime.dispatch import dispatch
from ..._runtime.plan import plannable
from ..saved import y_of
from .calls import backward_call, gradients, plannable_backward, plannable_training, result
from .operations import LAYER, RMS
from .results import NormGradients, NormResult, NormSaved


@plannable(LAYER.infer)
def layer_norm(
    x: Array,
    scale: Array | None = None,
    bias: Array | None = None,
    *,
    axis: PerAxis = -1,
    eps: float = 1e-5,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Compute `scale * (x - mean) / sqrt(variance + eps) + bias` over one axis, or over several.

    Args:
        x: Floats of any shape. `out` may be this same array.
        scale: It has the lengths of the axes that are normalized, or is None for ones. Its dtype
            is that of x, or float32 if x has 16 bits.
        bias: Likewise, or None for zeros.
        axis: The one axis to normalize over, or a tuple of axes that are normalized together.
            PyTorch's `normalized_shape` of two lengths is `axis=(-2, -1)`.
        eps: It is added to the variance, which is the biased one.
        out, stream: As in every operation.

    Returns:
        y, with the shape and dtype of x.

    Raises:
        TypeError: If an array holds no floats.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> cg.layer_norm(np.array([[1.0, 5.0]]), eps=0)
        array([[-1.,  1.]])
    """
    return dispatch(LAYER.infer, (eps, axis), (x, scale, bias, out), stream)


@plannable_training(LAYER)
def layer_norm_train(
    x: Array,
    scale: Array | None = None,
    bias: Array | None = None,
    *,
    axis: PerAxis = -1,
    eps: float = 1e-5,
    out: Array | None = None,
    stream: object = None,
) -> NormResult:
    """Compute `layer_norm`, and keep what its gradients need.

    Args:
        x: As for `layer_norm`, but `out` must be another array.
        scale, bias, axis, eps: As in `layer_norm`.
        out, stream: As in every operation.

    Returns:
        y, and `saved` for `layer_norm_backward`.

    Raises:
        TypeError: If an array holds no floats.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> y, saved = cg.layer_norm_train(np.array([[1.0, 5.0]]), eps=0)
        >>> saved.inv_std
        array([0.5])
    """
    arrays = (x, scale, bias, y_of(out), None, None)
    return result(LAYER, dispatch(LAYER.train, (eps, axis), arrays, stream))


@plannable_backward(LAYER)
def layer_norm_backward(
    dy: Array, saved: NormSaved, *, out: Any = None, stream: object = None
) -> NormGradients:
    """Compute the gradients of `layer_norm_train`.

    Args:
        dy: The gradient of the forward call's y.
        saved: From the forward call. It can be used any number of times.
        out: A tuple of arrays to write the results into, of which any may be None or left out.
            That for dx may be dy itself.
        stream: As in every operation.

    Returns:
        dx, dscale and dbias. A parameter that the forward call did not have gets None.

    Raises:
        TypeError: If dy is no array of floats, or `saved` comes from another function.
        ValueError: If dy or `out` does not fit the forward call.

    Examples:
        >>> y, saved = cg.layer_norm_train(np.array([[1.0, 5.0]]), bias=np.zeros(2))
        >>> cg.layer_norm_backward(np.ones_like(y), saved).dbias
        array([1., 1.])
    """
    return gradients(dispatch(LAYER.backward, *backward_call(LAYER, dy, saved, out), stream))


@plannable(RMS.infer)
def rms_norm(
    x: Array,
    scale: Array | None = None,
    bias: Array | None = None,
    *,
    axis: PerAxis = -1,
    eps: float = 1e-5,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Compute `scale * x / sqrt(mean(x * x) + eps) + bias` over one axis, or over several.

    Args:
        x, scale, bias, axis: As in `layer_norm`.
        eps: It is added to the mean square. PyTorch's default is the dtype's own epsilon.
        out, stream: As in every operation.

    Returns:
        y, with the shape and dtype of x.

    Raises:
        TypeError: If an array holds no floats.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> cg.rms_norm(np.array([[1.0, 7.0]]), eps=0)
        array([[0.2, 1.4]])
    """
    return dispatch(RMS.infer, (eps, axis), (x, scale, bias, out), stream)


@plannable_training(RMS)
def rms_norm_train(
    x: Array,
    scale: Array | None = None,
    bias: Array | None = None,
    *,
    axis: PerAxis = -1,
    eps: float = 1e-5,
    out: Array | None = None,
    stream: object = None,
) -> NormResult:
    """Compute `rms_norm`, and keep what its gradients need.

    Args:
        x: As for `rms_norm`, but `out` must be another array.
        scale, bias, axis, eps: As in `rms_norm`.
        out, stream: As in every operation.

    Returns:
        y, and `saved` for `rms_norm_backward`.

    Raises:
        TypeError: If an array holds no floats.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> y, saved = cg.rms_norm_train(np.array([[1.0, 7.0]]), eps=0)
        >>> saved.inv_std
        array([0.2])
    """
    arrays = (x, scale, bias, y_of(out), None, None)
    return result(RMS, dispatch(RMS.train, (eps, axis), arrays, stream))


@plannable_backward(RMS)
def rms_norm_backward(
    dy: Array, saved: NormSaved, *, out: Any = None, stream: object = None
) -> NormGradients:
    """Compute the gradients of `rms_norm_train`.

    Args:
        dy, saved, out: As in `layer_norm_backward`.
        stream: As in every operation.

    Returns:
        dx, dscale and dbias. A parameter that the forward call did not have gets None.

    Raises:
        TypeError: If dy is no array of floats, or `saved` comes from another function.
        ValueError: If dy or `out` does not fit the forward call.

    Examples:
        >>> y, saved = cg.rms_norm_train(np.array([[1.0, 7.0]]), bias=np.zeros(2))
        >>> cg.rms_norm_backward(np.ones_like(y), saved).dbias
        array([1., 1.])
    """
    return gradients(dispatch(RMS.backward, *backward_call(RMS, dy, saved, out), stream))
