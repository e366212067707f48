"""Cuts a call into chunks of a few sizes, so that few graphs serve calls of any shape."""

from __future__ import annotations

from typing import NamedTuple

from .call import Call
from .costs import is_launch_bound
from .settings import STANDARD, Settings

# Chunks of 32 steps take about 5% longer than one call. A persistent algorithm is through them
# before the host has launched the next.
_MOST_STEPS, _MOST_PERSISTENT_STEPS, _FEWEST_STEPS = 32, 128, 8
_GATE_BYTES = 2**25  # of a chunk, which bounds its buffers
_PERSISTENT_WORKSPACE = 5  # times the standard algorithm's, for each step
_TAIL_SIZES = 4
_FEWEST_ROWS = 32  # to shrink a batch to; fewer take as long


class Chunk(NamedTuple):
    start: int
    steps: int
    rows: int  # both with their padding


def bucket(batch: int) -> int:
    """A power of two up to 8, a multiple of 8 up to 64, and then four sizes to each octave."""
    if batch <= 8:
        return 1 << max(batch - 1, 0).bit_length()
    return _rounded_up(batch, max(8, 1 << (batch - 1).bit_length() - 3))


def _rounded_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def cut(s: Settings, algorithm: str, call: Call) -> tuple[list[Chunk], Chunk]:
    """The chunks, and one that is as large as any of a similar call.

    Buffers of that size keep their address when the lengths change.
    """
    pads_freely = is_launch_bound(s, call.batch, tf32=True)
    if pads_freely and (call.is_ragged or s.cell != "relu"):  # which needs flags in a padded row
        rows = bucket(call.batch)
    else:
        rows = max(call.batch, 1)
    budget, most = _GATE_BYTES, _MOST_STEPS
    if algorithm != STANDARD:
        budget, most = _GATE_BYTES // _PERSISTENT_WORKSPACE, _MOST_PERSISTENT_STEPS
    fitting = budget // (rows * s.gates * s.hidden_size * s.dtype.size)
    size = min(most, 1 << max(fitting, _FEWEST_STEPS).bit_length() - 1)

    longest = call.lengths.longest if call.lengths else call.steps * bool(call.batch)
    chunks = []
    for start in range(0, longest, size):
        steps = min(size, longest - start)
        if call.is_ragged:
            steps = _rounded_up(steps, size // _TAIL_SIZES)
        if call.lengths and rows > _FEWEST_ROWS:
            rows = _shrunk(rows, int(call.lengths.batch_sizes[start]), pads_freely)
        chunks.append(Chunk(start, steps, rows))
    if not chunks:
        return [], Chunk(0, 1, 1)
    largest = min(size, 1 << (chunks[0].steps - 1).bit_length())
    return chunks, Chunk(0, largest, chunks[0].rows)


def _shrunk(rows: int, needed: int, pads_freely: bool) -> int:
    """Sequences that have ended leave the batch."""
    needed = max(needed, _FEWEST_ROWS)
    if not pads_freely:
        return min(rows, _rounded_up(needed, 8))
    while needed <= (half := bucket(rows // 2)) < rows:
        rows = half
    return rows
