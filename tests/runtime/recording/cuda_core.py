"""Stands for `cuda.core` and `cuda.bindings.driver`."""

import ctypes
import enum
from types import ModuleType, SimpleNamespace

import numpy as np

from .cupy import unreadable
from .gpu import Gpu
from .streams import CudaError


class Device:
    def __init__(self, device_id=None):
        self.device_id = Gpu.current.thread.device if device_id is None else device_id
        if self.device_id >= len(Gpu.current.gpus):
            raise ValueError(f"there is no device {device_id}")

    def set_current(self):
        Gpu.current.thread.device = self.device_id

    def create_stream(self, other=None):
        if other is None:
            return Stream(Gpu.current.new_stream())
        return Stream(Gpu.current.stream(other.__cuda_stream__()[1], self.device_id))

    def allocate(self, size, *, stream):
        if size and stream.stream.capture is not None:
            Gpu.current.fault("memory from a captured stream lasts for only one launch")
        try:
            allocation = Gpu.current.pool.allocate(size, stream.stream)
        except MemoryError:
            raise CudaError("CUDA_ERROR_OUT_OF_MEMORY") from None
        return Buffer(allocation.address, size, allocation)

    def sync(self):
        Gpu.current.synchronize()


class Stream:
    def __init__(self, stream):
        self.stream, self.handle = stream, stream.address

    def __cuda_stream__(self):
        return 0, self.handle

    def record(self, *, options):
        return Event(self.stream.record(), options.timing_enabled)

    def wait(self, event):
        self.stream.wait(event.event)

    def sync(self):
        self.stream.synchronize()

    def create_graph_builder(self):
        return GraphBuilder(self.stream)


class Event:
    def __init__(self, event, is_timed):
        self.event, self.is_timed = event, is_timed

    @property
    def is_done(self):
        return Gpu.current.is_done(self.event)

    def sync(self):
        Gpu.current.wait(self.event)

    def __sub__(self, start):
        assert start.is_timed and self.is_timed and Gpu.current.finished.covers(self.event.clock)
        return self.event.time - start.event.time


class GraphBuilder:
    def __init__(self, stream):
        self._stream = stream

    def begin_building(self, mode):
        self._stream.begin_capture()
        return self

    def end_building(self):
        self._graph = self._stream.end_capture()

    def complete(self):
        return SimpleNamespace(launch=lambda stream: self._graph.launch(stream.stream))


class Buffer:
    def __init__(self, handle, size, owner=None):
        self.handle, self.size, self.owner = handle, size, owner

    @classmethod
    def from_handle(cls, ptr, size, owner=None):
        return cls(ptr, size, owner)

    def copy_from(self, source, *, stream):
        Gpu.current.copy(self.handle, source.handle, self.size, stream.stream)

    def copy_to(self, target, *, stream):
        target.copy_from(self, stream=stream)


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int64),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
    )


_TYPE_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class StridedMemoryView(SimpleNamespace):
    """Its capsules are real ones, which NumPy makes."""

    @classmethod
    def from_dlpack(cls, array, stream_ptr):
        capsule = array.__dlpack__(stream=stream_ptr)
        tensor = _DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
        return cls(
            ptr=tensor.data,
            shape=tuple(tensor.shape[: tensor.ndim]),
            strides=tuple(tensor.strides[: tensor.ndim]) if tensor.strides else None,
            dtype=np.dtype(f"{_TYPE_CODES[tensor.code]}{tensor.bits}"),
            device_id=array.__dlpack_device__()[1],
            readonly=False,
            capsule=capsule,
        )

    @classmethod
    def from_buffer(cls, buffer, shape, strides, *, dtype):
        return cls(buffer=buffer, shape=shape, strides=strides, dtype=dtype)

    def __dlpack__(self, **options):
        strides = tuple(each * self.dtype.itemsize for each in self.strides)
        return unreadable(self.buffer.handle, self.shape, strides, self.dtype, self).__dlpack__()


Result = enum.IntEnum("Result", ["CUDA_SUCCESS", "CUDA_ERROR_INVALID_VALUE"], start=0)


def _device_of(attribute, address):
    block = Gpu.current.memory.block_at(address)
    return (Result(0), block.stream.device) if block else (Result(1), None)


def _module(name, **contents):
    vars(module := ModuleType(name)).update(contents, __path__=[])
    return module


_utils = _module("cuda.core.utils", StridedMemoryView=StridedMemoryView)
_core = _module(
    "cuda.core",
    __version__="1.2.0",
    Buffer=Buffer,
    Device=Device,
    EventOptions=SimpleNamespace,
    utils=_utils,
)
_driver = _module(
    "cuda.bindings.driver",
    CUpointer_attribute=SimpleNamespace(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL=9),
    CUstreamCaptureMode=SimpleNamespace(CU_STREAM_CAPTURE_MODE_RELAXED=2),
    cuDeviceGetMemPool=lambda device: (Result(0), device),
    cuMemPoolTrimTo=lambda pool, size: (Result(0),),
    cuPointerGetAttribute=_device_of,
    cuStreamIsCapturing=lambda at: (Result(0), Gpu.current.stream(at).capture is not None),
    cuThreadExchangeStreamCaptureMode=lambda mode: (Result(0), 0),
)
_bindings = _module("cuda.bindings", driver=_driver)
_cuda = _module("cuda", core=_core, bindings=_bindings)
MODULES = {each.__name__: each for each in (_cuda, _core, _utils, _bindings, _driver)}
