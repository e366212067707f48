"""Lengths, labels and seeds, which may be on the host or on the GPU."""

from __future__ import annotations

import secrets
from functools import cache
from numbers import Integral
from typing import Any

from .._adapters import is_on_gpu
from .._core.arguments import Array
from .._core.dtypes import INT32, INT64
from .._core.layout import Layout, dense
from .._core.scalars import Number
from .._lowering import elementwise
from .._lowering.builder import Builder
from .._runtime.tracing import Traced

INTEGERS = (INT32, INT64)
# The seed that a call has used, as 32-bit integers since JAX may have no wider ones. Its second
# half is zero, which is the offset into the stream that cuDNN wants.
SEED = dense([8], INT32)


def integers(given: Any, name: str, most: int | None = None) -> Array | None:
    """An array on the GPU as it is. One on the host, or a list, as a checked NumPy array."""
    if given is None or is_on_gpu(given) or isinstance(given, Traced):
        return given
    import numpy as np

    try:
        values = np.asarray(given)
    except ValueError:
        raise ValueError(f"{name} has rows of unequal length; pad them, or join them") from None
    if values.size and values.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {values.dtype}")
    if most is not None and values.size and not 0 <= values.min() <= values.max() <= most:
        raise ValueError(
            f"{name} must be from 0 to {most}, but goes from {values.min()} to {values.max()}"
        )
    return values.astype(np.int64)


def split_seed(seed: Any) -> tuple[Any, Array | None]:
    """The number and the array, of which at most one is not None."""
    return (None, seed) if is_on_gpu(seed) else (seed, None)


def seed_number(value: Any, name: str) -> int | None:
    """As an operation's scalar."""
    if value is not None and not isinstance(value, Integral):
        raise TypeError(f"{name} must be an int, None or a GPU array of one int, not {value!r}")
    return value if value is None else (int(value) + 2**63) % 2**64 - 2**63


def require_seed(array: Layout | None) -> None:
    if array and array.size != 1:
        raise ValueError(f"seed has the shape {array.shape}, but needs one element")


def draw_seed(b: Builder, target: Layout, number: Number | None, array: Layout | None) -> None:
    """With neither a number nor an array, each launch gets a new one."""
    is_fresh = number is None and array is None
    value = _own_seed() if number is None else number
    elementwise.draw_seed(b, target, array, value, is_fresh=is_fresh)


@cache
def _own_seed() -> int:
    return secrets.randbits(63)
