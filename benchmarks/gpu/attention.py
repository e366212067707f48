"""Attention: the GPU's time in both directions, and first calls in a new process."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

import cudnn_gen as cg

from . import frontend
from .harness import Call, both_directions, check, graph_of, replay_times
from .rows import Row, attempt

# Batch, heads, heads of the keys, steps, size, and whether it is causal.
_PROBLEMS = (
    (4, 16, 16, 2048, 128, True),
    (8, 12, 12, 1024, 64, True),
    (2, 32, 8, 4096, 128, True),
    (1, 16, 16, 8192, 128, False),
    (32, 12, 12, 512, 64, False),
    (64, 12, 12, 197, 64, False),
)
_BACKENDS = {"torch, cuDNN": SDPBackend.CUDNN_ATTENTION, "torch, flash": SDPBackend.FLASH_ATTENTION}


def _contenders(q: Any, k: Any, v: Any, dy: Any, causal: bool) -> dict[str, tuple[Call, Call]]:
    def theirs(*arrays: Any) -> Any:
        return F.scaled_dot_product_attention(*arrays, is_causal=causal, enable_gqa=True)

    def on(backend: SDPBackend) -> tuple[Call, Call]:
        return both_directions(sdpa_kernel(backend)(theirs), [q, k, v], dy)

    saved = cg.attention_train(q, k, v, causal=causal).saved
    return {
        "ours": (
            lambda: cg.attention_train(q, k, v, causal=causal),
            lambda: cg.attention_backward(dy, saved),
        ),
        "frontend": frontend.attention(q, k, v, dy, causal),
    } | {name: on(backend) for name, backend in _BACKENDS.items()}


def _measured(batch: int, heads: int, kv_heads: int, steps: int, size: int, causal: bool) -> Row:
    q, k, v, dy = (
        torch.randn(batch, steps, n, size, device="cuda", dtype=torch.bfloat16).transpose(1, 2)
        for n in (heads, kv_heads, kv_heads, heads)
    )
    # The first sample's first group of heads, in float32 and unfused.
    parts = [e[:1, : e.shape[1] // kv_heads].float().requires_grad_() for e in (q, k, v, dy)]
    with sdpa_kernel(SDPBackend.MATH):
        y = F.scaled_dot_product_attention(*parts[:3], is_causal=causal, enable_gqa=True)
    expected = [y.detach()], torch.autograd.grad(y, parts[:3], parts[3])
    contenders, row = _contenders(q, k, v, dy, causal), {}
    for place, direction in enumerate(("forward", "backward")):
        for name, calls in contenders.items():
            for found, wanted in zip(calls[place](), expected[place], strict=False):
                check(found[:1, : wanted.shape[1]], wanted, 0.03, f"{name} {direction}")
        row[direction] = replay_times({n: graph_of(c[place]) for n, c in contenders.items()})
    return row


def rows() -> Iterator[Row]:
    for problem in _PROBLEMS:
        label = {"batch, heads, kv heads, steps, size, causal": str(problem)}
        if "failure" in (row := attempt(label, _measured, *problem)):
            yield row
            continue
        for direction in ("forward", "backward"):
            best = min(row[direction][name] for name in _BACKENDS)
            yield label | {"pass": direction} | row[direction] | {"torch, best": best}


_PROGRAM = """
import sys, time, torch
import cudnn_gen as cg

def ours(q, k):
    return cg.attention(q, k, k, causal="bottom_right")

def theirs(q, k):
    return torch.nn.functional.scaled_dot_product_attention(q, k, k, is_causal=q.shape[2] > 1)

attend, job = globals()[sys.argv[1]], sys.argv[2]
x = torch.randn(4, 16, 2048, 128, device="cuda", dtype=torch.bfloat16)
pairs = {
    "one call": [(x, x)],
    "decoding": [(x[:, :, :1], x[:, :, :n]) for n in range(400, 600)],
    "growing": [(x[:, :, :n], x[:, :, :n]) for n in range(400, 600)],
}[job]
torch.cuda.synchronize()
start = time.perf_counter()
for q, k in pairs:
    y = attend(q, k)
torch.cuda.synchronize()
seconds = time.perf_counter() - start
assert (y - theirs(q.float(), k.float())).abs().max() < 0.05
print(seconds)
"""


def _seconds(side: str, job: str, store: str) -> float:
    """CUDA's own cache starts empty, so that it does not stand in for ours."""
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"CUDNN_GEN_TUNING_CACHE": store, "CUDA_CACHE_PATH": empty}
        command = [sys.executable, "-c", _PROGRAM, side, job]
        return float(subprocess.check_output(command, env=environment))


def _cold_and_stored(job: str) -> Row:
    with tempfile.TemporaryDirectory() as store:
        sides = {"torch": "theirs", "ours, cold": "ours", "ours, stored": "ours"}
        return {name: _seconds(side, job, store) for name, side in sides.items()}


def first_call_rows() -> Iterator[Row]:
    """In seconds. The last two jobs are 200 calls, each with one more key than the one before."""
    for job in ("one call", "decoding", "growing"):
        yield attempt({"job": job}, _cold_and_stored, job)
