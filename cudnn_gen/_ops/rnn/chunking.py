"""Cuts a call into chunks of a few sizes, so that few graphs serve calls of any shape."""

from __future__ import annotations

from typing import NamedTuple

from .call import Call
from .costs import is_launch_bound
from .settings import STANDARD, Settings

# Chunks of 32 steps take about 5% longer than one call. A persistent algorithm would be through
# them before the host has launched the next.
_MOST_STEPS, _MOST_PERSISTENT_STEPS, _FEWEST_STEPS = 32, 128, 2
_GATE_BYTES, _TRIFLING_GATE_BYTES = 2**25, 2**19  # of a chunk, which bound its buffers
_PERSISTENT_WORKSPACE = 5  # times the standard algorithm's, for each step
_TAIL_SIZES = 4
# A batch shrinks as its sequences end. Fewer than 32 rows take as long, and each size needs graphs.
# So it goes below that only where padding would cost much memory.
_USUAL_ROWS, _FEWEST_ROWS, _MOST_PADDED = 32, 2, 1.75


class Chunk(NamedTuple):
    start: int
    steps: int
    rows: int  # both with their padding


class Cut(NamedTuple):
    chunks: list[Chunk]
    # As large as any chunk of a similar call, so that the buffers keep their size and address.
    largest: Chunk
    is_padded: bool  # whether a sequence can end inside a chunk


def bucket(batch: int) -> int:
    """A power of two up to 8, a multiple of 8 up to 64, and then four sizes to each octave."""
    if batch <= 8:
        return _power_of_two(batch)
    return _rounded_up(batch, max(8, _power_of_two(batch) // 8))


def batches(s: Settings, call: Call) -> set[int]:
    """The rows of the first chunk, and 8 for smaller ones, which have 2, 4 or a multiple of 8."""
    rows = _first_rows(s, call)
    return {rows, min(rows, 8) if call.lengths else rows}


def cut(s: Settings, algorithm: str, call: Call) -> Cut:
    rows, pads_freely = _first_rows(s, call), _pads_freely(s, call)
    longest = call.lengths.longest if call.lengths else call.steps * bool(call.batch)
    size = _steps(s, algorithm, longest, rows) // (1 + call.saves_memory)
    is_padded, step = _is_padded(s, call), max(size // _TAIL_SIZES, 1)

    # A short tail joins the chunk before it, unless a persistent workspace would grow for that.
    extra = step if algorithm == STANDARD or longest <= size + step else 0
    starts, chunks = range(0, max(longest - extra, min(longest, 1)), size), []
    fewest = _USUAL_ROWS
    if call.lengths and longest * min(rows, _USUAL_ROWS) > _MOST_PADDED * call.lengths.total:
        fewest = _FEWEST_ROWS
    for start in starts:
        steps = size if start < starts[-1] else longest - start
        if is_padded and pads_freely:
            steps = min(_rounded_up(steps, step), _power_of_two(longest))
        if call.lengths and rows > fewest:
            rows = _shrunk(rows, max(int(call.lengths.batch_sizes[start]), fewest), pads_freely)
        chunks.append(Chunk(start, steps, rows))
    if not chunks:
        return Cut([], Chunk(0, 1, 1), is_padded)
    largest = min(size + extra, _power_of_two(longest) if pads_freely else longest)
    return Cut(chunks, Chunk(0, largest, chunks[0].rows), is_padded)


def _pads_freely(s: Settings, call: Call) -> bool:
    return is_launch_bound(s, call.batch, tf32=True)


def _is_padded(s: Settings, call: Call) -> bool:
    """Two directions run layer by layer in any case, so padding their tails costs little."""
    return call.is_ragged or (s.bidirectional and _pads_freely(s, call))


def _first_rows(s: Settings, call: Call) -> int:
    # A ReLU's padded row stays finite only with the flags.
    is_bucketed = _pads_freely(s, call) and (s.cell != "relu" or _is_padded(s, call))
    return bucket(call.batch) if is_bucketed else max(call.batch, 1)


def _steps(s: Settings, algorithm: str, longest: int, rows: int) -> int:
    """Of a full chunk."""
    step_bytes = rows * s.gates * s.hidden_size * s.dtype.size
    # cuDNN goes over all the weights once more for each call.
    budget = max(
        _GATE_BYTES, s.gates * s.hidden_size * (s.input_size + s.state_size) * s.dtype.size
    )
    most = min(_MOST_STEPS, budget // step_bytes)
    if algorithm != STANDARD:
        # About the workspace that the standard algorithm would need for all the steps.
        most = max(_power_of_two(longest // 4), _TRIFLING_GATE_BYTES // step_bytes, _MOST_STEPS)
        most = min(most, _MOST_PERSISTENT_STEPS, budget // _PERSISTENT_WORKSPACE // step_bytes)
    return _power_of_two(max(most, _FEWEST_STEPS) + 1) // 2


def _shrunk(rows: int, needed: int, pads_freely: bool) -> int:
    """Sequences that have ended leave the batch."""
    if not pads_freely:
        return min(rows, _rounded_up(needed, 8))
    while needed <= (half := bucket(rows // 2)) < rows:
        rows = half
    return rows


def _rounded_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def _power_of_two(number: int) -> int:
    """At or above it."""
    return 1 << max(number - 1, 0).bit_length()
