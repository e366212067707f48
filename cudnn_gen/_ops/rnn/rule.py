"""Chooses a schedule from a call's sizes alone. docs/rnn.md has the same rule as a table."""

from __future__ import annotations

from ..._adapters import libcuda
from ..._core.dtypes import FLOAT16, FLOAT32
from ..._core.options import Options
from ..._lowering import trust
from .call import DIRECT, Call, Schedule
from .costs import is_launch_bound
from .plans import is_trusted
from .settings import SMALL, STANDARD, STATIC, Settings

FEWEST_REPLAYED = 8  # steps of all layers; fewer launch as fast as the moves around a graph
_FEWEST_STATIC = 8  # steps, to pay for loading the weights onto the chip
_WHOLE_GPU = 108  # multiprocessors; a slice of a GPU holds fewer weights


def by_rule(
    s: Settings, call: Call, options: Options, device: int, *, replays: bool, is_captured: bool
) -> Schedule:
    steps = call.steps * s.num_layers * s.directions
    gains = replays and steps >= FEWEST_REPLAYED and is_launch_bound(s, call.batch, options.tf32)
    if s.algorithm != "auto":
        return Schedule(s.algorithm, gains and s.algorithm == STANDARD)
    algorithm = _algorithm(s, call, device, launches_are_free=gains or is_captured)
    # Chunks overlap the static algorithm's directions, and keep its workspace small.
    is_chunked = gains if algorithm == STANDARD else algorithm == STATIC and s.bidirectional
    if call.saves_memory and (call.is_packed or is_chunked):
        return DIRECT  # which has no buffers
    return Schedule(algorithm, is_chunked)


def _algorithm(s: Settings, call: Call, device: int, launches_are_free: bool) -> str:
    if s.proj_size or s.dtype not in (FLOAT16, FLOAT32):  # cuDNN has no other kernels for them
        return STANDARD
    is_small = trust.trains_small(s.hidden_size, s.gates)
    if not (call.training or launches_are_free):  # wider ones beat launches, but not a graph
        is_small = trust.infers_small(s.hidden_size, s.gates)
    is_small_slow = is_lone(s, call.batch) and call.steps >= 32
    takes_static = call.steps >= _FEWEST_STATIC and call.batch <= _static_batch(s, call, device)
    preferred = [STATIC] * (takes_static and (is_small_slow or not is_small)) + [SMALL] * is_small
    is_chunked = call.is_ragged or call.drops
    return next((a for a in preferred if is_trusted(s, Schedule(a, is_chunked), call)), STANDARD)


def is_lone(s: Settings, batch: int) -> bool:
    """The kernel for small layers gives each sequence one multiprocessor, too little for these."""
    return s.cell == "lstm" and s.hidden_size > 64 and batch <= 2


def _static_batch(s: Settings, call: Call, device: int) -> int:
    """The largest batch at which the static algorithm beats a graph of the standard one."""
    width, is_half = s.hidden_size, s.dtype is FLOAT16
    if width % 32 or width > (1024 if is_half else 512):
        return 0
    capability = libcuda.capability(device)
    if capability == (9, 0) and libcuda.multiprocessors(device) >= _WHOLE_GPU:
        if not is_half:
            batch = 4
        elif s.cell == "lstm":
            batch = 64 if width <= 256 else 32
        else:
            # In a stack, the standard algorithm overlaps the layers.
            is_stack = s.num_layers > 1 and not (call.is_ragged or call.drops or s.bidirectional)
            batch = 2 if width % 128 else 8 if is_stack else 16
        # Two directions of a wider layer do not fit side by side.
        return batch if width <= 512 else batch // s.directions
    # These GPUs are not measured, so they get it only for layers on which PyTorch uses it there.
    is_whole = capability == (7, 0) or (
        capability == (8, 0) and libcuda.multiprocessors(device) >= _WHOLE_GPU
    )
    is_plain = s.num_layers == s.directions == 1 and s.input_size == width and width % 128 == 0
    return 32 if is_whole and is_half and is_plain and s.cell != "gru" else 0
