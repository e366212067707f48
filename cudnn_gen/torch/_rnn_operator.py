"""The recurrent modules' operator, for `torch.compile`."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

from .._core.cache import Cache
from .._core.operation import Operation, Outcome, Trace
from .._core.options import Options
from .._ops.rnn.infer import RNNParameters
from .._ops.rnn.network import Network
from .._ops.rnn.operations import BACKWARD, FORWARD, TRAIN
from .._ops.rnn.settings import checked_settings
from ._autograd import needs_gradient
from ._fallback import CannotCompile
from ._operators import Operator, composite
from ._switches import drawn_seed, torch_options
from ._twins import RNN_OPERATORS, first_states

_networks: Cache[Network] = Cache(256)  # by their settings


def _launch(
    operation: Operation, p: RNNParameters, inputs: tuple[Any, ...], options: Options
) -> Outcome:
    network = _networks.get_or_make(p.settings, partial(Network, p.settings, keeps_scratch=False))
    if operation is BACKWARD:
        return Outcome(inputs, network.backward(inputs, p, options), None, Trace(p, "", options))
    return network.forward(inputs, p._replace(saves_memory=not options.replay), options)


_INFERENCE, _TRAINING = (
    Operator(each, partial(torch_options, "rnn"), _launch) for each in (FORWARD, TRAIN)
)
_SETTINGS = (
    *("cell", "hidden_size", "num_layers", "proj_size", "bias", "bidirectional", "batch_first"),
    *("dropout", "algorithm"),
)


@composite(
    "rnn(Tensor x, Tensor? hx, Tensor? cx, Tensor[] weights, str cell, int hidden_size, "
    "int num_layers, int proj_size, bool bias, bool bidirectional, bool batch_first, "
    "float dropout, str algorithm) -> Tensor[]"
)
def rnn_operator(x: Any, hx: Any, cx: Any, weights: list[Any], *settings: Any) -> list[Any]:
    """It gives y, hy and an LSTM's cy. The weights are in PyTorch's order, and of any dtype."""
    s = checked_settings(
        **dict(zip(_SETTINGS, settings, strict=True)),
        input_size=int(weights[0].shape[1]),
        input_mode="linear",
        cell_clip=None,
        dtype=x.dtype,
    )
    matrices_first = sorted(weights, key=lambda each: -each.dim())
    flat = torch.cat([each.reshape(-1) for each in matrices_first]).to(x.dtype)
    training, drops = needs_gradient(x, hx, cx, flat), s.drops
    p = RNNParameters(s, training=training, drops=drops)
    seed = drawn_seed(x.device) if drops else None
    try:
        results = (_TRAINING if training else _INFERENCE)(p, x, hx, cx, flat, None, seed)
    except CannotCompile:
        hx, cx = first_states(s, x, x.shape[not s.batch_first], hx, cx)
        results = getattr(torch, RNN_OPERATORS[s.cell])(
            *(x, (hx, cx) if s.cell == "lstm" else hx, [each.to(x.dtype) for each in weights]),
            *(s.bias, s.num_layers, s.dropout, training or drops, s.bidirectional, s.batch_first),
        )
    return [each for each in results if each is not None]
