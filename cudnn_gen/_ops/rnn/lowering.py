"""Lowers a network's forward and backward calls."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from cudnn_bindings.v9 import WgradMode

from ..._core.dtypes import UINT8
from ..._core.layout import Layout
from ..._core.log import log
from ..._core.options import Options
from ..._core.routes import AS_IS, WIDENED, Route, Routes
from ..._core.scalars import OVERWRITE, Blend
from ..._lowering import deprecated, trust
from ..._lowering.builder import Builder
from ..activation import lowering as activation
from ..activation.infer import Activation
from .infer import RNNParameters, RNNProblem
from .operands import Operands
from .settings import GATES, SMALL, STANDARD, STATIC


def routes(lower: Callable[..., None]) -> Routes:
    def by_algorithm(problem: RNNProblem, options: Options) -> list[Route]:
        dtype = problem.parameters.settings.dtype
        form = AS_IS if trust.recurrent_dtype(dtype) is dtype else WIDENED
        return [
            Route(algorithm, algorithm, form, partial(lower, problem, algorithm))
            for algorithm in _trusted_algorithms(problem)
        ]

    return by_algorithm


def distrusted(p: RNNParameters, batch: int) -> list[str]:
    """The algorithms that would run such a call, and could get it wrong."""
    s = p.settings
    call = trust.Recurrence(
        len(GATES[s.cell]), s.dtype, s.hidden_size, s.bidirectional, batch, p.training
    )
    return [STATIC] * (not call.suits_static()) + [SMALL] * (not call.suits_small())


def _trusted_algorithms(problem: RNNProblem) -> tuple[str, ...]:
    p = problem.parameters
    if p.algorithms[0] not in distrusted(p, sum(map(bool, problem.lengths))):
        return p.algorithms
    log.debug("RNN: '%s' stands in for '%s', which can get this wrong", STANDARD, p.algorithms[0])
    return (STANDARD,)


def lower_forward(
    problem: RNNProblem,
    algorithm: str,
    b: Builder,
    x: Layout,
    hx: Layout | None,
    cx: Layout | None,
    weights: Layout,
    y: Layout,
    hy: Layout,
    cy: Layout | None,
) -> None:
    p = Operands(problem, algorithm, b)
    if not p.steps:
        b.fill(y, 0)
    else:
        p.describe()
        reserve = b.need_reserve(p.reserve_size)
        with p.exits:
            source, target, weights = (
                p.read_sequence(x),
                p.write_sequence(y),
                p.read_weights(weights),
            )
            first, last = (
                (p.read_state(hx), p.read_state(cx)),
                (p.write_state(hy), p.write_state(cy)),
            )
            boundaries = pairwise([first, *p.between(reserve), last])
            for each, ((h_in, c_in), (h_out, c_out)) in zip(p.chunks, boundaries, strict=True):
                b.call(
                    "cudnnRNNForward",
                    *(p.rnn, p.forward_mode, None),
                    *(each.x_desc, p.during(each, source), each.y_desc, p.during(each, target)),
                    *(p.h_desc, h_in, h_out, p.c_desc, c_in, c_out),
                    *(p.weight_size, weights, *p.spaces(each, reserve)),
                )
            if last[1] and (clip := p.settings.cell_clip):  # cuDNN hands cy out before clipping it
                cells = last[1].reshaped(last[1].size)
                deprecated.bound(b, cells, cells, clip[0], is_upper=False)
                deprecated.bound(b, cells, cells, clip[1], is_upper=True)
    p.pass_through(hy, hx)
    p.pass_through(cy, cx)


def lower_backward(
    problem: RNNProblem,
    algorithm: str,
    b: Builder,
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
    dx: Layout,
    dhx: Layout,
    dcx: Layout | None,
    dweights: Layout | None,
) -> None:
    p = Operands(problem, algorithm, b)
    if dweights:
        b.scale(dweights, problem.blends[3].beta)
    if not p.steps:
        b.fill(dx, 0)
    else:
        p.describe()
        if reserve and problem.parameters.keeps_reserve:
            b.note_copy(reserve, "the backward call overwrites it, and it is to be kept")
            reserve = b.copied(reserve, (0,))
        reserve = reserve and b.vector(reserve, UINT8)
        x, y, weights = p.read_sequence(x), p.read_sequence(y), p.read_weights(weights)
        dy = p.read_sequence(dy) if dy else b.constant(y.shape, y.dtype, 0)
        states = [(p.read_state(hx), p.read_state(cx)), *p.between(reserve)]
        last = p.read_state(dhy), _unclipped_part(p, p.read_state(dcy), cy)
        with p.exits:
            target, total = (
                p.write_sequence(dx),
                dweights and p.exits.enter_context(p.adding_to(dweights)),
            )
            boundaries = pairwise(
                [(p.write_state(dhx), p.write_state(dcx)), *p.between(None), last]
            )
            for each, (h, c), (before, after) in reversed(
                list(zip(p.chunks, states, boundaries, strict=True))
            ):
                spaces, y_part = p.spaces(each, reserve), (each.y_desc, p.during(each, y))
                b.call(
                    "cudnnRNNBackwardData_v8",
                    *(
                        p.rnn,
                        None,
                        *y_part,
                        p.during(each, dy),
                        each.x_desc,
                        p.during(each, target),
                    ),
                    *(p.h_desc, h, after[0], before[0], p.c_desc, c, after[1], before[1]),
                    *(p.weight_size, weights, *spaces),
                )
                if total:
                    b.call(
                        "cudnnRNNBackwardWeights_v8",
                        *(p.rnn, WgradMode.ADD, None, each.x_desc, p.during(each, x), p.h_desc, h),
                        *(*y_part, p.weight_size, total, *spaces),
                    )
    p.pass_through(dhx, dhy)
    p.pass_through(dcx, dcy)


def _unclipped_part(p: Operands, dcy: Layout | None, cy: Layout | None) -> Layout | None:
    """The gradient of cy, but zero where that was clipped."""
    if not (dcy and p.settings.cell_clip and (cy := p.read_state(cy))):
        return dcy
    for bound, sign in zip(p.settings.cell_clip, (1.0, -1.0), strict=True):
        # The bound is rounded as cy was.
        room = p.b.vector(p.b.constant(cy.shape, p.settings.dtype, -sign * bound))
        passed = p.b.temporary(cy.shape, cy.dtype)
        p.b.copy(room, cy, Blend(sign, 1.0))
        activation.differentiate(p.b, Activation("relu"), dcy, room, None, passed, OVERWRITE)
        dcy = passed
    return dcy
