"""Each operation in PyTorch's own operators, which its tracers and transforms can follow.

A twin takes the operation's parameters and inputs. It reads no length that it can do without,
since that would fix the length in an exported program.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from .._core import checks
from .._core.axes import Channels
from .._core.operation import Operation
from .._ops.activation.functions import ACTIVATION
from .._ops.attention import operations as attending
from .._ops.batch_norm import operations as normalizing
from .._ops.conv.infer import ConvParameters, padding_pairs
from .._ops.conv.operations import CONV
from .._ops.norm.operations import GROUP, LAYER, RMS
from .._ops.rnn import operations as recurring
from .._ops.rnn.infer import RNNParameters
from .._ops.rnn.settings import Settings
from .._ops.rnn.weights import parts

_ACTIVATIONS: dict[str | None, Callable[[Any], Any]] = {
    None: lambda x: x,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "elu": functional.elu,
    "clipped_relu": functional.relu6,
    "swish": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
}
# The gradient of a fused activation's input, from dy and y.
ACTIVATION_GRADIENTS: dict[str, Callable[[Any, Any], Any]] = {
    "relu": lambda dy, y: torch.where(y > 0, dy, 0),
    "sigmoid": lambda dy, y: dy * y * (1 - y),
    "tanh": lambda dy, y: dy * (1 - y * y),
}
RNN_OPERATORS = {"lstm": "lstm", "gru": "gru", "tanh": "rnn_tanh", "relu": "rnn_relu"}


def conv(p: ConvParameters, x: Any, w: Any, bias: Any, residual: Any) -> Any:
    checks.choice(p.activation, _ACTIVATIONS, "activation")
    checks.choice(p.flip, (False, True), "flip")
    if x.dim() != w.dim() or not 3 <= x.dim() <= 5:
        raise ValueError(f"x has {x.dim()} axes and w {w.dim()}, but both need 3, 4 or 5")
    count, are_last = x.dim() - 2, Channels(p.channel_axis, x.dim()).are_last
    if are_last:
        x, w = _channels_first(x), _channels_first(w)
    strides = checks.per_axis(p.stride, count, "stride", 1)
    dilations = checks.per_axis(p.dilation, count, "dilation", 1)
    window = w.shape[2:] if isinstance(p.padding, str) else [1] * count
    spans = tuple((int(n) - 1) * step + 1 for n, step in zip(window, dilations, strict=True))
    pairs = padding_pairs(p.padding, x.shape[2:], spans, strides)
    padding = [before for before, _ in pairs]
    if (p.padding == "same" and max(strides) > 1) or any(a != b for a, b in pairs):
        x, padding = functional.pad(x, [n for pair in pairs[::-1] for n in pair]), [0] * count
    w = w.flip(list(range(2, 2 + count))) if p.flip else w
    convolve = (torch.conv1d, torch.conv2d, torch.conv3d)[count - 1]
    y = convolve(x, w, _vector(bias), strides, padding, dilations, p.groups)
    return _finished(_channels_last(y) if are_last else y, residual, p.activation)


def batch_norm(
    training: bool, p: Any, x: Any, scale: Any, bias: Any, mean: Any, var: Any, residual: Any
) -> Any:
    checks.choice(p.mode, ("spatial", "per_activation"), "mode")
    checks.choice(p.activation, (None, "relu"), "activation")
    are_last, is_flat = Channels(p.channel_axis, x.dim()).are_last, p.mode == "per_activation"
    features = x.flatten(1) if is_flat else _channels_first(x) if are_last else x
    mean, var = (t.detach() if t is not None and t.requires_grad else t for t in (mean, var))
    mean, var = (_vector(each, is_written=training) for each in (mean, var))
    # PyTorch wants one type for all four.
    dtype = next((each.dtype for each in (mean, scale, bias) if each is not None), None)
    scale, bias = (None if each is None else _vector(each).to(dtype) for each in (scale, bias))
    y = functional.batch_norm(features, mean, var, scale, bias, training, p.momentum, p.eps)
    y = y.view_as(x) if is_flat else _channels_last(y) if are_last else y
    return _finished(y, residual, p.activation)


def _channels_first(x: Any) -> Any:
    return x.permute(0, x.dim() - 1, *range(1, x.dim() - 1))


def _channels_last(x: Any) -> Any:
    return x.permute(0, *range(2, x.dim()), 1)


def _vector(values: Any, *, is_written: bool = False) -> Any:
    if values is None or values.dim() == 1:
        return values
    return values.view(-1) if is_written else values.reshape(-1)


def _finished(y: Any, residual: Any, activation: str | None) -> Any:
    if residual is not None:
        if residual.dtype != y.dtype and not torch.is_autocast_enabled(y.device.type):
            raise ValueError(f"the result is {y.dtype} but residual is {residual.dtype}")
        if not torch.jit.is_tracing() and residual.shape != y.shape:
            raise ValueError(f"residual has the shape {residual.shape}, but the result {y.shape}")
        y = y + residual.to(y.dtype)
    return _ACTIVATIONS[activation](y)


# The rest serve only a backward pass that ours cannot make, as for a second derivative.


def _norm(centers: bool, p: Any, x: Any, scale: Any, bias: Any) -> Any:
    y = x.to(torch.promote_types(x.dtype, torch.float32))
    y = y - y.mean(p.axis, keepdim=True) if centers else y
    y = y * (y.square().mean(p.axis, keepdim=True) + p.eps).rsqrt()
    y = y if scale is None else y * scale
    return (y if bias is None else y + bias).to(x.dtype)


def _attention(p: Any, q: Any, k: Any, v: Any, bias: Any, *unused: None) -> Any:
    if p.dropout:
        raise _no_twin("attention")
    wide, dtype = torch.promote_types(q.dtype, torch.float32), q.dtype
    k, v = (each.repeat_interleave(q.shape[1] // k.shape[1], 1).to(wide) for each in (k, v))
    scores = q.to(wide) @ k.mT * (q.shape[3] ** -0.5 if p.scale is None else p.scale)
    if bias is not None:
        scores = scores.where(bias, -torch.inf) if bias.dtype is torch.bool else scores + bias
    if p.causal:
        scores = scores.where(scores.new_ones(scores.shape[2:]).tril().bool(), -torch.inf)
    sees_nothing = scores.isneginf().all(3, keepdim=True)
    weights = scores.masked_fill(sees_nothing, 0).softmax(3).masked_fill(sees_nothing, 0)
    return (weights @ v).to(dtype)


def _rnn(p: RNNParameters, x: Any, hx: Any, cx: Any, weights: Any, *unused: Any) -> Any:
    if p.drops:
        raise _no_twin("an RNN")
    s, lengths = p.settings, p.host_lengths
    hx, cx = first_states(s, x, lengths.batch if lengths else x.shape[not s.batch_first], hx, cx)
    named = {name: part.of(weights) for name, part in parts(s).items()}
    arguments = (
        (hx, cx) if s.cell == "lstm" else hx,
        [named[name] for name in sorted(named, key=_place_in_pytorch)],
        *(bool(s.bias), s.num_layers, 0.0, True, s.bidirectional),
    )
    operator, was_enabled = getattr(torch, RNN_OPERATORS[s.cell]), torch.backends.cudnn.enabled
    try:
        torch.backends.cudnn.enabled = False  # cuDNN's backward pass cannot be differentiated
        if lengths:
            return operator(x, torch.tensor(lengths.batch_sizes.tolist(), device="cpu"), *arguments)
        return operator(x, *arguments, s.batch_first)
    finally:
        torch.backends.cudnn.enabled = was_enabled


def first_states(s: Settings, x: Any, batch: int, hx: Any, cx: Any) -> tuple[Any, Any]:
    """With zeros for those that are left out."""
    passes = s.num_layers * s.directions
    hx = x.new_zeros(passes, batch, s.state_size) if hx is None else hx
    return hx, x.new_zeros(passes, batch, s.hidden_size) if cx is None else cx


def _place_in_pytorch(name: str) -> tuple[int, bool, int]:
    kind, _, layer = name.removesuffix("_reverse").rpartition("_l")
    kinds = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")
    return int(layer), name.endswith("_reverse"), kinds.index(kind)


def _no_twin(what: str) -> RuntimeError:
    return RuntimeError(
        f"with dropout, {what} of cudnn_gen.torch has no second derivatives and no batched "
        "gradients. Run its forward pass under torch.backends.cudnn.flags(enabled=False)."
    )


TWINS: dict[Operation, Callable[..., Any]] = {
    CONV: conv,
    ACTIVATION: lambda p, x: _ACTIVATIONS[p.kind](x),
    normalizing.TRAIN: partial(batch_norm, True),
    normalizing.INFER: partial(batch_norm, False),
    LAYER.train: partial(_norm, True),
    RMS.train: partial(_norm, False),
    GROUP.train: lambda p, x, *affine: functional.group_norm(x, p.groups, *affine, p.eps),
    attending.TRAIN: _attention,
    recurring.TRAIN: _rnn,
}
