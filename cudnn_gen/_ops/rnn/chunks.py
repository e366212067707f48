"""Cuts a long sequence into chunks of steps, which cuDNN runs one after another.

A persistent algorithm's workspace grows with the sequence, to twice the standard one's memory at
a hundred steps. In chunks it needs about the same, at the price of a few launches.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

_STEP_MULTIPLE = 8  # keeps each chunk of a 16-bit array 16-byte aligned
_MOST_CHUNKS = 8
_ALLOWANCE = 0.09  # of the standard algorithm's memory


class Sizes(NamedTuple):
    workspace: int
    reserve: int


def chunk_length(
    steps: int, sizes: Callable[[int], Sizes], standard: Sizes, other_bytes: int
) -> int:
    """The longest chunk whose workspace is about the standard algorithm's for all the steps."""
    budget = standard.workspace + _ALLOWANCE * (sum(standard) + other_bytes)
    length = steps
    for count in range(2, _MOST_CHUNKS + 1):
        if sizes(length).workspace <= budget:
            break
        length = min(steps, -(-steps // (count * _STEP_MULTIPLE)) * _STEP_MULTIPLE)
    return length
