"""The host's time for one call on a tiny input."""

from collections.abc import Iterator
from typing import Any

import cupy
import torch
import torch.nn.functional as F

import cudnn_gen as cg

from . import frontend
from .harness import Call, channels_last, check, host_times
from .rows import Row


def _bare(plan: cg.Plan) -> Call:
    """The plan's one C call, with nothing around it."""
    program: Any = plan._first.program
    ((function, arguments, _),) = next(reversed(program.bindings.entries.values())).value
    return lambda: function(*arguments)


def rows() -> Iterator[Row]:
    x, w = channels_last(1, 8, 8, 8), channels_last(8, 8, 3, 3)
    y, x_cupy, w_cupy = torch.empty_like(x), cupy.asarray(x), cupy.asarray(w)
    plan = cg.plan(cg.conv, x, w, padding=1, out=y)
    calls = {
        "planned": lambda: plan(x, w, out=y),
        "ours": lambda: cg.conv(x, w, padding=1),
        "ours, CuPy": lambda: cg.conv(x_cupy, w_cupy, padding=1),
        "torch": lambda: F.conv2d(x, w, padding=1),
        "frontend": frontend.conv(x, w, torch.empty_like(y), 1, 1),
    }
    yield _measured("conv", calls, F.conv2d(x.double(), w.double(), padding=1), plan)

    scale, bias, mean, var = torch.rand(4, 8, device="cuda")
    calls = {
        "ours": lambda: cg.batch_norm_train(x, scale, bias, running_mean=mean, running_var=var)[0],
        "torch": lambda: F.batch_norm(x, mean, var, scale, bias, True),
    }
    yield _measured("batch norm", calls, F.batch_norm(x.float(), None, None, scale, bias, True))

    logits = torch.randn(8, 64, device="cuda")
    out, softmax = (
        torch.empty_like(logits),
        cg.plan(cg.softmax, logits, out=torch.empty_like(logits)),
    )
    calls = {
        "planned": lambda: softmax(logits, out=out),
        "ours": lambda: cg.softmax(logits),
        "torch": lambda: torch.softmax(logits, -1),
    }
    yield _measured("softmax", calls, logits.double().softmax(-1), softmax)
    yield _attention()
    for kind in ("layer", "rms"):
        yield _norm(kind, 16, "")
        yield _norm(kind, 2048, ", compiled")


def _attention() -> Row:
    q, k, v = torch.randn(3, 1, 4, 128, 64, device="cuda", dtype=torch.bfloat16)
    plan = cg.plan(cg.attention, q, k, v, causal=True, out=(y := torch.empty_like(q)))
    theirs = frontend.attention(q, k, v, None, True)[0]
    calls = {
        "planned": lambda: plan(q, k, v, out=y),
        "ours": lambda: cg.attention(q, k, v, causal=True),
        "torch": lambda: F.scaled_dot_product_attention(q, k, v, is_causal=True),
        "frontend": lambda: theirs()[0],
    }
    expected = F.scaled_dot_product_attention(q.double(), k.double(), v.double(), is_causal=True)
    return _measured("attention", calls, expected, plan, 0.02)


def _norm(kind: str, rows: int, suffix: str) -> Row:
    x, y = torch.randn(2, rows, 1024, device="cuda", dtype=torch.bfloat16)
    parameters = [torch.randn_like(x[0]) for _ in range(1 + (kind == "layer"))]
    ours, theirs = getattr(cg, f"{kind}_norm"), getattr(F, f"{kind}_norm")
    plan, other = cg.plan(ours, x, *parameters, out=y), frontend.norm(kind, x, parameters, 1e-5)
    calls = {
        "planned": lambda: plan(x, *parameters, out=y),
        "ours": lambda: ours(x, *parameters),
        "torch": lambda: theirs(x, (1024,), *parameters, eps=1e-5),
        "frontend": lambda: other()[0],
    }
    expected = theirs(x.double(), (1024,), *(each.double() for each in parameters), eps=1e-5)
    return _measured(f"{kind} norm{suffix}", calls, expected, plan, 0.02)


def _measured(
    name: str,
    calls: dict[str, Call],
    expected: Any,
    plan: cg.Plan | None = None,
    tolerance: float = 4e-3,
) -> Row:
    for contender, call in calls.items():
        call()
        check(call().reshape(expected.shape), expected, tolerance, f"{contender} {name}")
    return {"operation": name} | host_times(calls | ({"cffi": _bare(plan)} if plan else {}))
