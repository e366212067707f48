"""A call's arguments as a cache key, such that a hit would have passed the checks too."""

from __future__ import annotations

from collections.abc import Hashable
from operator import is_
from typing import Any, NamedTuple

from .._adapters import is_on_gpu
from .._core.operation import Operation
from .._core.options import Options
from .._core.scalars import Scalars

_PLAIN = frozenset([int, float, bool, str, type(None)])


class Arguments(NamedTuple):
    """All of a call but its arrays and its stream."""

    operation: Operation
    parameters: Any  # the record, frozen, and with a `Scalar` in the place of each of these:
    scalars: Scalars
    options: Options
    given: tuple[Any, ...]  # the parameters as they were passed, but frozen
    key: Hashable

    @classmethod
    def of(cls, operation: Operation, parameters: tuple[Any, ...], options: Options) -> Arguments:
        given = frozen(parameters, operation.name)
        record, scalars = operation.without_scalars(operation.parameters(*given))
        key = (operation, record, _types_of(record), options)
        return cls(operation, record, scalars, options, given, key)


def frozen(parameters: Any, operation: str) -> Any:
    """With lists and host arrays as tuples, so that nothing can change. Else the same object."""
    if _PLAIN.issuperset(map(type, parameters)):
        return parameters
    values = [_frozen(each, operation) for each in parameters]
    is_same = all(map(is_, values, parameters))
    return parameters if is_same else tuple.__new__(type(parameters), values)


def _frozen(value: Any, operation: str) -> Any:
    if type(value) in _PLAIN:
        return value
    if type(value) is tuple:
        return frozen(value, operation)
    if is_on_gpu(value):
        raise TypeError(f"{operation} takes no GPU array as a parameter; pass a Python number")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return frozen(tuple(value), operation)
    if not isinstance(value, Hashable):
        raise TypeError(f"{operation} takes no {type(value).__name__} as a parameter")
    return value


def _types_of(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """The rest of the key, since 1.0 equals 1 but is no stride."""
    return tuple([_types_of(each) if type(each) is tuple else type(each) for each in values])


def has_type_of(value: Any, equal: Any) -> bool:
    """The same test, of a value and a frozen one that it equals."""
    if not isinstance(equal, tuple):
        return type(value) is type(equal)
    return all(map(is_, value, equal)) or all(map(has_type_of, value, equal))
