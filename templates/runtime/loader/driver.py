"""The NVIDIA driver and its GPUs."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass

from .names import DRIVER

_NO_DEVICE, _STUB_LIBRARY = 100, 34
_COMPUTE_CAPABILITY_MAJOR, _COMPUTE_CAPABILITY_MINOR = 75, 76


@dataclass(frozen=True)
class Driver:
    """`cuda` is the newest CUDA that it runs, as 12080 for 12.8. `error` is why it cannot start."""

    cuda: int
    gpus: tuple[str, ...] = ()
    error: str = ""


def is_installed() -> bool:
    """Does not start CUDA."""
    return _open() is not None


def query_driver() -> Driver | None:
    """None if there is no driver. Starts CUDA, which a forked child can then no longer use."""
    if (cuda := _open()) is None:
        return None
    version, count = ctypes.c_int(), ctypes.c_int()
    cuda.cuDriverGetVersion(ctypes.byref(version))
    status = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    if status == _STUB_LIBRARY:
        return None
    if status not in (0, _NO_DEVICE):
        name = ctypes.c_char_p()
        cuda.cuGetErrorName(status, ctypes.byref(name))
        return Driver(version.value, error=name.value.decode() if name.value else f"error {status}")
    return Driver(version.value, tuple(_describe(cuda, index) for index in range(count.value)))


def _open() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(DRIVER)
    except OSError:
        return None


def _describe(cuda: ctypes.CDLL, index: int) -> str:
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    cuda.cuDeviceGet(ctypes.byref(device), index)
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDeviceGetAttribute(ctypes.byref(major), _COMPUTE_CAPABILITY_MAJOR, device)
    cuda.cuDeviceGetAttribute(ctypes.byref(minor), _COMPUTE_CAPABILITY_MINOR, device)
    cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
    return (
        f"{name.value.decode(errors='replace')}, compute capability {major.value}.{minor.value}, "
        f"{memory.value / 2**30:.0f} GiB"
    )
