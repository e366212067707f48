"""A recurrent problem, its data, and the calls that run it through each interface."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

import cudnn_gen as cg
import cudnn_gen.torch

from .harness import Call, check

Arrays = dict[str, Any]
PASSES = {"inference": False, "training": True}
_CLASSES = {"lstm": "LSTM", "gru": "GRU", "tanh": "RNN"}


@dataclass(frozen=True)
class Problem:
    """The input size is the hidden size. Ragged lengths run from a third of the steps up."""

    cell: str
    dtype: torch.dtype
    batch: int
    hidden: int
    layers: int
    steps: int
    bidirectional: bool = False
    batch_first: bool = False
    dropout: float = 0.0
    given_state: bool = False
    ragged: bool = False

    def __str__(self) -> str:
        shape = f"{str(self.dtype)[6:]} {self.batch}x{self.hidden}x{self.layers}"
        traits = ("bidirectional", "batch_first", "dropout", "given_state")
        return ", ".join([shape, f"{self.steps} steps", *(t for t in traits if getattr(self, t))])

    def rival(self, training: bool) -> Any:
        torch.manual_seed(0)
        return self._module(torch.nn, training)

    def module(self, rival: Any) -> Any:
        """Our module, with the rival's weights and mode."""
        module = self._module(cudnn_gen.torch, rival.training)
        module.load_state_dict(rival.state_dict())
        return module

    def layer(self, rival: Any) -> cg.RNN:
        layer = cg.RNN(self.cell, **self._settings(), like=torch.empty(1, device="cuda"))
        layer.load_state_dict(rival.state_dict())
        return layer

    def _module(self, package: Any, training: bool) -> Any:
        return getattr(package, _CLASSES[self.cell])(**self._settings(), device="cuda").train(
            training
        )

    def _settings(self) -> dict[str, Any]:
        sizes = {"input_size": self.hidden, "hidden_size": self.hidden, "num_layers": self.layers}
        shared = ("bidirectional", "batch_first", "dropout", "dtype")
        return sizes | {name: getattr(self, name) for name in shared}


class Batch:
    """Random values, in the padding too. The seed fixes only the lengths."""

    def __init__(self, problem: Problem, seed: int = 0) -> None:
        def values(*shape: int) -> torch.Tensor:
            return torch.randn(shape, device="cuda", dtype=problem.dtype)

        steps, batch, hidden = problem.steps, problem.batch, problem.hidden
        directions = 1 + problem.bidirectional
        axes = (batch, steps) if problem.batch_first else (steps, batch)
        self.x, self.dy = values(*axes, hidden), values(*axes, directions * hidden)
        count = (1 + (problem.cell == "lstm")) * problem.given_state
        self.states = [values(problem.layers * directions, batch, hidden) for _ in range(count)]
        self.lengths = None
        if problem.ragged:
            generator = torch.Generator().manual_seed(seed)
            self.lengths = torch.randint(steps // 3, steps + 1, (batch,), generator=generator)
            self.lengths[batch // 2] = steps

    def packed(self, padded: torch.Tensor) -> PackedSequence:
        """PyTorch's sort leaves equal lengths in any order; `cg.RNN` expects the batch's."""
        assert self.lengths is not None
        lengths, order = self.lengths.sort(descending=True, stable=True)
        packed = pack_padded_sequence(padded[:, order], lengths)
        return PackedSequence(*packed[:2], order.to(padded.device))


class Contender(NamedTuple):
    """Only `call` is timed. `read` names what it returned, with sequences padded."""

    call: Call
    read: Callable[[Any], Arrays]

    def results(self) -> Arrays:
        return self.read(self.call())


def _padded(values: Any, like: Any) -> Any:
    if not isinstance(like, PackedSequence):
        return values
    return pad_packed_sequence(PackedSequence(values, *like[1:]))[0]


def through_module(module: Any, batch: Batch) -> Contender:
    """A ragged batch goes in as a `PackedSequence`."""
    x, dy = batch.x, batch.dy
    if is_packed := batch.lengths is not None:
        x, dy = batch.packed(x), batch.packed(dy).data
    leaf = (x.data if is_packed else x).detach().requires_grad_(module.training)
    x = PackedSequence(leaf, *x[1:]) if is_packed else leaf
    state = tuple(batch.states) if len(batch.states) == 2 else next(iter(batch.states), None)
    names, wanted = zip(("dx", leaf), *module.named_parameters(), strict=True)

    def infer() -> Any:
        with torch.no_grad():
            return *module(x, state), ()

    def train() -> Any:
        y, last = module(x, state)
        return y, last, torch.autograd.grad(y.data if is_packed else y, wanted, dy)

    def read(returned: Any) -> Arrays:
        y, last, gradients = returned
        arrays = dict(zip(names, gradients, strict=False))
        arrays |= zip(("hy", "cy"), last if isinstance(last, tuple) else [last], strict=False)
        arrays["y"] = _padded(y.data if is_packed else y, x)
        if gradients:
            arrays["dx"] = _padded(arrays["dx"], x)
        return {name: each.detach() for name, each in arrays.items()}

    return Contender(train if module.training else infer, read)


def through_layer(layer: cg.RNN, batch: Batch, training: bool, *, packs: bool = False) -> Contender:
    """A ragged batch goes in padded with lengths on the GPU, or packed with them in a list."""
    x, dy, lengths, packed = batch.x, batch.dy, None, None
    if batch.lengths is not None and packs:
        packed = batch.packed(x)
        x, dy, lengths = packed.data, batch.packed(dy).data, batch.lengths.tolist()
    elif batch.lengths is not None:
        lengths = batch.lengths.to("cuda")

    def infer() -> Any:
        return layer(x, *batch.states, lengths=lengths), None

    def train() -> Any:
        result, saved = layer.forward_train(x, *batch.states, lengths=lengths)
        return result, layer.backward(dy, saved)

    def read(returned: Any) -> Arrays:
        (y, hy, cy), gradients = returned
        arrays = {"y": _padded(y, packed), "hy": hy, "cy": cy}
        if gradients is not None:
            arrays |= {"dx": _padded(gradients.dx, packed), **layer.state_dict(gradients.dweights)}
        return arrays

    return Contender(train if training else infer, read)


def check_results(problem: Problem, actual: Arrays, expected: Arrays, what: str) -> None:
    """The outputs, the last states, and in training every gradient."""
    tolerance = 0.1 if problem.dtype is torch.bfloat16 else 0.02
    for name, array in expected.items():
        if problem.dropout and "dx" in expected:  # the masks differ, so only the sizes can agree
            check(actual[name].float().norm(), array.float().norm(), 0.3, f"{name} of {what}")
        else:
            check(actual[name], array, tolerance, f"{name} of {what}")
