"""`torch.nn.functional.scaled_dot_product_attention`, on cuDNN's flash kernels."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from .._adapters.pytorch import may_draw_again
from .._core.layout import MAX_ELEMENTS
from .._core.operation import Operation, Outcome
from .._core.options import Options
from .._ops.attention.infer import AttentionParameters
from .._ops.attention.operations import ATTENTION, TRAIN
from .._runtime.dispatch import dispatch
from ._autograd import needs_gradient, with_gradients
from ._errors import pytorchs_error
from ._fallback import REFUSALS, are_plain, can_compile, can_launch, is_compiling
from ._operators import Operator, composite, dispatched
from ._switches import autocast, by_rule, drawn_seed, plain_options


def _keeping_mask(options: Options, dropout: float) -> Options:
    """Each route draws its own mask, and a recomputation runs outside `cudnn_gen.options`.

    Nothing tells a call that a reentrant or a compiled checkpoint will repeat it.
    """
    return by_rule(options) if dropout else options


def _launch(operation: Operation, p: Any, inputs: tuple[Any, ...], options: Options) -> Outcome:
    return dispatched(operation, p, inputs, _keeping_mask(options, p.dropout))


_INFERENCE, _TRAINING = (Operator(each, plain_options, _launch) for each in (ATTENTION, TRAIN))


def attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """Compute `torch.nn.functional.scaled_dot_product_attention`, as `cudnn_gen.attention` does.

    PyTorch's own function runs for float32, where that is faster, and for other than four axes.

    Args:
        query: A tensor with the axes batch, heads, steps and size.
        key: It may have other steps.
        value: It is like the key, but for its size.
        attn_mask: Floats that are added to the scores, or booleans that are True where a query sees
            a key. A query that sees no key gives zeros.
        dropout_p: The probability with which each attention weight is dropped. The mask follows
            PyTorch's generator, but is not the one that PyTorch would draw.
        is_causal: Whether query i sees only the keys up to i.
        scale: As in `attention`.
        enable_gqa: Whether the key and the value may have fewer heads than the query.

    Returns:
        y, with the batch, heads and steps of the query, and the size of the value.

    Raises:
        RuntimeError: As PyTorch's function does.

    Examples:
        >>> q = torch.zeros(1, 1, 2, 1, device="cuda", dtype=torch.half)
        >>> v = torch.tensor([2.0, 4.0]).to(q).view_as(q)
        >>> ct.attention(q, q, v, is_causal=True).flatten().tolist()
        [2.0, 3.0]
    """
    tensors, settings = (query, key, value, attn_mask), (dropout_p, is_causal, scale, enable_gqa)
    if not torch.backends.cudnn.enabled:
        return _theirs(*tensors, *settings)
    if is_compiling():
        if not (can_compile(*tensors) and are_plain(*settings)):
            return _theirs(*tensors, *settings)
        if dropout_p and may_draw_again():  # the backward pass must not get another seed
            return torch.compiler.disable(attention)(*tensors, *settings)
        return _operator(*autocast(*tensors), *settings)
    # Only PyTorch's plain form has second derivatives with dropout. `sdpa_kernel` asks for it.
    is_plain_asked_for = dropout_p and not torch.backends.cuda.mem_efficient_sdp_enabled()
    if is_plain_asked_for or not can_launch(*tensors):
        return _theirs(*tensors, *settings)
    q, k, v, bias = tensors = autocast(*tensors)
    try:
        if _gains(q, k, bias, enable_gqa):
            if not (dropout_p or needs_gradient(*tensors)):
                arrays = (q, k, v, bias, None, None, None)
                return dispatch(ATTENTION, (scale, is_causal), arrays, None, plain_options())
            p, seed = AttentionParameters(scale, is_causal, None, dropout_p), _seed(q, dropout_p)
            options = _keeping_mask(plain_options(), dropout_p)
            return with_gradients(TRAIN, p, options, *tensors, None, None, seed)
    except (*REFUSALS, TypeError):
        pass
    except MemoryError as error:
        raise pytorchs_error(error) from error
    return _theirs(*tensors, *settings)


def _gains(q: Any, k: Any, bias: Any, enable_gqa: bool) -> bool:
    is_usual = q.dtype is not torch.float32 and q.dim() == k.dim() == 4
    if is_usual and bias is not None and needs_gradient(bias):  # or the backward call would refuse
        is_usual = q.size(0) * q.size(1) * q.size(2) * k.size(2) <= MAX_ELEMENTS
    return bool(is_usual and (enable_gqa or q.size(1) == k.size(1)))


def _seed(q: Any, dropout: float) -> Any:
    return drawn_seed(q.device) if dropout else None


def _theirs(q: Any, k: Any, v: Any, mask: Any, *settings: Any) -> Any:
    dropout, is_causal, scale, enable_gqa = settings
    grouping = {"enable_gqa": True} if enable_gqa else {}  # which PyTorch 2.4 does not take
    attend = functional.scaled_dot_product_attention
    return attend(q, k, v, mask, dropout, is_causal, scale=scale, **grouping)


@composite(
    "attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, "
    "float dropout_p=0.0, bool is_causal=False, float? scale=None, bool enable_gqa=False) -> Tensor"
)
def _operator(
    q: Any,
    k: Any,
    v: Any,
    bias: Any = None,
    dropout: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

    p, inputs = AttentionParameters(scale, is_causal, None, dropout), (q, k, v, bias, None, None)
    try:
        if _gains(q, k, bias, enable_gqa):
            if dropout or needs_gradient(*inputs):
                return _TRAINING(p, *inputs, _seed(q, dropout))[0]
            return _INFERENCE(p, *inputs)[0]
    except (ValueError, TypeError, GuardOnDataDependentSymNode):
        pass
    return _theirs(q, k, v, bias, dropout, is_causal, scale, enable_gqa)
