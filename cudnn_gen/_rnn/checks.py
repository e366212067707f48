"""Checks a network's calls. All of it is pure."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

from .._checks import common
from .._layout import Layout, Shape, dense
from .._operation import OVERWRITE, Blend, Problem
from .descriptors import Descriptors, Dropout
from .settings import Settings
from .weights import weight_count


class Mode(NamedTuple):
    """The parameters of a forward call, which its backward call shares."""

    settings: Settings
    descriptors: Descriptors
    lengths: tuple[Any, ...] | None
    training: bool
    dropout: Dropout | None
    algorithms: tuple[str, ...]  # to try, in order


@dataclass(frozen=True, kw_only=True)
class RNNProblem(Problem):
    mode: Mode
    lengths: tuple[int, ...]
    is_packed: bool
    keeps_reserve: bool = False

    @property
    def is_ragged(self) -> bool:
        return len(set(self.lengths) - ({0} if self.is_packed else set())) > 1


def check_forward(
    x: Layout, hx: Layout | None, cx: Layout | None, weights: Layout, *given: Any
) -> RNNProblem:
    mode = Mode(*given)
    settings = mode.settings
    for name, layout in (("x", x), ("hx", hx), ("cx", cx), ("weights", weights)):
        if layout is not None and layout.dtype is not settings.dtype:
            raise ValueError(f"{name} is {layout.dtype}, but this RNN is {settings.dtype}")
    lengths = _lengths(x, mode)
    if x.shape[-1] != settings.input_size:
        raise ValueError(f"x has {x.shape[-1]} features, but input_size is {settings.input_size}")
    common.require_shape(weights, (weight_count(settings),), "weights", "this RNN's have")
    h, c = _states(settings, len(lengths), hx=hx, cx=cx)
    y_shape = (*x.shape[:-1], settings.directions * settings.state_size)
    y = dense(y_shape, x.dtype, _sequence_order(x))
    return RNNProblem(results=(y, h, c), mode=mode, lengths=lengths, is_packed=x.ndim == 2)


def check_backward(
    x: Layout,
    hx: Layout | None,
    cx: Layout | None,
    weights: Layout,
    y: Layout,
    reserve: Layout | None,
    cy: Layout | None,
    dy: Layout | None,
    dhy: Layout | None,
    dcy: Layout | None,
    wants_weights: bool,
    keeps_reserve: bool,
    param_beta: Any,
    *given: Any,
) -> RNNProblem:
    forward = check_forward(x, hx, cx, weights, *given)
    common.same_dtype(y=y, dy=dy, dhy=dhy, dcy=dcy)
    common.require_shape(dy, y.shape, "dy", "y has")
    h, c = _states(forward.mode.settings, len(forward.lengths), dhy=dhy, dcy=dcy)
    dx, dweights = dense(x.shape, x.dtype, _sequence_order(x)), dense(weights.shape, x.dtype)
    return replace(
        forward,
        results=(dx, h, c, dweights if wants_weights else None),
        blends=(*[OVERWRITE] * 3, Blend(1.0, common.number(param_beta, "param_beta"))),
        keeps_reserve=keeps_reserve,
    )


def _sequence_order(x: Layout) -> Shape:
    """That of x, if its features are innermost."""
    return x.order if x.order[-1] == x.ndim - 1 else tuple(range(x.ndim))


def _lengths(x: Layout, mode: Mode) -> tuple[int, ...]:
    given, batch_first = mode.lengths, mode.settings.batch_first
    if x.ndim != 3 and (x.ndim != 2 or given is None):
        axes = "batch, time" if batch_first else "time, batch"
        raise ValueError(
            f"x has the shape {x.shape}, but needs the axes {axes}, features; "
            "or steps, features together with `lengths`, if it is packed"
        )
    if given is not None and not all(isinstance(each, Integral) and each >= 0 for each in given):  # type: ignore[operator]
        raise ValueError(f"lengths must be whole numbers from 0 up, not {list(given)[:20]}")
    if x.ndim == 2:
        assert given is not None
        if sum(given) != x.shape[0]:
            raise ValueError(f"packed x has {x.shape[0]} rows, but lengths add up to {sum(given)}")
        return given
    batch, steps = x.shape[:2] if batch_first else x.shape[1::-1]
    if given is None:
        return (steps,) * batch
    if len(given) != batch:
        raise ValueError(f"lengths has {len(given)} entries, but x has a batch of {batch}")
    if max(given, default=0) > steps:
        raise ValueError(f"lengths go up to {max(given)}, but x has only {steps} steps")
    return given


def _states(settings: Settings, batch: int, **given: Layout | None) -> tuple[Layout, Layout | None]:
    (h_name, h), (c_name, c) = given.items()
    passes, reason = (
        settings.num_layers * settings.directions,
        "(layers x directions, batch, size) is",
    )
    h_shape, c_shape = (passes, batch, settings.state_size), (passes, batch, settings.hidden_size)
    if c is not None and settings.cell != "lstm":
        raise ValueError(f"only an LSTM has a cell state; leave out {c_name}")
    common.require_shape(h, h_shape, h_name, reason)
    common.require_shape(c, c_shape, c_name, reason)
    cell_state = dense(c_shape, settings.dtype) if settings.cell == "lstm" else None
    return dense(h_shape, settings.dtype), cell_state
