"""Moves values between the host and the arrays of any framework. These calls wait for the GPU."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from .._build.builder import Builder, in_each_form
from .._dtypes import BFLOAT16, FLOAT32, DType
from .._layout import Layout, dense
from .._operation import Operation, Problem
from .._run.dispatch import dispatch
from .._run.request import session_for
from . import device_array, framework_of, host, is_on_gpu
from .base import DEFAULT_STREAM


def _check_copy(source: Layout, dtype: DType | None) -> Problem:
    return Problem(results=(dense(source.shape, dtype or source.dtype),))


def _build_copy(problem: Problem, b: Builder, source: Layout, out: Layout) -> None:
    b.copy(out, source)


# It converts only between float32 and the 16-bit types. cuDNN garbles any other conversion.
_COPY = Operation(
    name="copy",
    inputs=("source",),
    in_place={"out": ("source",)},
    check=_check_copy,
    routes=in_each_form(_build_copy),
)


def copy(source: Any, out: Any, stream: object = None) -> None:
    """Between floating-point arrays of one type. Between two device arrays, it does not wait."""
    dispatch(_COPY, (None,), (source, out), stream)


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
        layout = framework_of(array, name).view(array, name, DEFAULT_STREAM).layout
        values = np.empty(layout.shape, (dtype := host_type(layout.dtype)).numpy())
        return dispatch(_COPY, (dtype,), (array, values), None)
    values = np.asarray(array)
    if values.dtype.kind == "V" and values.dtype.itemsize == 2:  # bfloat16, as numpy.load gives it
        return (values.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    if values.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {values.dtype}")
    return values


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
    dispatch(_COPY, (dtype,), (values.astype(host_type(dtype).numpy()), array), None)


def from_host(values: Any, dtype: DType, like: Any, device: int | None) -> Any:
    """A new array of the kind of `like`, or else a DeviceArray."""
    framework = device_array.FRAMEWORK if like is None else framework_of(like, "like")
    if framework is host.FRAMEWORK:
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


def example_of(kind: str, device: int) -> Any:
    """An array of the framework with this name, for `like`."""
    import numpy as np

    one = np.ones(1, np.float32)
    if kind == "PyTorch":
        return import_module("torch").ones(1, device=device)
    if kind == "CuPy":
        with (cupy := import_module("cupy")).cuda.Device(device):
            return cupy.asarray(one)
    if kind == "JAX":
        jax = import_module("jax")
        return jax.device_put(one, jax.devices()[device])
    if kind == "Numba":
        with (cuda := import_module("numba.cuda")).gpus[device]:
            return cuda.to_device(one)
    return one if kind == "NumPy" else None
