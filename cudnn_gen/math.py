"""Functions of single elements, and reductions, for use in a function under `cudnn_gen.fuse`.

Arrays and Python numbers broadcast as in NumPy. A result has the widest type of float among the
arrays. Called on real arrays, outside a fused function, each runs by itself and compiles nothing.
"""

from collections.abc import Callable as _Callable
from functools import wraps as _wraps
from typing import Any as _Any
from typing import TypeVar as _TypeVar

from ._core.arguments import Array as _Array
from ._core.arguments import PerAxis as _PerAxis
from ._lowering.elementwise import Function as _Function
from ._ops.fuse.fused import Fused as _Fused
from ._ops.fuse.tracer import pointwise as _pointwise

__all__ = [
    "abs",
    "atan2",
    "cast",
    "ceil",
    "clip",
    "cos",
    "erf",
    "exp",
    "floor",
    "fmod",
    "log",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "negative",
    "pow",
    "reciprocal",
    "rsqrt",
    "sigmoid",
    "sin",
    "softplus",
    "sqrt",
    "sum",
    "tan",
    "tanh",
    "where",
]
_F = _TypeVar("_F", bound=_Callable[..., _Any])


def _on_any_arrays(function: _F) -> _F:
    alone = _Fused(function, compiles=False)

    @_wraps(function)
    def call(*args: _Any, **kwargs: _Any) -> _Any:
        return alone(*args, **kwargs)

    return call  # type: ignore[return-value]


@_on_any_arrays
def abs(x: _Array) -> _Array:
    """Compute the magnitude of each element."""
    return _pointwise(_Function.ABS, x)


@_on_any_arrays
def negative(x: _Array) -> _Array:
    """Compute minus each element."""
    return _pointwise(_Function.NEG, x)


@_on_any_arrays
def ceil(x: _Array) -> _Array:
    """Compute each element rounded up."""
    return _pointwise(_Function.CEIL, x)


@_on_any_arrays
def floor(x: _Array) -> _Array:
    """Compute each element rounded down."""
    return _pointwise(_Function.FLOOR, x)


@_on_any_arrays
def exp(x: _Array) -> _Array:
    """Compute e to the power of each element."""
    return _pointwise(_Function.EXP, x)


@_on_any_arrays
def log(x: _Array) -> _Array:
    """Compute the natural logarithm of each element."""
    return _pointwise(_Function.LOG, x)


@_on_any_arrays
def sqrt(x: _Array) -> _Array:
    """Compute the square root of each element."""
    return _pointwise(_Function.SQRT, x)


@_on_any_arrays
def rsqrt(x: _Array) -> _Array:
    """Compute `1 / sqrt(x)`."""
    return _pointwise(_Function.RSQRT, x)


@_on_any_arrays
def reciprocal(x: _Array) -> _Array:
    """Compute `1 / x`."""
    return _pointwise(_Function.RECIPROCAL, x)


@_on_any_arrays
def sin(x: _Array) -> _Array:
    """Compute the sine of each element, in radians."""
    return _pointwise(_Function.SIN, x)


@_on_any_arrays
def cos(x: _Array) -> _Array:
    """Compute the cosine of each element, in radians."""
    return _pointwise(_Function.COS, x)


@_on_any_arrays
def tan(x: _Array) -> _Array:
    """Compute the tangent of each element, in radians."""
    return _pointwise(_Function.TAN, x)


@_on_any_arrays
def erf(x: _Array) -> _Array:
    """Compute the error function of each element."""
    return _pointwise(_Function.ERF, x)


@_on_any_arrays
def tanh(x: _Array) -> _Array:
    """Compute the hyperbolic tangent of each element."""
    return _pointwise(_Function.TANH, x)


@_on_any_arrays
def sigmoid(x: _Array) -> _Array:
    """Compute `1 / (1 + exp(-x))`."""
    return _pointwise(_Function.SIGMOID, x)


@_on_any_arrays
def softplus(x: _Array) -> _Array:
    """Compute `log(1 + exp(x))`."""
    return _pointwise(_Function.SOFTPLUS, x)


@_on_any_arrays
def maximum(a: _Array, b: _Array) -> _Array:
    """Compute the larger of each pair of elements, or NaN if either is."""
    return _pointwise(_Function.MAXIMUM, a, b)


@_on_any_arrays
def minimum(a: _Array, b: _Array) -> _Array:
    """Compute the smaller of each pair of elements, or NaN if either is."""
    return _pointwise(_Function.MINIMUM, a, b)


@_on_any_arrays
def pow(a: _Array, b: _Array) -> _Array:
    """Compute `a ** b`."""
    return _pointwise(_Function.POW, a, b)


@_on_any_arrays
def fmod(a: _Array, b: _Array) -> _Array:
    """Compute the remainder of `a / b` that has a's sign, whereas `%` gives b's."""
    return _pointwise(_Function.FMOD, a, b)


@_on_any_arrays
def atan2(a: _Array, b: _Array) -> _Array:
    """Compute the angle of the point (b, a), in radians."""
    return _pointwise(_Function.ATAN2, a, b)


@_on_any_arrays
def clip(x: _Array, low: _Array, high: _Array) -> _Array:
    """Limit each element to a range, either end of which may be None. NaN stays NaN."""
    x = x if low is None else maximum(low, x)
    return x if high is None else minimum(high, x)


@_on_any_arrays
def where(condition: _Array, a: _Array, b: _Array) -> _Array:
    """Take a where the condition holds, and b elsewhere."""
    return _pointwise(_Function.WHERE, condition, a, b)


@_on_any_arrays
def cast(x: _Array, dtype: _Any) -> _Array:
    """Convert to a type of float or to bool, given by its name or as any framework's dtype."""
    return x.astype(dtype)


@_on_any_arrays
def sum(x: _Array, axis: _PerAxis | None = None, keepdims: bool = False) -> _Array:
    """Add up the elements along an axis, a tuple of axes, or by default all of them."""
    return x.sum(axis, keepdims)


@_on_any_arrays
def mean(x: _Array, axis: _PerAxis | None = None, keepdims: bool = False) -> _Array:
    """Take the mean along an axis, a tuple of axes, or by default all of them."""
    return x.mean(axis, keepdims)


@_on_any_arrays
def max(x: _Array, axis: _PerAxis | None = None, keepdims: bool = False) -> _Array:
    """Take the largest element along the axes, or NaN if there is one."""
    return x.max(axis, keepdims)


@_on_any_arrays
def min(x: _Array, axis: _PerAxis | None = None, keepdims: bool = False) -> _Array:
    """Take the smallest element along the axes, or NaN if there is one."""
    return x.min(axis, keepdims)
