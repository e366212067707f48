"""The element types that operations work on."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from cudnn_bindings.v9 import DataType


@dataclass(frozen=True, eq=False)
class DType:
    name: str
    size: int
    cudnn: DataType

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name.upper()

    @property
    def is_float(self) -> bool:
        return self in FLOATS

    @property
    def compute(self) -> DType:
        """The type in which sums are kept."""
        return FLOAT32 if self.size == 2 else self

    @property
    def real(self) -> DType:
        """The type of a complex number's parts, and otherwise this one."""
        return {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}.get(self, self)

    def numpy(self) -> Any:
        import numpy as np

        if self is not BFLOAT16:
            return np.dtype(self.name)
        try:
            import ml_dtypes
        except ImportError:
            raise ImportError("bfloat16 outside PyTorch needs `pip install ml_dtypes`") from None
        return np.dtype(ml_dtypes.bfloat16)


FLOAT16 = DType("float16", 2, DataType.HALF)
BFLOAT16 = DType("bfloat16", 2, DataType.BFLOAT16)
FLOAT32 = DType("float32", 4, DataType.FLOAT)
FLOAT64 = DType("float64", 8, DataType.DOUBLE)
INT8 = DType("int8", 1, DataType.INT8)
UINT8 = DType("uint8", 1, DataType.UINT8)
INT32 = DType("int32", 4, DataType.INT32)
INT64 = DType("int64", 8, DataType.INT64)
BOOL = DType("bool", 1, DataType.INT8)  # the frameworks give each flag a byte, which is 0 or 1
# cuDNN is told only of their parts.
COMPLEX64 = DType("complex64", 8, DataType.FLOAT)
COMPLEX128 = DType("complex128", 16, DataType.DOUBLE)

FLOATS = (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)
EVERY_DTYPE = (*FLOATS, INT8, UINT8, INT32, INT64, BOOL)  # that kernels read
COMPLEX = (COMPLEX64, COMPLEX128)
_BY_NAME = {each.name: each for each in (*EVERY_DTYPE, *COMPLEX)}


def element_type(dtype: object, argument: str) -> DType:
    """The type for a name, or for any framework's dtype."""
    name = getattr(dtype, "__name__", None) or getattr(dtype, "name", None) or str(dtype)
    name = name.removeprefix("torch.")
    if name in _BY_NAME:
        return _BY_NAME[name]
    cure = ", or to int32 if it holds lengths or indices" * ("int" in name)
    raise TypeError(_wrong_type(argument, name, FLOATS) + cure)


def require_dtype(dtype: DType, argument: str, allowed: Collection[DType] = FLOATS) -> DType:
    if dtype not in allowed:
        raise TypeError(_wrong_type(argument, dtype.name, allowed))
    return dtype


def _wrong_type(argument: str, name: str, allowed: Collection[DType]) -> str:
    words = f"{argument} is {name}; convert it to one of {', '.join(map(str, allowed))}"
    if "complex" in name:
        words += ". Only the convolutions take complex arrays, as complex64 or complex128"
    return words
