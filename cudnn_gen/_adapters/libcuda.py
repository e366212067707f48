"""The CUDA driver's own calls, for what is the same under every framework.

They act on the thread's current context, which a framework's first call on that thread sets.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

from cudnn_bindings import v9 as cudnn

RELAXED = 2  # the mode of capture that forbids no thread any call
_OUT_OF_MEMORY = 2
_NON_BLOCKING, _WITHOUT_TIMING = 1, 2
_MULTIPROCESSORS, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 16, 75, 76


def address_of(pointer: Any) -> int:
    return int(cudnn.ffi.cast("uintptr_t", pointer))


@cache
def _library() -> ctypes.CDLL:
    from cudnn_bindings._runtime.loader.names import DRIVER

    return ctypes.CDLL(DRIVER)


class Function:
    """One of the driver's or cuDNN's, with every argument as an int, which needs no cast.

    Each 64-bit platform gives a narrower argument a whole register or stack slot.
    """

    def __init__(self, name: str, count: int) -> None:
        self.name, self._count, self._is_cudnn = name, count, name.startswith("cudnn")

    @cached_property
    def _address(self) -> int:
        if self._is_cudnn:
            return address_of(getattr(cudnn.lib, self.name))
        return ctypes.cast(getattr(_library(), self.name), ctypes.c_void_p).value or 0

    @cached_property
    def unchecked(self) -> Any:
        """It returns the status."""
        return cudnn.ffi.cast(f"int (*)({', '.join(['uintptr_t'] * self._count)})", self._address)

    @cached_property
    def holding_gil(self) -> Any:
        """Likewise, but no other Python thread runs meanwhile."""
        return ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * self._count)(self._address)

    def __call__(self, *arguments: int) -> None:
        if status := self.unchecked(*arguments):
            self.fail(status)

    def result(self, *arguments: int) -> int:
        """For a function that writes an address or a number through its first argument."""
        self(address_of(cell := cudnn.ffi.new("uintptr_t *")), *arguments)
        return int(cell[0])

    def fail(self, status: int) -> None:
        fail(status, self.name)


def fail(status: int, function: str) -> None:
    """Raise the error for what a function of the driver's or of cuDNN's has returned."""
    if function.startswith("cudnn"):
        cudnn.check(status, function)
    _get_error_name.unchecked(status, address_of(name := cudnn.ffi.new("char **")))
    words = ctypes.string_at(address_of(name[0])).decode() if name[0] else f"error {status}"
    kind = cudnn.OutOfMemoryError if status == _OUT_OF_MEMORY else cudnn.ExecutionFailedError
    raise kind(f"{function} failed with {words}", function=function)


_get_error_name = Function("cuGetErrorName", 2)
_get_attribute = Function("cuDeviceGetAttribute", 3)
_exchange_capture_mode = Function("cuThreadExchangeStreamCaptureMode", 1)
_create_stream, _create_event = Function("cuStreamCreate", 2), Function("cuEventCreate", 2)
_record, _wait = Function("cuEventRecord", 2), Function("cuStreamWaitEvent", 3)
_get_device = Function("cuCtxGetDevice", 1)
_is_capturing = Function("cuStreamIsCapturing", 2)
memset = Function("cuMemsetD8Async", 4)
load_module = Function("cuModuleLoadData", 2)
get_function = Function("cuModuleGetFunction", 3)
launch_kernel = Function("cuLaunchKernel", 11)
begin_capture = Function("cuStreamBeginCapture_v2", 2)
end_capture = Function("cuStreamEndCapture", 2)
instantiate = Function("cuGraphInstantiateWithFlags", 3)
launch_graph = Function("cuGraphLaunch", 2)
destroy_graph = Function("cuGraphDestroy", 1)
destroy_executable = Function("cuGraphExecDestroy", 1)


@contextmanager
def beside_captures() -> Iterator[None]:
    """Else some calls would break a capture that is under way, even one of another thread."""
    mode = cudnn.ffi.new("int *", RELAXED)
    _exchange_capture_mode(address_of(mode))
    try:
        yield
    finally:
        _exchange_capture_mode(address_of(mode))


def is_capturing(stream: int) -> bool:
    if not stream:
        return False
    _is_capturing(stream, address_of(status := cudnn.ffi.new("int *")))
    return bool(status[0])


def current_device() -> int:
    return _get_device.result()


def new_stream() -> int:
    """It is never destroyed, and neither is an event."""
    return _create_stream.result(_NON_BLOCKING)


def new_event() -> int:
    return _create_event.result(_WITHOUT_TIMING)


def order(first: int, second: int, event: int) -> None:
    """Make the second stream's later work wait for all that the first has now."""
    _record(event, first)
    _wait(second, event, 0)


@cache
def capability(device: int) -> tuple[int, int]:
    major, minor = (
        _get_attribute.result(a, device) for a in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR)
    )
    return major, minor


@cache
def multiprocessors(device: int) -> int:
    return _get_attribute.result(_MULTIPROCESSORS, device)
