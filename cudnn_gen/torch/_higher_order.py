# mypy: disable-error-code="misc"
"""Second derivatives and batched gradients, for which an operation's twin runs again."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from .._adapters.pytorch import PLAIN_TYPES, has_tangent
from .._core.layout import Shape
from .._core.operation import Operation
from ._twins import ACTIVATION_GRADIENTS, TWINS

Tensors = Sequence[Any]  # of which any may be None
Pass = Callable[[Tensors, Tensors], Tensors]  # from the saved tensors and dys to the gradients


def is_usual(dys: Tensors) -> bool:
    """Whether our pass alone will do. Otherwise the caller needs `backward`."""
    return not torch.is_grad_enabled() and all(map(_is_readable, dys))


def backward(ours: Pass, make_theirs: Callable[[], Pass], saved: Tensors, dys: Tensors) -> Tensors:
    """The first gradients are ours wherever they can be. Only their own gradients are not."""
    if not all(map(_is_readable, dys)):
        return make_theirs()(saved, dys)
    with torch.no_grad():
        gradients = ours(saved, dys)
    return _Gradients.apply(gradients, make_theirs(), len(saved), *saved, *dys)  # type: ignore[no-any-return]


def _is_readable(dy: Any) -> bool:
    if type(dy) not in PLAIN_TYPES:
        return dy is None
    try:
        has_memory = dy.data_ptr() or not dy.numel()
    except RuntimeError:  # it is batched
        return False
    return has_memory and not has_tangent(dy)


class _Gradients(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gradients: Tensors, theirs: Pass, count: int, *sources: Any) -> Any:
        ctx.theirs, ctx.count = theirs, count
        ctx.save_for_backward(*sources)
        ctx.set_materialize_grads(False)
        return tuple(each if each is None else each.detach() for each in gradients)

    @staticmethod
    def backward(ctx: Any, *seconds: Any) -> tuple[Any, ...]:
        def gradients(*sources: Any) -> Tensors:
            return ctx.theirs(sources[: ctx.count], sources[ctx.count :])  # type: ignore[no-any-return]

        return (
            None,
            None,
            None,
            *vjp(gradients, ctx.saved_tensors, seconds, ctx.needs_input_grad[3:]),
        )


def vjp(function: Callable[..., Any], inputs: Tensors, dys: Tensors, needs: Tensors) -> list[Any]:
    """Each input's own share of the gradient, even if it is another input too, or leads to one."""
    keeps_graph = torch.is_grad_enabled()
    with torch.enable_grad(), torch.autocast("cuda", enabled=False):
        own = [x.view_as(x) if is_needed else x for x, is_needed in zip(inputs, needs, strict=True)]
        ys = function(*own)
    pairs = zip([ys] if torch.is_tensor(ys) else ys, dys, strict=False)
    used = [(y, dy) for y, dy in pairs if y is not None and dy is not None and y.requires_grad]
    wanted = [x for x, is_needed in zip(own, needs, strict=True) if is_needed]
    if not used:
        return [None] * len(inputs)
    ys, dys = zip(*used, strict=True)
    found = iter(torch.autograd.grad(ys, wanted, dys, True, keeps_graph, allow_unused=True))
    return [next(found) if is_needed else None for is_needed in needs]


def twins_pass(
    operation: Operation,
    parameters: Any,
    names: Sequence[str],
    shapes: Mapping[str, Shape],
    needs: Sequence[bool],
) -> Pass:
    """`names` are those of the saved tensors."""

    def run(saved: Tensors, dys: Tensors) -> Tensors:
        arrays, p = dict(zip(names, saved, strict=False)), parameters
        if kind := getattr(p, "activation", None):
            dys, p = (
                [ACTIVATION_GRADIENTS[kind](dys[0], arrays["out"])],
                p._replace(activation=None),
            )
        # What a rule does not save is only added to the result, so zeros have the same gradient.
        like = {"dtype": saved[0].dtype, "device": saved[0].device, "requires_grad": True}
        for name, is_needed in zip(operation.inputs, needs, strict=True):
            if is_needed and name not in arrays:
                arrays[name] = torch.zeros(shapes[name], **like)
        inputs = [*map(arrays.get, operation.inputs)]
        return vjp(lambda *tensors: TWINS[operation](p, *tensors), inputs, dys, needs)

    return run
