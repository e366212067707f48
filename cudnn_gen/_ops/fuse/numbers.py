"""A traced function's Python numbers, which stay open so that a new value needs no new plan."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any


class Arithmetic:
    """The steps that lead from a call's arguments to the numbers that its kernels get."""

    def __init__(self, count: int) -> None:
        """Each value has a place in a list that starts with the `count` arguments."""
        self._count = count
        self._rest: list[Any] = []  # constants, and room for the steps' results
        self._steps: list[tuple[int, Callable[..., Any], Sequence[int]]] = []
        self.scalars: list[int] = []  # the places of the results

    def step(self, function: Callable[..., Any], operands: Sequence[Any]) -> int:
        """The place of its result."""
        places = [*map(self._place_of, operands)]
        self._steps.append((place := self._add(None), function, places))
        return place

    def scalar(self, number: Any) -> int:
        """Makes it one of the results, and gives its index among them."""
        if (place := self._place_of(number)) not in self.scalars:
            self.scalars.append(place)
        return self.scalars.index(place)

    def evaluate(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        values = [*arguments, *self._rest]
        for place, function, operands in self._steps:
            values[place] = function(*[values[each] for each in operands])
        return tuple([values[each] for each in self.scalars])

    def _place_of(self, number: Any) -> int:
        if not isinstance(number, OpenNumber):
            return self._add(number)
        if number.arithmetic is not self:
            raise TypeError("this number was kept from an earlier trace; pass it as an argument")
        return number.place

    def _add(self, value: Any) -> int:
        self._rest.append(value)
        return self._count + len(self._rest) - 1


class OpenNumber:
    """Arithmetic on it is repeated at each call. Any other use fixes the arguments behind it.

    The function is then traced for each of their values, as it must be if it branches on one.
    """

    def __init__(
        self,
        arithmetic: Arithmetic,
        place: int,
        value: Any,
        arguments: frozenset[int],
        fixed: set[int],
    ) -> None:
        """It has `value` in this call, and follows from the `arguments` at those places."""
        self.arithmetic, self.place = arithmetic, place
        self._value, self._arguments, self._fixed = value, arguments, fixed

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance`. Each type of number gets a trace of its own."""
        return type(self._value)

    def fix(self) -> Any:
        self._fixed |= self._arguments
        return self._value

    def _derived(self, function: Callable[..., Any], *operands: Any) -> Any:
        if not all(isinstance(each, numbers.Real) for each in operands):
            return NotImplemented
        value = function(*(e._value if isinstance(e, OpenNumber) else e for e in operands))
        place = self.arithmetic.step(function, operands)
        others = (each._arguments for each in operands if isinstance(each, OpenNumber))
        return OpenNumber(self.arithmetic, place, value, frozenset().union(*others), self._fixed)

    def __divmod__(self: Any, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self: Any, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.fix(), name)

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        import numpy as np

        return np.asarray(self.fix(), *args)


def fixed(value: Any) -> Any:
    """A setting with the values of the open numbers in it."""
    if isinstance(value, slice):
        return slice(*fixed((value.start, value.stop, value.step)))
    if isinstance(value, (tuple, list)):
        return tuple(map(fixed, value))
    return value.fix() if isinstance(value, OpenNumber) else value


def _arithmetic(function: Callable[..., Any], step: int) -> Callable[..., Any]:
    return lambda *operands: operands[0]._derived(function, *operands[::step])


def _fixing(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: OpenNumber, *others: Any) -> Any:
        if function in _COMPARISONS and not isinstance(others[0], numbers.Real):
            return NotImplemented  # an array compares itself
        return function(self.fix(), *fixed(others))

    return method


_COMPARISONS = [getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")]
_BITWISE = ("lshift", "rshift", "and", "or", "xor")
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", *_BITWISE):
    setattr(OpenNumber, f"__{_name}__", _arithmetic(getattr(operator, f"__{_name}__"), 1))
    setattr(OpenNumber, f"__r{_name}__", _arithmetic(getattr(operator, f"__{_name}__"), -1))
for _name in ("neg", "pos", "abs", "invert"):
    setattr(OpenNumber, f"__{_name}__", _arithmetic(getattr(operator, _name), 1))
_CONVERSIONS = (operator.index, bool, int, float, hash, round, math.trunc, repr, format)
for _function in (*_COMPARISONS, *_CONVERSIONS):
    setattr(OpenNumber, f"__{_function.__name__}__", _fixing(_function))
numbers.Real.register(OpenNumber)
