"""Reads the arrays of every framework, none of which is imported before the user has."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from cudnn_bindings._runtime.addresses import cuda_object_address

from . import device_array, host, protocols
from .base import DEFAULT_STREAM, Framework, Shortcuts, Stream
from .versions import is_supported, require_supported

# By the exact type of an array.
SHORTCUTS: dict[type, Shortcuts] = {}
_frameworks: dict[type, Framework] = {device_array.DeviceArray: device_array.FRAMEWORK}

# Frameworks with an allocator and a current stream: (their module, its array class, ours).
_FULL_FRAMEWORKS = (("torch", "Tensor", ".pytorch"), ("cupy", "ndarray", ".cupy"))


def framework_of(array: Any, name: str) -> Framework:
    if (found := _frameworks.get(type(array))) is None:
        if (found := _by_class(array)) is None:
            return _by_protocol(array, name)  # instances of one class may differ in that
        _frameworks[type(array)] = found
    return found


def is_on_gpu(array: Any) -> bool:
    if hasattr(array, "is_cuda"):
        return bool(array.is_cuda)
    if hasattr(array, "__dlpack_device__"):
        return array.__dlpack_device__()[0] not in (1, 3)  # DLPack's host and pinned memory
    return hasattr(array, "__cuda_array_interface__")


def shape_of(array: Any, name: str) -> Sequence[int]:
    shape: Sequence[int] | None = getattr(array, "shape", None)
    if shape is None:
        return framework_of(array, name).view(array, name, DEFAULT_STREAM).layout.shape
    return shape


def imported_frameworks() -> list[Framework]:
    """Those of PyTorch and CuPy that the user has imported, if supported and with a GPU."""
    return [
        import_module(ours, __name__).FRAMEWORK
        for theirs, _, ours in _FULL_FRAMEWORKS
        if (module := sys.modules.get(theirs))
        and is_supported(theirs)
        and module.cuda.is_available()
    ]


def stream_from(value: object) -> Stream:
    return Stream.at(cuda_object_address(value, "stream"), value)


def _is_instance(array: Any, module: str, class_name: str) -> bool:
    return isinstance(array, getattr(sys.modules.get(module), class_name, ()))


def _by_class(array: Any) -> Framework | None:
    for theirs, class_name, ours in _FULL_FRAMEWORKS:
        if _is_instance(array, theirs, class_name):
            require_supported(theirs)
            module = import_module(ours, __name__)
            SHORTCUTS.update(dict.fromkeys(module.PLAIN_TYPES, module.SHORTCUTS))
            framework: Framework = module.FRAMEWORK
            return framework
    if _is_instance(array, "numpy", "ndarray"):
        return host.FRAMEWORK
    if _is_instance(array, "jax", "Array") or _is_instance(array, "jax.core", "Tracer"):
        return protocols.JAX
    if _is_instance(array, "numba.cuda.cudadrv.devicearray", "DeviceNDArrayBase"):
        return protocols.NUMBA
    return None


def _by_protocol(array: Any, name: str) -> Framework:
    if hasattr(array, "__dlpack__") and hasattr(array, "__dlpack_device__"):
        return protocols.DLPACK
    if hasattr(array, "__cuda_array_interface__"):
        return protocols.ARRAY_INTERFACE
    raise TypeError(
        f"{name} must be an array of PyTorch, CuPy, JAX, Numba or NumPy, or have DLPack or the "
        f"CUDA array interface, but is {'None' if array is None else f'a {type(array).__name__}'}"
    )
