"""The one JAX primitive. Its shapes come from `infer`, and its gradient from the gradient rule."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import PartitionSpec

from cudnn_bindings import NotInitializedError

from .._core.arguments import Array
from .._core.gradient import Backward
from .._core.layout import Layout, Shape
from .._core.operation import Operation
from .._core.options import Options
from ._custom_calls import Request, custom_call, layout_of, planned


class Call(NamedTuple):
    """All of a call but its arrays."""

    operation: Operation
    parameters: Any
    options: Options
    training: tuple[Operation, Any] | None = None  # what runs instead, if it is differentiated
    # The batch axis of each array that has one. `vmap` folds its axis into that, or else loops.
    batch_axes: tuple[tuple[str, int], ...] = ()
    keeps_reserve: bool = False
    names: tuple[str, ...] = ()  # of the inputs that are given


def bind(call: Call, inputs: Mapping[str, Array | None]) -> dict[str, Array]:
    """The results by name, without those that this call does not have."""
    given = {name: inputs[name] for name in call.operation.inputs if inputs.get(name) is not None}
    call, arrays = call._replace(names=tuple(given)), _alike([*given.values()])
    names = _results(call, arrays)  # before `jit`, whose cache takes a stride of 1.0 for 1
    return dict(zip(names, _bind(call, *arrays), strict=True))


@partial(jax.jit, static_argnums=0, inline=True)  # so that a call outside `jit` compiles only once
def _bind(call: Call, *arrays: Array) -> Any:
    return _primitive.bind(*arrays, call=call)


def whole(array: Array) -> Array:
    """Gathered, if its type says that it is sharded."""
    if any((sharding := jax.typeof(array).sharding).spec):
        return jax.reshard(array, sharding.update(spec=PartitionSpec()))
    return array


def _alike(arrays: list[Array]) -> list[Array]:
    """Varying over the same axes of a `shard_map`, so that JAX adds up the gradients over those."""
    each_varying = [jax.typeof(each).manual_axis_type.varying for each in arrays]
    varying = frozenset().union(*each_varying)
    return [
        array
        if own == varying
        else jax.lax.pcast(array, tuple(sorted(varying - own)), to="varying")
        for array, own in zip(map(whole, arrays), each_varying, strict=True)
    ]


# Shapes


def infer(operation: Operation, parameters: Any, inputs: Mapping[str, Any]) -> None:
    """Raise for what is wrong with a call, before its arrays are reshaped for `bind`."""
    operation.infer(_layouts(operation, inputs), parameters)


def _layouts(operation: Operation, inputs: Mapping[str, Any]) -> tuple[Layout | None, ...]:
    layouts = {}
    for name, array in inputs.items():
        if any(map(jax.export.is_symbolic_dim, array.shape)):
            raise ValueError(f"{name} has the symbolic shape {array.shape}; cuDNN needs numbers")
        layouts[name] = layout_of(array.shape, array.dtype, name)
    return tuple(map(layouts.get, operation.inputs))


def _request(call: Call, arrays: Sequence[Any]) -> Request:
    inputs = dict(zip(call.names, arrays, strict=True))
    return Request(call.operation, call.parameters, call.options, _layouts(call.operation, inputs))


def _results(call: Call, arrays: Sequence[Any]) -> dict[str, Layout]:
    request = _request(call, arrays)
    problem = call.operation.infer(request.layouts, call.parameters)
    found = dict(zip(call.operation.outputs, problem.results, strict=True))
    if call.keeps_reserve and (executable := planned(request)):
        found["reserve"] = executable.reserve
    return {name: each for name, each in found.items() if each}


def _type_like(kind: Any, shape: Shape, dtype: Any) -> Any:
    sharding = kind.sharding.update(spec=PartitionSpec())
    return kind.update(shape=shape, dtype=jnp.dtype(dtype), weak_type=False, sharding=sharding)


def _abstract_eval(*kinds: Any, call: Call) -> list[Any]:
    results = _results(call, kinds).values()
    return [_type_like(kinds[0], each.shape, each.dtype.name) for each in results]


# Lowering


def _lower(context: Any, *operands: Any, call: Call) -> Any:
    target, attribute, size = custom_call(_request(call, context.avals_in), call.keeps_reserve)
    kinds = context.avals_out
    scratch = [_type_like(kinds[0], (size,), "uint8")] * bool(size)
    with_scratch = context.replace(avals_out=[*kinds, *scratch])
    return jax.ffi.ffi_lowering(target)(with_scratch, *operands, call=attribute)[: len(kinds)]


def _refuse(context: Any, *operands: Any, call: Call) -> Any:
    raise NotInitializedError(
        "cudnn_gen needs an NVIDIA GPU and has no CPU back end, but JAX is compiling "
        f"{call.operation.name} for another device. Put the arrays on a GPU, which needs JAX's "
        "CUDA plugin. For the shapes alone, use jax.eval_shape."
    )


def _without_jit(*arrays: Array, call: Call) -> Any:
    with jax.disable_jit(False):
        return _bind(call, *arrays)


# Gradients


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Trace:
    """What a backward pass needs of its forward pass, other than arrays."""

    route: str
    shapes: tuple[Shape, ...]  # of the inputs, as are the dtypes
    dtypes: tuple[Any, ...]
    needs: tuple[str, ...]
    outputs: tuple[str, ...]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _differentiable(call: Call, *arrays: Array) -> Any:
    return _primitive.bind(*arrays, call=call)


def _forward(call: Call, *primals: Any) -> tuple[list[Array], Any]:
    arrays = [each.value for each in primals]
    if call.training is None:
        return _primitive.bind(*arrays, call=call), None
    (operation, parameters), inputs = call.training, dict(zip(call.names, arrays, strict=True))
    assert operation.gradient is not None
    training = call._replace(
        operation=operation, parameters=parameters, batch_axes=(), keeps_reserve=True
    )
    found, executable = inputs | bind(training, inputs), planned(_request(training, arrays))
    trace = _Trace(
        executable.route if executable else "",
        tuple(each.shape for each in arrays),
        tuple(each.dtype for each in arrays),
        tuple(name for name, each in zip(call.names, primals, strict=True) if each.perturbed),
        tuple(_results(call, arrays)),
    )
    saved = {name: found.get(name) for name in operation.gradient.saves(parameters)}
    return [found[name] for name in trace.outputs], (trace, saved)


def _backward(call: Call, residuals: Any, cotangents: Sequence[Any]) -> tuple[Array | None, ...]:
    """A rule's gradient of a complex number is the conjugate of JAX's."""
    if all(isinstance(each, SymbolicZero) for each in cotangents):
        return (None,) * len(call.names)
    if call.training is None:  # only now, since a gradient may serve as a constant
        raise NotImplementedError(
            "cudnn_gen.jax has no second derivatives. Use JAX's own functions for that part."
        )
    (operation, parameters), (trace, saved) = call.training, residuals
    rule = operation.gradient
    assert rule is not None
    named = zip(trace.outputs, cotangents, strict=True)
    given = {name: jnp.conj(each) for name, each in named if not isinstance(each, SymbolicZero)}
    dys = [given.get(name) for name in operation.outputs[: rule.outputs]]
    if all(each is None for each in dys):
        return (None,) * len(call.names)

    def run(backward: Operation, its_parameters: Any, *arrays: Array | None) -> Any:
        inputs = dict(zip(backward.inputs, arrays, strict=True))
        found = bind(Call(backward, its_parameters, call.options), inputs)
        results = [*map(found.get, backward.outputs)]
        return results if len(results) > 1 else results[0]

    shapes = dict(zip(call.names, trace.shapes, strict=True))
    # XLA's arrays never change, so the saved ones must be kept as they are.
    found = rule.backward(
        Backward(parameters, trace.route, saved, shapes, trace.needs, True, run), *dys
    )
    return tuple(
        jnp.conj(found[name]).astype(dtype) if name in trace.needs else None
        for name, dtype in zip(call.names, trace.dtypes, strict=True)
    )


_differentiable.defvjp(_forward, _backward, symbolic_zeros=True)


def _jvp(arrays: Sequence[Array], tangents: Sequence[Any], *, call: Call) -> Any:
    """The `custom_vjp` comes only now, so that an inner `vmap` has already folded its axis."""
    moving = {place: each for place, each in enumerate(tangents) if type(each) is not ad.Zero}

    def function(moved: Mapping[int, Array]) -> Any:
        return _differentiable(call, *(moved.get(*each) for each in enumerate(arrays)))

    return jax.jvp(function, [{place: arrays[place] for place in moving}], [moving])


# Batching


def _batched(arrays: Sequence[Array], axes: Sequence[int | None], *, call: Call) -> Any:
    inputs, batch_axes = dict(zip(call.names, arrays, strict=True)), dict(call.batch_axes)
    mapped = {
        name: jnp.moveaxis(whole(inputs[name]), axis, 0)
        for name, axis in zip(call.names, axes, strict=True)
        if axis is not None
    }
    if not mapped.keys() <= batch_axes.keys():
        results = jax.lax.map(lambda each: [*bind(call, inputs | each).values()], mapped)
        return results, [0] * len(results)

    count, first = len(next(iter(mapped.values()))), call.names[0]
    batch = (mapped[first].shape[1:] if first in mapped else arrays[0].shape)[batch_axes[first]]
    for name in inputs.keys() & batch_axes.keys():
        array, axis = mapped.get(name, inputs[name][None]), batch_axes[name]
        before, after = array.shape[1 : axis + 1], array.shape[axis + 2 :]
        is_shared = name not in mapped and array.shape[axis + 1] == 1
        if not (is_shared and name in call.operation.unexpanded):
            array = jnp.broadcast_to(array, (count, *before, batch, *after))
            inputs[name] = jnp.moveaxis(array, 0, axis).reshape(*before, count * batch, *after)
    results, places = [], []
    for name, result in bind(call, inputs).items():
        places.append(axis := batch_axes[name])
        results.append(
            result.reshape(*result.shape[:axis], count, batch, *result.shape[axis + 1 :])
        )
    return results, places


_primitive = Primitive("cudnn_gen")
_primitive.multiple_results = True
_primitive.def_impl(_without_jit)
_primitive.def_abstract_eval(_abstract_eval)
mlir.register_lowering(_primitive, _refuse)
mlir.register_lowering(_primitive, _lower, platform="cuda")
ad.primitive_jvps[_primitive] = _jvp
batching.primitive_batchers[_primitive] = _batched
