"""Stands for CuPy: arrays that have an address but no values, its pool, streams and events."""

import math
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

from .gpu import Gpu
from .memory import Pool

__version__ = "14.0.0"


class MemoryPointer:
    def __init__(self, mem, device_id, ptr):
        self.mem, self.device_id, self.ptr = mem, device_id, ptr


class ndarray:
    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        self.shape, self.dtype = tuple(np.atleast_1d(shape).tolist()), np.dtype(dtype)
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self.data = memptr or alloc(self.size * self.dtype.itemsize)
        self.device = Device(self.data.device_id)
        inner = (math.prod(self.shape[axis + 1 :]) for axis in range(self.ndim))
        self.strides = tuple(strides or (each * self.dtype.itemsize for each in inner))

    def __repr__(self):
        return f"<{self.dtype}{list(self.shape)} at {self.data.ptr:#x}>"

    def __getitem__(self, index):
        parts = index if isinstance(index, tuple) else (index,)
        return self._viewed(lambda a: a[parts if ... in parts else (*parts, ...)])

    def transpose(self, *axes):
        return self._viewed(lambda a: a.transpose(*axes))

    def reshape(self, *shape):
        assert self._unreadable().flags.c_contiguous, "it would have to be copied"
        return self._viewed(lambda a: a.reshape(*shape))

    def tolist(self):
        size, stream = self.size * self.dtype.itemsize, get_current_stream(self.device.id).stream
        data = Gpu.current.download(self.data.ptr, size, stream) if size else b""
        stream.synchronize()
        return np.frombuffer(data, self.dtype).reshape(self.shape).tolist()

    def __dlpack_device__(self):
        return 2, self.device.id

    def __dlpack__(self, *, stream=None, **options):
        producer = get_current_stream(self.device.id).stream
        if (
            stream != -1
            and (consumer := Gpu.current.stream(stream or 0, self.device.id)) != producer
        ):
            consumer.wait(producer.record())
        return unreadable(self.data.ptr, self.shape, self.strides, self.dtype, self).__dlpack__()

    @property
    def __cuda_array_interface__(self):
        return {
            "version": 3,
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "data": (self.data.ptr, False),
            "stream": get_current_stream(self.device.id).ptr or 1,
        }

    def _unreadable(self):
        return unreadable(self.data.ptr, self.shape, self.strides, f"V{self.dtype.itemsize}")

    def _viewed(self, change):
        view = change(self._unreadable())
        address = view.ctypes.data if view.size else self.data.ptr
        data = MemoryPointer(self.data.mem, self.device.id, address)
        return ndarray(view.shape, self.dtype, data, view.strides)


def unreadable(address, shape, strides, dtype, owner=None):
    """A NumPy array at a made-up address. Reading or printing it would crash."""
    interface = {"version": 3, "shape": shape, "strides": strides, "typestr": np.dtype(dtype).str}
    interface["data"] = (address or 512, False)
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


empty = ndarray


def asarray(values, dtype=None):
    values = np.asarray(values, dtype)
    array = ndarray(values.shape, values.dtype)
    if values.size:
        Gpu.current.upload(array.data.ptr, values.tobytes(), get_current_stream().stream)
    return array


def broadcast_to(array, shape):
    return array._viewed(lambda a: np.broadcast_to(a, shape))


class MemoryPool:
    def __init__(self, pool=None):
        self._pool = pool or Pool(Gpu.current)

    def malloc(self, size):
        stream = get_current_stream().stream
        allocation = self._pool.allocate(size, stream)
        return MemoryPointer(allocation, stream.device, allocation.address)


def alloc(size):
    return (Gpu.current.thread.allocator or MemoryPool(Gpu.current.pool).malloc)(size)


@contextmanager
def using_allocator(allocator):
    thread = Gpu.current.thread
    before, thread.allocator = thread.allocator, allocator
    try:
        yield
    finally:
        thread.allocator = before


class Device:
    def __init__(self, device=None):
        self.id = Gpu.current.thread.device if device is None else device

    def __enter__(self):
        thread = Gpu.current.thread
        self._before, thread.device = thread.device, self.id
        return self

    def __exit__(self, *error):
        Gpu.current.thread.device = self._before


class Stream:
    def __init__(self, *, non_blocking=False, ptr=None):
        self.ptr = Gpu.current.new_stream().address if ptr is None else ptr

    @classmethod
    def from_external(cls, other):
        return cls(ptr=other.__cuda_stream__()[1])

    @property
    def stream(self):
        """What a Launch names."""
        return Gpu.current.stream(self.ptr)

    def __cuda_stream__(self):
        return 0, self.ptr

    def __enter__(self):
        thread = Gpu.current.thread
        thread.streams.setdefault(thread.device, []).append(self)
        return self

    def __exit__(self, *error):
        thread = Gpu.current.thread
        thread.streams[thread.device].pop()

    def synchronize(self):
        self.stream.synchronize()

    def begin_capture(self, mode=None):
        self.stream.begin_capture()

    def end_capture(self):
        graph = self.stream.end_capture()
        return SimpleNamespace(
            launch=lambda on=None: graph.launch((on or get_current_stream()).stream)
        )


Stream.null = Stream(ptr=0)


def get_current_stream(device_id=None):
    thread = Gpu.current.thread
    entered = thread.streams.get(thread.device if device_id is None else device_id)
    return entered[-1] if entered else Stream.null


class Event:
    def __init__(self, *, disable_timing=False):
        self.ptr, self.is_timed, self.event = self, not disable_timing, None

    @property
    def done(self):
        return Gpu.current.is_done(self.event)

    def synchronize(self):
        Gpu.current.wait(self.event)


def get_elapsed_time(start, end):
    assert start.is_timed and end.is_timed and Gpu.current.finished.covers(end.event.clock)
    return end.event.time - start.event.time


def _stream(address):
    return Gpu.current.stream(address)


runtime = SimpleNamespace(
    getDevice=lambda: Gpu.current.thread.device,
    getDeviceCount=lambda: len(Gpu.current.gpus),
    deviceSynchronize=lambda: Gpu.current.synchronize(),
    eventRecord=lambda event, stream: setattr(event, "event", _stream(stream).record()),
    streamWaitEvent=lambda stream, event: _stream(stream).wait(event.event),
    streamSynchronize=lambda stream: _stream(stream).synchronize(),
    streamIsCapturing=lambda stream: _stream(stream).capture is not None,
    streamCaptureModeRelaxed=2,
    memcpyAsync=lambda to, source, size, kind, on: Gpu.current.copy(to, source, size, _stream(on)),
    memcpyDefault=4,
)
cuda = SimpleNamespace(
    Device=Device,
    Event=Event,
    ExternalStream=lambda ptr: Stream(ptr=ptr),
    MemoryPool=MemoryPool,
    Stream=Stream,
    alloc=alloc,
    get_current_stream=get_current_stream,
    get_elapsed_time=get_elapsed_time,
    is_available=lambda: bool(Gpu.current.gpus),
    runtime=runtime,
    using_allocator=using_allocator,
)
