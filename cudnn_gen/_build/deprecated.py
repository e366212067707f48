"""Every call that NVIDIA has deprecated in cuDNN 9, and no other module makes one.

They stay because the backend API has no engine for most of their layouts and types, or compiles
one for each shape. Each function adds one step to a builder, on layouts that the kernel can take.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from cudnn_bindings import v9 as cudnn

from .._checks.activation import Activation
from .._layout import Layout, Shape
from .._operation import OVERWRITE, Blend
from .descriptors import describe, described, factor
from .steps import WORKSPACE, Value

if TYPE_CHECKING:
    from .builder import Builder

_KEEP_NAN = cudnn.NanPropagation.PROPAGATE_NAN


def _factors(blend: Blend, layout: Layout) -> tuple[Any, Any]:
    return factor(blend.alpha, layout.dtype), factor(blend.beta, layout.dtype)


def _blended(
    b: Builder, name: str, head: list[Any], sources: list[Layout], target: Layout, blend: Blend
) -> None:
    """The usual argument order: settings, alpha, the inputs, beta, the output."""
    alpha, beta = _factors(blend, target)
    inputs = [part for each in sources for part in described(each)]
    b.call(name, *head, alpha, *inputs, beta, *described(target), target=target)


def transform(b: Builder, target: Layout, source: Layout, blend: Blend) -> None:
    _blended(b, "cudnnTransformTensor", [], [source], target, blend)


def fill(b: Builder, target: Layout, value: float) -> None:
    b.call("cudnnSetTensor", *described(target), factor(value, target.dtype))


def broadcast(b: Builder, target: Layout, source: Layout, blend: Blend) -> None:
    _blended(b, "cudnnAddTensor", [], [source], target, blend)


def multiply(b: Builder, target: Layout, left: Layout, right: Layout, blend: Blend) -> None:
    _combine(b, cudnn.OpTensorOp.MUL, target, left, right, blend)


def bound(b: Builder, target: Layout, source: Layout, limit: float, *, is_upper: bool) -> None:
    kind = cudnn.OpTensorOp.MIN if is_upper else cudnn.OpTensorOp.MAX
    _combine(b, kind, target, source, b.constant([1], target.dtype, limit), OVERWRITE)


def _combine(
    b: Builder, kind: cudnn.OpTensorOp, target: Layout, left: Layout, right: Layout, blend: Blend
) -> None:
    operation = cudnn.OpTensorDescriptor()
    operation.set(kind, target.dtype.compute.cudnn, _KEEP_NAN)
    alpha, beta = _factors(blend, target)
    one = factor(1.0, target.dtype)
    operands = (alpha, *described(left), one, *described(right), beta, *described(target))
    b.call("cudnnOpTensor", operation, *operands)


def reduce(
    b: Builder, kind: cudnn.ReduceTensorOp, target: Layout, source: Layout, blend: Blend = OVERWRITE
) -> None:
    """Over the axes on which the target has length 1."""
    reduction = cudnn.ReduceTensorDescriptor()
    reduction.set(
        kind,
        source.dtype.compute.cudnn,
        _KEEP_NAN,
        cudnn.ReduceTensorIndices.NO_INDICES,
        cudnn.IndicesType.INDICES_32BIT,
    )
    size = cudnn.get_reduction_workspace_size(
        b.handle, reduction, describe(source), describe(target)
    )
    b.need_workspace(size)
    head = [reduction, None, 0, WORKSPACE, size]
    _blended(b, "cudnnReduceTensor", head, [source], target, blend)


def sum_per_channel(b: Builder, target: Layout, source: Layout, blend: Blend) -> None:
    _blended(b, "cudnnConvolutionBackwardBias", [], [source], target, blend)


def _activation(activation: Activation) -> cudnn.ActivationDescriptor:
    descriptor = cudnn.ActivationDescriptor()
    descriptor.set(cudnn.ActivationMode[activation.kind.upper()], _KEEP_NAN, activation.coefficient)
    if activation.kind == "swish":
        descriptor.set_swish_beta(activation.coefficient)
    return descriptor


def activation_forward(
    b: Builder, activation: Activation, x: Layout, y: Layout, blend: Blend = OVERWRITE
) -> None:
    _blended(b, "cudnnActivationForward", [_activation(activation)], [x], y, blend)


def activation_backward(
    b: Builder, activation: Activation, dy: Layout, x: Layout, y: Layout, dx: Layout, blend: Blend
) -> None:
    _blended(b, "cudnnActivationBackward", [_activation(activation)], [y, dy, x], dx, blend)


class Pooling(NamedTuple):
    mode: cudnn.PoolingMode
    window: Shape
    padding: Shape
    stride: Shape

    def descriptor(self) -> cudnn.PoolingDescriptor:
        descriptor = cudnn.PoolingDescriptor()
        descriptor.set_nd(self.mode, _KEEP_NAN, self.window, self.padding, self.stride)
        return descriptor


def pool_forward(b: Builder, pooling: Pooling, x: Layout, y: Layout, blend: Blend) -> None:
    _blended(b, "cudnnPoolingForward", [pooling.descriptor()], [x], y, blend)


def pool_backward(
    b: Builder, pooling: Pooling, dy: Layout, x: Layout, y: Layout, dx: Layout, blend: Blend
) -> None:
    _blended(b, "cudnnPoolingBackward", [pooling.descriptor()], [y, dy, x], dx, blend)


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
        return ops, _activation(Activation("relu"))


def norm_infer(
    b: Builder, norm: Norm, x: Layout, y: Layout, mean: Layout, var: Layout, blend: Blend
) -> None:
    b.call(
        "cudnnBatchNormalizationForwardInference",
        *(norm.mode, *_factors(blend, x), *described(x), *described(y)),
        *(*described(norm.scale), norm.bias, mean, var, norm.eps),
    )


def norm_train(
    b: Builder,
    norm: Norm,
    x: Layout,
    residual: Layout | None,
    y: Layout,
    running: tuple[Value, Layout | None, Layout | None],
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
        *(norm.mode, ops, *_factors(blend, x), x_desc, x, z_desc, residual, y_desc, y),
        *(parameters, norm.scale, norm.bias, *running, norm.eps, *statistics, relu),
        *(WORKSPACE, workspace, b.need_reserve(reserve), reserve),
    )


def norm_backward(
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
        *(norm.mode, ops, *_factors(blends[0], x), *_factors(blends[1], x)),
        *(x_desc, x, y_desc, y, dy_desc, dy, dz_desc, dz, dx_desc, dx),
        *(parameters, norm.scale, norm.bias, dscale, dbias, norm.eps, *statistics, relu),
        *(WORKSPACE, workspace, reserve, reserve.size * reserve.dtype.size if reserve else 0),
    )
