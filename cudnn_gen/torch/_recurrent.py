# mypy: disable-error-code="misc, untyped-decorator"
"""`torch.nn`'s recurrent modules, run by the fastest of cuDNN's algorithms."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn.utils.rnn import PackedSequence

from .._adapters.pytorch import may_recompute
from .._core.cache import Cache
from .._core.log import log
from .._core.operation import Operation
from .._core.options import Options, current_options
from .._ops.rnn.infer import RNNParameters
from .._ops.rnn.lengths import Lengths
from .._ops.rnn.network import Network
from .._ops.rnn.operations import TRAIN
from .._ops.rnn.settings import checked_settings
from .._ops.rnn.weights import parts, weight_count
from ._autograd import differentiate, first_order, needs_gradient, save
from ._errors import with_pytorchs_errors
from ._native import Native, dtype_for
from ._switches import autocast, outside_compiler, torch_options

_CELLS = {"LSTM": "lstm", "GRU": "gru", "RNN_TANH": "tanh", "RNN_RELU": "relu"}
_address_of, _is_contiguous = torch.Tensor.data_ptr, torch.Tensor.is_contiguous
_MAX_RUNNERS = 8
_MAX_SEED = 2**63 - 1


class _Runner:
    """A module's network for one dtype, and where its parameters lie in the flat array."""

    def __init__(self, module: Any, dtype: torch.dtype) -> None:
        settings = checked_settings(
            cell=_CELLS[module.mode],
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


class _Runners(Cache[_Runner]):
    """A copy of a module starts with none."""

    def __init__(self) -> None:
        super().__init__(_MAX_RUNNERS)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ()

    def __deepcopy__(self, memo: object) -> _Runners:
        return _Runners()


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        call: tuple[_Runner, RNNParameters, Any],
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
    @first_order
    def backward(ctx: Any, saved: Any, *dys: Any) -> tuple[Any, ...]:
        runner, needs = ctx.runner, ctx.needs_input_grad[1:]
        wanted = (*needs[:3], any(needs[3:]))
        gradients = differentiate(ctx, saved, dys, wanted, runner.run_backward)
        results, dweights = gradients[:3], gradients[3]
        if dweights is None:
            results += [None] * len(runner.parts)
        else:
            dweights = dweights if dweights.dtype is ctx.dtype else dweights.to(ctx.dtype)
            pieces = dweights.split_with_sizes(runner.sizes)
            results += [
                each.view(part.shape) if len(part.shape) > 1 else each
                for each, part in zip(pieces, runner.parts, strict=True)
            ]
        return None, *results


class _Recurrent(torch.nn.RNNBase):
    """Stands before a `torch.nn` class, which it leaves all but the GPU's forward pass to."""

    def __init__(self, *args: Any, algorithm: str = "auto", **kwargs: Any) -> None:
        self.__dict__.update(algorithm=algorithm, _runners=_Runners())
        super().__init__(*args, **kwargs)
        self._runner(torch.float32)  # checks `algorithm`

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({**state, "_runners": _Runners()})
        self.flatten_parameters()

    def flatten_parameters(self) -> None:
        """Lay the parameters out in one block, so that no call has to copy them.

        Moving or unpickling the module does this by itself. Call it after you replace a parameter.
        """
        for entry in list(self._runners.entries.values()):
            entry.value.forget_block()
        # Weight drop and parametrizations take a weight out of `_parameters`.
        own = [self._parameters.get(name) for name in self._flat_weights_names]
        if all(isinstance(each, torch.nn.Parameter) and each.is_cuda for each in own):
            runner = self._runner(torch.float32)
            runner.flatten([self._parameters[name] for name in runner.names])

    @outside_compiler
    @with_pytorchs_errors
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
        is_packed = isinstance(input, PackedSequence)
        x = input.data if is_packed else input
        if not x.is_cuda or not torch.backends.cudnn.enabled or torch.jit.is_tracing():
            return super().forward(input, hx)
        if hx is not None and self.mode == "LSTM" and (torch.is_tensor(hx) or len(hx) != 2):
            raise ValueError("an LSTM's hx is the pair (h, c)")
        if not is_packed and (dtype := dtype_for(x)):
            runner = self._runner(dtype)
            drops = self.training and runner.network.drops  # PyTorch's masks ignore its generator
            if not drops and (results := runner.native(x, hx, self._parameters)):
                return results
        states = [None, None] if hx is None else list(hx) if self.mode == "LSTM" else [hx, None]
        lengths, batch_axis = None, int(not self.batch_first)
        is_unbatched = not is_packed and x.dim() == 2
        if is_packed:
            lengths = _lengths_of(input.batch_sizes)
            states = _reordered(states, input.sorted_indices)
        elif is_unbatched:
            x, states = (
                x.unsqueeze(batch_axis),
                [s if s is None else s.unsqueeze(1) for s in states],
            )
        if not self.batch_first:  # y follows x's order, and PyTorch's is contiguous
            x = x.contiguous()

        if x.get_device() == torch.cuda.current_device():
            y, *states = self._run(x, states, lengths)
        else:  # only calls on the current GPU take the shortcut
            with torch.cuda.device(x.device):
                y, *states = self._run(x, states, lengths)

        if is_packed:
            y, states = PackedSequence(y, *input[1:]), _reordered(states, input.unsorted_indices)
        elif is_unbatched:
            y, states = y.squeeze(batch_axis), [s if s is None else s.squeeze(1) for s in states]
        return y, tuple(states) if self.mode == "LSTM" else states[0]

    def _run(self, x: Any, states: list[Any], lengths: Lengths | None) -> Any:
        x, hx, cx = autocast(x, *states)
        runner = self._runner(x.dtype)
        own = self._parameters  # five times faster than getattr, which a parametrization needs
        parameters = [own[name] if name in own else getattr(self, name) for name in runner.names]
        if parameters[0].dtype is not x.dtype and not torch.is_autocast_enabled():
            raise ValueError(f"input is {x.dtype}, but the module is {parameters[0].dtype}")
        network, training = runner.network, needs_gradient(*parameters, x, hx, cx)
        seed = None
        if drops := self.training and network.drops:
            # A draw on the GPU follows the generator everywhere: in checkpoints and captures too.
            seed = torch.randint(_MAX_SEED, (1,), dtype=torch.int64, device=x.device)
        may_recur = training and may_recompute()
        saves_memory = not (may_recur or current_options().replay)
        kind = (False, training, drops, saves_memory)
        p = RNNParameters(network.settings, lengths, *kind, may_recur=may_recur)
        if training:
            return _Recurrence.apply((runner, p, seed), x, hx, cx, *parameters)
        inputs = (x, hx, cx, runner.flat_as(parameters, x.dtype), None, seed)
        return network.forward(inputs, p, torch_options("rnn")).results

    def _runner(self, dtype: torch.dtype) -> _Runner:
        key = (dtype, self.dropout, self.batch_first, self.algorithm)  # users change these three
        runners: _Runners = self._runners
        return runners.get(key) or runners.add(key, _Runner(self, dtype)).value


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
