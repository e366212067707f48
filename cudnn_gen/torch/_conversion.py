"""Changes the class of a model's layers in place, so that all else about them stays."""

from __future__ import annotations

from typing import Any, TypeVar

import torch
from torch.nn.utils.parametrize import is_parametrized, type_before_parametrizations

from ._norm_layers import BatchNorm2d, BatchNorm3d, GroupNorm, LayerNorm, RMSNorm, count_together
from ._recurrent import GRU, LSTM, RNN

M = TypeVar("M", bound=torch.nn.Module)
_THEIRS = {
    each: getattr(torch.nn, each.__name__)
    for each in (RNN, LSTM, GRU, BatchNorm2d, BatchNorm3d, GroupNorm, LayerNorm, RMSNorm)
}
_OURS = {theirs: ours for ours, theirs in _THEIRS.items()}


def convert(model: M) -> M:
    """Swap a model's RNNs and norm layers for this package's, in place.

    The modules and their parameters stay the same objects. So hooks, parametrizations, tied
    weights, state dicts and optimizers carry over. A subclass of such a layer is left alone.

    Args:
        model: Any module, or one such layer itself. It may be on any device.

    Returns:
        The same model.

    Raises:
        TypeError: If `model` is no `torch.nn.Module`.

    Examples:
        >>> model = ct.convert(torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.GRU(4, 5)))
        >>> type(model[1])
        <class 'cudnn_gen.torch.GRU'>
    """
    for module, kind in _layers(model, _OURS):
        _change_class(module, kind)
        module._adopt()
    count_together(model)
    return model


def revert(model: M) -> M:
    """Swap this package's layers for PyTorch's, in place, as `convert` does the other way.

    Do this before `quantize_dynamic` and other tools that look for a layer's exact class, and
    before you pickle a model for someone who does not have this package.

    Args:
        model: Any module, or one such layer itself.

    Returns:
        The same model.

    Raises:
        TypeError: If `model` is no `torch.nn.Module`.

    Examples:
        >>> type(ct.revert(ct.LSTM(3, 4))) is torch.nn.LSTM
        True
    """
    for module, kind in _layers(model, _THEIRS):
        module._release()
        _change_class(module, kind)
    return model


def _layers(model: Any, swaps: dict[Any, Any]) -> list[tuple[Any, type]]:
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    kinds = ((each, type_before_parametrizations(each)) for each in model.modules())
    return [(each, swaps[kind]) for each, kind in kinds if kind in swaps]


def _change_class(module: Any, kind: type) -> None:
    if is_parametrized(module):  # its class holds its properties, and its copies share that class
        kind = type(type(module).__name__, (kind,), dict(vars(type(module))))
    module.__class__ = kind
