"""Memory, streams and events through NVIDIA's cuda-core, for arrays whose framework has none."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from cudnn_bindings import LibraryError

from .base import DEFAULT_STREAM, Memory, Runtime, Session, Stream, T, ending
from .driver import require_gpu
from .versions import require_supported

# cuda.core replaces its own `__spec__` as it loads, after which Python makes no thread wait for it.
_importing = threading.RLock()


@cache
def module() -> Any:
    require_gpu()
    try:
        with _importing:
            import cuda.core
            import cuda.core.utils
    except ImportError as error:
        raise LibraryError(
            "Arrays other than PyTorch's and CuPy's need cuda-core: "
            'run `pip install "cuda-core[cu13]"`, or [cu12] for CUDA 12.'
        ) from error
    require_supported("cuda.core")
    return cuda.core


def _driver() -> Any:
    from cuda.bindings import driver

    return driver


def device_of(address: int, name: str) -> int:
    module()
    driver = _driver()
    ordinal = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    error, device = driver.cuPointerGetAttribute(ordinal, address)
    if int(error):
        raise ValueError(f"{name} does not point to GPU memory ({error.name})")
    return int(device)


class _Event:
    def __init__(self, event: Any, session: CoreSession) -> None:
        self.event, self._session = event, session

    def is_done(self) -> bool:
        return bool(self.event.is_done)

    def wait(self) -> None:
        self.event.sync()

    def hold_back(self, stream: Stream) -> None:
        self._session.wrapped(stream).wait(self.event)

    def milliseconds_since(self, start: _Event) -> float:
        self.wait()
        return float(self.event - start.event)


class CoreSession(Session):
    def __init__(self, device: Any, stream: Stream) -> None:
        super().__init__(device.device_id, stream)
        self._device = device
        self.core_stream = device.create_stream(stream)

    def wrapped(self, stream: Stream) -> Any:
        return self.core_stream if stream is self.stream else self._device.create_stream(stream)

    def is_capturing(self) -> bool:
        address = self.stream.address
        return bool(address and int(_driver().cuStreamIsCapturing(address)[1]))

    def allocate(self, size: int) -> Memory:
        try:
            if self.is_capturing():
                buffer = self._allocate_beside_capture(size)
            else:
                buffer = self._device.allocate(size, stream=self.core_stream)
        except Exception as error:  # cuda-core's class for driver errors is private
            if "OUT_OF_MEMORY" not in str(error):
                raise
            raise MemoryError(f"the GPU has no room for {size:,} bytes") from None
        return Memory(buffer, int(buffer.handle or 0))

    def record(self, stream: Stream, *, timed: bool = False) -> _Event:
        options = module().EventOptions(timing_enabled=timed)
        return _Event(self.wrapped(stream).record(options=options), self)

    def upload(self, memory: Memory, host_bytes: Any) -> None:
        self._part(memory, host_bytes).copy_from(self._host(host_bytes), stream=self.core_stream)

    def download(self, memory: Memory, host_bytes: Any) -> None:
        self._part(memory, host_bytes).copy_to(self._host(host_bytes), stream=self.core_stream)
        self.core_stream.sync()

    def wait_for_device(self) -> None:
        self._device.sync()

    def release_cached(self) -> None:
        self.synchronize()  # memory is freed in the stream's order
        driver = _driver()
        driver.cuMemPoolTrimTo(driver.cuDeviceGetMemPool(self.device)[1], 0)

    def _allocate_beside_capture(self, size: int) -> Any:
        """On the captured stream it would become a node, whose memory lasts for one launch."""
        driver = _driver()
        relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        _, before = driver.cuThreadExchangeStreamCaptureMode(relaxed)
        try:
            beside = self._device.create_stream()
            buffer = self._device.allocate(size, stream=beside)
            beside.sync()  # it holds nothing but the allocation
            return buffer
        finally:
            driver.cuThreadExchangeStreamCaptureMode(before)

    def _part(self, memory: Memory, host_bytes: Any) -> Any:
        return module().Buffer.from_handle(memory.address, host_bytes.size)

    def _host(self, host_bytes: Any) -> Any:
        return module().Buffer.from_handle(host_bytes.ctypes.data, host_bytes.size)


class Core(Runtime):
    pools_for_graphs = False

    def current_stream(self, device: int) -> Stream:
        return DEFAULT_STREAM

    def capture(self, device: int, enqueue: Callable[[Stream], T]) -> tuple[T, Callable[[], None]]:
        with self.session(device, DEFAULT_STREAM) as session:
            side = module().Device(device).create_stream()
            builder = side.create_graph_builder().begin_building(mode="relaxed")
            with ending(builder.end_building):
                result = enqueue(Stream(int(side.handle), side))
            return result, partial(builder.complete().launch, session.core_stream)

    @contextmanager
    def following(self, device: int, stream: Stream) -> Iterator[object]:
        yield None  # it has no calls of its own

    def current_device(self) -> int:
        return int(module().Device().device_id)

    @contextmanager
    def session(self, device: int, stream: Stream) -> Iterator[CoreSession]:
        before, wanted = module().Device(), module().Device(device)
        try:
            wanted.set_current()
            yield CoreSession(wanted, stream)
        finally:
            if before.device_id != device:
                before.set_current()


RUNTIME = Core()
