"""Timers and checks that the benchmarks share. Times are in microseconds."""

import gc
import statistics
import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import torch

from .rows import Row, WrongResult

Call = Callable[[], Any]
ROUNDS = 5
_ROUND_SECONDS = 0.01
_GRAPH_REPEATS = 10


def check(actual: Any, expected: Any, tolerance: float, what: str) -> None:
    """Raise unless the largest error is within `tolerance` of the largest value."""
    actual, expected = torch.as_tensor(actual).to(expected.device).double(), expected.double()
    error = ((actual - expected).abs().max() / expected.abs().max()).item()
    if not error <= tolerance:
        raise WrongResult(f"{what} is wrong: off by {error:.2g} of its range")


def _seconds(call: Call, repeats: int, *, waits: bool) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    if waits:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def _medians(
    calls: Mapping[str, Call], repeats: Mapping[str, int], count: int, *, waits: bool
) -> Row:
    """The contenders take turns, so that a drift in clocks or load hits them alike."""
    rounds = [
        {name: _seconds(call, repeats[name], waits=waits) for name, call in calls.items()}
        for _ in range(count)
    ]
    return {name: 1e6 * statistics.median(each[name] for each in rounds) for name in calls}


def wall_times(calls: Mapping[str, Call], rounds: int = ROUNDS) -> Row:
    """For each of a series of calls, until the GPU has finished."""
    repeats = {}
    for name, call in calls.items():
        call()
        repeats[name] = max(2, int(_ROUND_SECONDS / _seconds(call, 2, waits=True)))
    return _medians(calls, repeats, rounds, waits=True)


def host_times(calls: Mapping[str, Call]) -> Row:
    """Of the calls alone, few enough that CUDA's launch queue never fills."""
    for call in calls.values():
        _seconds(call, 100, waits=True)
    return _medians(calls, dict.fromkeys(calls, 400), ROUNDS, waits=False)


def graph_of(call: Call, repeats: int = _GRAPH_REPEATS) -> Call:
    """Some calls in a row, as one of PyTorch's CUDA graphs."""
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(_side_stream()):
        call()
        graph.capture_begin()
        for _ in range(repeats):
            call()
        graph.capture_end()
    torch.cuda.synchronize()
    return graph.replay


def both_directions(function: Callable[..., Any], arrays: list[Any], dy: Any) -> tuple[Call, Call]:
    """PyTorch's training call, and its backward pass alone. Each gives a sequence of tensors."""
    torch.cuda.synchronize()
    with torch.cuda.stream(_side_stream()):  # a backward pass runs where its forward pass did
        leaves = [each.detach().requires_grad_() for each in arrays]
        y = function(*leaves)
    torch.cuda.synchronize()
    return lambda: [function(*leaves)], lambda: torch.autograd.grad(y, leaves, dy, True)


@cache
def _side_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


def replay_times(graphs: Mapping[str, Call]) -> Row:
    """For one call in each graph. Replaying leaves the host out, so this is the GPU's time."""
    row = {name: total / _GRAPH_REPEATS for name, total in wall_times(graphs).items()}
    torch.cuda.empty_cache()  # the pools of earlier graphs
    return row


def peak_bytes(call: Call) -> int:
    """What a call needs from PyTorch's allocator, beyond what is in use before it."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return int(torch.cuda.max_memory_allocated() - before)


def held_bytes() -> int:
    """What is allocated, and the rest of each CUDA graph's pool, which nothing else can use."""
    torch.cuda.synchronize()
    gc.collect()
    torch.cuda.empty_cache()  # the pools of dead graphs
    return sum(
        segment["total_size" if any(segment["segment_pool_id"]) else "allocated_size"]
        for segment in torch.cuda.memory_snapshot()
    )


def channels_last(*shape: int, dtype: torch.dtype = torch.float16) -> torch.Tensor:
    values = torch.randn(shape, device="cuda", dtype=dtype)
    return values.contiguous(memory_format=torch.channels_last)
