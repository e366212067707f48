"""Leaves a call to PyTorch's own RNN operators where Python could only slow it down.

On a small layer, or for a few steps, PyTorch makes the same cuDNN call as we would. That is over
before the host is done with it, and PyTorch's autograd for it is in C++. Such a call takes 60 µs,
so this must take no longer than the checks of `torch.nn` do.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .._adapters.pytorch import PLAIN_TYPES, may_recompute
from .._core.cache import Cache
from .._core.layout import FULL_ALIGNMENT
from .._core.options import current_options
from .._lowering import trust
from .._ops.rnn import rule
from .._ops.rnn.settings import Settings
from .._ops.rnn.weights import parts, weight_count
from ._autograd import needs_gradient
from ._switches import autocast
from ._twins import RNN_OPERATORS

# Steps of all layers, each on a batch that fills the GPU. Past that, it hides the host's time.
_MOST_WORK, _FULL_BATCH = 1000, 128
_LONE_STEPS = 256  # from which the static algorithm soon makes up for the 40 ms of loading it
_MAX_SHAPES, _SHARED_ZEROS = 256, 2**16
_address_of = torch.Tensor.data_ptr
_zeros: dict[tuple[Any, Any], Any] = {}  # by device and dtype; never freed, and never written


def dtype_for(x: Any) -> Any:
    """The type that PyTorch's operators would run x in, or None if they are not to."""
    options, dtype = current_options(), x.dtype
    # A checkpoint must take the same path again, and does so outside the block of these options.
    is_asked_for = options.autotune or options.workspace_limit is not None
    if is_asked_for and not may_recompute():
        return None
    if torch.is_autocast_enabled() and dtype is not torch.float64:
        # Most releases run an RNN in float16, whatever type autocast names.
        return torch.float16 if torch.get_autocast_dtype("cuda") is torch.float16 else None
    return dtype if dtype is torch.float32 or dtype is torch.float16 else None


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


def _aligned(tensor: Any) -> Any:
    if not (address := _address_of(tensor)):
        raise TypeError("it has no memory of its own, which the other path explains")
    return tensor.clone() if address % FULL_ALIGNMENT else tensor


class Native:
    """PyTorch's operator for one module and dtype."""

    def __init__(self, s: Settings, names: Sequence[str]) -> None:
        """`names` are those of the weights, in PyTorch's order."""
        self._settings, self._names, self._has_c = s, list(names), s.cell == "lstm"
        self._operator = getattr(torch, RNN_OPERATORS[s.cell])
        self._starts = [parts(s)[name].start for name in names]
        self._addresses: list[int] = []  # at which the weights last lay in order
        # The states' shape for each kind of call, or () if it is not for PyTorch.
        self._shapes: Cache[tuple[int, ...]] = Cache(_MAX_SHAPES)
        self._zeros: Cache[Any] = Cache(_MAX_SHAPES)

    def __call__(self, x: Any, hx: Any, parameters: Mapping[str, Any]) -> Any:
        """The module's results. None where our path may gain, or must check or copy something."""
        weights: list[Any] = [*map(parameters.get, self._names)]
        states = () if hx is None else hx if self._has_c else (hx,)
        try:
            training = needs_gradient(*weights, x, *states)
            if (shape := self._shapes.get(key := (x.shape, training))) is None:
                shape = self._shapes.add(key, self._state_shape(*key)).value
            if not shape or not self._lie_in_order(weights):
                return None
            if torch.is_autocast_enabled():
                x, *states = autocast(x, *states)
            elif x.dtype is not weights[0].dtype:
                return None
            for each in states:
                if (
                    type(each) not in PLAIN_TYPES
                    or each.shape != shape
                    or each.dtype is not x.dtype
                ):
                    return None
            x, states = _aligned(x), [_aligned(each.contiguous()) for each in states]
            if not states:
                states = [self._zeros_like(x, shape)] * (1 + self._has_c)
            s = self._settings
            results = self._operator(
                *(x, states if self._has_c else states[0], weights, True, s.num_layers),
                *(0.0, training, s.bidirectional, s.batch_first),
            )
        except (AttributeError, TypeError, RuntimeError):  # such as for a parametrized weight
            return None
        y = results[0]
        if s.batch_first and x.stride(0) >= x.stride(1):  # y follows x's order, as on our path
            y = y.contiguous()
        return y, results[1:] if self._has_c else results[1]

    def _state_shape(self, x: Sequence[int], training: bool) -> tuple[int, ...]:
        s = self._settings
        if len(x) != 3 or x[2] != s.input_size:
            return ()
        steps, batch = x[s.batch_first], x[not s.batch_first]
        shape = (s.num_layers * s.directions, batch, s.hidden_size)
        return shape if gains_nothing(s, steps, batch, training) else ()

    def _lie_in_order(self, weights: list[Any]) -> bool:
        """Else PyTorch would warn and copy them, or take a transposed one for what it was."""
        if not all(map(torch.Tensor.is_contiguous, weights)):
            return False
        if (addresses := [*map(_address_of, weights)]) == self._addresses:
            return True
        start, size, storage = addresses[0], weights[0].element_size(), weights[0].untyped_storage()
        fits = (
            storage.data_ptr() == start and storage.nbytes() >= weight_count(self._settings) * size
        )
        if fits and addresses == [start + each * size for each in self._starts]:
            self._addresses = addresses
        return addresses == self._addresses

    def _zeros_like(self, x: Any, shape: tuple[int, ...]) -> Any:
        """New ones would take a tenth of the call."""
        if (zeros := self._zeros.get(key := (shape, x.get_device()))) is not None:
            return zeros
        count, kind = math.prod(shape), (x.device, x.dtype)
        if count > _SHARED_ZEROS or torch.cuda.is_current_stream_capturing():
            return x.new_zeros(shape)
        with torch.inference_mode(False):
            if kind not in _zeros:  # a copy from the host is complete, for every stream
                zeros = torch.zeros(_SHARED_ZEROS, dtype=x.dtype, device="cpu").to(x.device)
                _zeros.setdefault(kind, zeros)
            return self._zeros.add(key, _zeros[kind][:count].view(shape)).value
