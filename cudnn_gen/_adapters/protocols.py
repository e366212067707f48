"""Arrays that are read through DLPack or the CUDA array interface."""

from __future__ import annotations

from typing import Any

from .._core.dtypes import element_type
from .._core.layout import Layout, alignment_of, dense
from . import cuda_core
from .base import DEFAULT_STREAM, Stream, View
from .device_array import OnCore

_DLPACK_GPU_DEVICES = (2, 13)  # CUDA, and managed memory


class ByArrayInterface(OnCore):
    name = "CUDA array interface"

    def stream_of(self, array: Any) -> Stream:
        return _producer(array, array.__cuda_array_interface__) or DEFAULT_STREAM

    def view(self, array: Any, name: str, stream: Stream) -> View:
        import numpy as np

        interface = array.__cuda_array_interface__
        if interface.get("mask") is not None:
            raise TypeError(f"{name} is a masked array, which cuDNN cannot take")
        address, read_only = interface["data"]
        shape, dtype = tuple(interface["shape"]), element_type(np.dtype(interface["typestr"]), name)
        strides = tuple(interface.get("strides") or dense(shape, dtype).strides)
        layout = Layout(shape, strides, dtype, alignment_of(address or 0), not read_only)
        device = cuda_core.device_of(address, name) if layout.size else None
        return View(array, address or 0, layout, device, _producer(array, interface))


def _producer(array: Any, interface: dict[str, Any]) -> Stream | None:
    stream = interface.get("stream")
    return None if stream is None else Stream.at(stream, getattr(array, "stream", array))


class ByDLPack(OnCore):
    name = "DLPack"

    def view(self, array: Any, name: str, stream: Stream) -> View:
        if array.__dlpack_device__()[0] not in _DLPACK_GPU_DEVICES:
            raise TypeError(
                f"{name} is a {type(array).__name__} on the host; move it to the GPU, "
                "or pass a NumPy array"
            )
        # Given the stream, the producer orders its own work before ours.
        view = cuda_core.module().utils.StridedMemoryView.from_dlpack(array, stream.in_protocols)
        shape, dtype = tuple(view.shape), element_type(view.dtype, name)
        strides = (
            tuple(each * dtype.size for each in view.strides or ()) or dense(shape, dtype).strides
        )
        layout = Layout(shape, strides, dtype, alignment_of(view.ptr), not view.readonly)
        return View(view, view.ptr, layout, view.device_id)


ARRAY_INTERFACE, DLPACK = ByArrayInterface(), ByDLPack()
