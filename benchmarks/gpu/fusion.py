"""The GPU's time for fused functions and fused products, in bfloat16."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F

import cudnn_gen as cg

from .harness import check, graph_of, replay_times
from .rows import Row, attempt


def _chain(x: Any, y: Any, row: Any, tanh: Callable[[Any], Any] = torch.tanh) -> Any:
    return tanh(x * y + row) * 0.5 + x


@cg.fuse
def _gated(x: Any, a: Any, b: Any) -> Any:
    return cg.activation(cg.matmul(x, a), "swish") * cg.matmul(x, b)


@cg.fuse
def _added_norm(x: Any, y: Any, scale: Any) -> Any:
    return (total := x + y), cg.rms_norm(total, scale)


def _measured(ours: Callable[..., Any], theirs: Callable[..., Any], *shapes: Any) -> Row:
    arrays = [torch.randn(each, device="cuda", dtype=torch.bfloat16) for each in shapes]
    found, expected = ours(*arrays), theirs(*(each.double() for each in arrays))
    check(*(e[-1] if isinstance(e, tuple) else e for e in (found, expected)), 0.02, "the result")
    calls = {"ours": lambda: ours(*arrays), "torch": lambda: theirs(*arrays)}
    return replay_times({name: graph_of(call) for name, call in calls.items()})


def rows() -> Iterator[Row]:
    chain = cg.fuse(lambda x, y, row: _chain(x, y, row, cg.math.tanh))
    for rows, width in ((2048, 1024), (16384, 1024), (8192, 4096)):
        x, w, row = (rows, width), (width, width), (width,)
        functions = {
            "five pointwise": (chain, _chain, x, x, row),
            "add and RMS norm": (
                _added_norm,
                lambda x, y, s: (total := x + y, F.rms_norm(total, s.shape, s, 1e-5)),
                *(x, x, row),
            ),
            "gated product": (_gated, lambda x, a, b: F.silu(x @ a) * (x @ b), x, w, w),
            "matmul, bias, GELU": (
                lambda x, w, b: cg.matmul(x, w.T, b, activation="gelu"),
                lambda x, w, b: F.gelu(F.linear(x, w, b)),
                *(x, w, row),
            ),
        }
        for name, problem in functions.items():
            yield attempt({"function": name, "shape": str(x)}, _measured, *problem)
