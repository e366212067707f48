"""The public recurrent layer."""

from __future__ import annotations

import itertools
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from ..._adapters import framework_named, framework_of, is_on_gpu, view_of
from ..._adapters.base import View
from ..._adapters.driver import require_gpu
from ..._adapters.imported import untraced
from ..._core.arguments import Array, outputs
from ..._core.checks import integer, require_shape
from ..._core.dtypes import require_dtype
from ..._core.operation import Outcome
from ..._core.options import current_options
from ..._runtime import capture_state
from ..._runtime.operands import session_for
from . import transfer
from . import weights as layout
from .infer import RNNParameters
from .lengths import Lengths
from .network import NEW_GRADIENTS, NEW_RESULTS, Network
from .results import RNNGradients, RNNResult, RNNSaved, RNNTrainingResult
from .settings import Settings, checked_settings

_PICKLE_FORMAT = 1
_SEED_STEP = 0xD1342543DE82EF95  # odd and large, so that layers with nearby seeds share no masks


class RNN:
    """A stack of recurrent layers, with its weights in one flat array.

    Call it for inference. It has no autograd, so to train it call `forward_train` and `backward`.
    It pickles with its weights.

    Args:
        cell: "lstm", "gru", "tanh" or "relu".
        input_size: The number of features of x.
        hidden_size: The number of features of each state.
        num_layers: How many layers are stacked.
        bidirectional: Whether each layer also runs backward in time.
        bias: True for both biases of each gate, False for none, or "input" or "recurrent" for only
            that one.
        input_mode: "linear", or "skip" to add x to the first layer's gates with no matrix. That
            needs `input_size == hidden_size`.
        dropout: The probability of dropping a value between layers, in `forward_train` alone.
        proj_size: For an LSTM, the size that each state h is projected down to, or 0 for none.
        cell_clip: For an LSTM, a bound on the cell state's magnitude, or `(low, high)`.
        batch_first: Whether x and y are batch, time, features, and not time, batch, features.
        dtype: "float16", "bfloat16", "float32" or "float64", or a framework's dtype.
        algorithm: "auto", which chooses by rule and measures once a job is long enough, or
            "standard", "persist_static", "persist_static_small_h" or "persist_dynamic".
        seed: It fixes the first weights and the dropout masks. By default it is random.
        like: An array of the framework, and on the GPU, that the weights are to have. Without it
            they are a `DeviceArray`.
        device: The number of the GPU for the weights, by default that of `like` or the current one.

    Attributes:
        weights: All matrices and biases. They start from the same distribution as PyTorch's. You
            may update the array in place, or assign another.

    Raises:
        TypeError: If a size is no int, or `dtype` is no float type.
        ValueError: If a setting is out of range, or does not go with the cell.

    Examples:
        >>> rnn, x = cg.RNN("gru", 3, 4, seed=0, like=np.ones(1)), np.ones((5, 2, 3), "f")
        >>> (y, hy, _), saved = rnn.forward_train(x, lengths=[5, 2])
        >>> rnn.weights -= 0.01 * rnn.backward(2 * y, saved).dweights  # a step on sum(y**2)
        >>> bool((rnn(x, lengths=[5, 2]).y ** 2).sum() < (y**2).sum())
        True
    """

    __module__ = "cudnn_gen"  # pickles name it, so they must not name a private module

    def __init__(
        self,
        cell: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        bidirectional: bool = False,
        bias: bool | str = True,
        input_mode: str = "linear",
        dropout: float = 0.0,
        proj_size: int = 0,
        cell_clip: float | tuple[float, float] | None = None,
        batch_first: bool = False,
        dtype: object = "float32",
        algorithm: str = "auto",
        seed: int | None = None,
        like: Array | None = None,
        device: int | None = None,
    ) -> None:
        import numpy as np

        settings = checked_settings(
            cell=cell,
            input_size=input_size,
            hidden_size=hidden_size,
            num_layers=num_layers,
            bidirectional=bidirectional,
            bias=bias,
            input_mode=input_mode,
            dropout=dropout,
            proj_size=proj_size,
            cell_clip=cell_clip,
            batch_first=batch_first,
            dtype=dtype,
            algorithm=algorithm,
        )
        if seed is not None and not (isinstance(seed, (int, np.integer)) and 0 <= seed < 2**64):
            raise ValueError(f"seed must be None or an int from 0 to 2**64 - 1, not {seed!r}")
        seed = secrets.randbits(64) if seed is None else int(seed)
        device = None if device is None else integer(device, "device", 0)
        self._start(settings, seed)
        bound = settings.hidden_size**-0.5
        values = np.random.default_rng(seed).uniform(-bound, bound, layout.weight_count(settings))
        if not isinstance(like, np.ndarray):
            require_gpu()
        self.weights: Array = transfer.from_host(values, settings.dtype, like, device)

    def __call__(
        self,
        x: Array,
        hx: Array | None = None,
        cx: Array | None = None,
        *,
        lengths: Array | Sequence[int] | None = None,
        weights: Array | None = None,
        out: Sequence[Array | None] | None = None,
        stream: object = None,
    ) -> RNNResult:
        """Run the layers for inference, with no dropout.

        Args:
            x: Time, batch, features, or with `batch_first` batch, time, features. A 2-D x with
                `lengths` is packed, as by PyTorch's `pack_padded_sequence`.
            hx: The first states, as layers x directions, batch, size. By default they are zeros.
            cx: Likewise an LSTM's first cell states.
            lengths: The number of steps of each sequence, in any order. Past that, y is zero. On
                the GPU, as int32 or int64 and with a 3-D x, they are read there with no wait, and a
                length out of range gives NaN for its sequence.
            weights: An array to use in the place of the layer's own weights.
            out: Arrays to write y, hy and cy into. Those that are None or left out are allocated.
                The last two may be hx and cx themselves.
            stream: As in every operation.

        Returns:
            y, hy and cy, of the framework of x.

        Raises:
            TypeError: If an array holds no floats.
            ValueError: If a shape, a dtype or a length does not fit the layer or x.
            NotSupportedError: If the layer's `algorithm` cannot run this problem.
        """
        outcome = untraced(self._forward, False, x, hx, cx, lengths, weights, out, stream)
        return RNNResult(*outcome.results)

    def forward_train(
        self,
        x: Array,
        hx: Array | None = None,
        cx: Array | None = None,
        *,
        lengths: Array | Sequence[int] | None = None,
        weights: Array | None = None,
        out: Sequence[Array | None] | None = None,
        stream: object = None,
    ) -> RNNTrainingResult:
        """Run the layers with dropout, and keep what `backward` needs.

        Leave the inputs, the results and the weights unchanged until `backward` has run.

        Args:
            x, hx, cx, lengths, weights: As in `RNN.__call__`.
            out: Arrays to write y, hy and cy into. Those that are None or left out are allocated.
            stream: As in every operation.

        Returns:
            The tuple of y, hy and cy, and `saved`.

        Raises:
            TypeError: If an array holds no floats.
            ValueError: If a shape, a dtype or a length does not fit the layer or x.
            NotSupportedError: If the layer's `algorithm` cannot run this problem.
        """
        outcome = untraced(self._forward, True, x, hx, cx, lengths, weights, out, stream)
        return RNNTrainingResult(RNNResult(*outcome.results), RNNSaved(self._network, outcome))

    def backward(
        self,
        dy: Array | None,
        saved: RNNSaved,
        *,
        dhy: Array | None = None,
        dcy: Array | None = None,
        keep_saved: bool = False,
        param_beta: float = 0.0,
        out: Sequence[Array | None] | None = None,
        stream: object = None,
    ) -> RNNGradients:
        """Compute the gradients of a `forward_train`, under the options that that call had.

        Args:
            dy: The gradient of y, or None for zeros.
            saved: What the forward call returned.
            dhy: The gradient of hy, or None for zeros.
            dcy: The gradient of cy, or None for zeros.
            keep_saved: Whether `saved` is to serve for another backward call. That may cost a copy.
            param_beta: Adds so many times the dweights in `out` to the new one. 1 accumulates.
            out: Arrays to write the gradients into, in the order of the result. Those that are None
                or left out are allocated.
            stream: As in every operation.

        Returns:
            dx, dhx, dcx and dweights.

        Raises:
            TypeError: If `saved` is from another layer.
            ValueError: If `saved` is used up, or a gradient has the wrong shape or dtype.
        """
        if not isinstance(saved, RNNSaved) or saved._network is not self._network:
            raise TypeError("saved must come from this RNN's forward_train")
        if saved._arrays is None:
            raise ValueError("an earlier backward has used `saved` up; give that keep_saved=True")
        forward, route, options = saved._trace
        parameters = forward.backward(route, True, bool(keep_saved), param_beta)
        inputs = (*saved._arrays, dy, dhy, dcy)
        out = NEW_GRADIENTS if out is None else outputs(out, RNNGradients._fields)
        gradients = untraced(self._network.backward, inputs, parameters, options, out, stream)
        saved._arrays = saved._arrays if keep_saved else None
        return RNNGradients(*gradients)

    def param(
        self,
        gate: str,
        source: str = "recurrent",
        *,
        layer: int = 0,
        direction: str = "forward",
        kind: str = "matrix",
        weights: Array | None = None,
    ) -> Array:
        """Get one gate's matrix or bias.

        Args:
            gate: For an LSTM "input", "forget", "cell", "output", or with `proj_size` "projection".
                For a GRU "reset", "update" or "new". The other cells have only "hidden".
            source: "input" for the side that takes the layer's input, or "recurrent" for the side
                that takes its state.
            layer: The layer's number, from 0.
            direction: "forward" or "backward".
            kind: "matrix" or "bias".
            weights: Any array that is laid out as the weights are, such as a gradient. By default
                it is the layer's own.

        Returns:
            A view of the weights. For JAX's arrays, which have no views, it is a copy.

        Raises:
            ValueError: If the layer has no such part.

        Examples:
            >>> cg.RNN("lstm", 3, 4, like=np.ones(1)).param("forget", "input").shape
            (4, 3)
        """
        part = layout.gate_part(self._network.settings, gate, source, layer, direction, kind)
        return part.of(self._checked(weights).array)

    def set_param(
        self,
        gate: str,
        source: str,
        value: Array | float,
        *,
        layer: int = 0,
        direction: str = "forward",
        kind: str = "matrix",
        weights: Array | None = None,
    ) -> None:
        """Overwrite one gate's matrix or bias. With JAX's arrays, the layer gets new `weights`.

        Args:
            gate, source, layer, direction, kind, weights: As in `RNN.param`.
            value: A number, or a host or device array of the part's shape.

        Raises:
            ValueError: If the layer has no such part, the value has another shape, or the given
                `weights` is read-only.

        Examples:
            >>> rnn = cg.RNN("lstm", 3, 2, like=np.ones(1))
            >>> rnn.set_param("forget", "recurrent", 1.0, kind="bias")
            >>> rnn.param("forget", kind="bias")
            array([1., 1.], dtype=float32)
        """
        import numpy as np

        part = layout.gate_part(self._network.settings, gate, source, layer, direction, kind)
        values = transfer.to_host(value, "value")
        if values.shape not in ((), part.shape):
            raise ValueError(f"value has the shape {values.shape}, but this {kind} {part.shape}")
        self._write(part.start, np.broadcast_to(values, part.shape).ravel(), weights)

    def state_dict(self, weights: Array | None = None) -> dict[str, Any]:
        """Copy the weights to the host, under PyTorch's names and in its order of gates.

        Args:
            weights: As in `RNN.param`.

        Returns:
            NumPy arrays by name. bfloat16 comes as float32, which holds it exactly.

        Examples:
            >>> list(cg.RNN("gru", 3, 4, like=np.ones(1)).state_dict())
            ['weight_ih_l0', 'weight_hh_l0', 'bias_ih_l0', 'bias_hh_l0']
        """
        values = transfer.to_host(self._checked(weights).array, "weights")
        return {
            name: part.of(values).copy()
            for name, part in layout.parts(self._network.settings).items()
        }

    def load_state_dict(self, state: Mapping[str, Array]) -> None:
        """Overwrite all the weights. If any array is amiss, nothing changes.

        Args:
            state: Host or device arrays under PyTorch's names, such as a `torch.nn.LSTM`'s state
                dict or what `numpy.load` gives.

        Raises:
            ValueError: If a name is missing or unknown, or an array has the wrong shape.

        Examples:
            >>> first, second = (cg.RNN("gru", 3, 4, like=np.ones(1)) for _ in range(2))
            >>> second.load_state_dict(first.state_dict())
            >>> np.array_equal(first.weights, second.weights)
            True
        """
        import numpy as np

        settings = self._network.settings
        parts = layout.parts(settings)
        values = {name: transfer.to_host(state[name], name) for name in parts if name in state}
        shapes = dict.fromkeys(state, ()) | {name: each.shape for name, each in values.items()}
        layout.require_parts(settings, shapes, "the state dict")
        self._write(0, np.concatenate([each.ravel() for each in values.values()]), None)

    def __repr__(self) -> str:
        settings = self._network.settings
        shown = (f"{each.name}={getattr(settings, each.name)!r}" for each in fields(settings))
        return f"RNN({', '.join(shown)})"

    def __getstate__(self) -> dict[str, Any]:
        settings, view = self._network.settings, self._checked(None)
        return {
            "format": _PICKLE_FORMAT,
            "settings": settings.plain(),
            "seed": self._seed,
            "weights": transfer.to_host(self.weights, "weights"),
            "kind": framework_of(self.weights, "weights").name,
            "device": view.device or 0,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != _PICKLE_FORMAT:
            raise ValueError("a newer cudnn-gen pickled this RNN; upgrade to load it")
        settings, device = checked_settings(**state["settings"]), state["device"]
        self._start(settings, state["seed"])
        like = framework_named(state["kind"]).example(device)
        self.weights = transfer.from_host(
            state["weights"], settings.dtype, like, device if like is None else None
        )

    def _forward(
        self,
        training: bool,
        x: Array,
        hx: Any,
        cx: Any,
        lengths: Any,
        weights: Any,
        out: Any,
        stream: object,
    ) -> Outcome:
        inputs = (x, hx, cx, self.weights if weights is None else weights)
        framework_of(x, "x")
        gpu_lengths = None
        if lengths is not None and transfer.can_stay(lengths, x):
            gpu_lengths, lengths = lengths, None
        elif lengths is not None:
            if is_on_gpu(lengths):
                with session_for(inputs, stream) as session:
                    if capture_state.current.state or session.is_capturing():
                        raise ValueError(
                            "a CUDA graph can capture lengths on the GPU only as int32 or int64, "
                            "and for a padded x; pass a list"
                        )
            lengths = Lengths.checked(transfer.whole_numbers(lengths, "lengths"))
        network, options = self._network, current_options()
        drops = training and network.drops
        seed = (self._seed + next(self._draws) * _SEED_STEP) % 2**64 if drops else 0
        kind = (gpu_lengths is not None, training, drops, not options.replay)
        p = RNNParameters(network.settings, lengths, *kind, seed)
        out = NEW_RESULTS if out is None else outputs(out, RNNResult._fields)
        return network.forward((*inputs, gpu_lengths, None), p, options, out, stream)

    def _start(self, settings: Settings, seed: int) -> None:
        self._network, self._seed, self._draws = Network(settings), seed, itertools.count()

    def _checked(self, weights: Array | None) -> View:
        weights = self.weights if weights is None else weights
        plain = weights.detach() if hasattr(weights, "detach") else weights
        view = view_of(plain, "weights")
        require_dtype(view.layout.dtype, "weights")
        count = layout.weight_count(self._network.settings)
        require_shape(view.layout, (count,), "weights", "this RNN's have")
        return view._replace(array=plain)

    def _write(self, start: int, values: Any, weights: Array | None) -> None:
        view = self._checked(weights)
        if view.on_host:
            view.array[start : start + len(values)] = values
        elif view.layout.writable:
            transfer.overwrite(view.array[start : start + len(values)], values, view.layout.dtype)
        elif weights is not None:
            raise ValueError("weights is read-only; leave it out, and the layer gets a new array")
        else:
            every = transfer.to_host(view.array, "weights").copy()
            every[start : start + len(values)] = values
            self.weights = transfer.from_host(every, view.layout.dtype, view.array, None)
