"""Adds the kernels of elementwise.cu to a builder. They take any layout, and compile for none."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection
from enum import IntEnum
from typing import Any, NamedTuple

from .._core.dtypes import FLOAT32, FLOAT64, INT32, INT64, DType
from .._core.layout import Layout, coalesced, dense
from .._core.scalars import OVERWRITE, Blend, Number
from .builder import Builder
from .descriptors import require_indexable
from .kernels import GROUP, WARP, Kernel, arithmetic, parts, power_of_two, real, typed
from .steps import HostNumber

Function = IntEnum(
    "Function",
    """
    COPY ADD SUB MUL DIV FMOD POW ATAN2 MAXIMUM MINIMUM
    EQ NE GT GE LT LE AND OR NOT WHERE
    NEG ABS CEIL FLOOR EXP LOG SQRT RSQRT RECIPROCAL SIN COS TAN ERF
    TANH SIGMOID SOFTPLUS RELU CLIPPED_RELU ELU SWISH GELU GELU_TANH
    GELU_BACKWARD GELU_TANH_BACKWARD DROP
    """,
    start=0,
)
_AXES, _SOURCES, _THREADS = 6, 3, 256
_RANDOM = -1
_BUSY_BLOCKS = 1024  # enough to fill a GPU
_MAX_IN_A_ROW = 256  # the terms that one thread adds up, so that little is lost in rounding


class Uniform(NamedTuple):
    """As the second source: a number in [0, 1) for each element, by its place in C order."""

    seed: Layout


def apply(
    b: Builder,
    target: Layout,
    function: Function,
    *sources: Layout | Uniform | Number,
    then: Function = Function.COPY,
    coefficient: Number = 0.0,
    blend: Blend = OVERWRITE,
) -> None:
    """The sources broadcast to the target's shape. One of them may be the target itself."""
    require_indexable(target)
    arrays = [each for each in sources if isinstance(each, Layout)]
    compute = _arithmetic(target, *arrays)
    places, nowhere = dense(target.shape, target.dtype), dense((), target.dtype)
    views = [
        places if isinstance(s, Uniform) else s if isinstance(s, Layout) else nowhere
        for s in sources
    ]
    for part in _few_axes([target, *(each.broadcast(target.shape) for each in views)]):
        operands = [_operand(view, view) for view in part[:1]]
        operands += map(_operand, part[1:], sources)
        # Minus zero is what changes no sum.
        operands += [_operand(nowhere, -0.0)] * (_SOURCES - len(sources))
        shape = (*reversed(part[0].shape), *[1] * _AXES)[:_AXES]
        groups = parts(shape[0], GROUP) * math.prod(shape[1:])
        b.launch(
            _kernel(f"map_{arithmetic(compute)}"),
            [parts(groups, _THREADS)],
            [_THREADS],
            *(operands, part[0].ndim, [*shape], groups, len(sources), function, then),
            *map(real, (coefficient, *blend)),
            targets=[target],
        )


def copy(b: Builder, target: Layout, source: Layout | Number) -> None:
    """Unlike the builder's own copy, it converts between any types, and takes one launch."""
    apply(b, target, Function.COPY, source)


def converted(b: Builder, source: Layout, dtype: DType) -> Layout:
    if source.dtype is dtype:
        return source
    copy(b, target := b.temporary(source.shape, dtype, source.order), source)
    return target


def reduce(
    b: Builder, target: Layout, source: Layout, *, is_max: bool = False, divisor: float = 1.0
) -> None:
    """Sums in a fixed order, or maxima, over the axes on which only the target has length 1."""
    axes = {axis for axis in range(source.ndim) if source.shape[axis] != target.shape[axis]}
    if not source.size:
        return copy(b, target, 0.0 if divisor else math.nan)
    order = source.order
    if not source.is_dense(order):
        source = b.copied(source, order)
    shape, compute = [source.shape[axis] for axis in order], _arithmetic(target, source)
    runs = _runs([place for place, axis in enumerate(order) if axis in axes], shape)
    is_direct = target.is_dense(order)
    for number, (start, stop) in enumerate(runs, 1):
        outer, count, inner = map(math.prod, (shape[:start], shape[start:stop], shape[stop:]))
        shape[start:stop] = [1] * (stop - start)
        lanes = min(power_of_two(parts(count, 4)), _THREADS // min(power_of_two(inner), WARP))
        blocks = parts(outer * inner, _THREADS // lanes)
        while True:
            terms = parts(count, lanes)
            splits = max(min(_BUSY_BLOCKS // blocks, terms // 16), parts(terms, _MAX_IN_A_ROW))
            is_last = splits == 1 and number == len(runs)
            written = target
            if not (is_last and is_direct):
                written = b.temporary([outer * splits * inner], compute)
            b.launch(
                _kernel(f"reduce_{arithmetic(compute)}"),
                [blocks, splits],
                [_THREADS // lanes, lanes],
                *(typed(written), typed(source), outer, count, inner, is_max),
                real(divisor if is_last else 1.0),
                targets=[written],
            )
            source, count = written, splits
            if splits == 1:
                break
    if not is_direct:
        result = dense(target.shape, compute, order)
        copy(b, target, source._replace(shape=result.shape, strides=result.strides))
    return None


def draw_seed(
    b: Builder, target: Layout, given: Layout | None, value: Number, *, is_fresh: bool
) -> None:
    """Fills 32 bytes with the seed that kernels read, from an array or else the value, and 0s."""
    fields = (target, typed(given), HostNumber(value, INT64), is_fresh)
    b.launch(_kernel("draw_seed"), [1], [1], *fields, targets=[target])


def _kernel(name: str) -> Kernel:
    return Kernel(__package__, "elementwise", name)


def _arithmetic(*layouts: Layout) -> DType:
    return FLOAT64 if any(each.dtype in (FLOAT64, INT32, INT64) for each in layouts) else FLOAT32


def _runs(places: Collection[int], shape: list[int]) -> list[tuple[int, int]]:
    """Each run of neighbouring places as a range. Axes of length 1 do not end one."""
    runs = itertools.groupby(range(len(shape)), lambda each: each in places or shape[each] == 1)
    found = [list(run) for is_reduced, run in runs if is_reduced]
    return [(run[0], run[-1] + 1) for run in found if set(run) & set(places)] or [(0, 0)]


def _few_axes(layouts: list[Layout]) -> list[list[Layout]]:
    """The operands on as many axes as the kernel takes, in several parts if need be."""
    if not layouts[0].size:
        return []
    merged = coalesced(*layouts)
    if merged[0].ndim <= _AXES:
        return [merged]
    length = min(merged[0].shape)
    axis = merged[0].shape.index(length)
    slices = ([each.sliced(axis, i, i + 1) for each in merged] for i in range(length))
    return [part for each in slices for part in _few_axes(each)]


def _operand(view: Layout, source: Layout | Uniform | Number) -> list[Any]:
    strides = [*reversed(view.element_strides), *[0] * _AXES][:_AXES]
    if isinstance(source, Layout):
        return [typed(view), real(0.0), strides]
    if isinstance(source, Uniform):  # the value is the place of the view's first element
        return [source.seed, _RANDOM, real(view.offset // view.dtype.size), strides]
    return [typed(None), real(source), strides]
