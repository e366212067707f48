"""Descriptors that cuDNN finalizes, and then crashes on when it looks for their engines."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..errors import NotSupportedError

if TYPE_CHECKING:
    from .descriptor import BackendBase


def refuse_known_crash(descriptor: BackendBase) -> None:
    # By C's names, since an overlay can change all others.
    c = descriptor._schema().enums
    resample_backward = getattr(c, "CUDNN_BACKEND_OPERATION_RESAMPLE_BWD_DESCRIPTOR", -1)
    if descriptor._type == resample_backward and _lacks_max_pool_index(descriptor, c):
        raise NotSupportedError(
            "the backward of a channels-last (NHWC) max pool needs `idx`, the index tensor that "
            "the forward operation writes. Without it cuDNN has no engine, and some releases "
            "crash. Set `idx`, or use channels-first (NCHW) tensors with `x` and `y`."
        )


def _lacks_max_pool_index(operation: BackendBase, c: Any) -> bool:
    resample, dx, dy, index = (
        operation._retained.get(getattr(c, f"CUDNN_ATTR_OPERATION_RESAMPLE_BWD_{name}"))
        for name in ("DESC", "DXDESC", "DYDESC", "IDXDESC")
    )
    if index or not (resample and dx and dy):
        return False
    mode = resample.items[0].get(c.CUDNN_ATTR_RESAMPLE_MODE, c.CUDNN_TYPE_RESAMPLE_MODE)
    if mode != [c.CUDNN_RESAMPLE_MAXPOOL]:
        return False
    dx_strides, dy_strides = (
        each.items[0].get(c.CUDNN_ATTR_TENSOR_STRIDES, c.CUDNN_TYPE_INT64) for each in (dx, dy)
    )
    # With spatial strides of 1, as in a 1x1 image, cuDNN takes the layout for channels first.
    return dx_strides[1:2] == dy_strides[1:2] == [1] and any(each > 1 for each in dx_strides[2:])
