"""The calls that NVIDIA has deprecated in cuDNN 9, and that several families share.

They stay because the backend API has no engine for most of their layouts and types, or compiles
one for each shape. Each function adds one step to a builder, on layouts that the kernel can take.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from cudnn_bindings import v9 as cudnn

from .._core.dtypes import DType
from .._core.layout import Layout
from .._core.scalars import OVERWRITE, Blend
from .descriptors import describe, factor, factors, tensor_arguments
from .steps import WORKSPACE

KEEP_NAN = cudnn.NanPropagation.PROPAGATE_NAN


class Steps(Protocol):
    """What these need of a Builder, which makes its copies out of them."""

    handle: cudnn.Handle

    def call(self, name: str, *arguments: Any, target: Layout | None = None) -> None: ...

    def need_workspace(self, size: int) -> None: ...

    def constant(self, shape: Sequence[int], dtype: DType, value: float) -> Layout: ...


def blended(
    b: Steps, name: str, head: list[Any], sources: list[Layout], target: Layout, blend: Blend
) -> None:
    """A call with the usual argument order: settings, alpha, the inputs, beta, the output."""
    alpha, beta = factors(blend, target.dtype)
    inputs = tensor_arguments(*sources)
    b.call(name, *head, alpha, *inputs, beta, *tensor_arguments(target), target=target)


def transform(b: Steps, target: Layout, source: Layout, blend: Blend) -> None:
    blended(b, "cudnnTransformTensor", [], [source], target, blend)


def fill(b: Steps, target: Layout, value: float) -> None:
    b.call("cudnnSetTensor", *tensor_arguments(target), factor(value, target.dtype))


def broadcast(b: Steps, target: Layout, source: Layout, blend: Blend) -> None:
    blended(b, "cudnnAddTensor", [], [source], target, blend)


def sum_by_channel(b: Steps, target: Layout, source: Layout, blend: Blend) -> None:
    blended(b, "cudnnConvolutionBackwardBias", [], [source], target, blend)


def bound(b: Steps, target: Layout, source: Layout, limit: float, *, is_upper: bool) -> None:
    kind = cudnn.OpTensorOp.MIN if is_upper else cudnn.OpTensorOp.MAX
    limits = b.constant([1], target.dtype, limit)
    operation = cudnn.OpTensorDescriptor()
    operation.set(kind, target.dtype.compute.cudnn, KEEP_NAN)
    alpha, beta = factors(OVERWRITE, target.dtype)
    b.call(
        "cudnnOpTensor",
        *(operation, alpha, *tensor_arguments(source)),
        *(alpha, *tensor_arguments(limits)),
        *(beta, *tensor_arguments(target)),
    )


def reduce(
    b: Steps, kind: cudnn.ReduceTensorOp, target: Layout, source: Layout, blend: Blend = OVERWRITE
) -> None:
    """Over the axes on which the target has length 1."""
    reduction = cudnn.ReduceTensorDescriptor()
    reduction.set(
        kind,
        source.dtype.compute.cudnn,
        KEEP_NAN,
        cudnn.ReduceTensorIndices.NO_INDICES,
        cudnn.IndicesType.INDICES_32BIT,
    )
    size = cudnn.get_reduction_workspace_size(
        b.handle, reduction, describe(source), describe(target)
    )
    b.need_workspace(size)
    head = [reduction, None, 0, WORKSPACE, size]
    blended(b, "cudnnReduceTensor", head, [source], target, blend)
