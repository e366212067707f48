"""The convolution's public functions."""

from collections.abc import Sequence

from ..._core.arguments import Array, Padding, PerAxis
from ..._runtime.dispatch import dispatch
from ..._runtime.plan import plannable
from .operations import BACKWARD_BIAS, BACKWARD_DATA, BACKWARD_FILTER, CONV, TRANSPOSED


@plannable(CONV)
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
    """Convolve in one to three dimensions, with a fused bias, residual and activation.

    It computes `activation(alpha * conv(x, w) + bias + residual) + beta * out`. cuDNN fixes `alpha`
    and `beta` in its plan, so here and in the gradients each new value is planned once.

    Args:
        x: Floats or complex numbers, with the axes batch, channels, and one to three spatial ones.
        w: The filters, with the axes output channels, input channels of one group, and the spatial
            ones. All the arrays need one dtype.
        bias: One value for each output channel.
        stride: The step from one window to the next, as an int or one for each spatial axis.
        padding: The zeros around x: an int, an int or a `(before, after)` pair for each spatial
            axis, "valid" for none, "full", or "same" for `ceil(length / stride)` outputs.
        dilation: The step between a filter's elements, as an int or one for each spatial axis.
        groups: The channels are split into so many groups, which are convolved apart.
        flip: Whether to reverse the filter, as a true convolution does. Without it this is a
            cross-correlation, like PyTorch's.
        residual: An array of the result's shape, which is added. `out` may be this same array.
        activation: A kind that `activation` takes, with its default coefficient. It cannot go with
            `beta`.
        channel_axis: 1, or -1 if the channels are the last axis of both the data and the filters.
            The order in memory is a separate matter, and is read from the strides.
        alpha, beta, out, stream: As in every operation.

    Returns:
        y, with the axes batch, output channels, and the spatial ones.

    Raises:
        TypeError: If an array holds no floats, or a size is no int.
        ValueError: If the shapes or dtypes do not fit together, or `out` overlaps an input.
        NotSupportedError: If cuDNN has no engine for the problem under the current options.

    Examples:
        >>> x, w = np.array([[[1.0, 2.0, 4.0, 3.0]]]), np.array([[[-1.0, 1.0]]])
        >>> cg.conv(x, w)
        array([[[ 1.,  2., -1.]]])
        >>> cg.conv(x, w, np.array([0.5]), padding="same", activation="relu")
        array([[[1.5, 2.5, 0. , 0. ]]])
    """
    parameters = (stride, padding, dilation, groups, flip, channel_axis, alpha, beta, activation)
    return dispatch(CONV, parameters, (x, w, bias, residual, out), stream)


@plannable(TRANSPOSED)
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
    """Compute a transposed convolution, which spreads each element of x over a window.

    Args:
        x, bias: As in `conv`.
        w: The filters, with the axes input channels, output channels of one group, and the spatial
            ones.
        output_padding: Lengthens the result at its end, as an int or one for each spatial axis. It
            must be less than the stride or the dilation.
        stride: How far apart the windows of neighbouring elements of x are.
        padding: How much to cut from each side of the result, in the forms that `conv` takes.
            "same" gives `length * stride` outputs.
        dilation, groups, flip, channel_axis: As in `conv`.
        alpha, beta, out, stream: As in every operation.

    Returns:
        y, whose spatial lengths are
            `(length - 1) * stride + (window - 1) * dilation + 1 - 2 * padding + output_padding`.

    Raises:
        TypeError: If an array holds no floats, or a size is no int.
        ValueError: If the shapes or dtypes do not fit together, or `out` overlaps an input.
        NotSupportedError: If cuDNN has no engine for the problem under the current options.

    Examples:
        >>> cg.conv_transpose(np.array([[[1.0, 2.0]]]), np.array([[[1.0, 10.0]]]), stride=2)
        array([[[ 1., 10.,  2., 20.]]])
    """
    shared = (stride, padding, dilation, groups, flip, channel_axis, alpha, beta)
    return dispatch(TRANSPOSED, (*shared, None, output_padding), (x, w, bias, out), stream)


@plannable(BACKWARD_DATA)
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
    """Compute the gradient of `conv` with respect to x.

    For complex arrays, this and the filter's gradient conjugate the other factor, as PyTorch does.

    Args:
        dy: The gradient of the convolution's result. After a fused activation, pass it through
            `activation_backward` first.
        w: The forward call's filters.
        x_shape: The shape of the forward call's x.
        stride, padding, dilation, groups, flip, channel_axis: As in `conv`.
        alpha, beta, out, stream: As in every operation.

    Returns:
        dx, with the shape `x_shape`.

    Raises:
        TypeError: If an array holds no floats, or a size is no int.
        ValueError: If the shapes or dtypes do not fit together, or `out` overlaps an input.
        NotSupportedError: If cuDNN has no engine for the problem under the current options.

    Examples:
        >>> cg.conv_backward_data(np.ones((1, 1, 2)), np.array([[[1.0, 10.0]]]), (1, 1, 3))
        array([[[ 1., 11., 10.]]])
    """
    shared = (stride, padding, dilation, groups, flip, channel_axis, alpha, beta)
    return dispatch(BACKWARD_DATA, (*shared, None, 0, x_shape), (dy, w, out), stream)


@plannable(BACKWARD_FILTER)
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
    """Compute the gradient of `conv` with respect to w.

    Args:
        dy: As in `conv_backward_data`.
        x: The forward call's input.
        w_shape: The shape of the forward call's filters.
        stride, padding, dilation, groups, flip, channel_axis: As in `conv`.
        alpha, beta, out, stream: As in every operation.

    Returns:
        dw, with the shape `w_shape`.

    Raises:
        TypeError: If an array holds no floats, or a size is no int.
        ValueError: If the shapes or dtypes do not fit together, or `out` overlaps an input.
        NotSupportedError: If cuDNN has no engine for the problem under the current options.

    Examples:
        >>> cg.conv_backward_filter(np.ones((1, 1, 2)), np.array([[[1.0, 2.0, 4.0]]]), (1, 1, 2))
        array([[[3., 6.]]])
    """
    shared = (stride, padding, dilation, groups, flip, channel_axis, alpha, beta)
    return dispatch(BACKWARD_FILTER, (*shared, None, 0, None, w_shape), (dy, x, out), stream)


@plannable(BACKWARD_BIAS)
def conv_backward_bias(
    dy: Array,
    *,
    channel_axis: int = 1,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Compute the gradient of `conv` or `conv_transpose` with respect to the bias.

    Args:
        dy: As in `conv_backward_data`.
        channel_axis: 1, or -1 if the channels are the last axis.
        alpha, beta, out, stream: As in every operation.

    Returns:
        dbias, which is the sum of dy for each channel.

    Raises:
        TypeError: If dy is no array of floats.
        ValueError: If dy has not 3 to 5 axes, or `out` does not fit the result.

    Examples:
        >>> cg.conv_backward_bias(np.ones((2, 3, 4)))
        array([8., 8., 8.])
    """
    return dispatch(BACKWARD_BIAS, (channel_axis, alpha, beta), (dy, out), stream)
