"""The fused convolution and batch norm, with autograd."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

from .._core.arguments import Padding, PerAxis
from .._core.options import current_options
from .._ops.activation.functions import ACTIVATION
from .._ops.batch_norm.infer import NormParameters
from .._ops.batch_norm.operations import INFER, TRAIN
from .._ops.conv.infer import ConvParameters
from .._ops.conv.operations import CONV, split_activation
from .._runtime.arguments import frozen
from .._runtime.dispatch import dispatch
from . import _twins
from ._autograd import needs_gradient, with_gradients
from ._errors import with_pytorchs_errors
from ._fallback import (
    REFUSALS,
    are_plain,
    can_compile,
    can_launch,
    instead,
    is_compiling,
    proxy_among,
)
from ._operators import Operator, composite
from ._switches import autocast, repeatable, torch_options

_CONV = Operator(CONV, partial(torch_options, "conv"))
_ACTIVATION, _TRAIN, _INFER = (Operator(op, current_options) for op in (ACTIVATION, TRAIN, INFER))


def conv(
    x: torch.Tensor,
    w: torch.Tensor,
    bias: torch.Tensor | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    flip: bool = False,
    residual: torch.Tensor | None = None,
    activation: str | None = None,
    channel_axis: int = 1,
) -> torch.Tensor:
    """Compute `activation(conv(x, w) + bias + residual)`, as `cudnn_gen.conv` does, with gradients.

    It follows autocast, and the TF32, determinism and benchmark switches of `torch.backends.cudnn`.

    Args:
        x, w, bias, stride, padding, dilation, groups, flip: As in `conv`.
        residual: A tensor of the result's shape, which is added.
        activation: A kind that `cudnn_gen.activation` takes. In training only "relu", "sigmoid" and
            "tanh" are fused, since the gradients of the others need their input.
        channel_axis: As in `conv`.

    Returns:
        y, with the axes batch, output channels, and the spatial ones.

    Raises:
        TypeError: If the tensors lie on two devices or hold no floats. It is also a RuntimeError.
        ValueError: If the shapes or dtypes do not fit together. It is also a RuntimeError.

    Examples:
        >>> w = torch.ones(1, 1, 2, device="cuda", requires_grad=True)
        >>> x = torch.tensor([[[1.0, 2.0, -4.0]]], device="cuda")
        >>> ct.conv(x, w, activation="relu").sum().backward()
        >>> w.grad.tolist()
        [[[1.0, 2.0]]]
    """
    p = ConvParameters(stride, padding, dilation, groups, flip, channel_axis, 1.0, 0.0, activation)
    if is_compiling():
        return _compiled_conv(p, x, w, bias, residual)
    return _eager_conv(p, x, w, bias, residual)


@with_pytorchs_errors
def _eager_conv(p: ConvParameters, *tensors: Any) -> Any:
    if not can_launch(*tensors):
        if (proxy := proxy_among(*tensors)) is not None:
            named = dict(zip(p._fields[:6], p, strict=False), activation=p.activation)
            named["residual"] = tensors[3]
            return proxy.tracer.create_proxy("call_function", conv, tensors[:3], named)
        return _twins.conv(frozen(p, "conv"), *tensors)
    tensors, options = autocast(*tensors), torch_options("conv")
    try:
        if not needs_gradient(*tensors):
            return dispatch(CONV, p, (*tensors, None), None, options)
        fused, apart = split_activation(p)
        y = with_gradients(CONV, fused, options, *tensors)
    except REFUSALS as refusal:
        return instead(refusal, _twins.conv, frozen(p, "conv"), *tensors)
    return y if apart is None else with_gradients(ACTIVATION, apart, current_options(), y)


def _compiled_conv(p: ConvParameters, *tensors: Any) -> Any:
    stride, dilation = _as_tuple(p.stride), _as_tuple(p.dilation)
    mode = p.padding if isinstance(p.padding, str) else None
    pairs = tuple([] if mode else [_as_tuple(each) for each in _as_tuple(p.padding)])
    if not are_plain(*stride, *dilation, *(n for each in pairs for n in each), *p[3:9]):
        return torch.compiler.disable(_eager_conv)(p, *tensors)
    if not (can_compile(*tensors) and all(len(each) in (1, 2) for each in pairs)):
        return _twins.conv(ConvParameters(stride, mode or pairs, dilation, *p[3:9]), *tensors)
    padding = [n for each in pairs for n in (each[0], each[-1])]
    settings = (stride, padding, mode, dilation, p.groups, p.flip, p.activation, p.channel_axis)
    return _conv_operator(*autocast(*tensors), *settings)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, (tuple, list)) else (value,)


@composite(
    "conv(Tensor x, Tensor w, Tensor? bias, Tensor? residual, int[] stride, int[] padding, "
    "str? padding_mode, int[] dilation, int groups, bool flip, str? activation, int channel_axis) "
    "-> Tensor"
)
def _conv_operator(*arguments: Any) -> Any:
    """`padding` has what comes before and after each axis, unless a mode decides that."""
    *tensors, stride, padding, mode, dilation, groups, flip, activation, channel_axis = arguments
    pairs = mode or tuple(zip(padding[::2], padding[1::2], strict=True))
    geometry = (tuple(stride), pairs, tuple(dilation), groups, flip, channel_axis)
    p = ConvParameters(*geometry, activation=activation)
    fused, apart = split_activation(p) if needs_gradient(*tensors) else (p, None)
    try:
        (y,) = _CONV(fused, *tensors)
    except ValueError as refusal:
        return instead(refusal, _twins.conv, p, *tensors)
    return y if apart is None else _ACTIVATION(apart, y)[0]


def batch_norm(
    x: torch.Tensor,
    running_mean: torch.Tensor | None,
    running_var: torch.Tensor | None,
    weight: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    residual: torch.Tensor | None = None,
    activation: str | None = None,
    mode: str = "spatial",
    channel_axis: int = 1,
) -> torch.Tensor:
    """Compute `torch.nn.functional.batch_norm`, with a fused residual and ReLU.

    Args:
        x: A tensor with the axes batch, channels, and up to three spatial ones.
        running_mean: In training it is updated in place, and may be None. Otherwise it is the mean
            to normalize by.
        running_var: Likewise the variance.
        weight: The scale of each feature, or None for ones.
        bias: As in `batch_norm_train`.
        training: Whether to normalize by the batch's own statistics.
        momentum, eps: As in `batch_norm_train`.
        residual: A tensor of x's shape, which is added before the activation.
        activation: None or "relu".
        mode, channel_axis: As in `batch_norm_train`.

    Returns:
        y, with the shape and dtype of x.

    Raises:
        TypeError: If the tensors lie on two devices or hold no floats, or the running statistics
            are missing outside training. It is also a RuntimeError.
        ValueError: If the shapes or dtypes do not fit together. It is also a RuntimeError.

    Examples:
        >>> x = torch.tensor([[1.0], [5.0]], device="cuda")
        >>> ct.batch_norm(x, None, None, training=True, activation="relu").round().tolist()
        [[0.0], [1.0]]
    """
    tensors = (x, weight, bias, running_mean, running_var, residual)
    p = NormParameters(eps, mode, activation, channel_axis, 1.0, 0.0, momentum if training else 0.0)
    if is_compiling():
        return _compiled_batch_norm(training, p, *tensors)
    return _eager_batch_norm(training, p, *tensors)


@with_pytorchs_errors
def _eager_batch_norm(training: bool, p: NormParameters, *tensors: Any) -> Any:
    if not can_launch(*tensors):
        if (proxy := proxy_among(*tensors)) is not None:
            x, weight, bias, mean, var, residual = tensors
            arguments = (x, mean, var, weight, bias, training, p.momentum, p.eps)
            named = dict(zip(p._fields[1:4], p[1:], strict=False), residual=residual)
            return proxy.tracer.create_proxy("call_function", batch_norm, arguments, named)
        return _twins.batch_norm(training, frozen(p, "batch_norm"), *tensors)
    try:
        operation, options = TRAIN if training else INFER, current_options()
        if training and p.activation:  # only the fused route has a reserve
            options = repeatable(options)
        return with_gradients(operation, p, options, *_with_residual_cast(tensors))
    except (*REFUSALS, TypeError) as refusal:
        if isinstance(refusal, TypeError) and not torch.is_tensor(p.momentum):
            raise
        return instead(refusal, _twins.batch_norm, training, p, *tensors)


def _with_residual_cast(tensors: tuple[Any, ...]) -> tuple[Any, ...]:
    if tensors[5] is None or not torch.is_autocast_enabled():
        return tensors
    return *tensors[:5], tensors[5].to(tensors[0].dtype)


def _compiled_batch_norm(training: bool, p: NormParameters, *tensors: Any) -> Any:
    if not are_plain(*p):
        return torch.compiler.disable(_eager_batch_norm)(training, p, *tensors)
    x, weight, bias, mean, var, residual = _with_residual_cast(tensors)
    if not can_compile(*tensors) or (mean is None) != (var is None):
        return _twins.batch_norm(training, p, *tensors)
    # A training call does not see the running statistics, or a checkpoint would have to save them.
    given = (None, None) if training else (mean, var)
    settings = (training, p.eps, p.activation, p.mode, p.channel_axis)
    y, *statistics = _batch_norm_operator(x, weight, bias, *given, residual, *settings)
    if training and mean is not None and x.numel():
        with torch.no_grad():
            for running, new in zip((mean, var), statistics, strict=True):
                running.copy_(torch.lerp(running.to(new.dtype), new.view_as(running), p.momentum))
    return y


@composite(
    "batch_norm(Tensor x, Tensor? weight, Tensor? bias, Tensor? mean, Tensor? var, "
    "Tensor? residual, bool training, float eps, str? activation, str mode, int channel_axis) "
    "-> Tensor[]"
)
def _batch_norm_operator(x: Any, weight: Any, bias: Any, mean: Any, var: Any, *rest: Any) -> Any:
    """In training it takes no mean and variance, and gives those of the batch after y."""
    residual, training, eps, activation, mode, channel_axis = rest
    p = NormParameters(eps, mode, activation, channel_axis, momentum=1.0)
    if training:
        shape = x.shape[1:] if mode == "per_activation" else [x.size(channel_axis)]
        dtype = torch.promote_types(x.dtype, torch.float32)
        mean, var = (x.new_zeros(shape, dtype=dtype) for _ in range(2))
    else:  # a training call may change them before the backward pass
        mean, var = (each if each is None else each.detach().clone() for each in (mean, var))
    tensors = (x, weight, bias, mean, var, residual)
    try:
        y, *others = (_TRAIN if training else _INFER)(p, *tensors)
    except ValueError as refusal:
        return [instead(refusal, _twins.batch_norm, training, p, *tensors), *[mean, var] * training]
    return [y, *others[1:]]
