"""Reads the arrays of every framework, none of which is imported before the user has."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from cudnn_bindings._runtime.addresses import cuda_object_address

from . import device_array, jax, numba, numpy, protocols
from .base import DEFAULT_STREAM, FastPathHooks, Framework, PlainArrays, Stream, View
from .imported import FULL_FRAMEWORKS, adapter_of

# By the exact type of an array.
FAST_PATH_HOOKS: dict[type, FastPathHooks] = {}
PLAIN_ARRAYS: dict[type, PlainArrays | None] = {}
_frameworks: dict[type, Framework] = {device_array.DeviceArray: device_array.FRAMEWORK}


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


def view_of(array: Any, name: str) -> View:
    """For a look at an array that nothing is about to be launched on."""
    return framework_of(array, name).view(array, name, DEFAULT_STREAM)


def shape_of(array: Any, name: str) -> Sequence[int]:
    shape: Sequence[int] | None = getattr(array, "shape", None)
    return view_of(array, name).layout.shape if shape is None else shape


def framework_named(name: str) -> Framework:
    """By its `name`, as a pickle has it. This alone imports a framework that the user has not."""
    if module := {"PyTorch": "torch", "CuPy": "cupy"}.get(name):
        import_module(module)
        return adapter_of(module)
    others = (numpy.FRAMEWORK, jax.FRAMEWORK, numba.FRAMEWORK)
    return next((each for each in others if each.name == name), device_array.FRAMEWORK)


def stream_from(value: object) -> Stream:
    return Stream.at(cuda_object_address(value, "stream"), value)


def is_instance(array: Any, module: str, class_name: str) -> bool:
    return isinstance(array, getattr(sys.modules.get(module), class_name, ()))


def _by_class(array: Any) -> Framework | None:
    for module, (class_name, _) in FULL_FRAMEWORKS.items():
        if is_instance(array, module, class_name):
            framework = adapter_of(module)
            if hooks := framework.fast_path_hooks:
                FAST_PATH_HOOKS.update(dict.fromkeys(hooks.types, hooks))
                PLAIN_ARRAYS.update(dict.fromkeys(hooks.types, framework.plain_arrays))
            return framework
    if is_instance(array, "numpy", "ndarray"):
        return numpy.FRAMEWORK
    if is_instance(array, "jax", "Array") or is_instance(array, "jax.core", "Tracer"):
        return jax.FRAMEWORK
    if is_instance(array, "numba.cuda.cudadrv.devicearray", "DeviceNDArrayBase"):
        return numba.FRAMEWORK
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
