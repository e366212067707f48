"""Lowers pooling to deprecated calls, since the backend compiles for channels-last data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import BackendNumericalNote, PoolingMode

from ..._core.layout import Layout, Order, Shape, channel_order
from ..._core.scalars import OVERWRITE, Blend
from ..._lowering import trust
from ..._lowering.builder import Builder
from ..._lowering.deprecated import KEEP_NAN, blended
from ..._lowering.tiling import Box, boxes, part
from ..._lowering.trust import STRIDED
from .infer import PoolProblem


class Pooling(NamedTuple):
    mode: PoolingMode
    window: Shape
    padding: Shape
    stride: Shape

    def descriptor(self) -> cudnn.PoolingDescriptor:
        descriptor = cudnn.PoolingDescriptor()
        descriptor.set_nd(self.mode, KEEP_NAN, self.window, self.padding, self.stride)
        return descriptor

    def forward(self, b: Builder, x: Layout, y: Layout, blend: Blend) -> None:
        blended(b, "cudnnPoolingForward", [self.descriptor()], [x], y, blend)

    def backward(
        self, b: Builder, dy: Layout, x: Layout, y: Layout, dx: Layout, blend: Blend
    ) -> None:
        blended(b, "cudnnPoolingBackward", [self.descriptor()], [y, dy, x], dx, blend)


class Tile(NamedTuple):
    """What one call pools."""

    x: Box
    y: Box
    pooling: Pooling


def lower_forward(problem: PoolProblem, b: Builder, x: Layout, out: Layout) -> None:
    x, out = problem.channels.as_image(x), problem.channels.as_image(out)
    order, blend = channel_order(x.ndim, problem.channels_innermost), problem.blends[0]
    pooling = _pooling(problem, b)
    size = trust.pooling_tile(x.shape, out.shape, pooling.window)
    if _pads_by_copy(problem, size, out):
        padded, inside, pooling = _padded(b, pooling, x, order)
        b.fill(padded, 0)
        b.copy(inside, x)
        x = padded
    for tile in tiles(pooling, x.shape, out.shape, size):
        source = b.take(part(x, tile.x), order, STRIDED)
        with b.writing(part(out, tile.y), order, reads=blend.beta) as y:
            tile.pooling.forward(b, source, y, blend)


def lower_backward(
    problem: PoolProblem, b: Builder, dy: Layout, x: Layout, y: Layout | None, out: Layout
) -> None:
    dy, x, out = (problem.channels.as_image(each) for each in (dy, x, out))
    y, order = y and problem.channels.as_image(y), channel_order(x.ndim, problem.channels_innermost)
    pooling, dx, blend = _pooling(problem, b), out, problem.blends[0]
    if pooling.mode is PoolingMode.MAX:
        b.notes.add(BackendNumericalNote.NONDETERMINISTIC)
    size, inside = trust.pooling_tile(x.shape, dy.shape, pooling.window), None
    if _pads_by_copy(problem, size, dy):
        (dx, inside, pooling), blend = _padded(b, pooling, out, order), OVERWRITE
    if size[2:] != dy.shape[2:]:  # then the tiles of dx overlap, or leave gaps
        b.scale(dx, blend.beta)
        blend = Blend(blend.alpha, 1.0)
    for tile in tiles(pooling, dx.shape, dy.shape, size):
        gradient = b.take(part(dy, tile.y), order)
        with b.writing(part(dx, tile.x), order, reads=blend.beta) as target:
            source, pooled = target, gradient  # an average's gradient reads neither
            if problem.is_max:
                source = b.take(part(x, tile.x), order)
                if y:
                    pooled = b.take(part(y, tile.y), order)
                else:
                    pooled = b.temporary(gradient.shape, gradient.dtype, order)
                    tile.pooling.forward(b, source, pooled, OVERWRITE)
            tile.pooling.backward(b, gradient, source, pooled, target, blend)
    if inside:
        b.copy(out, inside, problem.blends[0])


def tiles(pooling: Pooling, x: Shape, y: Shape, size: Shape) -> Iterator[Tile]:
    """y in parts of at most `size`, each with the part of x that its windows reach."""
    for box in boxes(y, size):
        reached, padding = list(box[:2]), []
        axes = zip(box[2:], x[2:], y[2:], *pooling[1:], strict=True)
        for (start, stop), length, outputs, window, pad, stride in axes:
            low, high = start * stride - pad, (stop - 1) * stride - pad + window
            reached.append((max(low, 0), length if stop == outputs else min(high, length)))
            padding.append(max(-low, 0))
        yield Tile(reached, box, pooling._replace(padding=tuple(padding)))


def _pads_by_copy(problem: PoolProblem, tile: Shape, y: Layout) -> bool:
    """PyTorch counts the padding but not the overhang, and cuDNN counts both or neither.

    To the last tile along an axis, the padding after it is an overhang.
    """
    return problem.counts_padding and (problem.overhangs or tile[2:] != y.shape[2:])


def _padded(
    b: Builder, pooling: Pooling, x: Layout, order: Order
) -> tuple[Layout, Layout, Pooling]:
    """Room for x with its padding, the part of that which is x, and how to pool the whole."""
    b.note_copy(x, "cuDNN would count the wrong padding in the average")
    pads = (0, 0, *pooling.padding)
    shape = [size + 2 * pad for size, pad in zip(x.shape, pads, strict=True)]
    padded = b.temporary(shape, b.kernel_dtype(x), order)
    inside = part(padded, [(pad, pad + size) for size, pad in zip(x.shape, pads, strict=True)])
    mode, padding = PoolingMode.AVERAGE_COUNT_EXCLUDE_PADDING, (0,) * len(pooling.padding)
    return padded, inside, pooling._replace(mode=mode, padding=padding)


def _pooling(problem: PoolProblem, b: Builder) -> Pooling:
    window, padding, stride = problem.window, problem.padding, problem.stride
    mode = PoolingMode.AVERAGE_COUNT_EXCLUDE_PADDING
    if problem.is_max:
        assert problem.results[0] is not None
        is_safe = trust.takes_atomic_pooling(b.kernel_dtype(problem.results[0]), window, stride)
        is_atomic = is_safe and not b.options.deterministic
        mode = PoolingMode.MAX if is_atomic else PoolingMode.MAX_DETERMINISTIC
    elif problem.counts_padding:
        mode = PoolingMode.AVERAGE_COUNT_INCLUDE_PADDING
    if len(window) == 1:
        window, padding, stride = (1, *window), (0, *padding), (1, *stride)
    return Pooling(mode, window, padding, stride)
