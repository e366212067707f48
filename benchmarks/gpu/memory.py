"""Whether the process or its GPU memory grows with calls, or with shapes once the cache is full."""

import gc
from collections.abc import Callable, Iterator

import psutil
import torch

import cudnn_gen as cg
from cudnn_gen._runtime.dispatch import CAPACITY

from .harness import check
from .rows import Row


def _megabytes() -> tuple[float, float]:
    gc.collect()
    torch.cuda.synchronize()
    return psutil.Process().memory_info().rss / 2**20, torch.cuda.memory_allocated() / 2**20


def _growth(name: str, call: Callable[[int], object], first: int, count: int) -> Row:
    for index in range(first):
        call(index)
    before = _megabytes()
    for index in range(first, first + count):
        call(index)
    host, gpu = (after - start for start, after in zip(before, _megabytes(), strict=True))
    return {"over": f"{count:,} {name}", "host growth (MB)": host, "GPU growth (MB)": gpu}


def rows() -> Iterator[Row]:
    x, w = torch.randn(8 * 13_000, device="cuda").half(), torch.randn(8, 8, 1, device="cuda").half()

    def conv(length: int) -> torch.Tensor:
        return cg.conv(x[: 8 * length].view(1, 8, length), w)

    check(conv(50), w[:, :, 0].double() @ x[:400].view(8, 50).double(), 4e-3, "conv")
    yield _growth("calls", lambda index: conv(50), 1000, 100_000)
    yield _growth("distinct shapes", lambda index: conv(index + 1), 2 * CAPACITY, 10_000)
