"""The norms' operations, and their gradient rule."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..._core.arguments import Array
from ..._core.dtypes import FLOAT64
from ..._core.gradient import Backward, Gradient
from ..._core.operation import Operation
from ..._core.options import Options
from ..._core.routes import AS_IS, Route
from . import graphs, kernels
from .infer import NormParameters, NormProblem, epsilon, infer_backward, infer_forward

_SAVED = ("x", "scale", "bias", "mean", "inv_std")


class Norm(NamedTuple):
    infer: Operation
    train: Operation
    backward: Operation


def _routes(lower: str, problem: NormProblem, options: Options) -> Iterator[Route]:
    """`lower` names the function in both modules."""
    compiled = Route("compiled", AS_IS, AS_IS, partial(getattr(graphs, lower), problem), True)
    general = Route("general", AS_IS, AS_IS, partial(getattr(kernels, lower), problem))
    assert problem.results[0] is not None
    if problem.kind == "group" or problem.results[0].dtype is FLOAT64:  # cuDNN has no engine
        return iter([general])
    return iter([compiled, general] if problem.variant else [general, compiled])


def _gradients(backward: Operation, call: Backward, dy: Array) -> dict[str, Array]:
    parameters = call.parameters._replace(eps=0.0)  # the statistics have it in them
    found = call.run(backward, parameters, dy, *map(call.saved.get, _SAVED))
    return dict(zip(_SAVED, found, strict=False))


def _norm(kind: str) -> Norm:
    backward = Operation(
        name=f"{kind}_norm_backward",
        parameters=NormParameters,
        inputs=("dy", *_SAVED),
        outputs=("dx", "dscale", "dbias"),
        optional=("scale", "bias", *["mean"] * (kind == "rms")),
        in_place={"dx": ("dy",)},
        infer_problem=partial(infer_backward, kind=kind),
        routes=partial(_routes, "lower_backward"),
    )
    infer = Operation(
        name=f"{kind}_norm",
        parameters=NormParameters,
        inputs=_SAVED[:3],
        optional=("scale", "bias"),
        scalars={"eps": epsilon},
        plans_zero_and_one=False,
        in_place={"out": ("x",)},
        infer_problem=partial(infer_forward, kind=kind, trains=False),
        routes=partial(_routes, "lower_forward"),
    )
    train = replace(
        infer,
        name=f"{kind}_norm_train",
        outputs=("out", "mean", "inv_std"),
        in_place={},
        infer_problem=partial(infer_forward, kind=kind, trains=True),
        gradient=Gradient(lambda parameters: _SAVED, partial(_gradients, backward)),
    )
    return Norm(infer, train, backward)


LAYER, RMS, INSTANCE, GROUP = map(_norm, ("layer", "rms", "instance", "group"))
