# mypy: disable-error-code="misc, untyped-decorator"
"""Autograd for the fused convolution and batch norm."""

from __future__ import annotations

from typing import Any

import torch

import cudnn_gen as cg

from .._api.common import Padding, PerAxis
from .._checks.activation import NEED_ONLY_Y
from .._options import using
from .._run.parameters import frozen
from ._autograd import first_order
from ._errors import with_pytorchs_errors
from ._switches import autocast, outside_compiler, torch_options


class _Conv(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Any,
        w: Any,
        bias: Any,
        residual: Any,
        kind: str | None,
        settings: dict[str, Any],
    ) -> Any:
        ctx.kind, ctx.settings, ctx.options = kind, settings, torch_options("conv")
        ctx.bias_shape = None if bias is None else bias.shape
        with using(ctx.options):
            y = cg.conv(x, w, bias, residual=residual, activation=kind, **settings)
        ctx.save_for_backward(x, w, y if kind else None)
        return y

    @staticmethod
    @first_order
    def backward(ctx: Any, saved: Any, dy: Any) -> tuple[Any, ...]:
        (x, w, y), settings = saved, ctx.settings
        needs_x, needs_w, needs_bias, needs_residual = ctx.needs_input_grad[:4]
        with using(ctx.options):
            if ctx.kind:
                dy = cg.activation_backward(dy, ctx.kind, y=y)
            dx = cg.conv_backward_data(dy, w, x.shape, **settings) if needs_x else None
            dw = cg.conv_backward_filter(dy, x, w.shape, **settings) if needs_w else None
            dbias = None
            if needs_bias:
                dbias = cg.conv_backward_bias(dy, channel_axis=settings["channel_axis"])
                dbias = dbias.view(ctx.bias_shape)
        return dx, dw, dbias, dy if needs_residual else None, None, None


class _Activation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Any, kind: str) -> Any:
        ctx.kind = kind
        ctx.save_for_backward(x)
        return cg.activation(x, kind)

    @staticmethod
    @first_order
    def backward(ctx: Any, saved: Any, dy: Any) -> tuple[Any, ...]:
        return cg.activation_backward(dy, ctx.kind, x=saved[0]), None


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
    """`cudnn_gen.conv` with gradients. It follows autocast and PyTorch's cuDNN switches."""
    settings = {
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
        "flip": flip,
        "channel_axis": channel_axis,
    }
    tensors = autocast(x, w, bias, residual)
    if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors):
        # The user may change a list before the backward pass.
        settings = dict(zip(settings, frozen(tuple(settings.values()), "conv"), strict=True))
        if activation is None or activation in NEED_ONLY_Y:
            return _Conv.apply(*tensors, activation, settings)
        # The others need their input for the gradient, which fusing would never store.
        return _Activation.apply(_Conv.apply(*tensors, None, settings), activation)
    with using(torch_options("conv")):
        return cg.conv(*tensors[:3], residual=tensors[3], activation=activation, **settings)  # type: ignore[arg-type]


class _BatchNormTrain(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Any, scale: Any, bias: Any, residual: Any, settings: dict[str, Any]
    ) -> Any:
        y, saved = cg.batch_norm_train(x, scale, bias, residual=residual, **settings)
        ctx.bias_shape = None if bias is None else bias.shape
        # Autograd must hold the tensors, to see changes in place and to free them in time.
        ctx.save_for_backward(*saved._arrays)
        ctx.saved, saved._arrays = saved, ()
        return y

    @staticmethod
    @first_order
    def backward(ctx: Any, saved: Any, dy: Any) -> tuple[Any, ...]:
        ctx.saved._arrays = saved
        try:
            gradients = cg.batch_norm_backward(dy, ctx.saved)
        finally:
            ctx.saved._arrays = ()
        return *_needed(ctx, gradients), None


class _BatchNormInfer(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Any,
        scale: Any,
        bias: Any,
        residual: Any,
        mean: Any,
        var: Any,
        kind: Any,
        settings: dict[str, Any],
    ) -> Any:
        y = cg.batch_norm_infer(
            x, scale, bias, mean=mean, var=var, residual=residual, activation=kind, **settings
        )
        ctx.settings, ctx.bias_shape = settings, None if bias is None else bias.shape
        ctx.save_for_backward(x, scale, mean, var, y if kind else None)
        return y

    @staticmethod
    @first_order
    def backward(ctx: Any, saved: Any, dy: Any) -> tuple[Any, ...]:
        x, scale, mean, var, y = saved
        dy = dy if y is None else cg.activation_backward(dy, "relu", y=y)
        gradients = cg.batch_norm_infer_backward(dy, x, scale, mean=mean, var=var, **ctx.settings)
        return *_needed(ctx, gradients._replace(dresidual=dy)), None, None, None, None


def _needed(ctx: Any, gradients: cg.BatchNormGradients) -> list[Any]:
    if ctx.bias_shape is not None:
        gradients = gradients._replace(dbias=gradients.dbias.view(ctx.bias_shape))
    return [
        each if needed else None
        for each, needed in zip(gradients, ctx.needs_input_grad, strict=False)
    ]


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
    """`torch.nn.functional.batch_norm`, with a fused `residual` and "relu" `activation`."""
    settings = {"eps": eps, "mode": mode, "channel_axis": channel_axis}
    if residual is not None and torch.is_autocast_enabled():
        residual = residual.to(x.dtype)
    if not training:
        return _BatchNormInfer.apply(
            x, weight, bias, residual, running_mean, running_var, activation, settings
        )
    running = {"running_mean": running_mean, "running_var": running_var, "momentum": momentum}
    return _BatchNormTrain.apply(
        x, weight, bias, residual, settings | running | {"activation": activation}
    )
