# mypy: disable-error-code="misc, untyped-decorator"
"""PyTorch's autograd outside the compiler, derived from each operation's gradient rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import compress
from typing import Any

import torch

from .._adapters.pytorch import keeps_graph
from .._core.gradient import Backward
from .._core.operation import Operation
from .._core.options import Options
from .._runtime.arguments import frozen
from .._runtime.dispatch import dispatch
from . import _higher_order
from ._errors import with_pytorchs_errors
from ._switches import outside_compiler


def save(ctx: Any, operation: Operation, outcome: Sequence[Any], *others: Any) -> None:
    """Keep what the operation's rule will need of an `Outcome`, and then `others`.

    Autograd must hold the tensors itself, to see changes in place and to free them in time.
    """
    assert operation.gradient is not None
    inputs, results, reserve, trace = outcome
    names = operation.gradient.saves(trace[0])
    shapes = {operation.inputs[at]: t.shape for at, t in enumerate(inputs) if t is not None}
    ctx.trace, ctx.call = trace, (operation, names, shapes)
    arrays, slots = (*inputs, *results, reserve), _slots(operation)
    ctx.save_for_backward(*[arrays[slots[name]] for name in names], *others)


@cache
def _slots(operation: Operation) -> dict[str, int]:
    return {name: slot for slot, name in enumerate((*operation.arrays, "reserve"))}


def _dispatched(
    operation: Operation, parameters: Any, inputs: tuple[Any, ...], options: Options
) -> Any:
    count = len(operation.outputs)
    result = dispatch(operation, parameters, inputs + (None,) * count, None, options)
    return result if count == 1 else result.results


def differentiate(
    ctx: Any,
    needs: Sequence[bool],
    saved: Sequence[Any],
    dys: Sequence[Any],
    launch: Callable[..., Any] = _dispatched,
) -> list[Any]:
    """The gradient of each of the operation's inputs, or None where it `needs` none."""
    (parameters, route, options), (operation, names, shapes) = ctx.trace, ctx.call

    def run(backward: Operation, its_parameters: Any, *inputs: Any) -> Any:
        return launch(backward, its_parameters, inputs, options)

    wanted, arrays = list(compress(operation.inputs, needs)), dict(zip(names, saved, strict=False))
    call = Backward(parameters, route, arrays, shapes, wanted, keeps_graph(), run)
    found = operation.gradient.backward(call, *dys)
    return [found.get(name) if name in wanted else None for name in operation.inputs]


class _Differentiated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[Any, ...], *inputs: Any) -> Any:
        operation, parameters, options = call
        parameters = frozen(parameters, operation.name)  # the user may change a list later
        count = len(operation.outputs)
        result = dispatch(operation, parameters, inputs + (None,) * count, None, options)
        if count == 1:
            save(ctx, operation, (inputs, (result,), None, (parameters, "", options)))
            return result
        # The trace's own parameters lack the numbers that are bound at the launch.
        given, results, reserve, (_, route, options) = result
        save(ctx, operation, (given, results, reserve, (parameters, route, options)))
        differentiable = results[: operation.gradient.outputs]
        return differentiable[0] if len(differentiable) == 1 else differentiable

    @staticmethod
    @outside_compiler
    @with_pytorchs_errors
    def backward(ctx: Any, *dys: Any) -> tuple[Any, ...]:
        needs, (operation, names, shapes) = ctx.needs_input_grad[1:], ctx.call
        if _higher_order.is_usual(dys):
            return None, *differentiate(ctx, needs, ctx.saved_tensors, dys)
        theirs = partial(_higher_order.twins_pass, operation, ctx.trace[0], names, shapes, needs)
        ours = partial(differentiate, ctx, needs)
        return None, *_higher_order.backward(ours, theirs, ctx.saved_tensors, dys)


def with_gradients(operation: Operation, parameters: Any, options: Options, *inputs: Any) -> Any:
    """Run any operation that has a gradient rule, and have autograd follow it."""
    tensors = list(inputs)
    for name in operation.updated:  # running statistics are no part of y
        if getattr(tensors[slot := _slots(operation)[name]], "requires_grad", False):
            tensors[slot] = tensors[slot].detach()
    return _Differentiated.apply((operation, parameters, options), *tensors)


def needs_gradient(*tensors: Any) -> bool:
    if torch.is_grad_enabled():
        for each in tensors:  # `any` would add 1% to a small call
            if each is not None and each.requires_grad:
                return True
    return False
