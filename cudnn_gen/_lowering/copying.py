"""Splits a copy between any two layouts into pieces that cuDNN can do. All of it is pure."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.dtypes import INT8
from .._core.layout import MAX_ELEMENTS, Layout, coalesced
from . import trust

MAX_AXES = 8


def pieces(target: Layout, source: Layout) -> Iterator[tuple[Layout, Layout]]:
    """Pairs with few enough axes, spans that fit 32 bits, and forward strides in the target."""
    if not target.size:
        return
    backward = [axis for axis, stride in enumerate(target.strides) if stride < 0]
    target, source = coalesced(target.flipped(backward), source.flipped(backward))
    fits = target.ndim <= MAX_AXES and max(target.span, source.span) <= MAX_ELEMENTS
    if fits and trust.takes_copy(target, source) and not _passes_for_dense(source):
        # cuDNN's kernels for a transposition are ten times faster with the shorter axis as C.
        if target.ndim == 3 and source.is_dense((0, 2, 1)) and target.shape[1] > target.shape[2]:
            target, source = target.transposed((0, 2, 1)), source.transposed((0, 2, 1))
        yield target, source
        return
    axes = range(target.ndim)
    if target.ndim > MAX_AXES:
        axis = min(axes, key=lambda axis: target.shape[axis])
    elif fits and not _passes_for_dense(source):
        axis = max(axes, key=lambda axis: target.shape[axis])
    else:
        wide = max(target, source, key=lambda layout: layout.span)
        axis = max(axes, key=lambda axis: abs(wide.strides[axis]) * (wide.shape[axis] - 1))
    half = target.shape[axis] // 2
    for start, stop in ((0, half), (half, target.shape[axis])):
        yield from pieces(target.sliced(axis, start, stop), source.sliced(axis, start, stop))


def chunks(*layouts: Layout) -> Iterator[list[Layout]]:
    """The operands of an elementwise call, in parts that one launch can take.

    Past that size they must be dense, and in one order.
    """
    merged, size, step = coalesced(*layouts), layouts[0].size, trust.MAX_LAUNCH
    if size <= step:
        yield merged
    else:
        for start in range(0, size, step):
            yield [each.sliced(0, start, min(start + step, size)) for each in merged]


def _passes_for_dense(layout: Layout) -> bool:
    """cuDNN takes a layout for dense if its last element is `size - 1` past its first."""
    last = sum((n - 1) * step for n, step in zip(layout.shape, layout.element_strides, strict=True))
    return last == layout.size - 1 and not layout.is_plain


def broadcast_axes(layout: Layout) -> list[int]:
    return [a for a in range(layout.ndim) if layout.shape[a] > 1 and layout.strides[a] == 0]


def broadcast_copies(target: Layout, source: Layout) -> Iterator[tuple[Layout, Layout]]:
    """cuDNN takes no zero stride, so copy the distinct elements, and then double them up."""
    target, source = coalesced(target, source)
    axes = broadcast_axes(source)

    def first_along(layout: Layout, axes: list[int]) -> Layout:
        for axis in axes:
            layout = layout.sliced(axis, 0, 1)
        return layout

    yield first_along(target, axes), first_along(source, axes)
    while axes:
        axis = axes.pop()
        part, done = first_along(target, axes), 1
        while (count := min(done, part.shape[axis] - done)) > 0:
            yield part.sliced(axis, done, done + count), part.sliced(axis, 0, count)
            done += count


def as_bytes(layout: Layout) -> Layout:
    """cuDNN copies no integer type exactly but int8."""
    return layout._replace(
        shape=(*layout.shape, layout.dtype.size), strides=(*layout.strides, 1), dtype=INT8
    )
