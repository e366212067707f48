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


def _measured(name: str, calls: dict[str, Call], expected: Any, plan: cg.Plan | None = None) -> Row:
    for contender, call in calls.items():
        call()
        check(call(), expected, 4e-3, f"{contender} {name}")
    return {"operation": name} | host_times(calls | ({"cffi": _bare(plan)} if plan else {}))
