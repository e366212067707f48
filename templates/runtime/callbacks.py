"""Lets cuDNN call Python, and carry Python objects for it."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Callable
from typing import Any

from .library import Library


class Callbacks:
    """Keeps all that cuDNN was handed for good: another thread may be inside an old callback."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._ffi = library.ffi
        self._objects: dict[Any, object] = {}
        self._pointers: dict[int, Any] = {}
        self._setters: set[str] = set()

    def function(
        self, value: Any, c_type: str, adapt: Callable[..., tuple[Any, ...]], setter: str, name: str
    ) -> Any:
        """A C pointer that calls `value` with the arguments that `adapt` has converted."""
        if value is None:
            return self._ffi.NULL
        if isinstance(value, self._ffi.CData):
            return value
        if not callable(value):
            raise TypeError(f"{name} must be callable or None, not {type(value).__name__}")
        if setter not in self._setters:
            self._setters.add(setter)
            atexit.register(self._unregister, setter)

        def call(*arguments: Any) -> None:
            # A collection here could destroy a descriptor, and so re-enter cuDNN's logger.
            collecting = gc.isenabled()
            gc.disable()
            try:
                value(*adapt(*arguments))
            finally:
                if collecting:
                    gc.enable()

        pointer = self._ffi.callback(c_type, call)
        self._objects[pointer] = value
        return pointer

    def context(self, value: object) -> Any:
        """A `void *` that stands for any Python object."""
        if value is None:
            return self._ffi.NULL
        if id(value) not in self._pointers:
            pointer = self._pointers[id(value)] = self._ffi.new_handle(value)
            self._objects[pointer] = value
        return self._pointers[id(value)]

    def lookup(self, pointer: Any) -> Any:
        """The Python object behind a pointer from `function` or `context`, else the pointer."""
        return self._objects.get(pointer, pointer) if pointer else None

    def lines(self, pointer: Any) -> str:
        """Text whose lines each end in a NUL, with an empty line last."""
        lines = []
        while pointer and (line := self._ffi.string(pointer)):
            lines.append(line.decode(errors="replace"))
            pointer += len(line) + 1
        return "\n".join(lines)

    def _unregister(self, setter: str) -> None:
        """Turn the callback off, so that cuDNN never calls into a dead interpreter.

        A C function that ignores its arguments takes its place. Given NULL, cuDNN would print
        what another thread is about to log.
        """
        function = self._library.function(setter)
        idle = self._library.function("cudnnGetVersion")
        kinds = self._ffi.typeof(function).args
        function(*(self._ffi.cast(each, idle if each.kind == "function" else 0) for each in kinds))
