"""Builds pooling."""

from __future__ import annotations

from cudnn_bindings.v9 import BackendNumericalNote, PoolingMode

from .._checks.pool import PoolProblem
from .._layout import Layout, Order, channel_order
from .._operation import OVERWRITE
from . import deprecated
from .builder import STRIDED, Builder


def build_forward(problem: PoolProblem, b: Builder, x: Layout, out: Layout) -> None:
    x, out = _canonical(problem, x), _canonical(problem, out)
    order, blend = channel_order(x.ndim, problem.channels_innermost), problem.blends[0]
    with b.writing(out, order, reads=blend.beta) as y:
        if _pads_by_copy(problem):
            padded, inside = _padded(problem, b, x._replace(dtype=y.dtype), order)
            b.fill(padded, 0)
            b.copy(inside, x)
            x = padded
        deprecated.pool_forward(b, _pooling(problem, b), b.take(x, order, STRIDED), y, blend)


def build_backward(
    problem: PoolProblem, b: Builder, dy: Layout, x: Layout, y: Layout | None, out: Layout
) -> None:
    dy, x, out = (_canonical(problem, each) for each in (dy, x, out))
    order, blend = channel_order(x.ndim, problem.channels_innermost), problem.blends[0]
    pooling, dy = _pooling(problem, b), b.take(dy, order)
    if _pads_by_copy(problem):
        padded, inside = _padded(problem, b, out._replace(dtype=dy.dtype), order)
        deprecated.pool_backward(b, pooling, dy, padded, dy, padded, OVERWRITE)
        return b.copy(out, inside, blend)
    if pooling.mode is PoolingMode.MAX:
        b.notes.add(BackendNumericalNote.NONDETERMINISTIC)
    with b.writing(out, order, reads=blend.beta) as dx:
        if not problem.is_max:  # an average's gradient reads neither x nor y
            return deprecated.pool_backward(b, pooling, dy, dx, dy, dx, blend)
        x = b.take(x, order)
        if y is None:
            y = b.temporary(dy.shape, dy.dtype, order)
            deprecated.pool_forward(b, pooling, x, y, OVERWRITE)
        else:
            y = b.take(_canonical(problem, y), order)
        return deprecated.pool_backward(b, pooling, dy, x, y, dx, blend)


def _canonical(problem: PoolProblem, layout: Layout) -> Layout:
    layout = problem.channels.first(layout)
    return layout.with_unit_axis(2) if layout.ndim == 3 else layout


def _pads_by_copy(problem: PoolProblem) -> bool:
    """PyTorch counts the padding but not the overhang, and cuDNN counts both or neither."""
    return problem.counts_padding and problem.overhangs


def _padded(problem: PoolProblem, b: Builder, x: Layout, order: Order) -> tuple[Layout, Layout]:
    """Room for x with its padding, and the part of that which is x."""
    pads = (0,) * (x.ndim - len(problem.padding)) + problem.padding
    shape = [size + 2 * pad for size, pad in zip(x.shape, pads, strict=True)]
    inside = padded = b.temporary(shape, x.dtype, order)
    for axis, pad in enumerate(pads):
        inside = inside.sliced(axis, pad, pad + x.shape[axis])
    return padded, inside


def _pooling(problem: PoolProblem, b: Builder) -> deprecated.Pooling:
    window, padding, stride = problem.window, problem.padding, problem.stride
    mode = PoolingMode.AVERAGE_COUNT_EXCLUDE_PADDING
    if problem.is_max:
        mode = PoolingMode.MAX_DETERMINISTIC if b.options.deterministic else PoolingMode.MAX
    elif _pads_by_copy(problem):
        padding = (0,) * len(padding)
    elif problem.counts_padding:
        mode = PoolingMode.AVERAGE_COUNT_INCLUDE_PADDING
    if len(window) == 1:
        window, padding, stride = (1, *window), (0, *padding), (1, *stride)
    return deprecated.Pooling(mode, window, padding, stride)
