"""The frameworks with an allocator and a current stream, once the user has imported them."""

from __future__ import annotations

import sys
from importlib import import_module

from .base import Framework
from .versions import is_supported

# By their module: the class of their arrays, and their adapter.
FULL_FRAMEWORKS = {"torch": ("Tensor", ".pytorch"), "cupy": ("ndarray", ".cupy")}


def adapter_of(module: str) -> Framework:
    framework: Framework = import_module(FULL_FRAMEWORKS[module][1], __package__).FRAMEWORK
    return framework


def imported_frameworks() -> list[Framework]:
    """Those that are supported and have a GPU."""
    return [
        adapter_of(name)
        for name in FULL_FRAMEWORKS
        if (module := sys.modules.get(name)) and is_supported(name) and module.cuda.is_available()
    ]
