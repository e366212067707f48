"""The lengths of a batch's sequences, where the host knows them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

from ..._core.layout import MAX_ELEMENTS


class Lengths:
    """Rows are run longest first, so that those which still have steps are the first few."""

    def __init__(self, values: Any) -> None:
        """From an int32 array that has been checked."""
        self._bytes = values.tobytes()
        self.batch = len(values)
        self.is_sorted = bool((values[1:] <= values[:-1]).all())
        self._order = None if self.is_sorted else (-values).argsort(kind="stable")
        self.descending = values if self.is_sorted else values[self._order]
        self.longest = int(self.descending[0]) if self.batch else 0
        self.shortest = int(self.descending[-1]) if self.batch else 0
        self.total = int(values.sum(dtype="int64"))

    @classmethod
    def checked(cls, given: Sequence[Any]) -> Lengths:
        import numpy as np

        are_whole = all(issubclass(kind, Integral) for kind in set(map(type, given)))
        if not are_whole or min(given, default=0) < 0:
            raise ValueError(f"lengths must be whole numbers from 0 up, not {list(given)[:20]}")
        if max(given, default=0) > MAX_ELEMENTS:
            raise ValueError(f"lengths go up to {max(given)}, which is more steps than x has")
        return cls(np.array(given, np.int32))

    @classmethod
    def of_batch_sizes(cls, sizes: Sequence[int]) -> Lengths:
        """From the number of sequences that reach each step."""
        import numpy as np

        return cls(np.bincount(sizes)[:0:-1].cumsum()[::-1].astype(np.int32))

    @cached_property
    def batch_sizes(self) -> Any:
        """The number of sequences that reach each step."""
        import numpy as np

        return np.bincount(self.descending)[:0:-1].cumsum()[::-1]

    @cached_property
    def table(self) -> bytes:
        """As int32: the descending lengths, where each step starts if packed, and the order."""
        offsets = self.batch_sizes.cumsum() - self.batch_sizes
        parts = (self.descending, offsets, self._order)
        return b"".join([each.astype("int32").tobytes() for each in parts if each is not None])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lengths) and self._bytes == other._bytes

    def __hash__(self) -> int:
        return hash(self._bytes)
