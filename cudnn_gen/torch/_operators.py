"""Registers an operation with PyTorch: its shapes from `infer`, and its gradient from the rule.

A function's public operator is a composite. It checks the call, and expands to one of the operators
made here, or else to PyTorch's own.

The backward operator has to follow the forward one's route and read its reserve, and the compiler
can know neither. So the forward operator returns a token: an empty tensor whose storage is the
reserve, and carries the trace. If a copy of the token has lost that, the forward call is repeated.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import compress, islice
from typing import Any, NamedTuple

import torch

from .._core.cache import memoized
from .._core.checks import ArrayShape
from .._core.dtypes import element_type
from .._core.gradient import Backward
from .._core.layout import Layout
from .._core.operation import Operation, Outcome, Trace
from .._core.options import Options
from .._ops.serialization import from_json, to_json
from .._runtime.dispatch import CAPACITY, Caches, dispatch
from . import _higher_order
from ._errors import with_pytorchs_errors
from ._fallback import CannotCompile, has_operators

_LIBRARY = torch.library.Library("cudnn_gen", "DEF")
_EXACT_STRIDES = (
    [torch.Tag.needs_exact_strides] if hasattr(torch.Tag, "needs_exact_strides") else []
)
# Under "reduce-overhead", memory that outlives a call unseen would be handed out again.
_CACHES = Caches(CAPACITY, clearable=True, keeps_scratch=False)
_parameters_of = memoized(CAPACITY)(from_json)

Launch = Callable[[Operation, Any, tuple[Any, ...], Options], Outcome]


class _ForwardCall(NamedTuple):
    """What a token carries."""

    trace: Trace
    reserve_bytes: int
    was_captured: bool


def composite(schema: str) -> Callable[[Callable[..., Any]], Any]:
    """Make a function the operator with this schema."""

    def register(function: Callable[..., Any]) -> Any:
        name = _LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
        _LIBRARY.impl(name, function, "CompositeImplicitAutograd")
        return getattr(torch.ops.cudnn_gen, name).default

    return register


def _define(name: str, tensors: Iterable[str], rest: str, real: Any, fake: Any) -> Any:
    listed = "".join(f"Tensor? {each.replace(' ', '_')}, " for each in tensors)
    schema = f"{name}({listed}{rest}) -> Tensor[]"
    _LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag, *_EXACT_STRIDES])
    _LIBRARY.impl(name, torch.no_grad()(with_pytorchs_errors(real)), "CUDA")
    torch.library.register_fake(f"cudnn_gen::{name}", fake, lib=_LIBRARY)
    return getattr(torch.ops.cudnn_gen, name).default


def dispatched(operation: Operation, p: Any, inputs: tuple[Any, ...], options: Options) -> Outcome:
    count = len(operation.outputs)
    found = dispatch(operation, p, inputs + (None,) * count, None, options, _CACHES)
    return found if count > 1 else Outcome(inputs, (found,), None, Trace(p, "", options))


def _inferred(operation: Operation, p: Any, inputs: Sequence[Any]) -> tuple[Layout | None, ...]:
    """The results' layouts. The lengths may be the compiler's symbols."""
    from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

    layouts: list[Layout | None] = []
    for name, tensor in zip(operation.inputs, inputs, strict=True):
        if tensor is None:
            layouts.append(None)
            continue
        if not has_operators(tensor):
            raise CannotCompile(f"{name} is no dense tensor on the GPU")
        dtype = element_type(tensor.dtype, name)
        strides = tuple(each * dtype.size for each in tensor.stride())
        layouts.append(Layout(tuple(tensor.shape), strides, dtype, writable=False))
    try:
        return operation.infer(layouts, p).results
    except GuardOnDataDependentSymNode as error:
        raise CannotCompile(str(error)) from None


def _imagined(operation: Operation, p: Any, inputs: tuple[Any, ...], options: Any) -> Outcome:
    """Stands for a launch while compiling."""
    results = tuple(
        each
        and inputs[0].new_empty_strided(
            each.shape, each.element_strides, dtype=getattr(torch, each.dtype.name)
        )
        for each in _inferred(operation, p, inputs)
    )
    return Outcome(inputs, results, None, Trace(p, "", options))


class Operator:
    """Of one operation. It writes no input, and gives the new values of those as results."""

    def __init__(
        self, operation: Operation, options: Callable[[], Options], launch: Launch = dispatched
    ) -> None:
        self._operation, self._options, self._launch = operation, options, launch
        name = "_" + re.sub(r"\W", "_", operation.name.lower())
        passes = (partial(self._forward, each) for each in (launch, _imagined))
        self.forward = _define(name, operation.inputs, "str parameters", *passes)
        if rule := operation.gradient:
            dys = [f"d{each}" for each in operation.outputs[: rule.outputs]]
            rest = "Tensor token, SymInt[] sizes, int[] ranks, bool[] needs, str parameters"
            passes = (partial(self._backward, each) for each in (launch, _imagined))
            self.backward = _define(f"{name}_backward", [*dys, *operation.arrays], rest, *passes)
            torch.library.register_autograd(
                self.forward, self._differentiate, setup_context=self._save, lib=_LIBRARY
            )

    def __call__(self, p: Any, *inputs: Any) -> list[Any]:
        """The results, with None for each that this call lacks. Errors leave nothing in a graph."""
        layouts = _inferred(self._operation, p, inputs)
        results = iter(self.forward(*inputs, to_json(p)))
        return [each and next(results) for each in layouts]

    def _forward(self, launch: Launch, *arguments: Any) -> list[Any]:
        operation, (*inputs, text) = self._operation, arguments
        renewed = {}
        for slot, name in enumerate(operation.inputs):
            if name in operation.updated and inputs[slot] is not None:
                copy = inputs[slot].clone(memory_format=torch.contiguous_format)
                inputs[slot] = renewed[f"new {name}"] = copy
        outcome = launch(operation, _parameters_of(operation, text), tuple(inputs), self._options())
        named = dict(zip(operation.outputs, outcome.results, strict=True)) | renewed
        results = [each for each in named.values() if each is not None]
        if not operation.gradient:
            return results
        token = inputs[0].new_empty(0, dtype=torch.uint8)
        if launch is not _imagined:
            if outcome.reserve is not None:
                token.set_(outcome.reserve.untyped_storage(), 0, (0,))
            size = 0 if outcome.reserve is None else len(outcome.reserve)
            call = _ForwardCall(outcome.trace, size, torch.cuda.is_current_stream_capturing())
            token.untyped_storage().cudnn_gen_forward = call
        return [*results, token]

    def _save(self, ctx: Any, inputs: Sequence[Any], output: Sequence[Any]) -> None:
        operation, rule, (*tensors, text) = self._operation, self._operation.gradient, inputs
        assert rule is not None
        p = _parameters_of(operation, text)
        outputs = [*compress(operation.outputs, _inferred(operation, p, tensors))]
        given = {n: t for n, t in zip(operation.inputs, tensors, strict=True) if t is not None}
        arrays = given | dict(zip(outputs, output, strict=False))
        names = {*rule.saves(p), *(given if rule.needs_route(p) else ())}
        ctx.text, ctx.shapes = text, {name: each.shape for name, each in given.items()}
        ctx.names = [name for name in arrays if name in names]
        ctx.count = sum(name in outputs for name in operation.outputs[: rule.outputs])
        ctx.save_for_backward(*map(arrays.get, ctx.names), output[-1])
        ctx.mark_non_differentiable(*output[ctx.count :])
        ctx.set_materialize_grads(False)

    def _differentiate(self, ctx: Any, dys: Sequence[Any]) -> tuple[Any, ...]:
        operation, rule, shapes = self._operation, self._operation.gradient, ctx.shapes
        assert rule is not None
        needs = list(ctx.needs_input_grad[: len(operation.inputs)])
        dys = [*dys[: ctx.count], *[None] * (rule.outputs - ctx.count)]
        if all(each is None for each in dys):
            return (None,) * (len(needs) + 1)

        def ours(saved: Sequence[Any], dys: Sequence[Any]) -> list[Any]:
            arrays = map(dict(zip(ctx.names, saved, strict=False)).get, operation.arrays)
            lengths = [n for shape in shapes.values() for n in shape]
            ranks = [len(shapes[name]) if name in shapes else -1 for name in operation.inputs]
            found = iter(self.backward(*dys, *arrays, saved[-1], lengths, ranks, needs, ctx.text))
            return [next(found) if each else None for each in needs]

        p = _parameters_of(operation, ctx.text)
        theirs = partial(_higher_order.twins_pass, operation, p, ctx.names, shapes, needs)
        if not torch.is_grad_enabled():
            return *ours(ctx.saved_tensors, dys), None
        return *_higher_order.backward(ours, theirs, ctx.saved_tensors, dys), None

    def _backward(self, launch: Launch, *arguments: Any) -> list[Any]:
        operation, rule = self._operation, self._operation.gradient
        assert rule is not None
        *tensors, token, lengths, ranks, needs, text = arguments
        dys, p = tensors[: rule.outputs], _parameters_of(operation, text)
        saved = dict(zip(operation.arrays, tensors[rule.outputs :], strict=True), reserve=None)
        trace = Trace(p, "", self._options())
        if launch is not _imagined:
            trace = self._recall(token, trace, saved)

        def run(backward: Operation, its_parameters: Any, *inputs: Any) -> Any:
            results = launch(backward, its_parameters, inputs, trace.options).results
            return results if len(results) > 1 else results[0]

        wanted = [*compress(operation.inputs, needs)]
        shapes = _shapes(operation.inputs, lengths, ranks)
        call = Backward(trace.parameters, trace.route, saved, shapes, wanted, True, run)
        found = rule.backward(call, *dys)
        # An operator may return none of its arguments.
        return [found[n].clone() if any(found[n] is t for t in dys) else found[n] for n in wanted]

    def _recall(self, token: Any, unknown: Trace, saved: dict[str, Any]) -> Trace:
        """How the forward call ran. Its reserve is put into `saved`."""
        operation, storage = self._operation, token.untyped_storage()
        kept: _ForwardCall | None = getattr(storage, "cudnn_gen_forward", None)
        # A graph of the backward call alone would go on reading this reserve, by this route.
        if kept and (kept.was_captured or not torch.cuda.is_current_stream_capturing()):
            size = kept.reserve_bytes
            saved["reserve"] = token.new_empty(0).set_(storage, 0, (size,)) if size else None
            return kept.trace
        if not (operation.gradient and operation.gradient.needs_route(unknown.parameters)):
            return unknown
        inputs = tuple(map(saved.get, operation.inputs))
        again = self._launch(operation, unknown.parameters, inputs, unknown.options)
        saved.update(zip(operation.outputs, again.results, strict=True), reserve=again.reserve)
        return again.trace


def _shapes(names: Sequence[str], lengths: list[int], ranks: list[int]) -> Mapping[str, ArrayShape]:
    """An operator takes no list of lists. An input that is absent has the rank -1."""
    rest = iter(lengths)
    pairs = zip(names, ranks, strict=True)
    return {name: ArrayShape(islice(rest, rank)) for name, rank in pairs if rank >= 0}
