"""Where each matrix and bias lies in cuDNN's flat array: all matrices, then all biases."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..._core import checks
from ..._core.cache import memoized
from ..._core.layout import Shape
from .settings import GATES, SOURCES, Settings

PROJECTION = "projection"
_SUFFIXES = {"input": "ih", "recurrent": "hh", PROJECTION: "hr"}


class Part(NamedTuple):
    start: int
    shape: Shape

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)

    def of(self, weights: Any) -> Any:
        return weights[self.start : self.stop].reshape(self.shape)


def torch_name(kind: str, source: str, layer: int, reverse: bool) -> str:
    return f"{kind}_{_SUFFIXES[source]}_l{layer}{'_reverse' * reverse}"


@memoized(256)
def parts(settings: Settings) -> dict[str, Part]:
    """By PyTorch's names, in the order of the flat array. Each holds all its gates, stacked."""
    found, start = {}, 0
    for name, shape in (*_matrices(settings), *_biases(settings)):
        found[name] = Part(start, shape)
        start = found[name].stop
    return found


def weight_count(settings: Settings) -> int:
    return next(reversed(parts(settings).values())).stop


def require_parts(settings: Settings, shapes: Mapping[str, Shape], what: str) -> None:
    """`shapes` are those of the arrays in a dict of weights."""
    own = parts(settings)
    missing, unknown = [n for n in own if n not in shapes], [n for n in shapes if n not in own]
    if missing or unknown:
        faults = [f"lacks {', '.join(missing)}"] * bool(missing)
        faults += [f"has {', '.join(map(str, unknown))}, which this RNN has not"] * bool(unknown)
        raise ValueError(f"{what} {' and '.join(faults)}")
    for name, part in own.items():
        if shapes[name] != part.shape:
            raise ValueError(f"{name} has the shape {shapes[name]}, but needs {part.shape}")


def gate_part(
    settings: Settings, gate: Any, source: Any, layer: Any, direction: Any, kind: Any
) -> Part:
    gates = GATES[settings.cell]
    checks.choice(gate, (*gates, *[PROJECTION] * bool(settings.proj_size)), "gate")
    checks.choice(source, SOURCES, "source")
    checks.choice(layer, range(settings.num_layers), "layer")
    checks.choice(direction, ("forward", "backward")[: settings.directions], "direction")
    checks.choice(kind, ("matrix", "bias"), "kind")
    stack = PROJECTION if gate == PROJECTION else source
    name = torch_name("bias" if kind == "bias" else "weight", stack, layer, direction == "backward")
    if (part := parts(settings).get(name)) is None:
        reason = f"bias={settings.bias!r}" if kind == "bias" else 'input_mode="skip"'
        if gate == PROJECTION:
            raise ValueError("the projection has a matrix, but no bias")
        raise ValueError(f"with {reason}, layer {layer} has no {source} {kind}")
    if gate == PROJECTION:
        return part
    shape = (settings.hidden_size, *part.shape[1:])
    return Part(part.start + gates.index(gate) * math.prod(shape), shape)


def _passes(settings: Settings) -> Iterator[tuple[int, bool]]:
    for layer in range(settings.num_layers):
        for direction in range(settings.directions):
            yield layer, bool(direction)


def _matrices(settings: Settings) -> Iterator[tuple[str, Shape]]:
    rows = len(GATES[settings.cell]) * settings.hidden_size
    for layer, reverse in _passes(settings):
        if layer or settings.input_mode == "linear":
            columns = settings.directions * settings.state_size if layer else settings.input_size
            yield torch_name("weight", "input", layer, reverse), (rows, columns)
        yield torch_name("weight", "recurrent", layer, reverse), (rows, settings.state_size)
        if settings.proj_size:
            shape = (settings.proj_size, settings.hidden_size)
            yield torch_name("weight", PROJECTION, layer, reverse), shape


def _biases(settings: Settings) -> Iterator[tuple[str, Shape]]:
    rows = len(GATES[settings.cell]) * settings.hidden_size
    for layer, reverse in _passes(settings):
        for source in settings.biased_sources:
            yield torch_name("bias", source, layer, reverse), (rows,)
