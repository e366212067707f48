"""Tells where our operations can serve, and where PyTorch's own must run instead."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Proxy

from cudnn_bindings import NotSupportedError

from .._adapters.pytorch import PLAIN_TYPES, is_transformed, keeps_our_operators

is_compiling = torch.compiler.is_dynamo_compiling
_USUAL_TYPES = frozenset([*PLAIN_TYPES, type(None)])


def can_launch(*tensors: Any) -> bool:
    """Outside the compiler. What is no tensor at all goes on, to be named in an error."""
    is_on_gpu = False
    for each in tensors:
        if type(each) in PLAIN_TYPES:
            if each.is_nested:
                return False
            is_on_gpu = is_on_gpu or each.is_cuda
        elif each is not None:
            return not isinstance(each, (torch.Tensor, Proxy))
    return is_on_gpu and not is_transformed()


def can_join(x: Any, others: list[Any]) -> bool:
    """Whether x can launch with these too. It is quicker, but x alone must have passed."""
    return _USUAL_TYPES.issuperset(map(type, others)) or can_launch(x, *others)


def can_compile(*tensors: Any) -> bool:
    """While Dynamo traces: whether one of our operators may go into its graph."""
    return keeps_our_operators() and all(
        each is None or (type(each) in PLAIN_TYPES and has_operators(each)) for each in tensors
    )


def are_plain(*settings: Any) -> bool:
    """Dynamo makes a tensor of a NumPy number, and no operator takes that as a setting."""
    return all(each is None or isinstance(each, (int, float, str)) for each in settings)


def has_operators(tensor: Any) -> bool:
    return bool((tensor.is_cuda or tensor.is_meta) and not tensor.is_nested)


class CannotCompile(ValueError):
    """A tensor is not on the GPU, or one of its lengths depends on data and cannot be checked."""


# Ours raise these before they have written anything.
REFUSALS = (ValueError, NotSupportedError)


def instead(refusal: Exception, theirs: Callable[..., Any], *arguments: Any) -> Any:
    """PyTorch takes some calls that we do not. If it fails too, our error says more."""
    try:
        return theirs(*arguments)
    except torch.cuda.OutOfMemoryError:
        raise
    except (RuntimeError, ValueError, TypeError, IndexError):
        raise refusal from None


def proxy_among(*values: Any) -> Any:
    """The first that `torch.fx` is tracing, if any."""
    return next((each for each in values if isinstance(each, Proxy)), None)
