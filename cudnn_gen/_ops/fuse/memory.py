"""Where a traced function's values lie, as its steps are added to a builder."""

from __future__ import annotations

from collections.abc import Sequence, Set

from ..._core.dtypes import DType
from ..._core.layout import Layout, Order, c_order
from ..._lowering import elementwise, trust
from ..._lowering.builder import Builder
from .infer import FusedProblem
from .nodes import Applied, Pointwise, Value, View


class Memory:
    def __init__(self, problem: FusedProblem, b: Builder, layouts: Sequence[Layout]) -> None:
        function, count = problem.function, len(problem.function.arguments)
        self.problem, self._b = problem, b
        self.stored: dict[Value, Layout] = dict(zip(function.arguments, layouts, strict=False))
        self._outputs = list(zip(function.results, layouts[count:], strict=True))
        self._first_byte = b.temporary_bytes

    def read(self, value: Value) -> Layout:
        if not isinstance(value, View):
            return self.stored[value]
        source = self.read(next(value.sources))
        if value.needs_c_order and not source.is_dense(c_order(source.ndim)):
            source = self._b.take(source, c_order(source.ndim))
        return value.of(source)

    def read_as_declared(self, value: Value) -> Layout:
        """For an operation, since a 16-bit value may be stored in float32."""
        return elementwise.converted(self._b, self.read(value), value.dtype)

    def forget(self, done: Sequence[Value], pending: Set[Value]) -> None:
        """Frees what no pending step reads, or a long function would need memory for each step."""
        readers = self.problem.function.readers
        for value in {source.base for step in done for source in step.sources}:
            if not self.is_result(value) and pending.isdisjoint(readers[value]):
                self.stored.pop(value, None)
        self._b.free_temporaries(self._first_byte, self.stored.values())

    def allocate(self, value: Value, order: Order, dtype: DType) -> Layout:
        """A result's own array where that lies as wanted, and else a temporary."""
        for result, out in self._outputs:
            if (
                result is value
                and out.dtype is dtype
                and not trust.why_not_taken(trust.DENSE, out, order)
            ):
                return self.stored.setdefault(value, out)
        return self.stored.setdefault(value, self._b.temporary(value.shape, dtype, order))

    def dtype_for(self, value: Value) -> DType:
        """16-bit values stay in float32 between kernels too, so that a split changes no result."""
        readers = self.problem.function.readers[value]
        is_rounded = (
            self.is_result(value)
            or (isinstance(value, Pointwise) and value.rounds)
            or any(isinstance(each, Applied) for each in readers)
        )
        return value.dtype if is_rounded else value.dtype.compute

    def is_result(self, value: Value) -> bool:
        return any(result.base is value for result, _ in self._outputs)

    def deliver(self) -> None:
        for result, out in self._outputs:
            if out.size and (source := self.read(result)) != out:
                if source.dtype is out.dtype:
                    self._b.copy(out, source)
                else:
                    elementwise.copy(self._b, out, source)
