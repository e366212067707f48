"""The fused convolution and batch norm, with autograd."""

from __future__ import annotations

import torch

from .._core.arguments import Padding, PerAxis
from .._core.options import current_options
from .._ops.activation.functions import ACTIVATION
from .._ops.batch_norm.infer import NormParameters
from .._ops.batch_norm.operations import INFER, TRAIN
from .._ops.conv.infer import ConvParameters
from .._ops.conv.operations import CONV, split_activation
from .._runtime.dispatch import dispatch
from ._autograd import needs_gradient, with_gradients
from ._errors import with_pytorchs_errors
from ._switches import autocast, outside_compiler, torch_options


@outside_compiler
@with_pytorchs_errors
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
        TypeError: If a tensor is not on the GPU or holds no floats. It is also a RuntimeError.
        ValueError: If the shapes or dtypes do not fit together. It is also a RuntimeError.

    Examples:
        >>> w = torch.ones(1, 1, 2, device="cuda", requires_grad=True)
        >>> x = torch.tensor([[[1.0, 2.0, -4.0]]], device="cuda")
        >>> ct.conv(x, w, activation="relu").sum().backward()
        >>> w.grad.tolist()
        [[[1.0, 2.0]]]
    """
    p = ConvParameters(stride, padding, dilation, groups, flip, channel_axis, 1.0, 0.0, activation)
    tensors, options = autocast(x, w, bias, residual), torch_options("conv")
    if not needs_gradient(*tensors):
        return dispatch(CONV, p, (*tensors, None), None, options)
    p, apart = split_activation(p)
    y = with_gradients(CONV, p, options, *tensors)
    return y if apart is None else with_gradients(ACTIVATION, apart, current_options(), y)


@outside_compiler
@with_pytorchs_errors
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
        TypeError: If a tensor is not on the GPU or holds no floats, or the running statistics are
            missing outside training. It is also a RuntimeError.
        ValueError: If the shapes or dtypes do not fit together. It is also a RuntimeError.

    Examples:
        >>> x = torch.tensor([[1.0], [5.0]], device="cuda")
        >>> ct.batch_norm(x, None, None, training=True, activation="relu").round().tolist()
        [[0.0], [1.0]]
    """
    if residual is not None and torch.is_autocast_enabled():
        residual = residual.to(x.dtype)
    p = NormParameters(eps, mode, activation, channel_axis, momentum=momentum if training else 0.0)
    operation = TRAIN if training else INFER
    tensors = (x, weight, bias, running_mean, running_var, residual)
    return with_gradients(operation, p, current_options(), *tensors)
