"""PyTorch's own switches, as options and types."""

from __future__ import annotations

from functools import wraps
from typing import Any

import torch

from .._adapters import pytorch
from .._core.cache import memoized
from .._core.options import Options, changed, current_options
from ._errors import F

_CAST = (torch.float32, torch.float16, torch.bfloat16)
_MAX_SEED = 2**63 - 1


def torch_options(family: str) -> Options:
    """For "conv" or "rnn". `cudnn_gen.options` can add determinism, tuning and a limit."""
    return _merged(current_options(), *pytorch.switches(family))


def plain_options() -> Options:
    """For the other operations, to which only PyTorch's switches for determinism apply."""
    ours = current_options()
    return _merged(ours, ours.tf32, True, False) if pytorch.is_deterministic() else ours


@memoized(64)
def _merged(ours: Options, tf32: bool, deterministic: bool, autotune: bool) -> Options:
    deterministic, autotune = deterministic or ours.deterministic, autotune or ours.autotune
    return changed(ours, tf32=tf32, deterministic=deterministic, autotune=autotune)


def repeatable(options: Options) -> Options:
    """For a call whose backward pass depends on the route that it took.

    A checkpoint runs it again outside the block of `cudnn_gen.options`, so those must not choose.
    """
    chooses = options.autotune or options.workspace_limit is not None
    return by_rule(options) if chooses and pytorch.may_recompute() else options


@memoized(64)
def by_rule(options: Options) -> Options:
    return changed(options, autotune=False, workspace_limit=None)


def autocast(*tensors: Any) -> tuple[Any, ...]:
    """The tensors in autocast's type, if that is on. It leaves all but narrower floats alone."""
    if not torch.is_autocast_enabled():
        return tensors
    dtype = torch.get_autocast_dtype("cuda")
    return tuple([t.to(dtype) if t is not None and t.dtype in _CAST else t for t in tensors])


def drawn_seed(device: Any) -> Any:
    """A draw on the GPU follows the generator everywhere: in checkpoints and captures too."""
    return torch.randint(_MAX_SEED, (1,), dtype=torch.int64, device=device)


def outside_compiler(function: F) -> F:
    """Keep torch.compile from tracing into the dispatcher.

    `torch.compiler.disable` itself imports the compiler, which is slow, so it comes late.
    """

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        chosen = torch.compiler.disable(function) if torch.compiler.is_compiling() else function
        return chosen(*args, **kwargs)

    return call  # type: ignore[return-value]
