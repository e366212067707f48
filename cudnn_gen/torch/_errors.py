"""Errors that are caught both as the operations' types and as PyTorch's."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import torch

import cudnn_bindings

from .._arrays.versions import require_supported

require_supported("torch")  # before any module of this package uses it

F = TypeVar("F", bound=Callable[..., Any])


class ArgumentError(ValueError, RuntimeError):
    """PyTorch raises RuntimeError for a wrong shape."""


class ArgumentTypeError(TypeError, RuntimeError):
    """PyTorch raises RuntimeError for a tensor on the wrong device."""


class OutOfMemoryError(cudnn_bindings.OutOfMemoryError, torch.cuda.OutOfMemoryError):  # type: ignore[misc]
    """Searches for a batch size catch PyTorch's type, and look for its words."""


def with_pytorchs_errors(function: F) -> F:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except (MemoryError, torch.cuda.OutOfMemoryError) as error:
            words = "" if "CUDA out of memory" in str(error) else "CUDA out of memory. "
            raise OutOfMemoryError(f"{words}{error}", getattr(error, "status", None)) from error
        except (ValueError, TypeError) as error:
            if type(error) not in (ValueError, TypeError):  # the user's own, from a hook
                raise
            kind = ArgumentError if type(error) is ValueError else ArgumentTypeError
            raise kind(*error.args).with_traceback(error.__traceback__) from None

    return call  # type: ignore[return-value]
