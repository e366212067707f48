"""cuDNN's classic batch norm calls. They are deprecated, but the backend lacks most cases."""

from __future__ import annotations

from typing import Any, NamedTuple

from cudnn_bindings import v9 as cudnn

from ..._core.layout import Layout
from ..._core.scalars import Blend, Number
from ..._lowering.builder import Builder
from ..._lowering.descriptors import describe, factors, tensor_arguments
from ..._lowering.steps import WORKSPACE
from ..activation.infer import Activation
from ..activation.kernels import descriptor_of


class Norm(NamedTuple):
    """What the batch normalization calls share. Parameters are 1, C, 1, ..."""

    mode: cudnn.BatchNormMode
    fuses_relu: bool
    eps: float
    scale: Layout
    bias: Layout | None

    def ops(self, residual: Layout | None) -> tuple[cudnn.BatchNormOps, Any]:
        if not self.fuses_relu:
            return cudnn.BatchNormOps.BN, None
        ops = cudnn.BatchNormOps.BN_ADD_ACTIVATION if residual else cudnn.BatchNormOps.BN_ACTIVATION
        return ops, descriptor_of(Activation("relu"))


def inference(
    b: Builder, norm: Norm, x: Layout, y: Layout, mean: Layout, var: Layout, blend: Blend
) -> None:
    b.call(
        "cudnnBatchNormalizationForwardInference",
        *(norm.mode, *factors(blend, x.dtype), *tensor_arguments(x, y)),
        *(*tensor_arguments(norm.scale), norm.bias, mean, var, norm.eps),
    )


def training(
    b: Builder,
    norm: Norm,
    x: Layout,
    residual: Layout | None,
    y: Layout,
    running: tuple[Number, Layout | None, Layout | None],
    statistics: tuple[Layout, Layout],
    blend: Blend,
) -> None:
    """`running` is the momentum, the mean and the variance."""
    ops, relu = norm.ops(residual)
    x_desc, y_desc, parameters = describe(x), describe(y), describe(norm.scale)
    z_desc = describe(residual) if residual else None
    workspace = cudnn.get_batch_normalization_forward_training_ex_workspace_size(
        b.handle, norm.mode, ops, x_desc, z_desc, y_desc, parameters, relu
    )
    reserve = cudnn.get_batch_normalization_training_ex_reserve_space_size(
        b.handle, norm.mode, ops, relu, x_desc
    )
    b.need_workspace(workspace)
    b.call(
        "cudnnBatchNormalizationForwardTrainingEx",
        *(norm.mode, ops, *factors(blend, x.dtype), x_desc, x, z_desc, residual, y_desc, y),
        *(parameters, norm.scale, norm.bias, *running, norm.eps, *statistics, relu),
        *(WORKSPACE, workspace, b.need_reserve(reserve), reserve),
    )


def backward(
    b: Builder,
    norm: Norm,
    forward: tuple[Layout, Layout | None, Layout | None],
    statistics: tuple[Layout, Layout],
    dy: Layout,
    gradients: tuple[Layout, Layout, Layout, Layout | None],
    blends: tuple[Blend, Blend],
) -> None:
    """`forward` is x, y and the reserve; `gradients` are of x, scale, bias and the residual."""
    (x, y, reserve), (dx, dscale, dbias, dz) = forward, gradients
    ops, relu = norm.ops(dz)
    x_desc, dy_desc, dx_desc, parameters = map(describe, (x, dy, dx, norm.scale))
    y_desc, dz_desc = (describe(each) if each else None for each in (y, dz))
    workspace = cudnn.get_batch_normalization_backward_ex_workspace_size(
        b.handle, norm.mode, ops, x_desc, y_desc, dy_desc, dz_desc, dx_desc, parameters, relu
    )
    b.need_workspace(workspace)
    b.call(
        "cudnnBatchNormalizationBackwardEx",
        *(norm.mode, ops, *factors(blends[0], x.dtype), *factors(blends[1], x.dtype)),
        *(x_desc, x, y_desc, y, dy_desc, dy, dz_desc, dz, dx_desc, dx),
        *(parameters, norm.scale, norm.bias, dscale, dbias, norm.eps, *statistics, relu),
        *(WORKSPACE, workspace, reserve, reserve.size * reserve.dtype.size if reserve else 0),
    )
