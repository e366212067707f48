"""Attention's operations, their routes, and the gradient rule."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ..._core.arguments import Array
from ..._core.dtypes import BOOL, FLOATS, INT32
from ..._core.gradient import Backward, Gradient
from ..._core.layout import Layout
from ..._core.operation import Operation
from ..._core.options import Options
from ..._core.routes import AS_IS, Route
from ..._lowering import elementwise
from ..._lowering.builder import Builder
from ..._lowering.products import GENERAL
from ..integers import INTEGERS, seed_number
from . import flash, infer, unfused
from .infer import AttentionParameters, AttentionProblem, GradientParameters

_INPUTS = ("q", "k", "v", "bias", "q_lengths", "kv_lengths")
_SAVED = (*_INPUTS, "out", "statistics", "used seed")
_DTYPES = {"bias": (*FLOATS, BOOL), "q_lengths": INTEGERS, "kv_lengths": INTEGERS}


def _routes(
    name: str, fit: Callable[..., Any], problem: AttentionProblem, options: Options
) -> Iterator[Route]:
    """`name` is that of the lowering in both modules. `fit` gives it all the layouts it takes."""
    if not all(problem.sizes):
        yield Route("empty", None, AS_IS, partial(_lower_empty, len(problem.results)))
        return
    routes = [
        Route("flash", 0, AS_IS, fit(partial(getattr(flash, name), problem, False)), True),
        Route("flash, padded", 1, AS_IS, fit(partial(getattr(flash, name), problem, True))),
        Route("unfused", 2, AS_IS, fit(partial(getattr(unfused, name), problem))),
        Route("unfused, general", 3, GENERAL, fit(partial(getattr(unfused, name), problem))),
    ]
    # Each kind of route draws dropout's mask in its own way.
    drawn = problem.forward_route
    for route in routes:
        if not drawn or route.name == drawn or route.name[:7] == drawn[:7] == "unfused":
            yield route


def _lower_empty(count: int, b: Builder, *layouts: Layout | None) -> None:
    for result in filter(None, layouts[-count:]):
        if result.dtype.is_float:
            elementwise.copy(b, result, 0.0)
        else:
            b.fill(result, 0)


def _without_training(lower: Callable[..., None]) -> Callable[..., None]:
    return lambda b, *layouts: lower(b, *layouts[:-1], None, layouts[-1], None, None)


def gradient_parameters(forward: Any, route: str) -> GradientParameters:
    scale, causal, window, dropout = forward[:4]
    return GradientParameters(scale, causal, window, dropout, route if dropout else "")


def _gradients(call: Backward, dy: Array) -> dict[str, Array]:
    p = gradient_parameters(call.parameters, call.route)._replace(
        bias_gradient="bias" in call.needs
    )
    return dict(zip(_INPUTS, call.run(BACKWARD, p, dy, *map(call.saved.get, _SAVED)), strict=False))


ATTENTION = Operation(
    name="attention",
    parameters=AttentionParameters,
    inputs=_INPUTS,
    optional=_INPUTS[3:],
    unexpanded=("bias",),
    dtypes=_DTYPES,
    infer_problem=infer.infer_forward,
    routes=partial(_routes, "lower_forward", _without_training),
)
TRAIN = replace(
    ATTENTION,
    name="attention_train",
    inputs=(*_INPUTS, "seed array"),
    outputs=_SAVED[-3:],
    optional=(*_INPUTS[3:], "seed array"),
    dtypes=_DTYPES | {"seed array": INTEGERS},
    scalars={"seed": seed_number},
    plans_zero_and_one=False,
    infer_problem=infer.infer_training,
    routes=partial(_routes, "lower_forward", lambda lower: lower),
    gradient=Gradient(lambda p: _SAVED, _gradients, needs_route=lambda p: bool(p.dropout)),
)
BACKWARD = Operation(
    name="attention_backward",
    parameters=GradientParameters,
    inputs=("dy", *_INPUTS, "y", "statistics", "used seed"),
    outputs=("dq", "dk", "dv", "dbias"),
    optional=(*_INPUTS[3:], "used seed"),
    unexpanded=("bias",),
    dtypes=_DTYPES | {"used seed": (INT32,)},
    infer_problem=infer.infer_backward,
    routes=partial(_routes, "lower_backward", lambda lower: lower),
)
