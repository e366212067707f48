"""Makes a cache key of a call's parameters, such that a hit would have passed the checks too."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from .._arrays import is_on_gpu

_PLAIN = frozenset([int, float, bool, str, type(None)])


def frozen(value: Any, operation: str) -> Any:
    """With lists and host arrays as tuples, so that nothing in it can change."""
    if is_on_gpu(value):
        raise TypeError(f"{operation} takes no GPU array as a parameter; pass a Python number")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return tuple(each if type(each) in _PLAIN else frozen(each, operation) for each in value)
    if not isinstance(value, Hashable):
        raise TypeError(f"{operation} takes no {type(value).__name__} as a parameter")
    return value


def types_of(parameters: tuple[Any, ...]) -> tuple[Any, ...]:
    """The rest of the key, since 1.0 equals 1 but is no stride."""
    return tuple([types_of(each) if type(each) is tuple else type(each) for each in parameters])


def have_types_of(parameters: tuple[Any, ...], equal: tuple[Any, ...]) -> bool:
    """The same test, but quick, since a repeated call mostly passes the very same objects."""
    for given, known in zip(parameters, equal):  # noqa: B905
        if given is known:
            continue
        if not (
            have_types_of(given, known) if type(known) is tuple else type(given) is type(known)
        ):
            return False
    return True
