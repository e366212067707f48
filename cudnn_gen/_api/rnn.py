"""Recurrent layers: ReLU, tanh, LSTM and GRU."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from .._arrays import framework_of, is_on_gpu, transfer
from .._arrays.base import DEFAULT_STREAM, View
from .._checks.common import integer, require_shape
from .._operation import Outcome
from .._options import current_options
from .._rnn import weights as layout
from .._rnn.network import Network, Trace, kept_for_backward
from .._rnn.settings import checked_settings
from .._run.handles import require_gpu, this_thread
from .._run.request import session_for
from .common import Array, outputs

_PICKLE_FORMAT = 1


class RNNResult(NamedTuple):
    y: Array
    hy: Array
    cy: Array | None  # only an LSTM has a cell state


class RNNSaved:
    """What `RNN.backward` needs of a training call."""

    __slots__ = ("_arrays", "_network", "_trace")

    def __init__(self, network: Network, forward: Outcome) -> None:
        self._network, self._trace = network, Trace.of(forward)
        self._arrays: tuple[Any, ...] | None = kept_for_backward(forward)

    @property
    def algorithm(self) -> str:
        """The one that the forward call ran."""
        return self._trace.mode.algorithms[0]


class RNNTrainingResult(NamedTuple):
    result: RNNResult
    saved: RNNSaved


class RNNGradients(NamedTuple):
    dx: Array
    dhx: Array
    dcx: Array | None
    dweights: Array  # laid out as the weights are


class RNN:
    """A stack of recurrent layers, with its weights in one flat array.

    `cell` is "lstm", "gru", "tanh" or "relu". `bias` may also be "input" or "recurrent", for only
    that one. `algorithm` is "auto", which times the others at the first call, or "standard",
    "persist_static", "persist_static_small_h" or "persist_dynamic". `seed` fixes the first weights
    and the dropout masks. The weights are of the kind of `like`, or else a `DeviceArray`.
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
        self._network = Network(settings, seed)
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
        """Inference, with no dropout.

        x is time, batch, features, or with `batch_first` batch, time, features. A 2-D x with
        `lengths` is packed. Missing states are zeros. Past a sequence's length, y is zero.
        """
        return RNNResult(*self._forward(False, x, hx, cx, lengths, weights, out, stream).results)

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
        """Like a call, with dropout. Leave inputs, results and weights alone until `backward`."""
        outcome = self._forward(True, x, hx, cx, lengths, weights, out, stream)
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
        """The gradients, given any of those of y, hy and cy.

        It uses `saved` up, unless `keep_saved` is true. With `param_beta=1`, dweights is added to
        what `out` holds.
        """
        if not isinstance(saved, RNNSaved) or saved._network is not self._network:
            raise TypeError("saved must come from this RNN's forward_train")
        if saved._arrays is None:
            raise ValueError("an earlier backward has used `saved` up; give that keep_saved=True")
        gradients = self._network.backward(
            saved._trace,
            saved._arrays,
            (dy, dhy, dcy),
            keeps_reserve=bool(keep_saved),
            param_beta=param_beta,
            out=outputs(out, RNNGradients._fields),
            stream=stream,
        )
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
        """A view of one gate's "matrix" or "bias", on its "input" or its "recurrent" side.

        An LSTM's gates are "input", "forget", "cell", "output" and perhaps "projection"; a GRU's
        "reset", "update" and "new"; the other cells have only "hidden". `direction` may be
        "backward". `weights` may be any array of their layout, such as a gradient.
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
        """Overwrite what `param` shows with a number, or a host or device array of its shape."""
        import numpy as np

        part = layout.gate_part(self._network.settings, gate, source, layer, direction, kind)
        values = transfer.to_host(value, "value")
        if values.shape not in ((), part.shape):
            raise ValueError(f"value has the shape {values.shape}, but this {kind} {part.shape}")
        self._write(part.start, np.broadcast_to(values, part.shape).ravel(), weights)

    def state_dict(self, weights: Array | None = None) -> dict[str, Any]:
        """NumPy copies under PyTorch's names, in its gate order. bfloat16 comes as float32."""
        values = transfer.to_host(self._checked(weights).array, "weights")
        return {
            name: part.of(values).copy()
            for name, part in layout.parts(self._network.settings).items()
        }

    def load_state_dict(self, state: Mapping[str, Array]) -> None:
        """Take host or device arrays under PyTorch's names. If any is amiss, nothing changes."""
        import numpy as np

        parts = layout.parts(self._network.settings)
        missing, unknown = (
            [n for n in parts if n not in state],
            [n for n in state if n not in parts],
        )
        if missing or unknown:
            faults = [f"lacks {', '.join(missing)}"] * bool(missing)
            faults += [f"has {', '.join(map(str, unknown))}, which this RNN has not"] * bool(
                unknown
            )
            raise ValueError(f"the state dict {' and '.join(faults)}")
        values = {name: transfer.to_host(state[name], name) for name in parts}
        for name, part in parts.items():
            if values[name].shape != part.shape:
                raise ValueError(
                    f"{name} has the shape {values[name].shape}, but needs {part.shape}"
                )
        self._write(0, np.concatenate([each.ravel() for each in values.values()]), None)

    def __repr__(self) -> str:
        settings = ", ".join(
            f"{name}={value!r}" for name, value in vars(self._network.settings).items()
        )
        return f"RNN({settings})"

    def __getstate__(self) -> dict[str, Any]:
        settings, view = self._network.settings, self._checked(None)
        return {
            "format": _PICKLE_FORMAT,
            "settings": asdict(settings) | {"dtype": settings.dtype.name},
            "seed": self._network.seed,
            "weights": transfer.to_host(self.weights, "weights"),
            "kind": framework_of(self.weights, "weights").name,
            "device": view.device or 0,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != _PICKLE_FORMAT:
            raise ValueError("a newer cudnn-gen pickled this RNN; upgrade to load it")
        settings, device = checked_settings(**state["settings"]), state["device"]
        self._network = Network(settings, state["seed"])
        like = transfer.example_of(state["kind"], device)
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
        if lengths is not None:
            if is_on_gpu(lengths):
                with session_for(inputs, stream) as session:
                    if this_thread.recording or session.is_capturing():
                        raise ValueError(
                            "a CUDA graph cannot capture lengths on the GPU; pass a list"
                        )
            lengths = transfer.whole_numbers(lengths, "lengths")
        out = (None, None, None) if out is None else outputs(out, RNNResult._fields)
        return self._network.forward(
            inputs,
            lengths,
            current_options(),
            training=training,
            drops=training,
            out=out,
            stream=stream,
        )

    def _checked(self, weights: Array | None) -> View:
        weights = self.weights if weights is None else weights
        plain = weights.detach() if hasattr(weights, "detach") else weights
        view = framework_of(plain, "weights").view(plain, "weights", DEFAULT_STREAM)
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
