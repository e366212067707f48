"""Moves weights and lengths between the host and any framework. These calls wait for the GPU."""

from __future__ import annotations

from typing import Any

from ..._adapters import device_array, framework_of, is_on_gpu, numpy, shape_of, view_of
from ..._adapters.base import DEFAULT_STREAM
from ..._core.dtypes import BFLOAT16, FLOAT32, DType
from ..._core.layout import dense
from ..._runtime.operands import session_for
from ..copy import copy


def host_type(dtype: DType) -> DType:
    """NumPy has no bfloat16 of its own, and float32 holds each one exactly."""
    return FLOAT32 if dtype is BFLOAT16 else dtype


def to_host(array: Any, name: str) -> Any:
    """The numbers of any host or device array, in one of NumPy's own types."""
    import numpy as np

    if hasattr(array, "is_cuda"):  # a PyTorch tensor
        array = array.detach().cpu()
        return (array.float() if str(array.dtype) == "torch.bfloat16" else array).numpy()
    if is_on_gpu(array):
        layout = view_of(array, name).layout
        values = np.empty(layout.shape, (dtype := host_type(layout.dtype)).numpy())
        copy(array, values, dtype=dtype)
        return values
    values = np.asarray(array)
    if values.dtype.kind == "V" and values.dtype.itemsize == 2:  # bfloat16, as numpy.load gives it
        return (values.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    if values.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {values.dtype}")
    return values


def can_stay(lengths: Any, x: Any) -> bool:
    """Whether a call on x can read these lengths on the GPU. Packing needs them on the host."""
    if not (is_on_gpu(lengths) and is_on_gpu(x)) or len(shape_of(x, "x")) != 3:
        return False
    if str(getattr(lengths, "dtype", "")).removeprefix("torch.") not in ("int32", "int64"):
        return False
    devices = {framework_of(each, "lengths").device_of(each) for each in (lengths, x)}
    return len(shape_of(lengths, "lengths")) == 1 and len(devices) == 1


def whole_numbers(array: Any, name: str) -> tuple[Any, ...]:
    """A sequence, or a host or device array of one axis, as a tuple."""
    for method in ("to_numpy", "copy_to_host"):
        array = getattr(array, method, lambda array=array: array)()
    values = array.tolist() if hasattr(array, "tolist") else array
    if not isinstance(values, (list, tuple, range)) or any(hasattr(v, "__len__") for v in values):
        raise TypeError(f"{name} must be a list or a 1-D array of ints, not {array!r:.80}")
    return tuple(values)


def overwrite(array: Any, values: Any, dtype: DType) -> None:
    """Write host values, rounded to the array's `dtype`."""
    copy(values.astype(host_type(dtype).numpy()), array, dtype=dtype)


def from_host(values: Any, dtype: DType, like: Any, device: int | None) -> Any:
    """A new array of the kind of `like`, or else a DeviceArray."""
    framework = device_array.FRAMEWORK if like is None else framework_of(like, "like")
    if framework is numpy.FRAMEWORK:
        return values.astype(dtype.numpy())
    if like is not None and device is None:
        sessions = session_for([like], None)
    else:
        runtime = framework.runtime()
        sessions = runtime.session(
            runtime.current_device() if device is None else device, DEFAULT_STREAM
        )
    with sessions as session:
        array, _ = framework.empty(dense(values.shape, dtype), session)
        overwrite(array, values, dtype)
        session.synchronize()
        return framework.deliver(array, session)
