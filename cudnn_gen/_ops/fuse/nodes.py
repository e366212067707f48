"""The record of a traced function: what each value is computed from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..._core.dtypes import DType
from ..._core.layout import Layout, Shape
from ..._core.operation import Operation
from ..._core.scalars import Number
from ..._lowering.elementwise import Function


@dataclass(eq=False, kw_only=True)
class Value:
    name: str  # for `explain`
    shape: Shape
    dtype: DType
    operands: tuple[Value | Number | None, ...] = ()

    @property
    def sources(self) -> Iterator[Value]:
        return (each for each in self.operands if isinstance(each, Value))

    @property
    def base(self) -> Value:
        """The value whose memory it lies in."""
        return self


@dataclass(eq=False, kw_only=True)
class Argument(Value):
    pass


@dataclass(eq=False, kw_only=True)
class View(Value):
    of: Callable[[Layout], Layout] = field(repr=False)
    needs_c_order: bool = False

    @property
    def base(self) -> Value:
        return next(self.sources).base


@dataclass(eq=False, kw_only=True)
class Pointwise(Value):
    function: Function
    coefficient: float = 0.0

    @property
    def rounds(self) -> bool:
        """A cast to 16 bits happens only in memory, since a graph computes in float32."""
        return self.function is Function.COPY and self.dtype.size == 2


@dataclass(eq=False, kw_only=True)
class Reduction(Value):
    axes: tuple[int, ...]
    terms: int  # of each result
    is_max: bool
    divisor: float

    def unreduced(self, layout: Layout) -> Layout:
        """The result on the source's axes."""
        for axis in self.axes if layout.ndim < len(next(self.sources).shape) else ():
            layout = layout.with_unit_axis(axis)
        return layout


@dataclass(eq=False, kw_only=True)
class Applied(Value):
    """The result of one of the package's operations."""

    operation: Operation
    parameters: Any
