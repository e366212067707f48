"""Checks our run of a job against PyTorch's, and makes a row of the two."""

import numpy as np

from ..rows import Row, WrongResult
from .catalogue import Job
from .worker import Run

# At every batch, our time so far should be at most so many times PyTorch's, plus so many seconds.
FACTOR, GRACE = 1.1, 0.3
_WINDOW = 10


def _error(job: Job, ours: Run, theirs: Run) -> float:
    if not job.trains:
        pairs = zip(ours.values, theirs.values, strict=True)
        return float(np.max([abs(a - b).max() / abs(b).max() for a, b in pairs]))
    # Rounding makes two trainings drift apart, so after the first loss means are compared.
    starts = [0, *range(1, len(theirs.values), _WINDOW)]
    actual, expected = (np.add.reduceat(np.array(run.values), starts) for run in (ours, theirs))
    return float(np.max(abs(actual / expected - 1)))


def compare(job: Job, ours: Run, theirs: Run) -> Row:
    if not (error := _error(job, ours, theirs)) <= job.tolerance:
        raise WrongResult(f"the {'losses' if job.trains else 'outputs'} are off by {error:.2g}")
    margins = FACTOR * np.array(theirs.seconds_so_far) + GRACE - np.array(ours.seconds_so_far)
    return {
        "batches": len(margins),
        "torch": theirs.seconds,
        "ours": ours.seconds,
        "least margin (s)": float(margins.min()),
        "at batch": int(margins.argmin()) + 1,
        "torch's first batch (s)": theirs.seconds_so_far[0],
        "our first batch (s)": ours.seconds_so_far[0],
        "torch's peak (MB)": theirs.allocated / 2**20,
        "peak memory": ours.allocated / theirs.allocated,
        "peak reserved": ours.reserved / theirs.reserved,
        "error (%)": 100 * error,
        "torch, so far": [round(each, 4) for each in theirs.seconds_so_far],
        "ours, so far": [round(each, 4) for each in ours.seconds_so_far],
    }
