"""The parameters of a network's calls, and the checks on them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..._adapters.base import Runtime
from ..._core import checks
from ..._core.layout import Layout, Shape, dense
from ..._core.operation import Problem
from ..._core.scalars import OVERWRITE, Number
from .call import CHUNKED, Call
from .lengths import Lengths
from .settings import Settings
from .weights import weight_count

BY_RULE = "by rule"


class RNNParameters(NamedTuple):
    settings: Settings
    host_lengths: Lengths | None = None
    has_gpu_lengths: bool = False
    training: bool = False  # whether a backward call may follow
    drops: bool = False
    saves_memory: bool = False
    seed_value: Any = 0  # of the dropout masks, unless the array `seed` is given
    schedule: str = CHUNKED.name  # one that `plans.schedules` gives for the call, or BY_RULE
    lender: Runtime | None = None  # of the memory for graphs; None if none are to be replayed
    updates_states: bool = False  # whether hy and cy may be hx and cx
    # Whether a checkpoint may repeat the call, and then needs the same reserve. It does so under
    # other options, after other calls, and with more or less free memory.
    may_recur: bool = False
    # Only for the backward call:
    wants_weights: bool = True
    keeps_reserve: bool = False
    param_beta: Number = 0.0
    # For a compiler that lends no memory, but tends to pass the same scratch memory again:
    replays_in_scratch: bool = False

    def backward(
        self, route: str, wants_weights: bool, keeps_reserve: bool, param_beta: float = 0.0
    ) -> RNNParameters:
        """Of the backward call, after a forward call with these parameters took this route."""
        own = (wants_weights, keeps_reserve, param_beta, self.replays_in_scratch)
        return RNNParameters(*self[:6], 0, route, None, False, False, *own)

    def call(self, x_shape: Sequence[int]) -> Call:
        return Call.of(x_shape, self.settings.batch_first, *self[1:6])


@dataclass(frozen=True, kw_only=True)
class RNNProblem(Problem):
    parameters: RNNParameters
    call: Call


def infer_forward(
    x: Layout,
    hx: Layout | None,
    cx: Layout | None,
    weights: Layout,
    lengths: Layout | None,
    seed: Layout | None,
    p: RNNParameters,
) -> RNNProblem:
    settings = p.settings
    for name, layout in (("x", x), ("hx", hx), ("cx", cx), ("weights", weights)):
        if layout is not None and layout.dtype is not settings.dtype:
            raise ValueError(f"{name} is {layout.dtype}, but this RNN is {settings.dtype}")
    call = checked_call(x.shape, p)
    if lengths is not None:
        _require_batch(lengths.size, call.batch)
        checks.require_shape(lengths, (call.batch,), "lengths", "the batch has")
    if seed is not None:  # JAX may have no integers of 64 bits
        checks.require_shape(seed, (8 // seed.dtype.size,), "seed", "64 bits have")
    checks.require_shape(weights, (weight_count(settings),), "weights", "this RNN's have")
    h, c = _states(settings, call.batch, hx=hx, cx=cx)
    y_shape = (*x.shape[:-1], settings.directions * settings.state_size)
    y = dense(y_shape, x.dtype, _sequence_order(x))
    return RNNProblem(results=(y, h, c), parameters=p, call=call)


def infer_backward(
    x: Layout,
    hx: Layout | None,
    cx: Layout | None,
    weights: Layout,
    y: Layout,
    reserve: Layout | None,
    dy: Layout | None,
    dhy: Layout | None,
    dcy: Layout | None,
    p: RNNParameters,
) -> RNNProblem:
    forward = infer_forward(x, hx, cx, weights, None, None, p)
    checks.same_dtype(y=y, dy=dy, dhy=dhy, dcy=dcy)
    checks.require_shape(dy, y.shape, "dy", "y has")
    h, c = _states(p.settings, forward.call.batch, dhy=dhy, dcy=dcy)
    dx, dweights = dense(x.shape, x.dtype, _sequence_order(x)), dense(weights.shape, x.dtype)
    return replace(
        forward,
        results=(dx, h, c, dweights if p.wants_weights else None),
        blends=(*[OVERWRITE] * 3, checks.blend(1.0, p.param_beta, prefix="param_")),
    )


def checked_call(x: Sequence[int], p: RNNParameters) -> Call:
    """From the shape of x."""
    lengths, s = p.host_lengths, p.settings
    if len(x) != 3 and (len(x) != 2 or lengths is None):
        axes = "batch, time" if s.batch_first else "time, batch"
        raise ValueError(
            f"x has the shape {tuple(x)}, but needs the axes {axes}, features; "
            "or steps, features together with `lengths`, if it is packed"
        )
    if lengths and len(x) == 2 and lengths.total != x[0]:
        raise ValueError(f"packed x has {x[0]} rows, but lengths add up to {lengths.total}")
    call = p.call(x)
    if lengths:
        _require_batch(lengths.batch, call.batch)
        if lengths.longest > call.steps:
            raise ValueError(
                f"lengths go up to {lengths.longest}, but x has only {call.steps} steps"
            )
    if x[-1] != s.input_size:
        raise ValueError(f"x has {x[-1]} features, but input_size is {s.input_size}")
    return call


def _require_batch(count: int, batch: int) -> None:
    if count != batch:
        raise ValueError(f"lengths has {count} entries, but x has a batch of {batch}")


def _sequence_order(x: Layout) -> Shape:
    """That of x, if its features are innermost."""
    return x.order if x.order[-1] == x.ndim - 1 else tuple(range(x.ndim))


def _states(settings: Settings, batch: int, **given: Layout | None) -> tuple[Layout, Layout | None]:
    (h_name, h), (c_name, c) = given.items()
    passes, reason = (
        settings.num_layers * settings.directions,
        "(layers x directions, batch, size) is",
    )
    h_shape, c_shape = (passes, batch, settings.state_size), (passes, batch, settings.hidden_size)
    if c is not None and settings.cell != "lstm":
        raise ValueError(f"only an LSTM has a cell state; leave out {c_name}")
    checks.require_shape(h, h_shape, h_name, reason)
    checks.require_shape(c, c_shape, c_name, reason)
    cell_state = dense(c_shape, settings.dtype) if settings.cell == "lstm" else None
    return dense(h_shape, settings.dtype), cell_state
