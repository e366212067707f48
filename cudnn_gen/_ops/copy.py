"""Copies between arrays of any kind, and with that makes and fills a `DeviceArray`."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._adapters import cuda_core, device_array, framework_of, is_on_gpu, stream_from
from .._adapters.base import DEFAULT_STREAM, Memory
from .._adapters.device_array import DeviceArray
from .._adapters.driver import require_gpu
from .._adapters.numpy import bytes_of
from .._core.dtypes import EVERY_DTYPE, DType
from .._core.layout import Layout, dense
from .._core.operation import Operation, Problem
from .._core.routes import in_each_form
from .._lowering.builder import Builder
from .._runtime import lifetimes
from .._runtime.dispatch import dispatch


class CopyParameters(NamedTuple):
    # It may differ only as float32 and the 16-bit types do. cuDNN garbles any other conversion.
    dtype: DType | None = None


def _infer(source: Layout, p: CopyParameters) -> Problem:
    return Problem(results=(dense(source.shape, p.dtype or source.dtype),))


def _lower(problem: Problem, b: Builder, source: Layout, out: Layout) -> None:
    b.copy(out, source)


COPY = Operation(
    name="copy",
    parameters=CopyParameters,
    inputs=("source",),
    dtypes={"source": EVERY_DTYPE},
    in_place={"out": ("source",)},
    infer_problem=_infer,
    routes=in_each_form(_lower),
)


def copy(source: Any, out: Any, stream: object = None, dtype: DType | None = None) -> None:
    """`dtype` is that of `out`, if it differs. Between two device arrays, this does not wait."""
    dispatch(COPY, CopyParameters(dtype), (source, out), stream)


def to_device(array: Any, *, device: int | None = None, stream: object = None) -> DeviceArray:
    """Copy an array to a GPU, for programs that have no array framework. It needs cuda-core.

    Args:
        array: A host array or nested list of any numbers, or a device array of floats, int8, uint8,
            int32, int64 or bool.
        device: The number of the GPU. By default it is the array's own, or else the current one.
        stream: The stream to copy on, by default the default stream.

    Returns:
        A new C-contiguous array with the same shape, dtype and values.

    Raises:
        TypeError: If the array holds something else.
        NotInitializedError: If there is no GPU.
        LibraryError: If cuda-core is not installed.

    Examples:
        >>> cg.to_device(np.ones((2, 3), np.float32))
        DeviceArray(shape=(2, 3), dtype=float32, device=0)
    """
    import numpy as np

    require_gpu()
    launch = DEFAULT_STREAM if stream is None else stream_from(stream)
    if is_on_gpu(array):
        view = framework_of(array, "array").view(array, "array", launch)
        shape, dtype = view.layout.shape, view.layout.dtype.numpy()
        device = view.device if device is None else device
    else:
        array = np.asarray(array)
        shape, dtype = array.shape, array.dtype.newbyteorder("=")
        if dtype.kind not in "biufc" and dtype.name != "bfloat16":
            raise TypeError(f"array holds {dtype}, and a DeviceArray only numbers")
    device = cuda_core.RUNTIME.current_device() if device is None else device
    with cuda_core.RUNTIME.session(device, launch) as session:
        result = DeviceArray._allocate(shape, dtype, session)
    _copy_into(result, array, stream)
    return result


def _copy_into(target: DeviceArray, source: Any, stream: object) -> None:
    import numpy as np

    if is_on_gpu(source):
        copy(source, target, stream)
        return
    values = np.asarray(source).astype(target.dtype, "C", casting="same_kind", copy=False)
    if values.shape != target.shape:
        raise ValueError(f"source has the shape {values.shape}, but the array {target.shape}")
    if not target._address_view().flags.c_contiguous:
        copy(values, target, stream)
    elif values.size:
        writer = target._allocation.last_writer
        launch = writer if stream is None else stream_from(stream)
        with cuda_core.RUNTIME.session(target.device, launch) as session:
            if session.is_capturing():
                raise ValueError("a CUDA graph cannot capture a copy from the host")
            for earlier in (writer, *device_array.FRAMEWORK.readers_of(target)):
                session.wait_for(earlier)
            session.upload(Memory(None, target._address), bytes_of(values))
            if launch.address != target._allocation.home.address:
                lifetimes.hold_until(session.record(launch), target)
        device_array.FRAMEWORK.note_write(target, launch)


DeviceArray._to_device, DeviceArray._copy_into = to_device, _copy_into
