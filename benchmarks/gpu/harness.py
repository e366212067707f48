"""Timers and checks that the benchmarks share. Times are in microseconds."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch

Call = Callable[[], Any]
Row = dict[str, Any]
ROUNDS = 5
_ROUND_SECONDS = 0.01


def check(actual: Any, expected: Any, tolerance: float, what: str) -> None:
    """Stop unless the largest error is within `tolerance` of the largest value."""
    actual, expected = torch.as_tensor(actual).double(), expected.double()
    error = ((actual - expected).abs().max() / expected.abs().max()).item()
    if not error <= tolerance:
        raise SystemExit(f"{what} is wrong: off by {error:.2g} of its range")


def _seconds(call: Call, repeats: int, *, waits: bool) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    if waits:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def _medians(calls: Mapping[str, Call], repeats: Mapping[str, int], *, waits: bool) -> Row:
    """The contenders take turns, so that a drift in clocks or load hits them alike."""
    rounds = [
        {name: _seconds(call, repeats[name], waits=waits) for name, call in calls.items()}
        for _ in range(ROUNDS)
    ]
    return {name: 1e6 * statistics.median(each[name] for each in rounds) for name in calls}


def wall_times(calls: Mapping[str, Call]) -> Row:
    """For each of a series of calls, until the GPU has finished."""
    repeats = {}
    for name, call in calls.items():
        call()
        repeats[name] = max(2, int(_ROUND_SECONDS / _seconds(call, 2, waits=True)))
    return _medians(calls, repeats, waits=True)


def host_times(calls: Mapping[str, Call]) -> Row:
    """Of the calls alone, few enough that CUDA's launch queue never fills."""
    for call in calls.values():
        _seconds(call, 100, waits=True)
    return _medians(calls, dict.fromkeys(calls, 400), waits=False)


def torch_graph(call: Call, repeats: int = 1) -> Call:
    """The calls as one of PyTorch's CUDA graphs."""
    call()
    torch.cuda.synchronize()
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        call()
        graph.capture_begin()
        for _ in range(repeats):
            call()
        graph.capture_end()
    return graph.replay


def gpu_times(calls: Mapping[str, Call], repeats: int = 10) -> Row:
    """Replayed from a CUDA graph, which leaves the host out."""
    times = wall_times({name: torch_graph(call, repeats) for name, call in calls.items()})
    return {name: total / repeats for name, total in times.items()}


def peak_bytes(call: Call) -> int:
    """What a call needs from PyTorch's allocator, beyond what is in use before it."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return int(torch.cuda.max_memory_allocated() - before)


def ratios(rows: Iterable[Row], over: str, under: str) -> list[float]:
    return [row[over] / row[under] for row in rows]
