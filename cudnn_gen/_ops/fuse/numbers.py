"""A traced function's Python numbers, which stay open so that a new value needs no new plan."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any


class OpenNumber:
    """Arithmetic on it is repeated at each call. Any other use fixes the arguments behind it.

    The function is then traced for each of their values, as it must be if it branches on one.
    """

    def __init__(
        self,
        evaluate: Callable[[Sequence[Any]], Any],
        places: frozenset[int],
        arguments: Sequence[Any],
        fixed: set[int],
    ) -> None:
        """`evaluate` takes a call's arguments, and reads those at `places`."""
        self.evaluate, self._places = evaluate, places
        self._arguments, self._fixed = arguments, fixed

    def fix(self) -> Any:
        self._fixed |= self._places
        return self.evaluate(self._arguments)

    def _derived(self, function: Callable[..., Any], *operands: Any) -> Any:
        if not all(isinstance(each, numbers.Real) for each in operands):
            return NotImplemented
        parts = [
            each.evaluate if isinstance(each, OpenNumber) else _constant(each) for each in operands
        ]
        places = frozenset().union(
            *(each._places for each in operands if isinstance(each, OpenNumber))
        )

        def evaluate(arguments: Sequence[Any]) -> Any:
            return function(*[part(arguments) for part in parts])

        return OpenNumber(evaluate, places, self._arguments, self._fixed)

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


def _constant(value: Any) -> Callable[[Sequence[Any]], Any]:
    return lambda arguments: value


def _arithmetic(function: Callable[..., Any], step: int) -> Callable[..., Any]:
    return lambda *operands: operands[0]._derived(function, *operands[::step])


def _fixing(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: OpenNumber, *others: Any) -> Any:
        if function in _COMPARISONS and not isinstance(others[0], numbers.Real):
            return NotImplemented  # an array compares itself
        return function(self.fix(), *fixed(others))

    return method


_COMPARISONS = [getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")]
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(OpenNumber, f"__{_name}__", _arithmetic(getattr(operator, _name), 1))
    setattr(OpenNumber, f"__r{_name}__", _arithmetic(getattr(operator, _name), -1))
for _name in ("neg", "pos", "abs"):
    setattr(OpenNumber, f"__{_name}__", _arithmetic(getattr(operator, _name), 1))
for _function in (*_COMPARISONS, operator.index, bool, int, float, hash, round, repr, format):
    setattr(OpenNumber, f"__{_function.__name__}__", _fixing(_function))
numbers.Real.register(OpenNumber)
