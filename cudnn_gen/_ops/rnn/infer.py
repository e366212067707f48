"""The parameters of a network's calls, and the checks on them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

from ..._core import checks
from ..._core.layout import Layout, Shape, dense
from ..._core.operation import Problem
from ..._core.scalars import OVERWRITE, Number
from .descriptors import Descriptors, Dropout
from .settings import ALGORITHMS, STANDARD, Settings
from .weights import weight_count


class RNNParameters(NamedTuple):
    settings: Settings
    descriptors: Descriptors
    lengths: tuple[Any, ...] | None
    training: bool
    dropout: Dropout | None
    algorithms: tuple[str, ...]  # to try, in order
    # Only for the backward call:
    wants_weights: bool = True
    keeps_reserve: bool = False
    param_beta: Number = 0.0

    def backward(
        self, route: str, wants_weights: bool, keeps_reserve: bool, param_beta: float = 0.0
    ) -> RNNParameters:
        """Of the backward call, after a forward call with these parameters took this route."""
        algorithms = (algorithm_of(route),)
        return RNNParameters(*self[:5], algorithms, wants_weights, keeps_reserve, param_beta)


def algorithm_of(route: str) -> str:
    return route if route in ALGORITHMS else STANDARD  # an empty batch runs none


@dataclass(frozen=True, kw_only=True)
class RNNProblem(Problem):
    parameters: RNNParameters
    lengths: tuple[int, ...]
    is_packed: bool

    @property
    def is_ragged(self) -> bool:
        return len(set(self.lengths) - ({0} if self.is_packed else set())) > 1


def infer_forward(
    x: Layout, hx: Layout | None, cx: Layout | None, weights: Layout, p: RNNParameters
) -> RNNProblem:
    settings = p.settings
    for name, layout in (("x", x), ("hx", hx), ("cx", cx), ("weights", weights)):
        if layout is not None and layout.dtype is not settings.dtype:
            raise ValueError(f"{name} is {layout.dtype}, but this RNN is {settings.dtype}")
    lengths = _lengths(x, p)
    if x.shape[-1] != settings.input_size:
        raise ValueError(f"x has {x.shape[-1]} features, but input_size is {settings.input_size}")
    checks.require_shape(weights, (weight_count(settings),), "weights", "this RNN's have")
    h, c = _states(settings, len(lengths), hx=hx, cx=cx)
    y_shape = (*x.shape[:-1], settings.directions * settings.state_size)
    y = dense(y_shape, x.dtype, _sequence_order(x))
    return RNNProblem(results=(y, h, c), parameters=p, lengths=lengths, is_packed=x.ndim == 2)


def infer_backward(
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
    p: RNNParameters,
) -> RNNProblem:
    forward = infer_forward(x, hx, cx, weights, p)
    checks.same_dtype(y=y, dy=dy, dhy=dhy, dcy=dcy)
    checks.require_shape(dy, y.shape, "dy", "y has")
    h, c = _states(p.settings, len(forward.lengths), dhy=dhy, dcy=dcy)
    dx, dweights = dense(x.shape, x.dtype, _sequence_order(x)), dense(weights.shape, x.dtype)
    return replace(
        forward,
        results=(dx, h, c, dweights if p.wants_weights else None),
        blends=(*[OVERWRITE] * 3, checks.blend(1.0, p.param_beta, prefix="param_")),
    )


def _sequence_order(x: Layout) -> Shape:
    """That of x, if its features are innermost."""
    return x.order if x.order[-1] == x.ndim - 1 else tuple(range(x.ndim))


def _lengths(x: Layout, p: RNNParameters) -> tuple[int, ...]:
    given, batch_first = p.lengths, p.settings.batch_first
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
    checks.require_shape(h, h_shape, h_name, reason)
    checks.require_shape(c, c_shape, c_name, reason)
    cell_state = dense(c_shape, settings.dtype) if settings.cell == "lstm" else None
    return dense(h_shape, settings.dtype), cell_state
