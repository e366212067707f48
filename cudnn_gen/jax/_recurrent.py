"""The recurrent layer, for JAX."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import jax
import jax.numpy as jnp

from .._core.arguments import Array
from .._ops.rnn.infer import BY_RULE, RNNParameters
from .._ops.rnn.operations import FORWARD, TRAIN
from .._ops.rnn.results import RNNResult
from .._ops.rnn.settings import checked_settings
from .._ops.rnn.weights import parts, require_parts, weight_count
from ._arguments import array_of, arrays_of, jax_options, lengths_of, seed_of
from ._primitive import Call, bind

_PICKLE_FORMAT = 1


class RNN:
    """A stack of recurrent layers. It holds no weights and is hashable, so `jit` can take it.

    Args:
        cell, input_size, hidden_size, num_layers, bidirectional, bias, input_mode: As in `RNN`.
        dropout: The probability of dropping a value between layers, in a call with a `dropout_key`.
        proj_size, cell_clip, batch_first, dtype: As in `RNN`.
        algorithm: "auto", which chooses by rule, or "standard", "persist_static",
            "persist_static_small_h" or "persist_dynamic".

    Raises:
        TypeError: If a size is no int, or `dtype` is no float type.
        ValueError: If a setting is out of range, or does not go with the cell.

    Examples:
        >>> layer = cj.RNN("gru", 3, 4, num_layers=2, bidirectional=True)
        >>> weights = layer.init(jax.random.key(0))
        >>> y, hy, _ = jax.jit(layer)(weights, jnp.ones((5, 2, 3)), lengths=jnp.array([5, 2]))
        >>> y.shape, hy.shape
        ((5, 2, 8), (4, 2, 4))
    """

    __module__ = "cudnn_gen.jax"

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
    ) -> None:
        self._settings = checked_settings(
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

    def init(self, key: Array) -> dict[str, Array]:
        """Draw new weights, from the same distribution as PyTorch's.

        Args:
            key: A random key.

        Returns:
            Arrays of the layer's dtype, under PyTorch's names and in its order of gates.

        Raises:
            TypeError: If `key` is no random key.
        """
        s = self._settings
        bound = s.hidden_size**-0.5
        values = jax.random.uniform(key, (weight_count(s),), s.dtype.compute.name, -bound, bound)
        return {name: part.of(values).astype(s.dtype.name) for name, part in parts(s).items()}

    def __call__(
        self,
        weights: Mapping[str, Array],
        x: Array,
        hx: Array | None = None,
        cx: Array | None = None,
        *,
        lengths: Any = None,
        dropout_key: Array | None = None,
    ) -> RNNResult:
        """Run the layers.

        Args:
            weights: As `init` gives them. They are rounded to the layer's dtype, so a layer of 16
                bits can train weights of 32.
            x: Time, batch, features, or with `batch_first` batch, time, features.
            hx, cx: As in `RNN.__call__`.
            lengths: The number of steps of each sequence, in any order. Past that, y is zero. A JAX
                array may be traced, and a length there that is out of range gives NaN.
            dropout_key: A random key, which decides the masks of dropout. Without it none applies.

        Returns:
            y, hy and cy. The last is None unless the cell is an LSTM.

        Raises:
            TypeError: If an array holds no floats, or a length is no integer.
            ValueError: If a name, a shape, a dtype or a length does not fit the layer or x.
        """
        s, options = self._settings, jax_options()
        inputs = arrays_of(hx=hx, cx=cx) | {"x": (x := array_of(x, "x"))}
        if x.ndim != 3:
            axes = "batch, time" if s.batch_first else "time, batch"
            raise ValueError(f"x has the shape {x.shape}, but needs the axes {axes}, features")
        drops = dropout_key is not None and s.drops
        inputs |= {
            "weights": self._flat(weights),
            "lengths": lengths_of(lengths, "lengths", x.shape[s.batch_first]),
            "seed": seed_of(dropout_key, 2) if drops else None,
        }
        p = RNNParameters(
            s,
            has_gpu_lengths=lengths is not None,
            drops=drops,
            schedule=BY_RULE,
            replays_in_scratch=options.replay,
        )
        axis = int(not s.batch_first)
        batch_axes = {"x": axis, "y": axis, "hx": 1, "cx": 1, "hy": 1, "cy": 1, "lengths": 0}
        # With one key for all of a `vmap`, each of its calls must drop the same values.
        folded = () if drops else tuple(batch_axes.items())
        call = Call(FORWARD, p, options, (TRAIN, p._replace(training=True)), folded)
        return RNNResult(*map(bind(call, inputs).get, FORWARD.outputs))

    def _flat(self, weights: Mapping[str, Array]) -> Array:
        s = self._settings
        if not isinstance(weights, Mapping):
            raise TypeError(f"weights must be a dict as from init, not {type(weights).__name__}")
        arrays = {name: array_of(each, name) for name, each in weights.items()}
        require_parts(s, {name: each.shape for name, each in arrays.items()}, "weights")
        return jnp.concatenate([arrays[name].astype(s.dtype.name).ravel() for name in parts(s)])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RNN) and self._settings == other._settings

    def __hash__(self) -> int:
        return hash(self._settings)

    def __repr__(self) -> str:
        return f"RNN({', '.join(f'{k}={v!r}' for k, v in asdict(self._settings).items())})"

    def __getstate__(self) -> dict[str, Any]:
        return {"format": _PICKLE_FORMAT, "settings": self._settings.plain()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != _PICKLE_FORMAT:
            raise ValueError("a newer cudnn-gen pickled this RNN; upgrade to load it")
        self._settings = checked_settings(**state["settings"])


jax.tree_util.register_static(RNN)
