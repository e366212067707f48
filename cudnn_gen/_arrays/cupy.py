"""CuPy's arrays, memory pool and streams."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from typing import Any

from .._dtypes import array_type
from .._layout import Layout, alignment_of, c_order
from .base import Framework, Memory, Runtime, Session, Shortcuts, Stream, T, View, ending

cupy: Any = sys.modules["cupy"]  # this module is imported only after the user has imported it

PLAIN_TYPES = (cupy.ndarray,)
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


class CuPy(Framework, Runtime):
    name = "CuPy"
    can_be_captured = keeps_order = True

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
        return result, lambda: graphs[0].launch(_current_stream(device))

    @contextmanager
    def following(self, device: int, stream: Stream) -> Iterator[object]:
        pool = cupy.cuda.MemoryPool()
        with self.session(device, stream), cupy.cuda.using_allocator(pool.malloc):
            yield pool

    def stream_of(self, array: Any) -> Stream:
        return self.current_stream(array.device.id)

    def view(self, array: Any, name: str, stream: Stream) -> View:
        address, current = array.data.ptr, self.stream_of(array)
        dtype = array_type(array.dtype, name)
        layout = Layout(array.shape, array.strides, dtype, alignment_of(address))
        return View(array, address, layout, array.device.id, current, current.address)

    def empty(self, layout: Layout, session: Session) -> tuple[Any, int]:
        array = _allocator(layout)()
        return array, array.data.ptr


def _glance(arrays: Sequence[Any]) -> Hashable | None:
    signature: list[Any] = []
    for a in arrays:
        if a is None:
            signature.append(None)
        elif type(a) in PLAIN_TYPES:
            data = a.data
            signature.append((a.shape, a.strides, a.dtype, data.device_id, data.ptr & 15))
        else:
            return None
    return tuple(signature)


def _guard(arrays: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    tests = (
        f"type({a}) is ndarray and ({a}.shape, {a}.strides, {a}.dtype) == like_{a}" for a in arrays
    )
    return " and ".join(tests), {
        f"like_{name}": (a.shape, a.strides, a.dtype) for name, a in arrays.items()
    }


def _allocator(layout: Layout) -> Callable[[], Any]:
    shape, dtype = layout.shape, layout.dtype.numpy()
    if not layout.size or layout.is_dense(c_order(layout.ndim)):
        return partial(cupy.ndarray, shape, dtype)
    size, strides = layout.size * dtype.itemsize, layout.strides
    ndarray, allocate = cupy.ndarray, cupy.cuda.alloc
    return lambda: ndarray(shape, dtype, allocate(size), strides)


def _may_switch_device() -> bool:
    return not cupy.cuda.is_available() or bool(_cuda.getDeviceCount() > 1)


FRAMEWORK = CuPy()
SHORTCUTS = Shortcuts(
    _glance,
    _guard,
    _allocator,
    attrgetter("data.ptr"),
    address="{}.data.ptr",
    stream="current_stream(device).ptr",
    not_ready="(stream and is_capturing(stream))"
    + " or current_device() != device" * _may_switch_device(),
    written="",
    scope={
        "ndarray": cupy.ndarray,
        "current_stream": _current_stream,
        "current_device": _cuda.getDevice,
        "is_capturing": _cuda.streamIsCapturing,
    },
)
