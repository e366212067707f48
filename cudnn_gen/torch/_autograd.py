# mypy: disable-error-code="misc"
"""What the backward passes share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from ._errors import with_pytorchs_errors


class _NoSecondDerivative(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, results: tuple[Any, ...], *dependencies: Any) -> tuple[Any, ...]:
        return tuple(each if each is None else each.detach() for each in results)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> None:
        raise RuntimeError(
            "cudnn_gen.torch has no second derivatives. For those, use torch.nn.functional, or run "
            "the recurrent module under torch.backends.cudnn.flags(enabled=False)."
        )


def first_order(backward: Callable[..., tuple[Any, ...]]) -> Callable[..., Any]:
    """Make differentiating `backward` an error. It takes the saved tensors after `ctx`.

    PyTorch's `once_differentiable` ignores that gradients also depend on the saved tensors, and
    so gives a second derivative of zero.
    """

    @with_pytorchs_errors
    def call(ctx: Any, *gradients: Any) -> Any:
        saved = ctx.saved_tensors
        if not torch.is_grad_enabled():
            return backward(ctx, saved, *gradients)
        with torch.no_grad():
            results = backward(ctx, saved, *gradients)
        return _NoSecondDerivative.apply(results, *saved, *gradients)

    return call
