"""Finds the address behind a device array, a stream or a CUDA graph of any framework."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Protocol, TypeAlias

from _cffi_backend import FFI


class _CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...


class _DLPackArray(Protocol):
    def __dlpack_device__(self) -> Any: ...


class _HostArray(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


HostBuffer: TypeAlias = bytes | bytearray | memoryview | _HostArray
HostScalar: TypeAlias = float | bytes | _HostArray
DevicePointer: TypeAlias = int | FFI.CData | _CudaArray | _DLPackArray
# Frameworks' streams and graphs share no attribute that a protocol could name.
CudaObject: TypeAlias = object

_ffi = FFI()
_DLPACK_HOST = 1
_DLPACK_GPU_DEVICES = (2, 3, 13)  # CUDA, pinned host memory, managed memory
_DLTENSOR_BYTE_OFFSET_WORD = 5


def device_address(value: Any, name: str, *, written: bool) -> int:
    """The address of a device array's first element, or of a plain int or cffi pointer."""
    if (address := _plain_address(value, name)) is not None:
        return address
    # PyTorch's array interface is slow, and refuses bfloat16 and tensors with a gradient.
    if getattr(value, "is_cuda", None) is True:
        return int(value.data_ptr())
    try:
        address, read_only = value.__cuda_array_interface__["data"]
    except (AttributeError, RuntimeError, TypeError):  # none, or none for this data type
        return _dlpack_address(value, name)
    if written and read_only:
        raise ValueError(f"{name} is read-only, but cuDNN writes to it; pass a writable array")
    return int(address)


def is_on_host(value: Any) -> bool:
    """True for a NumPy scalar, and for any framework's array in host memory."""
    if hasattr(value, "__dlpack_device__"):
        return bool(value.__dlpack_device__()[0] == _DLPACK_HOST)
    return hasattr(value, "__array_interface__")


def cuda_object_address(value: Any, name: str) -> int:
    """The address of a stream or graph. None is the default stream."""
    if value is None:
        return 0
    if (address := _plain_address(value, name)) is not None:
        return address
    if (protocol := getattr(value, "__cuda_stream__", None)) is not None:
        version_and_address: Any = protocol() if callable(protocol) else protocol
        return int(version_and_address[1])
    for attribute in ("cuda_stream", "ptr", "handle"):  # PyTorch; CuPy; Numba and cuda-core
        if (handle := getattr(value, attribute, None)) is not None:
            return int(getattr(handle, "value", handle) or 0)
    if hasattr(value, "getPtr"):  # cuda-bindings
        return int(value)
    raise TypeError(
        f"{name} must be a framework's CUDA stream or graph, or its address, "
        f"not {type(value).__name__}"
    )


def _plain_address(value: Any, name: str) -> int | None:
    if isinstance(value, FFI.CData):
        if _ffi.typeof(value).kind != "pointer":
            raise TypeError(f"{name} must point to device memory, but {value!r} is on the host")
        return int(_ffi.cast("uintptr_t", value))
    if isinstance(value, Integral) and not isinstance(value, bool):
        if not 0 <= int(value) < 2**64:
            raise OverflowError(f"{name} is {value}, which does not fit a pointer")
        return int(value)
    return None


def _dlpack_address(value: Any, name: str) -> int:
    if not hasattr(value, "__dlpack_device__"):
        raise TypeError(
            f"{name} must be a device array, an address or a cffi pointer, "
            f"not {type(value).__name__}"
        )
    if value.__dlpack_device__()[0] not in _DLPACK_GPU_DEVICES:
        raise TypeError(f"{name} is a host array ({type(value).__name__}); copy it to the GPU")
    import ctypes

    read_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule = value.__dlpack__()  # left unconsumed, so that it frees its own tensor
    words = _ffi.cast("uint64_t *", read_capsule(capsule, b"dltensor"))
    return int(words[0] + words[_DLTENSOR_BYTE_OFFSET_WORD])
