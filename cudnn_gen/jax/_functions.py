"""The stateless operations, for JAX."""

from __future__ import annotations

from typing import Any

import jax

from .._core import checks
from .._core.arguments import Array, Padding, PerAxis
from .._core.operation import Operation
from .._ops.activation.functions import ACTIVATION
from .._ops.attention import operations as attending
from .._ops.batch_norm.operations import INFER, TRAIN
from .._ops.conv.operations import CONV, split_activation
from .._ops.norm.operations import LAYER, RMS
from .._ops.softmax import SOFTMAX
from ._arguments import array_of, arrays_of, jax_options, lengths_of, parameters_of, seed_of
from ._primitive import Call, bind, infer


def _call(operation: Operation, training: Operation, p: Any, *batched: str) -> Call:
    """`batched` are the arrays whose first axis is the batch."""
    return Call(operation, p, jax_options(), (training, p), tuple((name, 0) for name in batched))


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
) -> Array:
    """Compute `activation(conv(x, w) + bias + residual)`, as `cudnn_gen.conv` does.

    Args:
        x, w, bias, stride, padding, dilation, groups, flip: As in `conv`.
        residual: An array of the result's shape, which is added.
        activation: A kind that `cudnn_gen.activation` takes. Only "relu", "sigmoid" and "tanh" are
            fused, since the gradients of the others need their input.
        channel_axis: 1, or -1 if the channels are the last axis of both the data and the filters,
            which is faster in 16 bits. Flax's kernel then is `jnp.moveaxis(kernel, -1, 0)`.

    Returns:
        y, with the batch, the spatial axes, and the output channels at `channel_axis`.

    Raises:
        TypeError: If an array holds no floats, or a setting is traced.
        ValueError: If the shapes or dtypes do not fit together.

    Examples:
        >>> x = jnp.array([[[1.0, 2.0, -4.0]]])
        >>> jax.grad(lambda w: cj.conv(x, w, activation="relu").sum())(jnp.ones((1, 1, 2))).tolist()
        [[[1.0, 2.0]]]
    """
    geometry = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    p = parameters_of(CONV, **geometry, flip=flip, channel_axis=channel_axis, activation=activation)
    inputs = arrays_of(x=x, w=w, bias=bias, residual=residual)
    infer(CONV, p, inputs)
    p, apart = split_activation(p)
    y = bind(_call(CONV, CONV, p, "x", "residual", "out"), inputs)["out"]
    return bind(_call(ACTIVATION, ACTIVATION, apart, "x", "out"), {"x": y})["out"] if apart else y


def batch_norm(
    x: Array,
    scale: Array | None = None,
    bias: Array | None = None,
    running_mean: Array | None = None,
    running_var: Array | None = None,
    *,
    training: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
    residual: Array | None = None,
    activation: str | None = None,
    mode: str = "spatial",
    channel_axis: int = 1,
) -> tuple[Array, Array | None, Array | None]:
    """Normalize each feature, with a fused residual and ReLU, and update the running statistics.

    To a gradient, the running statistics are constants, both the given ones and the new ones.

    Args:
        x, scale, bias: As in `batch_norm_train`.
        running_mean: In training it may be None. Otherwise it is the mean to normalize by.
        running_var: Likewise the variance, which is the unbiased one.
        training: Whether to normalize by the batch's own statistics.
        momentum: The weight of this batch in the running statistics, which is 1 less Flax's.
        eps: As in `batch_norm_train`.
        residual: An array of x's shape, which is added before the activation.
        activation: None or "relu".
        mode, channel_axis: As in `batch_norm_train`.

    Returns:
        y, and the new running mean and variance. Outside training those are the given ones.

    Raises:
        TypeError: If an array holds no floats, a setting is traced, or the running statistics are
            missing outside training.
        ValueError: If the shapes or dtypes do not fit together.

    Examples:
        >>> x = jnp.array([[1.0], [5.0]])
        >>> y, mean, var = cj.batch_norm(x, None, None, jnp.zeros(1), jnp.ones(1), momentum=0.5)
        >>> y.round().ravel().tolist(), mean.tolist(), var.tolist()
        ([-1.0, 1.0], [1.5], [4.5])
    """
    settings = {"eps": eps, "mode": mode, "activation": activation, "channel_axis": channel_axis}
    p = parameters_of(TRAIN, **settings, momentum=momentum)
    inputs = arrays_of(x=x, scale=scale, bias=bias, residual=residual)
    running = jax.lax.stop_gradient(arrays_of(running_mean=running_mean, running_var=running_var))
    if training:
        found = bind(_call(TRAIN, TRAIN, p), inputs | running)
        mean, var = jax.lax.stop_gradient([*map(found.get, TRAIN.outputs[2:])])
        return found["out"], mean, var
    if len(running) < 2:
        raise TypeError("outside training, batch_norm needs running_mean and running_var")
    inputs |= zip(("mean", "var"), running.values(), strict=True)
    y = bind(_call(INFER, INFER, p, "x", "residual", "out"), inputs)["out"]
    return y, running_mean, running_var


def _over_axes(operation: Operation, training: Operation, p: Any, **arrays: Any) -> Array:
    """With a new first axis as the batch, since any of x's own may be among those of `p`."""
    inputs = arrays_of(**arrays)
    infer(operation, p, inputs)
    x = inputs["x"]
    axes = tuple(each + 1 for each in checks.axes_argument(p.axis, x.shape))
    call = _call(operation, training, p._replace(axis=axes or 1), "x", "out")
    return bind(call, inputs | {"x": x.reshape(1, *x.shape or [1])})["out"].reshape(x.shape)


def softmax(x: Array, axis: PerAxis = -1) -> Array:
    """Compute `exp(x) / sum(exp(x))` over one axis, or over several axes together.

    Args:
        x: Floats of any shape.
        axis: As in `softmax`.

    Returns:
        The probabilities, with the shape and dtype of x.

    Raises:
        TypeError: If x is no array of floats, or an axis is no int.
        ValueError: If an axis is out of range or repeated.

    Examples:
        >>> jax.jit(cj.softmax)(jnp.zeros(4)).tolist()
        [0.25, 0.25, 0.25, 0.25]
    """
    return _over_axes(SOFTMAX, SOFTMAX, parameters_of(SOFTMAX, axis=axis), x=x)


def layer_norm(
    x: Array,
    scale: Array | None = None,
    bias: Array | None = None,
    *,
    axis: PerAxis = -1,
    eps: float = 1e-5,
) -> Array:
    """Compute `scale * (x - mean) / sqrt(variance + eps) + bias` over one axis, or over several.

    Args:
        x: Floats of any shape.
        scale, bias, axis, eps: As in `layer_norm`.

    Returns:
        y, with the shape and dtype of x.

    Raises:
        TypeError: If an array holds no floats, or a setting is traced.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> cj.layer_norm(jnp.array([[1.0, 5.0]])).round().tolist()
        [[-1.0, 1.0]]
    """
    p = parameters_of(LAYER.infer, eps=eps, axis=axis)
    return _over_axes(LAYER.infer, LAYER.train, p, x=x, scale=scale, bias=bias)


def rms_norm(
    x: Array,
    scale: Array | None = None,
    bias: Array | None = None,
    *,
    axis: PerAxis = -1,
    eps: float = 1e-5,
) -> Array:
    """Compute `scale * x / sqrt(mean(x**2) + eps) + bias` over one axis, or over several.

    Args:
        x: Floats of any shape.
        scale, bias, axis, eps: As in `rms_norm`.

    Returns:
        y, with the shape and dtype of x.

    Raises:
        TypeError: If an array holds no floats, or a setting is traced.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> cj.rms_norm(jnp.array([[-3.0, 3.0]])).round().tolist()
        [[-1.0, 1.0]]
    """
    p = parameters_of(RMS.infer, eps=eps, axis=axis)
    return _over_axes(RMS.infer, RMS.train, p, x=x, scale=scale, bias=bias)


def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    scale: float | None = None,
    causal: bool | str = False,
    window: int | None = None,
    bias: Array | None = None,
    q_lengths: Any = None,
    kv_lengths: Any = None,
    dropout: float = 0.0,
    dropout_key: Array | None = None,
) -> Array:
    """Compute `softmax(scale * q @ k.T + bias) @ v` for each head, as `cudnn_gen.attention` does.

    Args:
        q: The queries, with the axes batch, heads, steps and size. `jax.nn.dot_product_attention`
            has the steps before the heads, so swap those two axes of its arrays.
        k, v, scale, causal, window, bias: As in `attention`.
        q_lengths: The number of queries of each sample. Those past it give zeros. A JAX array may
            be traced, and a sample whose length there is out of range gets NaN.
        kv_lengths: As in `attention`.
        dropout: As in `attention_train`.
        dropout_key: A random key, which decides the mask of dropout.

    Returns:
        y, with the batch, heads and steps of q, and the size of v.

    Raises:
        TypeError: If q, k or v holds no floats, a length is no integer, or a setting is traced.
        ValueError: If the shapes or dtypes do not fit together, or `dropout` lacks its key.

    Examples:
        >>> q, v = jnp.zeros((1, 1, 2, 1)), jnp.array([2.0, 4.0]).reshape(1, 1, 2, 1)
        >>> cj.attention(q, q, v, causal=True).ravel().tolist()
        [2.0, 3.0]
    """
    operation, train = attending.ATTENTION, attending.TRAIN
    p = parameters_of(operation, scale=scale, causal=causal, window=window, dropout=dropout)
    inputs = arrays_of(q=q, k=k, v=v, bias=bias)
    infer(operation, p, inputs)
    inputs |= {
        "bias": None if bias is None else array_of(bias, "bias")[(None,) * (4 - bias.ndim)],
        "q_lengths": lengths_of(q_lengths, "q_lengths", q.shape[2]),
        "kv_lengths": lengths_of(kv_lengths, "kv_lengths", k.shape[2]),
    }
    if not dropout:
        return bind(_call(operation, train, p, *operation.arrays), inputs)["out"]
    if dropout_key is None:
        raise ValueError("dropout needs a dropout_key; for inference, leave dropout at 0")
    return bind(_call(train, train, p), inputs | {"seed array": seed_of(dropout_key, 1)})["out"]
