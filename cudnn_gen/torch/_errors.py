"""Errors that are caught both as the operations' types and as PyTorch's."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import torch

from .._adapters.pytorch import OutOfMemoryError

F = TypeVar("F", bound=Callable[..., Any])


class ArgumentError(ValueError, RuntimeError):
    """PyTorch raises RuntimeError for a wrong shape."""


class ArgumentTypeError(TypeError, RuntimeError):
    """PyTorch raises RuntimeError for a tensor on the wrong device."""


def pytorchs_error(error: Exception) -> Exception:
    """For a lack of memory. Searches for a batch size look for its type, and for its words."""
    words = "" if "CUDA out of memory" in str(error) else "CUDA out of memory. "
    return OutOfMemoryError(f"{words}{error}", getattr(error, "status", None))


def with_pytorchs_errors(function: F) -> F:
    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except (MemoryError, torch.cuda.OutOfMemoryError) as error:
            raise pytorchs_error(error) from error
        except (ValueError, TypeError) as error:
            if type(error) not in (ValueError, TypeError):  # the user's own, from a hook
                raise
            kind = ArgumentError if type(error) is ValueError else ArgumentTypeError
            raise kind(*error.args).with_traceback(error.__traceback__) from None

    return call  # type: ignore[return-value]
