"""The element types that operations work on."""

from __future__ import annotations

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
    def compute(self) -> DType:
        """The type in which sums are kept."""
        return FLOAT32 if self.size == 2 else self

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
UINT8 = DType("uint8", 1, DataType.INT8)  # bytes, which cuDNN can copy only as int8
_FLOATS = {each.name: each for each in (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)}


def array_type(dtype: object, argument: str) -> DType:
    """The type of an operation's array. Only cuDNN's reserve space may hold bytes."""
    if argument == "reserve" and _name(dtype) == UINT8.name:
        return UINT8
    return float_type(dtype, argument)


def float_type(dtype: object, argument: str) -> DType:
    """The type for a name, or for any framework's dtype."""
    if (name := _name(dtype)) in _FLOATS:
        return _FLOATS[name]
    if "complex" in name:
        raise TypeError(
            f"{argument} is {name}, and cuDNN has no complex arithmetic. Work on the real and "
            "imaginary parts: with f the real operation, f(a + bi, c + di) is "
            "f(a, c) - f(b, d) + (f(a, d) + f(b, c))i for a convolution."
        )
    raise TypeError(f"{argument} is {name}; convert it to one of {', '.join(_FLOATS)}")


def _name(dtype: object) -> str:
    name = getattr(dtype, "__name__", None) or getattr(dtype, "name", None) or str(dtype)
    return name.removeprefix("torch.")
