"""PyTorch's own switches, as options and types."""

from __future__ import annotations

from functools import wraps
from typing import Any

import torch

from .._adapters import pytorch
from .._core.cache import memoized
from .._core.options import Options, changed, current_options
from ._errors import F


def torch_options(family: str) -> Options:
    """For "conv" or "rnn". `cudnn_gen.options` can add determinism, tuning and a limit."""
    return _merged(current_options(), *pytorch.switches(family))


@memoized(64)
def _merged(ours: Options, tf32: bool, deterministic: bool, autotune: bool) -> Options:
    deterministic, autotune = deterministic or ours.deterministic, autotune or ours.autotune
    return changed(ours, tf32=tf32, deterministic=deterministic, autotune=autotune)


def autocast(*tensors: Any) -> tuple[Any, ...]:
    """The tensors in autocast's type, if that is on. It leaves float64 and complex ones alone."""
    if not torch.is_autocast_enabled():
        return tensors
    dtype = torch.get_autocast_dtype("cuda")
    kept = (torch.float64, torch.complex64, torch.complex128)
    return tuple(t if t is None or t.dtype in kept else t.to(dtype) for t in tensors)


def outside_compiler(function: F) -> F:
    """Keep torch.compile from tracing into the dispatcher.

    `torch.compiler.disable` itself imports the compiler, which is slow, so it comes late.
    """

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        chosen = torch.compiler.disable(function) if torch.compiler.is_compiling() else function
        return chosen(*args, **kwargs)

    return call  # type: ignore[return-value]
