"""Types that the public signatures share."""

from collections.abc import Sequence
from typing import Any, TypeAlias

Array: TypeAlias = (
    Any  # of PyTorch, CuPy, JAX, Numba or NumPy, or with DLPack or the CUDA interface
)
PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | str | Sequence[int | Sequence[int]]


def outputs(out: Any, names: Sequence[str]) -> tuple[Any, ...]:
    """`out` as one entry for each result. Those that it leaves out are allocated."""
    given = tuple(out) if isinstance(out, (tuple, list)) else (out,)
    if len(given) > len(names):
        raise ValueError(f"out has {len(given)} entries, but the results are {', '.join(names)}")
    return given + (None,) * (len(names) - len(given))
