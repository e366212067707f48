"""Leaves a call to PyTorch's own RNN operators where Python could only slow it down.

On a small layer, or for a few steps, PyTorch makes the same cuDNN call as we would. That is over
before the host is done with it, and PyTorch's autograd for it is in C++.
"""

from __future__ import annotations

from typing import Any

import torch

from .._core.options import current_options
from .._lowering import trust
from .._ops.rnn import rule
from .._ops.rnn.settings import Settings
from ._switches import autocast

_OPERATORS = {"lstm": "lstm", "gru": "gru", "tanh": "rnn_tanh", "relu": "rnn_relu"}
# Steps of all layers, each on a batch that fills the GPU. Past that, it hides the host's time.
_MOST_WORK, _FULL_BATCH = 1000, 128
_LONE_STEPS = 64  # from which the static algorithm makes up for Python


def dtype_for(x: Any) -> Any:
    """The type that PyTorch's operators would run x in, or None if they are not to."""
    options, dtype = current_options(), x.dtype
    if x.dim() != 3 or options.autotune or options.workspace_limit is not None:
        return None
    if dtype is not torch.float64 and torch.is_autocast_enabled():
        # Most releases run an RNN in float16, whatever type autocast names.
        return torch.float16 if torch.get_autocast_dtype("cuda") is torch.float16 else None
    return dtype if dtype in (torch.float16, torch.float32) else None


def gains_nothing(s: Settings, steps: int, batch: int, training: bool) -> bool:
    all_steps = steps * s.num_layers * s.directions
    is_usual = s.algorithm == "auto" and s.bias and not s.proj_size
    if not (is_usual and 0 < all_steps * -(-batch // _FULL_BATCH) < _MOST_WORK):
        return False
    is_short = all_steps < rule.FEWEST_REPLAYED
    if not trust.infers_small(s.hidden_size, s.gates):
        return is_short
    # From here on PyTorch takes the algorithm for small layers, even where that is wrong.
    call = trust.Recurrence(s.gates, s.dtype, s.hidden_size, s.bidirectional, batch, training)
    if not trust.trains_small(s.hidden_size, s.gates):
        return is_short and not training and call.suits_small()
    is_lone = not training and steps >= _LONE_STEPS and rule.is_lone(s, batch)
    return call.suits_small() and not is_lone


def run(s: Settings, x: Any, states: list[Any], weights: list[Any], training: bool) -> Any:
    """y and the states, or None if the arguments need the other path's care or its errors.

    `weights` are in PyTorch's order, and lie in one block.
    """
    if torch.is_autocast_enabled():
        x, *states = autocast(x, *states)
    elif x.dtype is not weights[0].dtype:
        return None
    shape = (s.num_layers * s.directions, x.shape[not s.batch_first], s.hidden_size)
    if x.shape[2] != s.input_size or not _is_aligned(x):
        return None
    if all(each is None for each in states):
        states = [x.new_zeros(shape)] * len(states)
    elif not all(_is_state(each, shape, x) for each in states):
        return None
    hx, operator = states if s.cell == "lstm" else states[0], getattr(torch, _OPERATORS[s.cell])
    try:
        y, *states = operator(
            x, hx, weights, True, s.num_layers, 0.0, training, s.bidirectional, s.batch_first
        )
    except RuntimeError:
        return None
    if s.batch_first and x.stride(0) >= x.stride(1):  # y follows x's order, as on the other path
        y = y.contiguous()
    return y, tuple(states) if s.cell == "lstm" else states[0]


def _is_aligned(tensor: Any) -> bool:
    try:
        return type(tensor) in (torch.Tensor, torch.nn.Parameter) and (
            (address := tensor.data_ptr()) > 0 and address % 16 == 0
        )
    except RuntimeError:  # it has no memory of its own
        return False


def _is_state(state: Any, shape: tuple[int, ...], x: Any) -> bool:
    is_like = _is_aligned(state) and state.shape == shape and state.dtype is x.dtype
    return bool(is_like and state.is_contiguous())
