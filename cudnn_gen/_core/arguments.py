"""Arguments that the public functions share."""

from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

# Of PyTorch, CuPy, JAX, Numba or NumPy, or with DLPack or the CUDA array interface.
Array: TypeAlias = Any
PerAxis: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Padding: TypeAlias = SupportsIndex | str | Sequence[PerAxis]


def outputs(out: Any, names: Sequence[str]) -> tuple[Any, ...]:
    """`out` as one entry for each result. Those that it leaves out are allocated."""
    given = tuple(out) if isinstance(out, (tuple, list)) else (out,)
    if len(given) > len(names):
        raise ValueError(f"out has {len(given)} entries, but the results are {', '.join(names)}")
    return given + (None,) * (len(names) - len(given))
