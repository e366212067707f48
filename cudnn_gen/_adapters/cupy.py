"""CuPy's arrays, memory pool and streams."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from operator import attrgetter
from typing import Any

from .._core.dtypes import DType, element_type
from .._core.layout import Layout, Shape, alignment_of, c_order
from .base import (
    FastPathHooks,
    Framework,
    Guard,
    Memory,
    PlainArrays,
    Runtime,
    Session,
    Stream,
    T,
    View,
    ending,
)

cupy: Any = sys.modules["cupy"]  # this module is imported only after the user has imported it

_cuda = cupy.cuda.runtime
_current_stream = cupy.cuda.get_current_stream


def _wrapped(stream: Stream) -> Any:
    if isinstance(stream.owner, cupy.cuda.Stream):
        return stream.owner
    if stream.address == 0:
        return cupy.cuda.Stream.null
    if hasattr(cupy.cuda.Stream, "from_external"):  # new in CuPy 14
        return cupy.cuda.Stream.from_external(stream)
    return cupy.cuda.ExternalStream(stream.address)


class _Event:
    def __init__(self, event: Any) -> None:
        self.event = event

    def is_done(self) -> bool:
        return bool(self.event.done)

    def wait(self) -> None:
        self.event.synchronize()

    def hold_back(self, stream: Stream) -> None:
        _cuda.streamWaitEvent(stream.address, self.event.ptr)

    def milliseconds_since(self, start: _Event) -> float:
        self.wait()
        return float(cupy.cuda.get_elapsed_time(start.event, self.event))


class _Session(Session):
    def is_capturing(self) -> bool:
        return bool(self.stream.address and _cuda.streamIsCapturing(self.stream.address))

    def allocate(self, size: int) -> Memory:
        pointer = cupy.cuda.alloc(size)
        return Memory(pointer, pointer.ptr)

    def record(self, stream: Stream, *, timed: bool = False) -> _Event:
        event = cupy.cuda.Event(disable_timing=not timed)
        _cuda.eventRecord(event.ptr, stream.address)
        return _Event(event)

    def upload(self, memory: Memory, host_bytes: Any) -> None:
        self._copy(memory.address, host_bytes.ctypes.data, host_bytes.size)

    def download(self, memory: Memory, host_bytes: Any) -> None:
        self._copy(host_bytes.ctypes.data, memory.address, host_bytes.size)
        _cuda.streamSynchronize(self.stream.address)

    def wait_for_device(self) -> None:
        _cuda.deviceSynchronize()

    def _copy(self, target: int, source: int, size: int) -> None:
        _cuda.memcpyAsync(target, source, size, _cuda.memcpyDefault, self.stream.address)


def _signature(arrays: Sequence[Any]) -> Hashable | None:
    signature: list[Any] = []
    for a in arrays:
        if a is None:
            signature.append(None)
        elif type(a) is cupy.ndarray:
            data = a.data
            signature.append((a.shape, a.strides, a.dtype, data.device_id, data.ptr & 15))
        else:
            return None
    return tuple(signature)


def _guards(arrays: Sequence[Any], device: int) -> list[Guard]:
    guards = [
        Guard(name, getattr(array, name), [place])
        for place, array in enumerate(arrays)
        for name in ("__class__", "shape", "strides", "dtype")
    ]
    return guards + [Guard(_cuda.getDevice, device)] * (_cuda.getDeviceCount() > 1)


def _allocator(layout: Layout) -> Callable[[], Any]:
    shape, dtype = layout.shape, layout.dtype.numpy()
    if not layout.size or layout.is_dense(c_order(layout.ndim)):
        return partial(cupy.ndarray, shape, dtype)
    size, strides = layout.size * dtype.itemsize, layout.strides
    ndarray, allocate = cupy.ndarray, cupy.cuda.alloc
    return lambda: ndarray(shape, dtype, allocate(size), strides)


def _place() -> tuple[int, int] | None:
    stream = Stream.at(_current_stream(device := _cuda.getDevice()).ptr).address
    return None if stream and _cuda.streamIsCapturing(stream) else (device, stream)


_numpy_dtype = cache(DType.numpy)


def _read(a: Any, dtype: DType, device: int) -> tuple[int, ...] | None:
    if type(a) is not cupy.ndarray or a.dtype != _numpy_dtype(dtype) or a.data.device_id != device:
        return None
    address, size = a.data.ptr, dtype.size
    if not address or math.gcd(address, *a.strides) % size:
        return None
    return address, *[stride // size for stride in a.strides]


def _new(shape: Shape, strides: Shape, dtype: DType) -> tuple[Any, int]:
    memory, steps = (
        cupy.cuda.alloc(math.prod(shape) * dtype.size),
        [n * dtype.size for n in strides],
    )
    return cupy.ndarray(shape, _numpy_dtype(dtype), memory, tuple(steps)), memory.ptr


class CuPy(Framework, Runtime):
    name = "CuPy"
    can_be_captured = keeps_order = True
    fast_path_hooks = FastPathHooks(
        types=(cupy.ndarray,),
        signature=_signature,
        guards=_guards,
        current_stream=_current_stream,
        stream_address="ptr",
        is_capturing=_cuda.streamIsCapturing,
        allocator=_allocator,
        address="data.ptr",
        checked_address=attrgetter("data.ptr"),
    )

    def __init__(self) -> None:
        self.plain_arrays = PlainArrays(self, _place, _read, _new)

    def runtime(self) -> Runtime:
        return self

    def current_device(self) -> int:
        return int(_cuda.getDevice())

    @contextmanager
    def session(self, device: int, stream: Stream) -> Iterator[Session]:
        with cupy.cuda.Device(device), _wrapped(stream):
            yield _Session(device, stream)

    def current_stream(self, device: int) -> Stream:
        current = _current_stream(device)
        return Stream.at(current.ptr, current)

    def capture(self, device: int, enqueue: Callable[[Stream], T]) -> tuple[T, Callable[[], None]]:
        graphs = []
        with cupy.cuda.Device(device):
            side = cupy.cuda.Stream(non_blocking=True)
            side.begin_capture(_cuda.streamCaptureModeRelaxed)
            with ending(lambda: graphs.append(side.end_capture())):
                result = enqueue(Stream(side.ptr, side))

        def replay() -> None:
            with cupy.cuda.Device(device):  # the default stream is that of the current device
                graphs[0].launch(_current_stream(device))

        return result, replay

    @contextmanager
    def following(self, device: int, stream: Stream) -> Iterator[object]:
        pool = cupy.cuda.MemoryPool()
        with self.session(device, stream), cupy.cuda.using_allocator(pool.malloc):
            yield pool

    def stream_of(self, array: Any) -> Stream:
        return self.current_stream(array.device.id)

    def device_of(self, array: Any) -> int | None:
        return int(array.data.device_id)

    def view(self, array: Any, name: str, stream: Stream) -> View:
        address, current = array.data.ptr, self.stream_of(array)
        dtype = element_type(array.dtype, name)
        layout = Layout(array.shape, array.strides, dtype, alignment_of(address))
        return View(array, address, layout, array.device.id, current, current.address)

    def empty(self, layout: Layout, session: Session) -> tuple[Any, int]:
        array = _allocator(layout)()
        return array, array.data.ptr

    def example(self, device: int) -> Any:
        with cupy.cuda.Device(device):
            return cupy.ndarray((1,), "float32")


FRAMEWORK = CuPy()
