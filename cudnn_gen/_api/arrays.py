"""Makes and fills a `DeviceArray`."""

from __future__ import annotations

from typing import Any

from .._arrays import core, device_array, framework_of, host, is_on_gpu, stream_from
from .._arrays.base import DEFAULT_STREAM, Memory
from .._arrays.device_array import DeviceArray
from .._arrays.transfer import copy
from .._run import lifetimes
from .._run.handles import require_gpu


def to_device(array: Any, *, device: int | None = None, stream: object = None) -> DeviceArray:
    """A copy of a host or device array as a `DeviceArray`, by default on the current GPU."""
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
    device = core.RUNTIME.current_device() if device is None else device
    with core.RUNTIME.session(device, launch) as session:
        result = DeviceArray._allocate(shape, dtype, session)
    copy_into(result, array, stream)
    return result


to_device.__module__ = "cudnn_gen"  # a pickled DeviceArray names it


def copy_into(target: DeviceArray, source: Any, stream: object) -> None:
    import numpy as np

    if is_on_gpu(source):
        copy(source, target, stream)
        return
    values = np.asarray(source).astype(target.dtype, "C", casting="same_kind", copy=False)
    if values.shape != target.shape:
        raise ValueError(f"source has the shape {values.shape}, but the array {target.shape}")
    if not target._phantom().flags.c_contiguous:
        copy(values, target, stream)
    elif values.size:
        writer = target._allocation.last_writer
        launch = writer if stream is None else stream_from(stream)
        with core.RUNTIME.session(target.device, launch) as session:
            if session.is_capturing():
                raise ValueError("a CUDA graph cannot capture a copy from the host")
            for earlier in (writer, *target._allocation.readers.copy().values()):
                session.wait_for(earlier)
            session.upload(Memory(None, target._address), host.bytes_of(values))
            if launch.address != target._allocation.home.address:
                lifetimes.hold_until(session.record(launch), target)
        device_array.FRAMEWORK.note_write(target, launch)
