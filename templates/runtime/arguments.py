"""Checks a wrapper's arguments and turns them into what cffi takes."""

from __future__ import annotations

import enum
import sys
from collections.abc import Iterable, Sized
from numbers import Integral
from typing import Any, TypeVar

from . import addresses, scalars
from .descriptor import Descriptor
from .enums import Enum, Flag
from .errors import VersionError
from .library import Library

D = TypeVar("D", bound=Descriptor)

_ANY = sys.maxsize
_REALS = ("float", "double")


def _type_name(kind: type) -> str:
    """Tells apart the same class of two majors: `v8.TensorDescriptor`."""
    major = kind.__module__.split(".")[-2:-1] if issubclass(kind, (Descriptor, Enum)) else []
    return ".".join([*major, kind.__name__])


class Arguments:
    """Each method takes the argument first and, for its errors, the argument's name last."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._ffi = library.ffi

    def descriptor(self, value: Any, kind: type[Descriptor], name: str) -> Any:
        if isinstance(value, kind) and (pointer := value._ptr) is not None:
            return pointer
        raise _descriptor_error(value, kind, name)

    def optional_descriptor(self, value: Any, kind: type[Descriptor], name: str) -> Any:
        return self._ffi.NULL if value is None else self.descriptor(value, kind, name)

    def checked(self, value: Any, kind: type[D], name: str) -> D:
        """The descriptor itself, once it is known to be open and of the right kind."""
        if isinstance(value, kind) and value._ptr is not None:
            return value
        raise _descriptor_error(value, kind, name)

    def instance(self, value: Any, kind: type, name: str) -> Any:
        if not isinstance(value, kind):
            raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
        return value

    integer = staticmethod(scalars.integer)

    def enum(self, value: Any, kind: type[Enum | Flag], name: str) -> int:
        if type(value) is kind:
            if value._refusal is None:
                return value
            raise VersionError(value._refusal)
        if isinstance(value, (enum.Enum, bool)) or not isinstance(value, Integral):
            raise TypeError(
                f"{name} must be a {_type_name(kind)}, not {value!r} ({_type_name(type(value))})"
            )
        return int(value)

    def device(
        self, value: Any, name: str, *, written: bool = False, nullable: bool = False
    ) -> Any:
        if type(value) is int and 0 < value < 2**64:
            return self._ffi.cast("void *", value)
        if value is None:
            if nullable:
                return self._ffi.NULL
            raise TypeError(f"{name} must be a device array or an address, not None")
        return self._ffi.cast("void *", addresses.device_address(value, name, written=written))

    def cuda_object(self, value: Any, name: str) -> Any:
        return self._ffi.cast("void *", addresses.cuda_object_address(value, name))

    def host_buffer(self, value: Any, name: str, *, written: bool = False) -> Any:
        try:
            return self._ffi.from_buffer(value, require_writable=written)
        except (TypeError, ValueError, BufferError):
            need = "a writable" if written else "a"
            raise TypeError(
                f"{name} must be {need} contiguous host buffer, such as a bytearray"
            ) from None

    def scale(self, value: Any, data_type: Enum, name: str) -> Any:
        """A blending factor: a double for double data, else a float."""
        scalars.require_number(value, name)
        return self._ffi.new("double *" if data_type._name_ == "DOUBLE" else "float *", value)

    def element(self, value: Any, data_type: Enum, name: str, *, nullable: bool = False) -> Any:
        """One value of the data's own type."""
        if value is None and nullable:
            return self._ffi.NULL
        return self._ffi.new("char[]", scalars.pack_element(value, data_type, name))

    def array(
        self, values: Any, c_type: str, name: str, *, at_least: int = 0, at_most: int = _ANY
    ) -> Any:
        """A host array of numbers, of a length that is safe for cuDNN to read."""
        items = self._items(values, name, at_least, at_most)
        element = self._ffi.typeof(c_type)
        try:
            if element.kind == "primitive" and element.cname not in _REALS:
                items = [e if type(e) is int else scalars.integer(e, "each") for e in items]
            return self._ffi.new(f"{c_type}[]", items)
        except (TypeError, OverflowError) as error:
            raise type(error)(f"{name} must hold values of C type {c_type}: {error}") from None

    def enum_array(
        self,
        values: Any,
        c_type: str,
        kind: type[Enum],
        name: str,
        *,
        at_least: int = 0,
        at_most: int = _ANY,
    ) -> Any:
        self._library.load()  # only then do members know whether they are refused
        items = self._items(values, name, at_least, at_most)
        return self.array([self.enum(item, kind, name) for item in items], c_type, name)

    def descriptor_array(
        self,
        values: Any,
        kind: type[Descriptor],
        name: str,
        *,
        at_least: int = 0,
        at_most: int = _ANY,
    ) -> list[Any]:
        """A list, which cffi copies: its pointers keep the objects alive through the call."""
        items = self._items(values, name, at_least, at_most)
        return [self.descriptor(item, kind, f"{name}[{index}]") for index, item in enumerate(items)]

    def common_length(self, **arrays: Sized) -> int:
        lengths = {len(array) for array in arrays.values()}
        if len(lengths) > 1:
            found = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
            raise ValueError(f"{' and '.join(arrays)} must be equally long, but {found}")
        return lengths.pop()

    def room(self, c_type: str, capacity: Any, name: str) -> Any:
        """A zeroed array for cuDNN to fill, whose capacity the caller has chosen."""
        return self._ffi.new(f"{c_type}[]", self.capacity(capacity, name))

    def capacity(self, capacity: Any, name: str) -> int:
        if type(capacity) is not int and not isinstance(capacity, Integral):
            raise TypeError(f"{name} must be an int, not {type(capacity).__name__}")
        if not 0 <= int(capacity) < 2**31:
            raise OverflowError(f"{name} is {capacity}, which is no possible length")
        return int(capacity)

    def _items(self, values: Any, name: str, at_least: int, at_most: int) -> list[Any]:
        if type(values) is not list:
            if hasattr(values, "__cuda_array_interface__"):
                raise TypeError(f"{name} is read on the host; pass a list, not a device array")
            values = values.tolist() if hasattr(values, "tolist") else values
            if isinstance(values, (str, bytes, set, dict)) or not isinstance(values, Iterable):
                raise TypeError(f"{name} must be a sequence, not {type(values).__name__}")
            values = list(values)
        if len(values) < at_least:
            raise ValueError(f"{name} has {len(values)} items, but cuDNN reads {at_least}")
        if len(values) > at_most:
            raise ValueError(f"{name} has {len(values)} items, but cuDNN takes at most {at_most}")
        return values  # type: ignore[no-any-return]


def _descriptor_error(value: object, kind: type[Descriptor], name: str) -> Exception:
    if isinstance(value, kind):
        return ValueError(f"{name} is a closed {kind.__name__}; make a new one")
    return TypeError(f"{name} must be a {_type_name(kind)}, not {_type_name(type(value))}")
