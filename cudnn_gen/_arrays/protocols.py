"""Arrays that are read through DLPack or the CUDA array interface: JAX's, Numba's and others'."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

from .._dtypes import array_type
from .._layout import Layout, alignment_of, dense
from . import core
from .base import DEFAULT_STREAM, Session, Stream, View
from .device_array import OnCore
from .versions import require_supported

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
        shape, dtype = tuple(interface["shape"]), array_type(np.dtype(interface["typestr"]), name)
        strides = tuple(interface.get("strides") or dense(shape, dtype).strides)
        layout = Layout(shape, strides, dtype, alignment_of(address or 0), not read_only)
        device = core.device_of(address, name) if layout.size else None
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
        view = core.cuda_core().utils.StridedMemoryView.from_dlpack(array, stream.in_protocols)
        shape, dtype = tuple(view.shape), array_type(view.dtype, name)
        strides = (
            tuple(each * dtype.size for each in view.strides or ()) or dense(shape, dtype).strides
        )
        layout = Layout(shape, strides, dtype, alignment_of(view.ptr), not view.readonly)
        return View(view, view.ptr, layout, view.device_id)


class Jax(ByDLPack):
    name = "JAX"

    def view(self, array: Any, name: str, stream: Stream) -> View:
        require_supported("jax")
        if isinstance(array, sys.modules["jax"].core.Tracer):
            raise TypeError(
                f"{name} is being traced by JAX. These operations are eager only: "
                "call them outside jit, grad and vmap."
            )
        array_type(array.dtype, name)
        view = super().view(array, name, stream)
        return view._replace(layout=view.layout._replace(writable=False))

    def deliver(self, result: Any, session: Session) -> Any:
        return import_module("jax.dlpack").from_dlpack(result)


class Numba(ByArrayInterface):
    name = "Numba"

    def view(self, array: Any, name: str, stream: Stream) -> View:
        view = super().view(array, name, stream)
        # Numba names no stream for work on the default one.
        return view._replace(stream=view.stream or DEFAULT_STREAM)

    def empty(self, layout: Layout, session: Session) -> tuple[Any, int]:
        cuda, (address, owner) = sys.modules["numba.cuda"], session.stream
        if address and not isinstance(owner, cuda.cudadrv.driver.Stream):
            owner = cuda.external_stream(address)
        with cuda.gpus[session.device]:
            array = cuda.device_array(
                layout.shape, layout.dtype.numpy(), stream=owner if address else 0
            )
        return array, array.__cuda_array_interface__["data"][0] or 0


ARRAY_INTERFACE, DLPACK, JAX, NUMBA = ByArrayInterface(), ByDLPack(), Jax(), Numba()
