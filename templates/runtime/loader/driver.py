"""The NVIDIA driver and its GPUs."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass

from .names import DRIVER
from .versions import Version, dotted, split_version

_NO_DEVICE, _STUB_LIBRARY = 100, 34
_COMPUTE_CAPABILITY_MAJOR, _COMPUTE_CAPABILITY_MINOR = 75, 76

Capability = tuple[int, int]
# The oldest GPUs in NVIDIA's support matrices. Every build for CUDA 13 is later than 9.11.
_MAXWELL, _TURING = (5, 0), (7, 5)
_FLOOR_FROM = {(8, 9, 0): _MAXWELL, (9, 11, 0): _TURING}


@dataclass(frozen=True)
class Driver:
    """`cuda` is the newest CUDA that it runs, as 12080 for 12.8. `error` is why it cannot start."""

    cuda: int
    gpus: tuple[str, ...] = ()
    error: str = ""
    capabilities: tuple[Capability, ...] = ()

    def why_unsupported(self, device: int, cudnn: Version) -> str | None:
        """None if that cuDNN supports the GPU, or if there is no such GPU."""
        floor = max((each for first, each in _FLOOR_FROM.items() if cudnn >= first), default=(0, 0))
        if not 0 <= device < len(self.capabilities) or self.capabilities[device] >= floor:
            return None
        cure = "Use a newer GPU."
        if self.capabilities[device] >= _MAXWELL:
            cure = (
                "Use a newer GPU, or cuDNN 9.10 for CUDA 12, the last to support this one: "
                '`pip install "nvidia-cudnn-cu12==9.10.*"`.'
            )
        return (
            f"cuDNN {dotted(cudnn)} needs compute capability {dotted(floor)} or later, so it "
            f"cannot run on GPU {device} ({self.gpus[device]}). {cure}"
        )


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
    found = [_describe(cuda, index) for index in range(count.value)]
    gpus, capabilities = tuple(text for text, _ in found), tuple(each for _, each in found)
    return Driver(version.value, gpus, capabilities=capabilities)


def why_unsupported(device: int, cudnn_version: int) -> str | None:
    """Why the cuDNN whose `get_version()` this is cannot run on a GPU. Starts CUDA."""
    driver = query_driver()
    return driver.why_unsupported(device, split_version(cudnn_version)) if driver else None


def _open() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(DRIVER)
    except OSError:
        return None


def _describe(cuda: ctypes.CDLL, index: int) -> tuple[str, Capability]:
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    cuda.cuDeviceGet(ctypes.byref(device), index)
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDeviceGetAttribute(ctypes.byref(major), _COMPUTE_CAPABILITY_MAJOR, device)
    cuda.cuDeviceGetAttribute(ctypes.byref(minor), _COMPUTE_CAPABILITY_MINOR, device)
    cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
    text = (
        f"{name.value.decode(errors='replace')}, compute capability {major.value}.{minor.value}, "
        f"{memory.value / 2**30:.0f} GiB"
    )
    return text, (major.value, minor.value)
