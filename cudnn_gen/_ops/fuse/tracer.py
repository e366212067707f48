"""What a traced function gets in the place of each array."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from numbers import Integral
from typing import Any

from ..._core.dtypes import BOOL, FLOATS, element_type, require_dtype
from ..._core.layout import Layout, Shape, address_view, dense
from ..._core.operation import Operation
from ..._core.scalars import Number
from ..._lowering.elementwise import Function
from ..._runtime.tracing import Traced
from ..matmul import MATMUL
from .nodes import Argument, Value, View
from .numbers import fixed
from .trace import Trace, reshaped


def _operator(function: Function, step: int = 1) -> Callable[..., Tracer]:
    return lambda *operands: pointwise(function, *operands[::step])


def _in_place(name: str) -> Callable[..., Tracer]:
    return lambda self, other: self._overwrite(getattr(self, f"__{name}__")(other))


class _DtypeName(str):
    """It equals any framework's dtype of that name too."""

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        with suppress(TypeError):
            return element_type(other, "dtype").name == str(self)
        return False

    def __ne__(self, other: object) -> bool:
        return not self == other


class Tracer(Traced):
    """It has a shape and a dtype, and no values."""

    __array_ufunc__ = None  # so that a NumPy scalar leaves the arithmetic to it
    __hash__ = object.__hash__

    def __init__(self, trace: Trace, value: Value) -> None:
        self._trace, self._value = trace, value

    @property
    def shape(self) -> Shape:
        return self._value.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        return _DtypeName(self._value.dtype.name)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<traced {self.dtype}{list(self.shape)}>"

    def __bool__(self) -> bool:
        raise TypeError("a fused function cannot branch on an array's values; use cg.math.where")

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("a fused function's arrays have no values yet; use cg.math on them")

    __add__, __radd__ = _operator(Function.ADD), _operator(Function.ADD, -1)
    __sub__, __rsub__ = _operator(Function.SUB), _operator(Function.SUB, -1)
    __mul__, __rmul__ = _operator(Function.MUL), _operator(Function.MUL, -1)
    __truediv__, __rtruediv__ = _operator(Function.DIV), _operator(Function.DIV, -1)
    __rpow__ = _operator(Function.POW, -1)
    __lt__, __le__ = _operator(Function.LT), _operator(Function.LE)
    __gt__, __ge__ = _operator(Function.GT), _operator(Function.GE)
    __eq__, __ne__ = _operator(Function.EQ), _operator(Function.NE)  # type: ignore[assignment]
    __and__ = __rand__ = _operator(Function.AND)
    __or__ = __ror__ = _operator(Function.OR)
    __neg__, __abs__ = _operator(Function.NEG), _operator(Function.ABS)
    __invert__ = _operator(Function.NOT)
    __iadd__, __isub__, __imul__, __itruediv__ = map(_in_place, ("add", "sub", "mul", "truediv"))
    __ipow__, __imod__, __imatmul__ = map(_in_place, ("pow", "mod", "matmul"))
    __iand__, __ior__, __ixor__ = map(_in_place, ("and", "or", "xor"))

    def __pos__(self) -> Tracer:
        return self

    def __xor__(self, other: Any) -> Tracer:
        return pointwise(Function.AND, self | other, ~(self & other))

    def __pow__(self, exponent: Any) -> Tracer:
        if type(exponent) in (int, float) and exponent in (2, 3):
            return self * self if exponent == 2 else self * self * self
        return pointwise(Function.POW, self, exponent)

    def __mod__(self, divisor: Any) -> Tracer:
        return _remainder(self, divisor)

    def __rmod__(self, dividend: Any) -> Tracer:
        return _remainder(dividend, self)

    def __matmul__(self, other: Any) -> Tracer:
        return self._record(MATMUL, (), (self, other, None, None, None), None)

    def astype(self, dtype: Any) -> Tracer:
        wanted = require_dtype(element_type(dtype, "dtype"), "dtype", (*FLOATS, BOOL))
        if wanted is BOOL:
            return pointwise(Function.NE, self, 0)
        return self._new(self._trace.pointwise(Function.COPY, self._value, dtype=wanted))

    def sum(self, axis: Any = None, keepdims: bool = False) -> Tracer:
        return self._new(self._trace.reduction("sum", self._value, axis, keepdims))

    def mean(self, axis: Any = None, keepdims: bool = False) -> Tracer:
        return self._new(self._trace.reduction("mean", self._value, axis, keepdims))

    def max(self, axis: Any = None, keepdims: bool = False) -> Tracer:
        return self._new(self._trace.reduction("max", self._value, axis, keepdims))

    def min(self, axis: Any = None, keepdims: bool = False) -> Tracer:
        return -(-self).max(axis, keepdims)

    def reshape(self, *shape: Any) -> Tracer:
        shape = _stand_in(dense(self.shape, self._value.dtype)).reshape(*fixed(shape)).shape
        return self._new(self._trace.add(reshaped(self._value, shape)))

    def swapaxes(self, first: int, second: int) -> Tracer:
        axes = fixed((first, second))
        return self._view(f"swapaxes{axes}", lambda array: array.swapaxes(*axes))

    @property
    def T(self) -> Tracer:
        return self._view("T", lambda array: array.T)

    @property
    def mT(self) -> Tracer:
        return self.swapaxes(-1, -2)

    def __getitem__(self, index: Any) -> Tracer:
        parts = fixed(index if isinstance(index, tuple) else (index,))
        parts = tuple(
            e if isinstance(e, bool) or not isinstance(e, Integral) else int(e) for e in parts
        )
        if any(type(each) not in (int, slice, type(None), type(...)) for each in parts):
            raise TypeError("in a fused function, index with ints, slices, None and ... alone")
        parts = parts if ... in parts else (*parts, ...)
        return self._view(f"index {parts}", lambda array: array[parts])

    def _overwrite(self, result: Tracer) -> Tracer:
        """Every name for this stand-in gets the new value. Memory that others see would not."""
        old = self._value
        has_views = any(each.base is old and each is not old for each in self._trace.values)
        if has_views or isinstance(old, (Argument, View)):
            raise TypeError(
                "a fused function cannot change an argument, a view or a viewed array in place. "
                "Write `x = x + y`. To update an argument, return that, and pass it in `out` too"
            )
        if result.shape != self.shape:
            raise ValueError(f"the shape {result.shape} does not fit into {self.shape} in place")
        self._value = (result if result.dtype == self.dtype else result.astype(self.dtype))._value
        return self

    def _view(self, name: str, of_array: Callable[[Any], Any]) -> Tracer:
        """NumPy works out where the elements lie."""

        def of(layout: Layout) -> Layout:
            view = of_array(whole := _stand_in(layout))
            layout = layout._replace(shape=view.shape, strides=view.strides)
            return layout.shifted(view.ctypes.data - whole.ctypes.data if view.size else 0)

        dtype = self._value.dtype
        shape = of(dense(self.shape, dtype)).shape
        view = View(name=name, shape=shape, dtype=dtype, operands=(self._value,), of=of)
        return self._new(self._trace.add(view))

    def _record(
        self, operation: Operation, parameters: Any, arrays: tuple[Any, ...], stream: object
    ) -> Tracer:
        if len(operation.outputs) > 1:
            raise TypeError(f"a fused function is forward only, and cannot call {operation.name}")
        refuse_inner(arrays[-1], stream)
        inputs = [None if each is None else self._operand(each) for each in arrays[:-1]]
        for name, each in zip(operation.inputs, inputs, strict=True):
            if each is not None and not isinstance(each, Value):
                raise TypeError(f"{operation.name}'s {name} must be an array, not a number")
        return self._new(self._trace.call(operation, parameters, *inputs))  # type: ignore[arg-type]

    def _operand(self, given: Any) -> Value | Number:
        if not isinstance(given, Tracer):
            return self._trace.number(given)
        if given._trace is not self._trace:
            raise TypeError("this array was kept from an earlier trace; pass it as an argument")
        return given._value

    def _new(self, value: Value) -> Tracer:
        return Tracer(self._trace, value)


def pointwise(function: Function, *operands: Any) -> Tracer:
    if (lead := next((each for each in operands if isinstance(each, Tracer)), None)) is None:
        raise TypeError(f"{function.name.lower()} needs an array; for numbers, use Python's `math`")
    return lead._new(lead._trace.pointwise(function, *map(lead._operand, operands)))


def refuse_inner(out: object, stream: object) -> None:
    if out is not None or stream is not None:
        raise TypeError("pass `out` and `stream` to the fused function, not to a call in it")


def _remainder(dividend: Any, divisor: Any) -> Tracer:
    """With the divisor's sign, as in Python."""
    rest = pointwise(Function.FMOD, dividend, divisor)
    has_other_sign = (rest < 0) * divisor > 0
    return pointwise(
        Function.WHERE, has_other_sign | ((rest > 0) * divisor < 0), rest + divisor, rest
    )


def _stand_in(layout: Layout) -> Any:
    return address_view(layout.shape, layout.strides, layout.dtype.size, 0)
