"""Where an array's elements lie, and views of that. Nothing here touches a GPU."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from .dtypes import DType

Shape = tuple[int, ...]
Order = tuple[int, ...]  # axes from the outermost in memory to the innermost

FULL_ALIGNMENT = 16  # the most that any kernel asks for
MAX_ELEMENTS = 2**31 - 1  # cuDNN's kernels index with 32 bits


class Layout(NamedTuple):
    shape: Shape
    strides: Shape  # in bytes
    dtype: DType
    alignment: int = FULL_ALIGNMENT
    writable: bool = True
    slot: int = 0  # which of a call's addresses it starts from
    offset: int = 0  # in bytes

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def element_strides(self) -> Shape:
        return tuple([stride // self.dtype.size for stride in self.strides])

    @property
    def extent(self) -> tuple[int, int]:
        """The bytes that it touches, as a half-open range around its first element."""
        if 0 in self.shape:
            return 0, 0
        low, high = 0, self.dtype.size
        for size, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                low += (size - 1) * stride
            else:
                high += (size - 1) * stride
        return low, high

    @property
    def span(self) -> int:
        low, high = self.extent
        return (high - low) // self.dtype.size

    @property
    def order(self) -> Order:
        """Its own order in memory, or C order where the strides do not tell."""
        axes = range(self.ndim)
        long = [axis for axis in axes if self.shape[axis] > 1]
        if any(self.strides[axis] == 0 for axis in long):
            return tuple(axes)
        ranked = iter(sorted(long, key=lambda axis: -abs(self.strides[axis])))
        return tuple(next(ranked) if axis in long else axis for axis in axes)

    @property
    def is_element_aligned(self) -> bool:
        steps = (self.alignment, *(stride for _, stride in self._long_axes()))
        return all(step % self.dtype.real.size == 0 for step in steps)

    @property
    def may_repeat(self) -> bool:
        """False if each element surely has an address of its own."""
        reach = self.dtype.size
        for stride, size in sorted((abs(stride), size) for size, stride in self._long_axes()):
            if stride < reach:
                return True
            reach += (size - 1) * stride
        return False

    @property
    def is_plain(self) -> bool:
        """Whether any cuDNN kernel can be told of it."""
        forward = all(stride > 0 for _, stride in self._long_axes())
        return forward and not self.may_repeat and self.span <= MAX_ELEMENTS

    def is_ordered(self, order: Order) -> bool:
        """Whether it is laid out in `order`, with or without gaps."""
        strides = [self.strides[axis] for axis in order if self.shape[axis] > 1]
        return self.is_plain and strides == sorted(strides, reverse=True)

    def is_dense(self, order: Order) -> bool:
        step = self.dtype.size
        for axis in reversed(order or range(self.ndim)):
            if (size := self.shape[axis]) != 1 and self.strides[axis] != step:
                return False
            step *= size or 1
        return True

    def tidied(self, order: Order) -> Layout:
        """With the strides of length-1 axes as `order` implies: cuDNN reads the format off them."""
        strides, reach = list(self.strides), self.dtype.size
        for axis in reversed(order):
            if self.shape[axis] == 1:
                strides[axis] = min(reach, MAX_ELEMENTS // self.dtype.size * self.dtype.size)
            reach = max(reach, strides[axis] * self.shape[axis])
        return self._with(self.shape, tuple(strides))

    def transposed(self, axes: Sequence[int]) -> Layout:
        """Also drops the axes that are not named."""
        shape, strides = self.shape, self.strides
        return self._with(tuple([shape[a] for a in axes]), tuple([strides[a] for a in axes]))

    def sliced(self, axis: int, start: int, stop: int, step: int = 1) -> Layout:
        shape = _with_item(self.shape, axis, len(range(start, stop, step)))
        strides = _with_item(self.strides, axis, step * self.strides[axis])
        return self._with(shape, strides).shifted(start * self.strides[axis])

    def flipped(self, axes: Iterable[int]) -> Layout:
        for axis in axes:
            stride = self.strides[axis]
            self = self._replace(strides=_with_item(self.strides, axis, -stride))
            self = self.shifted((self.shape[axis] - 1) * stride)
        return self

    def shifted(self, step: int) -> Layout:
        return self._replace(offset=self.offset + step, alignment=math.gcd(self.alignment, step))

    def with_unit_axis(self, axis: int) -> Layout:
        stride = self.strides[axis - 1] if axis else self.dtype.size
        return self._with(
            (*self.shape[:axis], 1, *self.shape[axis:]),
            (*self.strides[:axis], stride, *self.strides[axis:]),
        )

    def as_real(self) -> Layout:
        """A complex array's parts, along one more axis at the end. Any other stays as it is."""
        if (part := self.dtype.real) is self.dtype:
            return self
        return self._replace(shape=(*self.shape, 2), strides=(*self.strides, part.size), dtype=part)

    def with_axes(self, ndim: int) -> Layout:
        """With axes of length 1 in front."""
        return self.broadcast((*[1] * (ndim - self.ndim), *self.shape))

    def broadcast(self, shape: Shape) -> Layout:
        """By NumPy's rules, which it must meet."""
        strides = [0 if n == 1 else s for n, s in zip(self.shape, self.strides, strict=True)]
        return self._with(shape, (*[0] * (len(shape) - self.ndim), *strides))

    def reshaped(self, *shape: int) -> Layout:
        """The same dense memory under another shape, in C order."""
        return self._with(shape, dense(shape, self.dtype).strides)

    def _with(self, shape: Shape, strides: Shape) -> Layout:
        """Twice as fast as `_replace`, and a new shape needs dozens."""
        return tuple.__new__(Layout, (shape, strides, *self[2:]))

    def _long_axes(self) -> list[tuple[int, int]]:
        return [pair for pair in zip(self.shape, self.strides, strict=True) if pair[0] > 1]


def dense(shape: Sequence[int], dtype: DType, order: Order | None = None) -> Layout:
    strides, step = [0] * len(shape), dtype.size
    for axis in reversed(order or range(len(shape))):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return Layout(tuple(shape), tuple(strides), dtype)


def c_order(ndim: int) -> Order:
    return tuple(range(ndim))


def channel_order(ndim: int, channels_last: bool) -> Order:
    """The memory order of an N, C, spatial shape."""
    return (0, *range(2, ndim), 1) if channels_last else c_order(ndim)


def alignment_of(address: int) -> int:
    return math.gcd(address, FULL_ALIGNMENT)


def coalesced(*layouts: Layout) -> list[Layout]:
    """Equally shaped layouts on as few axes as all of them allow, in the first one's order."""
    first = layouts[0]
    axes = [axis for axis in range(first.ndim) if first.shape[axis] > 1]
    sizes: list[int] = []
    kept: list[int] = []
    for axis in sorted(axes, key=lambda axis: -abs(first.strides[axis])):
        size = first.shape[axis]
        if kept and all(each.strides[kept[-1]] == each.strides[axis] * size for each in layouts):
            sizes[-1], kept[-1] = sizes[-1] * size, axis
        else:
            sizes.append(size)
            kept.append(axis)
    return [each.transposed(kept)._replace(shape=tuple(sizes)) for each in layouts]


def address_view(shape: Sequence[int], strides: Sequence[int], itemsize: int, address: int) -> Any:
    """A NumPy array for working out addresses. Its memory must never be read."""
    import numpy as np

    interface = {
        "version": 3,
        "shape": tuple(shape),
        "strides": tuple(strides),
        "typestr": f"|V{itemsize}",
        "data": (address or 1 << 40, True),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _with_item(items: Shape, index: int, value: int) -> Shape:
    return (*items[:index], value, *items[index + 1 :])
