"""A `void *` whose meaning an enum argument decides, as in the fused-ops parameter packs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from .arguments import Arguments
from .descriptor import Descriptor
from .enums import Enum
from .library import Library

DEVICE = "device"
# A descriptor class, an enum class, the C type of a number, or DEVICE.
Kind: TypeAlias = type[Descriptor] | type[Enum] | str


class Labelled:
    def __init__(self, library: Library, kinds: Mapping[int, Kind]) -> None:
        self._ffi = library.ffi
        self._arguments = Arguments(library)
        self._kinds = kinds

    def argument(self, label: int, value: Any, name: str) -> Any:
        kind = self._kind(label)
        if kind == DEVICE:
            return self._arguments.device(value, name, nullable=True)
        if isinstance(kind, str):
            return self._arguments.array([value], kind, name)
        if issubclass(kind, Enum):
            return self._ffi.new("int *", self._arguments.enum(value, kind, name))
        return self._arguments.optional_descriptor(value, kind, name)

    def room(self, label: int) -> Any:
        """What cuDNN fills: a new descriptor, or a cffi cell."""
        kind = self._kind(label)
        if isinstance(kind, str):
            return self._ffi.new("uintptr_t *" if kind == DEVICE else f"{kind} *")
        return self._ffi.new("int *") if issubclass(kind, Enum) else kind()

    def pointer(self, room: Any) -> Any:
        return room._ptr if isinstance(room, Descriptor) else room

    def result(self, label: int, room: Any) -> Any:
        kind = self._kind(label)
        if isinstance(kind, str):
            return room[0]
        return kind._from_c(room[0]) if issubclass(kind, Enum) else room

    def _kind(self, label: int) -> Kind:
        if label not in self._kinds:
            raise ValueError(
                f"the type of the value for {label!r} is not known; "
                "add it to an overlay and regenerate, or call through `lib`"
            )
        return self._kinds[label]
