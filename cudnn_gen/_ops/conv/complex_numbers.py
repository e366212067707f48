"""Lowers a complex convolution to one real convolution with twice the channels on both sides.

With the channels last, complex data is already such real data. Each weight a + bi becomes the block
[[a, -b], [b, a]]. The real convolution's gradients are then the complex ones that PyTorch defines.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from ..._core.axes import Channels
from ..._core.dtypes import COMPLEX
from ..._core.layout import Layout, channel_order, dense
from ..._core.options import Options
from ..._core.routes import Route
from ..._core.scalars import OVERWRITE, Blend
from ..._lowering.builder import Builder
from . import lowering
from .infer import BiasProblem, ConvProblem


def routes(problem: ConvProblem, options: Options) -> Iterator[Route]:
    (result,) = problem.results
    assert result is not None
    if result.dtype not in COMPLEX:
        yield from lowering.routes(problem, options)
        return
    real = replace(
        problem,
        results=(result.as_real(),),
        blends=(OVERWRITE,) if problem.roles[2] == "w" else problem.blends,
        channels=Channels(1, result.ndim),
        channels_innermost=True,
    )
    for route in lowering.routes(real, options):
        yield route._replace(lower=partial(_lower, problem, route.lower))


def _lower(
    problem: ConvProblem, lower: Callable[..., None], b: Builder, *layouts: Layout | None
) -> None:
    first, second, *addends, out = layouts
    assert first and second and out
    channels, (blend,) = problem.channels, problem.blends
    inputs: list[Layout | None] = [
        _real_filter(problem, b, channels.first(each))
        if role == "w"
        else _read(b, channels.first(each))
        for role, each in zip(problem.roles, (first, second), strict=False)
    ]
    inputs += [bias and _read(b, b.vector(bias).reshaped(1, bias.size)) for bias in addends[:1]]
    inputs += [residual and _read(b, channels.first(residual)) for residual in addends[1:]]
    if problem.roles[2] != "w":
        with ExitStack() as stack:
            lower(b, *inputs, _written(stack, b, channels.first(out), blend))
        return
    real = _room_for_filter(b, dw := channels.first(out))
    lower(b, *inputs, real)
    for part, row, column, sign in _corners(problem):
        beta = 1.0 if column else blend.beta
        b.copy(_part(dw, part), _corner(real, row, column), Blend(sign * blend.alpha, beta))  # type: ignore[operator]


def lower_backward_bias(problem: BiasProblem, b: Builder, dy: Layout, out: Layout) -> None:
    if dy.dtype not in COMPLEX:
        return lowering.lower_backward_bias(problem, b, dy, out)
    real = replace(problem, channels=Channels(1, dy.ndim), channels_innermost=True)
    with ExitStack() as stack:
        sums = _written(stack, b, out.with_unit_axis(0), problem.blends[0]).transposed([1])
        return lowering.lower_backward_bias(real, b, _read(b, problem.channels.first(dy)), sums)


def _read(b: Builder, data: Layout) -> Layout:
    return _interleaved(b.take(data, channel_order(data.ndim, True)))


def _written(stack: ExitStack, b: Builder, data: Layout, blend: Blend) -> Layout:
    order = channel_order(data.ndim, True)
    return _interleaved(stack.enter_context(b.writing(data, order, reads=blend.beta)))


def _interleaved(data: Layout) -> Layout:
    """Of dense data with the channels last."""
    shape = (data.shape[0], 2 * data.shape[1], *data.shape[2:])
    real = dense(shape, data.dtype.real, channel_order(data.ndim, True))
    return data._replace(shape=shape, strides=real.strides, dtype=real.dtype)


def _room_for_filter(b: Builder, w: Layout) -> Layout:
    shape = (2 * w.shape[0], 2 * w.shape[1], *w.shape[2:])
    return b.temporary(shape, w.dtype.real, channel_order(w.ndim, True))


def _real_filter(problem: ConvProblem, b: Builder, w: Layout) -> Layout:
    real = _room_for_filter(b, w)
    for part, row, column, sign in _corners(problem):
        b.copy(_corner(real, row, column), _part(w, part), Blend(sign, 0.0))
    return real


def _corners(problem: ConvProblem) -> list[tuple[int, int, int, float]]:
    """For each corner of the block: the weight's part, the row, the column and the sign.

    A transposed convolution runs as a gradient, which conjugates, so that is undone here.
    """
    sign = -1.0 if problem.is_transposed else 1.0
    return [(0, 0, 0, 1.0), (1, 1, 0, sign), (0, 1, 1, 1.0), (1, 0, 1, -sign)]


def _corner(real: Layout, row: int, column: int) -> Layout:
    return real.sliced(0, row, real.shape[0], 2).sliced(1, column, real.shape[1], 2)


def _part(w: Layout, part: int) -> Layout:
    return w._replace(dtype=w.dtype.real).shifted(part * w.dtype.real.size)
