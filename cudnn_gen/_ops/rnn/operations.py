"""The RNN's operations, and their gradient rule."""

from dataclasses import replace
from typing import Any

from ..._core.arguments import Array
from ..._core.checks import number
from ..._core.dtypes import UINT8
from ..._core.gradient import Backward, Gradient
from ..._core.operation import Operation, Outcome
from . import lowering
from .infer import RNNParameters, infer_backward, infer_forward

_INPUTS = ("x", "hx", "cx", "weights")
_SAVED = (*_INPUTS, "y", "reserve", "cy")


def kept_for_backward(forward: Outcome) -> tuple[Any, ...]:
    """The backward call's first inputs."""
    y, _, cy = forward.results
    is_clipped = forward.trace.parameters.settings.cell_clip
    return *forward.inputs, y, forward.reserve, cy if is_clipped else None


def _saves(p: RNNParameters) -> tuple[str, ...]:
    return _SAVED if p.settings.cell_clip else _SAVED[:-1]


def _gradients(call: Backward, dy: Array, dhy: Array, dcy: Array) -> dict[str, Array]:
    """Any of the three may be None, for zeros."""
    p = call.parameters.backward(call.route, "weights" in call.needs, call.keeps_saved)
    found = call.run(BACKWARD, p, *map(call.saved.get, _SAVED), dy, dhy, dcy)
    return dict(zip(_INPUTS, found, strict=True))


FORWARD = Operation(
    name="RNN",
    parameters=RNNParameters,
    inputs=_INPUTS,
    outputs=("y", "hy", "cy"),
    optional=("hx", "cx"),
    in_place={"hy": ("hx",), "cy": ("cx",)},
    infer_problem=infer_forward,
    routes=lowering.routes(lowering.lower_forward),
)
# The backward call reads the first states, so a training call must not overwrite them.
TRAIN = replace(
    FORWARD, name="RNN.forward_train", in_place={}, gradient=Gradient(_saves, _gradients, outputs=3)
)
BACKWARD = Operation(
    name="RNN.backward",
    parameters=RNNParameters,
    inputs=(*_SAVED, "dy", "dhy", "dcy"),
    outputs=("dx", "dhx", "dcx", "dweights"),
    optional=("hx", "cx", "reserve", "cy", "dy", "dhy", "dcy"),
    dtypes={"reserve": (UINT8,)},
    scalars={"param_beta": number},
    in_place={"dhx": ("dhy",), "dcx": ("dcy",)},
    infer_problem=infer_backward,
    routes=lowering.routes(lowering.lower_backward),
)
