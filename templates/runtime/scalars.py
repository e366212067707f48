"""Host scalars: integers, and those whose C type is decided by a `DataType`."""

from __future__ import annotations

import operator
import struct
from numbers import Real
from typing import Any

from _cffi_backend import FFI

from .enums import Enum

ELEMENT_BYTES = 16  # room for one element of any data type

_STRUCT_FORMATS = {
    "FLOAT": "f",
    "DOUBLE": "d",
    "HALF": "e",
    "INT8": "b",
    "INT8x4": "b",
    "INT8x32": "b",
    "UINT8": "B",
    "UINT8x4": "B",
    "INT32": "i",
    "UINT32": "I",
    "INT64": "q",
    "BYTE_BOOLEAN": "?",
}
_BFLOAT16_NAN = 0x7FC0


def integer(value: Any, name: str) -> Any:
    """`value` for a C integer. cffi would truncate whatever has `__int__`, as NumPy's floats do."""
    try:
        return operator.index(value)
    except TypeError:
        if isinstance(value, FFI.CData):  # cffi tells its own floats from its integers
            return value
        # NumPy's bools, and some frameworks' arrays of one integer, have no `__index__`.
        kind = getattr(getattr(value, "dtype", None), "kind", None)
        if kind in ("b", "i", "u") and value.shape == ():
            return int(value)
        raise TypeError(f"{name} must be an int, not {type(value).__name__}") from None


def require_number(value: Any, name: str) -> None:
    if not isinstance(value, (float, int, Real)):
        raise TypeError(f"{name} must be a Python number, not {type(value).__name__}")


def pack_element(value: Any, data_type: Enum, name: str) -> bytes:
    """One element of `data_type`, padded to ELEMENT_BYTES."""
    require_number(value, name)
    try:
        if data_type.name == "BFLOAT16":
            packed = struct.pack("H", _bfloat16_bits(value))
        elif (code := _STRUCT_FORMATS.get(data_type.name)) is not None:
            whole = code not in "efd" and value == int(value)
            packed = struct.pack(f"={code}", int(value) if whole else value)
        elif value == 0:
            packed = b""
        else:
            raise ValueError(f"{name} can only be 0 for {data_type!r}; use `lib` for raw bits")
    except (struct.error, OverflowError):
        raise OverflowError(f"{name} is {value}, which does not fit {data_type!r}") from None
    return packed.ljust(ELEMENT_BYTES, b"\0")


def unpack_element(packed: bytes, data_type: Enum) -> float:
    """The inverse of `pack_element`. A type that Python cannot read gives its raw bits."""
    if data_type.name == "BFLOAT16":
        return float(struct.unpack("<f", b"\0\0" + packed[:2])[0])
    value: float = struct.unpack_from(_STRUCT_FORMATS.get(data_type.name, "Q"), packed)[0]
    return value


def _bfloat16_bits(value: float) -> int:
    if value != value:
        return _BFLOAT16_NAN
    bits: int = struct.unpack("=I", struct.pack("=f", value))[0]
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16  # round to nearest, ties to even
