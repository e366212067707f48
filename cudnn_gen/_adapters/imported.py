"""The frameworks with an allocator and a current stream, once the user has imported them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from .base import Framework, T
from .versions import is_supported, require_supported

# By their module: the class of their arrays, and their adapter.
FULL_FRAMEWORKS = {"torch": ("Tensor", ".pytorch"), "cupy": ("ndarray", ".cupy")}


def adapter_of(module: str) -> Framework:
    require_supported(module)
    framework: Framework = import_module(FULL_FRAMEWORKS[module][1], __package__).FRAMEWORK
    return framework


def imported_frameworks() -> list[Framework]:
    """Those that are supported and have a GPU."""
    # Importing it again waits for a thread that has not finished doing so.
    modules = {name: import_module(name) for name in FULL_FRAMEWORKS if sys.modules.get(name)}
    return [
        adapter_of(name)
        for name, module in modules.items()
        if is_supported(name) and module.cuda.is_available()
    ]


_untraced_call: Callable[..., Any] | None = None


def untraced(function: Callable[..., T], *arguments: Any) -> T:
    """Call it with torch.compile off, which would trace each function of ours, and some wrongly."""
    global _untraced_call
    if "torch._dynamo" not in sys.modules:
        return function(*arguments)
    if _untraced_call is None:
        _untraced_call = sys.modules["torch"].compiler.disable(_call)
    result: T = _untraced_call(function, arguments)
    return result


def _call(function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    return function(*arguments)
