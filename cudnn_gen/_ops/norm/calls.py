"""How the norms' public functions come to their operations, and back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..._core.arguments import Array, outputs
from ..._core.operation import Outcome
from ..._runtime.plan import Call, F, call_by_name, plannable
from ..saved import checked, y_of
from .infer import NormParameters
from .operations import Norm
from .results import NormGradients, NormResult, NormSaved, Origin


def result(norm: Norm, outcome: Outcome) -> NormResult:
    inputs, results, _, trace = outcome
    origin = Origin(norm.infer.name, *trace.parameters[1:])
    return NormResult(results[0], NormSaved(inputs + results[1:], origin))


def backward_call(norm: Norm, dy: Array, saved: Any, out: Any) -> tuple[Any, tuple[Any, ...]]:
    """The parameters and the arrays."""
    name = norm.infer.name
    origin = checked(saved, NormSaved, f"{name}_train")._parameters
    if origin.kind != name:
        raise TypeError(f"saved comes from {origin.kind}_train; pass it to {origin.kind}_backward")
    return (0.0, *origin[1:]), (dy, *saved._arrays, *outputs(out, norm.backward.outputs))


def gradients(outcome: Outcome) -> NormGradients:
    return NormGradients(*outcome.results)


def plannable_training(norm: Norm) -> Callable[[F], F]:
    def call(given: Mapping[str, Any]) -> Call:
        return call_by_name(norm.train, {**given, "out": y_of(given["out"])})

    return plannable(norm.train, call, partial(result, norm))


def plannable_backward(norm: Norm) -> Callable[[F], F]:
    def call(given: Mapping[str, Any]) -> Call:
        parameters, arrays = backward_call(norm, given["dy"], given["saved"], given["out"])
        return Call(NormParameters(*parameters), arrays)

    return plannable(norm.backward, call, gradients)
