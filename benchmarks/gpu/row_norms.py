"""The GPU's time for layer and RMS norm, in both directions."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F

import cudnn_gen as cg

from .harness import Call, both_directions, check, graph_of, replay_times
from .rows import Row

_SHAPES = ((32768, 768), (16384, 1024), (8192, 4096), (4096, 8192))
PROBLEMS = list(product(("layer", "rms"), _SHAPES))


def _arrays(kind: str, shape: tuple[int, int]) -> tuple[list[Any], Any]:
    x, dy = (torch.randn(shape, device="cuda", dtype=torch.bfloat16) for _ in range(2))
    return [x, *(torch.randn_like(x[0]) for _ in range(1 + (kind == "layer")))], dy


def _theirs(kind: str) -> Callable[..., Any]:
    function = getattr(F, f"{kind}_norm")
    return lambda x, *parameters: function(x, x.shape[-1:], *parameters, eps=1e-5)


def _compiled(kind: str, arrays: list[Any], dy: Any) -> tuple[Call, Call]:
    torch.compiler.reset()
    with torch._functorch.config.patch(donated_buffer=False):  # the backward pass is repeated
        forward, backward = both_directions(torch.compile(_theirs(kind), dynamic=False), arrays, dy)
        backward()
    return forward, backward


def compile_ahead(problem: tuple[str, tuple[int, int]]) -> None:
    """Fills the compiler's cache on disk."""
    _compiled(problem[0], *_arrays(*problem))


def _rows(kind: str, shape: tuple[int, int]) -> Iterator[Row]:
    arrays, dy = _arrays(kind, shape)
    train, backward = (getattr(cg, f"{kind}_norm_{each}") for each in ("train", "backward"))
    saved, general = train(*arrays).saved, cg.Engine("general")
    plans = cg.plan(train, *arrays, engine=general), cg.plan(backward, dy, saved, engine=general)
    contenders = {
        "ours": (lambda: train(*arrays), lambda: backward(dy, saved)),
        "ours, any shape": (lambda: plans[0](*arrays), lambda: plans[1](dy, saved)),
        "torch": both_directions(_theirs(kind), arrays, dy),
        "torch.compile": _compiled(kind, arrays, dy),
    }
    exact = both_directions(_theirs(kind), [each.double() for each in arrays], dy.double())
    for place, direction in enumerate(("forward", "backward")):
        for name, calls in contenders.items():
            for found, wanted in zip(calls[place](), exact[place](), strict=False):
                check(found, wanted, 0.02, f"{name} {kind} norm {direction}")
        times = replay_times({name: graph_of(calls[place]) for name, calls in contenders.items()})
        yield {"norm": kind, "shape": str(shape), "pass": direction} | times


def rows() -> Iterator[Row]:
    for problem in PROBLEMS:
        yield from _rows(*problem)
