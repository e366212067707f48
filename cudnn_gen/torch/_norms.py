"""`torch.nn.functional.layer_norm`, `rms_norm` and `group_norm`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
from torch.nn import functional

from .._ops.norm.infer import NormParameters
from .._ops.norm.operations import GROUP, LAYER, RMS, Norm
from .._runtime.dispatch import dispatch
from ._autograd import needs_gradient, with_gradients
from ._errors import pytorchs_error, with_pytorchs_errors
from ._fallback import REFUSALS, are_plain, can_compile, can_launch, is_compiling
from ._operators import Operator, composite
from ._switches import plain_options

_OPERATORS = {each: Operator(each, plain_options) for each in (*LAYER[:2], *RMS[:2])}
_LAST_AXES = {count: tuple(range(-count, 0)) for count in range(1, 65)}
_NARROW = (torch.float16, torch.bfloat16)
# Before that, RMS norm's default epsilon for 16 bits was their own, and not that of float32.
_HAS_WIDE_EPSILON = torch.__version__ >= "2.8"


def layer_norm(
    input: torch.Tensor,
    normalized_shape: Sequence[int],
    weight: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    eps: float = 1e-5,
) -> torch.Tensor:
    """Compute `torch.nn.functional.layer_norm`, as `cudnn_gen.layer_norm` does.

    Args:
        input: Floats of any shape.
        normalized_shape: The lengths of its last axes, which are normalized together.
        weight: A tensor of that shape, or None for ones.
        bias: Likewise, or None for zeros.
        eps: As in `layer_norm`.

    Returns:
        y, with the input's shape and dtype. Under autocast it is float32, as PyTorch's is.

    Raises:
        RuntimeError: As PyTorch's function does.

    Examples:
        >>> ct.layer_norm(torch.tensor([[1.0, 5.0]], device="cuda"), [2]).round().tolist()
        [[-1.0, 1.0]]
    """
    if _can_serve(is_compiled := is_compiling(), normalized_shape, eps, input, weight, bias):
        if torch.is_autocast_enabled():
            input, weight, bias = (
                t.float() if t is not None and t.dtype in _NARROW else t
                for t in (input, weight, bias)
            )
        if is_compiled:
            return _layer_operator(input, normalized_shape, weight, bias, eps)
        if (y := _launched(LAYER, normalized_shape, eps, input, weight, bias)) is not None:
            return y
    return functional.layer_norm(input, normalized_shape, weight, bias, eps)


def rms_norm(
    input: torch.Tensor,
    normalized_shape: Sequence[int],
    weight: torch.Tensor | None = None,
    eps: float | None = None,
) -> torch.Tensor:
    """Compute `torch.nn.functional.rms_norm`, as `cudnn_gen.rms_norm` does.

    Args:
        input: Floats of any shape.
        normalized_shape: The lengths of its last axes, which are normalized together.
        weight: A tensor of that shape, or None for ones.
        eps: It is added to the mean square. By default it is the machine epsilon, as in PyTorch.

    Returns:
        y, with the input's shape.

    Raises:
        RuntimeError: As PyTorch's function does.

    Examples:
        >>> ct.rms_norm(torch.tensor([[-3.0, 3.0]], device="cuda"), [2]).round().tolist()
        [[-1.0, 1.0]]
    """
    can_serve = _can_serve(is_compiled := is_compiling(), normalized_shape, eps, input, weight)
    if can_serve and not _depends_on_release(input, weight, eps):
        if is_compiled:
            return _rms_operator(input, normalized_shape, weight, eps)
        y = _launched(RMS, normalized_shape, _epsilon(input, eps), input, weight, None)
        if y is not None:
            return y
    return functional.rms_norm(input, normalized_shape, weight, eps)


@with_pytorchs_errors
def group_norm(x: Any, groups: int, weight: Any, bias: Any, eps: float) -> Any:
    """For the layer of that name, and so only in training and outside the compiler."""
    if can_launch(x, weight, bias):
        with suppress(*REFUSALS, TypeError):
            p = NormParameters(eps, groups=groups)
            return with_gradients(GROUP.train, p, plain_options(), x, weight, bias)
    return functional.group_norm(x, groups, weight, bias, eps)


def _can_serve(is_compiled: bool, shape: Any, eps: Any, *tensors: Any) -> bool:
    if is_compiled:
        return isinstance(shape, (tuple, list)) and are_plain(*shape, eps) and can_compile(*tensors)
    return can_launch(*tensors)


def _depends_on_release(x: Any, weight: Any, eps: float | None) -> bool:
    """Whether PyTorch's releases differ in the result's type, or in the epsilon."""
    is_mixed = weight is not None and weight.dtype is not x.dtype
    is_unsure = torch.is_autocast_enabled() or (eps is None and not _HAS_WIDE_EPSILON)
    return bool(is_mixed or (is_unsure and x.dtype in _NARROW))


def _epsilon(x: Any, eps: float | None) -> float:
    return eps if eps is not None else 2.0**-52 if x.dtype is torch.float64 else 2.0**-23


def _axes(shape: Sequence[int], x: Any, *parameters: Any) -> tuple[int, ...]:
    """The operations take more shapes than PyTorch's functions do, and are told none."""
    shape = tuple(shape)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError("the shapes do not fit")
    for each in parameters:
        if each is not None and each.shape != shape:
            raise ValueError("the shapes do not fit")
    return _LAST_AXES[len(shape)]


def _launched(norm: Norm, shape: Sequence[int], eps: float, x: Any, weight: Any, bias: Any) -> Any:
    """None if PyTorch is to run the call, or to say what is wrong with it."""
    try:
        axes, x = _axes(shape, x, weight, bias), x.contiguous()  # PyTorch's result is so
        if needs_gradient(x, weight, bias):
            p = NormParameters(eps, axes)
            return with_gradients(norm.train, p, plain_options(), x, weight, bias)
        return dispatch(norm.infer, (eps, axes), (x, weight, bias, None), None, plain_options())
    except MemoryError as error:
        raise pytorchs_error(error) from error
    except (*REFUSALS, TypeError):
        return None


def _expanded(norm: Norm, shape: Sequence[int], eps: float, x: Any, weight: Any, bias: Any) -> Any:
    """Likewise, for the compiler."""
    try:
        p = NormParameters(eps, _axes(shape, x, weight, bias))
        operation = norm.train if needs_gradient(x, weight, bias) else norm.infer
        return _OPERATORS[operation](p, x.contiguous(), weight, bias)[0]
    except (ValueError, TypeError):
        return None


@composite(
    "layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None, "
    "float eps=1e-05) -> Tensor"
)
def _layer_operator(
    x: Any, shape: Sequence[int], weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    y = _expanded(LAYER, shape, eps, x, weight, bias)
    return functional.layer_norm(x, shape, weight, bias, eps) if y is None else y


@composite(
    "rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? eps=None) "
    "-> Tensor"
)
def _rms_operator(
    x: Any, shape: Sequence[int], weight: Any = None, eps: float | None = None
) -> Any:
    y = _expanded(RMS, shape, _epsilon(x, eps), x, weight, None)
    return functional.rms_norm(x, shape, weight, eps) if y is None else y
