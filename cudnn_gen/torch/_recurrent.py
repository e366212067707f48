# mypy: disable-error-code="misc, untyped-decorator"
"""`torch.nn`'s recurrent modules, run by the fastest of cuDNN's algorithms."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn.utils.rnn import PackedSequence

from .._adapters.imported import untraced
from .._adapters.pytorch import (
    is_cudnn_enabled,
    is_dynamo_watching,
    is_sharded,
    is_transformed,
    keeps_our_operators,
    may_draw_again,
    may_recompute,
    raw_device,
)
from .._core.options import current_options
from .._ops.rnn.infer import RNNParameters
from .._ops.rnn.lengths import Lengths
from ._autograd import needs_gradient
from ._drop_in import DropIn
from ._errors import with_pytorchs_errors
from ._fallback import can_compile, can_join, can_launch, is_compiling
from ._native import dtype_for
from ._rnn_operator import rnn_operator
from ._runner import CELLS, Recurrence, Runner, Runners
from ._switches import autocast, drawn_seed, torch_options


class _Recurrent(DropIn, torch.nn.RNNBase):
    """Stands before a `torch.nn` class, which it leaves all but the GPU's forward pass to."""

    def __init__(self, *args: Any, algorithm: str = "auto", **kwargs: Any) -> None:
        self.__dict__.update(algorithm=algorithm, _runners=Runners())
        super().__init__(*args, **kwargs)
        self._runner(torch.float32)  # checks `algorithm`

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({**state, "_runners": Runners()})
        self._become_leaf()
        self.flatten_parameters()

    def _adopt(self) -> None:
        super()._adopt()
        self.algorithm, self._runners = "auto", Runners()

    def _release(self) -> None:
        super()._release()
        del self.algorithm, self._runners
        if not (self.bias or is_sharded(self)):  # PyTorch's block has room for biases in any case
            torch.nn.RNNBase.flatten_parameters(self)

    def flatten_parameters(self) -> None:
        """Lay the parameters out in one block, so that no call has to copy them.

        Moving or unpickling the module does this by itself. Call it after you replace a parameter.
        """
        if not is_compiling():
            untraced(self._flatten)

    def _flatten(self) -> None:
        for entry in list(self._runners.entries.values()):
            entry.value.forget_block()
        # Weight drop and parametrizations take a weight out of `_parameters`.
        own = [self._parameters.get(name) for name in self._flat_weights_names]
        are_plain = all(type(each) is torch.nn.Parameter and each.is_cuda for each in own)
        if are_plain and not (is_sharded(self) or is_transformed()):
            runner = self._runner(torch.float32)
            runner.flatten([self._parameters[name] for name in runner.names])

    def forward(self, input: Any, hx: Any = None) -> Any:
        """Run the layers, with the arguments and results of the `torch.nn` class.

        Args:
            input: A batch of sequences, a single sequence, or a `PackedSequence`.
            hx: The first state, which for an LSTM is the pair of h and c. By default it is zeros.

        Returns:
            The last layer's state at each step, and the last state in the form of `hx`.

        Raises:
            ValueError: If a shape or dtype does not fit the module. It is also a RuntimeError.
            NotSupportedError: If the module's `algorithm` cannot run this problem.
        """
        if is_compiling():
            return self._compiled(input, hx)
        # Without `allow_rnn`, Dynamo skips this method but would trace all that it calls.
        return untraced(self._eager, input, hx) if is_dynamo_watching() else self._eager(input, hx)

    def _compiled(self, input: Any, hx: Any) -> Any:
        if not keeps_our_operators():
            return super().forward(input, hx)
        drops = self.training and self.dropout > 0 and self.num_layers > 1
        # Packed lengths are data, and the backward pass must not get another seed.
        if isinstance(input, PackedSequence) or (drops and may_draw_again()):
            return torch.compiler.disable(self._eager)(input, hx)
        weights, states = [getattr(self, n) for n in self._flat_weights_names], self._states(hx)
        is_enabled = torch.backends.cudnn.enabled and input.is_floating_point()
        if not (is_enabled and can_compile(input, *states, *weights)):
            return super().forward(input, hx)
        x, states = self._batched(input, states)
        x, hx, cx = self._cast(x, states, weights[0])
        sizes = (self.hidden_size, self.num_layers, self.proj_size, self.bias, self.bidirectional)
        settings = (self.batch_first, self.dropout if self.training else 0.0, self.algorithm)
        y, *states = rnn_operator(x, hx, cx, weights, CELLS[self.mode], *sizes, *settings)
        return self._results(input, y, states)

    @with_pytorchs_errors
    def _eager(self, input: Any, hx: Any) -> Any:
        is_packed = isinstance(input, PackedSequence)
        x = input.data if is_packed else input
        if not (can_launch(x) and is_cudnn_enabled()):
            return super().forward(input, hx)
        states = self._states(hx)
        if not is_packed and (dtype := dtype_for(x)):
            runner = self._runner(dtype)
            drops = self.training and runner.network.drops  # PyTorch's masks ignore its generator
            if not drops and (results := runner.native(x, hx, self._parameters)):
                return results
        own = self._parameters  # five times faster than getattr, which a parametrization needs
        names = self._runner(torch.float32).names
        parameters = [own[name] if name in own else getattr(self, name) for name in names]
        if x.is_complex() or not can_join(x, states + parameters):
            return super().forward(input, hx)

        lengths = None
        if is_packed:
            lengths = _lengths_of(input.batch_sizes)
            x, states = x.contiguous(), _reordered(states, input.sorted_indices)
        else:
            x, states = self._batched(x, states)
        if x.get_device() == raw_device():
            y, *states = self._run(x, states, parameters, lengths)
        else:  # only calls on the current GPU take the shortcut
            with torch.cuda.device(x.device):
                y, *states = self._run(x, states, parameters, lengths)
        if is_packed:
            y, states = PackedSequence(y, *input[1:]), _reordered(states, input.unsorted_indices)
        return self._results(input, y, states)

    def _states(self, hx: Any) -> list[Any]:
        if hx is None or self.mode != "LSTM":
            return [hx, None]
        if torch.is_tensor(hx) or len(hx) != 2:
            raise ValueError("an LSTM's hx is the pair (h, c)")
        return list(hx)

    def _batched(self, x: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        if x.dim() == 2:
            x = x.unsqueeze(int(not self.batch_first))
            states = [s if s is None else s.unsqueeze(1) for s in states]
        # y follows x's order, and PyTorch's is contiguous.
        return x if self.batch_first else x.contiguous(), states

    def _cast(self, x: Any, states: list[Any], weight: Any) -> tuple[Any, ...]:
        if weight.dtype is not x.dtype and not torch.is_autocast_enabled():
            raise ValueError(f"input is {x.dtype}, but the module is {weight.dtype}")
        return autocast(x, *states)

    def _results(self, input: Any, y: Any, states: list[Any]) -> Any:
        if not isinstance(input, PackedSequence) and input.dim() == 2:
            y = y.squeeze(int(not self.batch_first))
            states = [s if s is None else s.squeeze(1) for s in states]
        return y, tuple(states) if self.mode == "LSTM" else states[0]

    def _run(
        self, x: Any, states: list[Any], parameters: list[Any], lengths: Lengths | None
    ) -> Any:
        x, hx, cx = self._cast(x, states, parameters[0])
        runner = self._runner(x.dtype)
        network, training = runner.network, needs_gradient(*parameters, x, hx, cx)
        seed = drawn_seed(x.device) if (drops := self.training and network.drops) else None
        may_recur = training and may_recompute()
        saves_memory = not (may_recur or current_options().replay)
        kind = (False, training, drops, saves_memory)
        p = RNNParameters(network.settings, lengths, *kind, may_recur=may_recur)
        if training:
            return Recurrence.apply((runner, p, seed), x, hx, cx, *parameters)
        inputs = (x, hx, cx, runner.flat_as(parameters, x.dtype), None, seed)
        return network.forward(inputs, p, torch_options("rnn")).results

    def _runner(self, dtype: torch.dtype) -> Runner:
        key = (dtype, self.dropout, self.batch_first, self.algorithm)  # users change these three
        runners: Runners = self._runners
        return runners.get(key) or runners.add(key, Runner(self, dtype)).value


def _lengths_of(batch_sizes: Any) -> Lengths:
    sizes = batch_sizes.tolist()
    if sizes != sorted(sizes, reverse=True) or min(sizes, default=0) < 1:
        raise ValueError("the batch sizes of a PackedSequence must be positive, and never grow")
    return Lengths.of_batch_sizes(sizes)


def _reordered(states: list[Any], rows: Any) -> list[Any]:
    return [s if s is None or rows is None else s.index_select(1, rows) for s in states]


class RNN(_Recurrent, torch.nn.RNN):
    """A `torch.nn.RNN` that runs the fastest of cuDNN's algorithms. On the CPU it is PyTorch's.

    Args:
        *args: Those of `torch.nn.RNN`.
        algorithm: As in `RNN`.
        **kwargs: Those of `torch.nn.RNN`.

    Raises:
        ValueError: If `algorithm` is unknown.

    Examples:
        >>> y, h = ct.RNN(3, 4, num_layers=2).cuda()(torch.ones(5, 8, 3, device="cuda"))
        >>> y.shape, h.shape
        (torch.Size([5, 8, 4]), torch.Size([2, 8, 4]))
    """

    __module__ = "cudnn_gen.torch"


class LSTM(_Recurrent, torch.nn.LSTM):
    """A `torch.nn.LSTM` that runs the fastest of cuDNN's algorithms. On the CPU it is PyTorch's.

    Args:
        *args: Those of `torch.nn.LSTM`.
        algorithm: As in `RNN`.
        **kwargs: Those of `torch.nn.LSTM`.

    Raises:
        ValueError: If `algorithm` is unknown.

    Examples:
        >>> y, (h, c) = ct.LSTM(3, 4, num_layers=2).cuda()(torch.ones(5, 8, 3, device="cuda"))
        >>> y.shape, h.shape
        (torch.Size([5, 8, 4]), torch.Size([2, 8, 4]))
    """

    __module__ = "cudnn_gen.torch"


class GRU(_Recurrent, torch.nn.GRU):
    """A `torch.nn.GRU` that runs the fastest of cuDNN's algorithms. On the CPU it is PyTorch's.

    Args:
        *args: Those of `torch.nn.GRU`.
        algorithm: As in `RNN`.
        **kwargs: Those of `torch.nn.GRU`.

    Raises:
        ValueError: If `algorithm` is unknown.

    Examples:
        >>> y, h = ct.GRU(3, 4, num_layers=2).cuda()(torch.ones(5, 8, 3, device="cuda"))
        >>> y.shape, h.shape
        (torch.Size([5, 8, 4]), torch.Size([2, 8, 4]))
    """

    __module__ = "cudnn_gen.torch"
