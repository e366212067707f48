"""Turns what cuDNN wrote into Python values."""

from __future__ import annotations

from typing import Any

from . import scalars
from .enums import Enum
from .library import Library


class Results:
    def __init__(self, library: Library) -> None:
        self._ffi = library.ffi

    def address(self, pointer: Any) -> int:
        return int(self._ffi.cast("uintptr_t", pointer))

    def text(self, pointer: Any) -> str:
        return str(self._ffi.string(pointer).decode(errors="replace")) if pointer else ""

    def items(self, array: Any, count: int) -> list[Any]:
        """The items that were written. cuDNN may report more than there was room for."""
        return list(array[0 : max(0, min(count, len(array)))])

    def element_room(self) -> Any:
        return self._ffi.new("char[]", scalars.ELEMENT_BYTES)

    def element(self, room: Any, data_type: Enum) -> float:
        return scalars.unpack_element(self._ffi.buffer(room)[:], data_type)
