# mypy: disable-error-code="misc, untyped-decorator"
"""Runs a recurrent module's network on its parameters, outside the compiler."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from .._core.cache import Cache
from .._core.log import log
from .._core.operation import Operation
from .._core.options import Options
from .._ops.rnn.infer import RNNParameters
from .._ops.rnn.network import Network
from .._ops.rnn.operations import TRAIN
from .._ops.rnn.settings import checked_settings
from .._ops.rnn.weights import parts, weight_count
from . import _higher_order
from ._autograd import differentiate, save
from ._errors import with_pytorchs_errors
from ._native import Native
from ._switches import outside_compiler, torch_options
from ._twins import TWINS

CELLS = {"LSTM": "lstm", "GRU": "gru", "RNN_TANH": "tanh", "RNN_RELU": "relu"}
_address_of, _is_contiguous = torch.Tensor.data_ptr, torch.Tensor.is_contiguous
_MAX_RUNNERS = 8


class Runner:
    """A module's network for one dtype, and where its parameters lie in the flat array."""

    def __init__(self, module: Any, dtype: torch.dtype) -> None:
        settings = checked_settings(
            cell=CELLS[module.mode],
            **{name: getattr(module, name) for name in _SHARED_SETTINGS},
            input_mode="linear",
            cell_clip=None,
            dtype=dtype,
        )
        self.network = Network(settings)
        self.names, self.parts = zip(*parts(settings).items(), strict=True)
        self.sizes = [part.stop - part.start for part in self.parts]
        self.count = weight_count(settings)
        self.native = Native(settings, module._flat_weights_names)
        self._block: tuple[Any, Any] = (None, None)  # the addresses last seen, and their array

    def flat(self, parameters: list[Any]) -> Any:
        """The parameters as one array: their own memory if they lie in order, else a copy."""
        addresses, (known, block) = list(map(_address_of, parameters)), self._block
        are_contiguous = all(map(_is_contiguous, parameters))
        # Once its storage has been resized, other parameters can lie where the block did.
        if are_contiguous and addresses == known and _address_of(block) == addresses[0]:
            return block
        for name, parameter, part in zip(self.names, parameters, self.parts, strict=True):
            if parameter.shape != part.shape:
                raise ValueError(f"{name} has the shape {tuple(parameter.shape)}, not {part.shape}")
        first = parameters[0]
        size = first.element_size()
        lies_in_order = addresses == [addresses[0] + part.start * size for part in self.parts]
        room = first.untyped_storage().nbytes() // size - first.storage_offset()
        if lies_in_order and room >= self.count and are_contiguous:
            self._block = addresses, (block := first.detach().as_strided((self.count,), (1,)))
            return block
        self.forget_block()
        log.debug("RNN: the parameters are copied, since they do not lie in one block")
        return torch.cat([each.detach().reshape(-1) for each in parameters])

    def flatten(self, parameters: list[Any]) -> None:
        """Move the parameters into one block, unless they are tied, emptied or of mixed types."""
        if (
            len({(each.dtype, each.device) for each in parameters}) > 1
            or len(set(map(_address_of, parameters))) < len(parameters)
            or [each.shape for each in parameters] != [part.shape for part in self.parts]
        ):
            return
        # A block made in inference mode could never be trained.
        with torch.inference_mode(parameters[0].is_inference()), torch.no_grad():
            flat = self.flat(parameters)
            if flat.data_ptr() != parameters[0].data_ptr():
                for parameter, part in zip(parameters, self.parts, strict=True):
                    parameter.data = part.of(flat)

    def flat_as(self, parameters: list[Any], dtype: torch.dtype) -> Any:
        flat = self.flat(parameters)
        return flat if flat.dtype is dtype else flat.to(dtype)

    def forget_block(self) -> None:
        self._block = None, None

    def run_backward(
        self, operation: Operation, p: RNNParameters, inputs: tuple[Any, ...], options: Options
    ) -> tuple[Any, ...]:
        return self.network.backward(inputs, p, options)


_SHARED_SETTINGS = (
    *("input_size", "hidden_size", "num_layers", "bidirectional", "bias", "dropout"),
    *("proj_size", "batch_first", "algorithm"),
)


class Runners(Cache[Runner]):
    """A copy of a module starts with none."""

    def __init__(self) -> None:
        super().__init__(_MAX_RUNNERS)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ()

    def __deepcopy__(self, memo: object) -> Runners:
        return Runners()


class Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        call: tuple[Runner, RNNParameters, Any],
        x: Any,
        hx: Any,
        cx: Any,
        *parameters: Any,
    ) -> Any:
        runner, p, seed = call
        inputs = (x, hx, cx, runner.flat_as(list(parameters), x.dtype), None, seed)
        outcome = runner.network.forward(inputs, p, torch_options("rnn"))
        ctx.runner, ctx.dtype = runner, parameters[0].dtype
        save(ctx, TRAIN, outcome, *parameters)
        ctx.set_materialize_grads(False)
        return outcome.results

    @staticmethod
    @outside_compiler
    @with_pytorchs_errors
    def backward(ctx: Any, *dys: Any) -> tuple[Any, ...]:
        if _higher_order.is_usual(dys):
            return None, *_our_pass(ctx, ctx.saved_tensors, dys)
        theirs = partial(_twins_pass, ctx.trace.parameters, ctx.needs_input_grad[1:])
        return None, *_higher_order.backward(
            partial(_our_pass, ctx), theirs, ctx.saved_tensors, dys
        )


def _our_pass(ctx: Any, saved: Sequence[Any], dys: Sequence[Any]) -> list[Any]:
    runner, needs = ctx.runner, ctx.needs_input_grad[1:]
    wanted = (*needs[:3], any(needs[3:]))
    gradients = differentiate(ctx, wanted, saved, dys, runner.run_backward)
    results, dweights = gradients[:3], gradients[3]
    if dweights is None:
        return results + [None] * len(runner.parts)
    dweights = dweights if dweights.dtype is ctx.dtype else dweights.to(ctx.dtype)
    return results + [
        each.view(part.shape) if len(part.shape) > 1 else each
        for each, part in zip(dweights.split_with_sizes(runner.sizes), runner.parts, strict=True)
    ]


def _twins_pass(p: RNNParameters, needs: Sequence[bool]) -> _higher_order.Pass:
    """The flat weights that were saved are no part of the graph, but the parameters are."""

    def forward(x: Any, hx: Any, cx: Any, *parameters: Any) -> Any:
        weights = torch.cat([each.reshape(-1) for each in parameters]).to(x.dtype)
        return TWINS[TRAIN](p, x, hx, cx, weights)

    def run(saved: Sequence[Any], dys: Sequence[Any]) -> Sequence[Any]:
        return _higher_order.vjp(forward, [*saved[:3], *saved[3 - len(needs) :]], dys, needs)

    return run
