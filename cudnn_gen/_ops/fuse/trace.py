"""Builds the record of a function from the calls that it makes, and checks each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

from ..._core import checks
from ..._core.dtypes import BOOL, FLOAT32, FLOAT64, DType
from ..._core.layout import dense
from ..._core.operation import Operation
from ..._core.scalars import Number, Scalar
from ..._lowering.elementwise import Function
from ..._runtime.arguments import frozen
from ..activation.functions import ACTIVATION
from ..activation.infer import check_kind
from ..conv.operations import CONV
from ..matmul import MATMUL
from .nodes import Applied, Pointwise, Reduction, Value, View
from .numbers import Arithmetic, OpenNumber, fixed

_FLAG_FUNCTIONS = range(Function.EQ, Function.NOT + 1)
_LOGICAL = (Function.AND, Function.OR, Function.NOT)


class Trace:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self.values: list[Value] = []  # in the order of their making
        self._arithmetic = arithmetic

    def number(self, value: Any) -> Number:
        """A constant is bound at the launch too, so traces that differ only in it share a plan."""
        if not isinstance(value, Real):
            raise TypeError(
                f"a fused function computes with its own arrays and with numbers, but met a "
                f"{type(value).__name__}. Pass each array as an argument of its own"
            )
        return Scalar(self._arithmetic.scalar(value))

    def add(self, value: Value) -> Value:
        self.values.append(value)
        return value

    def pointwise(
        self,
        function: Function,
        *operands: Value | Number,
        dtype: DType | None = None,
        coefficient: float = 0.0,
    ) -> Value:
        name = f"cast to {dtype}" if function is Function.COPY else function.name.lower()
        arrays = [each for each in operands if isinstance(each, Value)]
        shape = checks.broadcast(
            **{f"{name}'s operand {n}": a.shape for n, a in enumerate(arrays, 1)}
        )
        if function in _LOGICAL and any(each.dtype is not BOOL for each in arrays):
            raise TypeError("&, |, ^ and ~ take booleans, such as the results of comparisons")
        if function in _FLAG_FUNCTIONS:
            dtype = BOOL
        elif function is Function.WHERE:
            choices = [each for each in operands[1:] if isinstance(each, Value)]
            are_flags = [each.dtype for each in choices] == [BOOL, BOOL]
            dtype = BOOL if are_flags else self._promoted(name, choices)
        return self.add(
            Pointwise(
                name=name,
                shape=shape,
                dtype=dtype or self._promoted(name, arrays),
                operands=operands,
                function=function,
                coefficient=coefficient,
            )
        )

    def reduction(self, name: str, x: Value, axis: Any, keepdims: Any) -> Value:
        axis = fixed(axis)
        axes = tuple(range(len(x.shape))) if axis is None else checks.axes_argument(axis, x.shape)
        count = math.prod(x.shape[each] for each in axes)
        if name == "max" and not count:
            raise ValueError(f"there is no maximum over an empty axis of the shape {x.shape}")
        shape = [1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a not in axes]
        return self.add(
            Reduction(
                name=name,
                shape=tuple(shape),
                dtype=BOOL if name == "max" and x.dtype is BOOL else self._promoted(name, [x]),
                operands=(x,),
                axes=axes,
                terms=count,
                is_max=name == "max",
                divisor=count if name == "mean" else 1,
            )
        )

    def call(self, operation: Operation, parameters: Any, *inputs: Value | None) -> Value:
        """An operation's own bias, residual and activation become functions like any other."""
        given = operation.parameters(*parameters)._asdict()
        open_ = {
            name: self.number(value)
            for name, value in given.items()
            if name in operation.scalars and isinstance(value, OpenNumber) and name != "beta"
        }
        p = operation.parameters(*frozen(fixed(list((given | open_).values())), operation.name))
        if getattr(p, "beta", 0) or operation.updated:
            raise ValueError(f"a fused function cannot have {operation.name} update an array")
        problem = operation.infer([dense(e.shape, e.dtype) if e else None for e in inputs], p)
        (result,), first = problem.results, inputs[0]
        assert result is not None and first is not None
        if operation is ACTIVATION:
            value = self._activation(first, p.kind, p.coefficient)
            return value if p.alpha == 1 else self.pointwise(Function.MUL, value, p.alpha)
        is_split = operation is MATMUL or (operation is CONV and result.dtype.is_float)
        value = self.add(
            Applied(
                name=operation.name,
                shape=result.shape,
                dtype=result.dtype,
                operands=(*inputs[:2], None, None) if is_split else inputs,
                operation=operation,
                parameters=p._replace(activation=None) if is_split else p,
            )
        )
        if is_split:
            bias, residual = inputs[2:]
            if bias and operation is CONV:
                shape = [1] * result.ndim
                shape[p.channel_axis] = math.prod(bias.shape)
                bias = self.add(reshaped(bias, tuple(shape)))
            for addend in filter(None, (bias, residual)):
                value = self.pointwise(Function.ADD, value, addend)
            if p.activation:
                value = self._activation(value, p.activation, None)
        return value

    def _promoted(self, name: str, arrays: Sequence[Value]) -> DType:
        """As in PyTorch: the widest type of float, whatever the numbers, flags and integers are."""
        floats = {each.dtype for each in arrays if each.dtype.is_float}
        if not floats and any(each.dtype is not BOOL for each in arrays):
            raise TypeError(
                f"{name} of integers is not supported; compare them, or convert them with "
                '`.astype("float32")`'
            )
        if not floats:  # else `flags * 0.1` would bring float32's error into a float64 function
            return FLOAT64 if any(each.dtype is FLOAT64 for each in self.values) else FLOAT32
        return floats.pop() if len(floats) == 1 else FLOAT64 if FLOAT64 in floats else FLOAT32

    def _activation(self, x: Value, kind: str, coefficient: float | None) -> Value:
        kind, coefficient = check_kind(kind, coefficient, "kind")
        return self.pointwise(Function[kind.upper()], x, coefficient=coefficient)


def reshaped(x: Value, shape: tuple[int, ...]) -> Value:
    return View(
        name=f"reshape to {shape}",
        shape=shape,
        dtype=x.dtype,
        operands=(x,),
        of=lambda layout: layout.reshaped(*shape),
        needs_c_order=True,
    )
