"""The RNN's operations, and their gradient rule."""

from dataclasses import replace
from typing import Any

from ..._core.arguments import Array
from ..._core.checks import number
from ..._core.dtypes import INT32, INT64, UINT8
from ..._core.gradient import Backward, Gradient
from ..._core.operation import Operation, Outcome
from ..saved import alias
from . import lowering
from .infer import RNNParameters, infer_backward, infer_forward

_DIFFERENTIABLE = ("x", "hx", "cx", "weights")
_SAVED = (*_DIFFERENTIABLE, "y", "reserve")


def kept_for_backward(forward: Outcome) -> tuple[Any, ...]:
    """The backward call's first inputs."""
    return *forward.inputs[:4], alias(forward.results[0]), forward.reserve


def _gradients(call: Backward, dy: Array, dhy: Array, dcy: Array) -> dict[str, Array]:
    """Any of the three may be None, for zeros."""
    p = call.parameters.backward(call.route, "weights" in call.needs, call.keeps_saved)
    found = call.run(BACKWARD, p, *map(call.saved.get, _SAVED), dy, dhy, dcy)
    return dict(zip(_DIFFERENTIABLE, found, strict=True))


FORWARD = Operation(
    name="RNN",
    parameters=RNNParameters,
    inputs=(*_DIFFERENTIABLE, "lengths", "seed"),
    outputs=("y", "hy", "cy"),
    optional=("hx", "cx", "lengths", "seed"),
    dtypes={"lengths": (INT32, INT64), "seed": (INT32, INT64)},
    scalars={"seed_value": lambda value, name: value},
    in_place={"hy": ("hx",), "cy": ("cx",)},
    kernel_works_in_place=True,  # with `updates_states`
    infer_problem=infer_forward,
    routes=lowering.forward_routes,
)
# The backward call reads the first states, so a training call must not overwrite them.
TRAIN = replace(
    FORWARD,
    name="RNN.forward_train",
    in_place={},
    gradient=Gradient(lambda p: _SAVED, _gradients, outputs=3, needs_route=lambda p: True),
)
BACKWARD = Operation(
    name="RNN.backward",
    parameters=RNNParameters,
    inputs=(*_SAVED, "dy", "dhy", "dcy"),
    outputs=("dx", "dhx", "dcx", "dweights"),
    optional=("hx", "cx", "reserve", "dy", "dhy", "dcy"),
    dtypes={"reserve": (UINT8,)},
    scalars={"param_beta": number},
    in_place={"dhx": ("dhy",), "dcx": ("dcy",)},
    infer_problem=infer_backward,
    routes=lowering.backward_routes,
)
