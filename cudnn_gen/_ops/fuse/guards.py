"""Notices when something has changed that a traced function read besides its arguments.

A trace has such values in it: a global, a variable of the closure, `self.gain`, or an entry of a
dict of settings. Python cannot say which were read, so this watches all that the function's code,
and the code that it can call, has a name for.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Number
from operator import attrgetter, itemgetter
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

Reader = Callable[[Any], Any]

_MAX_PLACES, _MAX_ITEMS = 1024, 64
_LIBRARIES = {*sys.stdlib_module_names, "cudnn_gen", "numpy", "torch", "cupy", "jax", "numba"}
# What leads from a method, a partial, a property or a fused function to its code.
_LINKS = ("__call__", "__func__", "__self__", "__wrapped__", "func", "args", "keywords", "fget")
_CONTAINERS = (dict, list, tuple)
_MISSING, _IGNORED = object(), object()


class Guards:
    """It keeps no argument alive, since it reads each place from the arguments of the call."""

    def __init__(self, roots: Sequence[Any], watched: Sequence[int]) -> None:
        """The roots are the arguments and then the function. `watched` are places among them."""
        names, known = set(_LINKS), 0
        while known < len(names):  # code that is found late may name what was passed over
            known, self._places = len(names), _walk(roots, watched, names)
        self._expected = self._summaries(roots)

    def ignore_changes(self, roots: Sequence[Any]) -> None:
        """For what the function has changed itself, which would have it traced at every call."""
        pairs = zip(self._expected, self._summaries(roots), strict=True)
        self._expected = [old if old == new else _IGNORED for old, new in pairs]

    def hold(self, roots: Sequence[Any]) -> bool:
        if not self._places or (found := self._summaries(roots)) == self._expected:
            return True
        return all(a == b or a is _IGNORED for a, b in zip(self._expected, found, strict=True))

    def _summaries(self, roots: Sequence[Any]) -> list[Any]:
        values = [*roots]
        for parent, read in self._places:
            values.append(_read(read, values[parent]))
        return [*map(_summary, values[len(roots) :])]


def _summary(value: Any) -> Any:
    if isinstance(value, (float, int, str, Number)):
        return type(value), value
    if isinstance(value, FunctionType):  # a new one may have the address of the last
        return id(value), value.__code__
    return id(value), len(value) if isinstance(value, _CONTAINERS) else type(value)


def _read(read: Reader, parent: Any) -> Any:
    try:
        return read(parent)
    except Exception:  # it is not there now, and a user's `__getattr__` may say so in any way
        return _MISSING


def _walk(
    roots: Sequence[Any], watched: Sequence[int], names: set[str]
) -> list[tuple[int, Reader]]:
    """The nearest places first. Each is read from a root or an earlier one, by its index."""
    values, queue, seen = [*roots], [*watched], set()
    places: list[tuple[int, Reader]] = []
    for parent in queue:
        if id(owner := values[parent]) in seen or len(places) >= _MAX_PLACES:
            continue
        seen.add(id(owner))
        for read in _readers(owner, names):
            if not (isinstance(value := _read(read, owner), ModuleType) and _is_library(value)):
                queue.append(len(values))
                values.append(value)
                places.append((parent, read))
    return places


def _is_library(value: Any) -> bool:
    if isinstance(value, ModuleType):
        module = value.__name__
    elif isinstance(value, FunctionType):
        module = value.__module__ or ""
    else:
        return False
    return module.partition(".")[0] in _LIBRARIES


def _readers(owner: Any, names: set[str]) -> Iterator[Reader]:
    if owner is None or owner is _MISSING or isinstance(owner, (str, Number)) or _is_library(owner):
        return
    if isinstance(owner, FunctionType):
        names |= (own := _names(owner.__code__))
        for name in sorted(own & owner.__globals__.keys()):
            yield lambda function, name=name: function.__globals__[name]  # type: ignore[misc]
        for n in range(len(owner.__closure__ or ())):
            yield lambda function, n=n: function.__closure__[n].cell_contents  # type: ignore[misc]
        if owner.__defaults__ or owner.__kwdefaults__:
            yield from map(attrgetter, ("__defaults__", "__kwdefaults__"))
        return
    if isinstance(owner, Mapping):
        yield from map(itemgetter, [k for k in owner if len(owner) <= _MAX_ITEMS or k in names])
    elif isinstance(owner, (list, tuple)):
        yield from map(itemgetter, range(min(len(owner), _MAX_ITEMS)))
    yield from _attributes(owner, names)


def _attributes(owner: Any, names: set[str]) -> Iterator[Reader]:
    if isinstance(getattr(owner, "__dict__", None), dict):
        yield lambda each: len(vars(each))  # for an attribute that is still to come
    for name in sorted(names):
        static = inspect.getattr_static(owner, name, _MISSING)
        if isinstance(static, (FunctionType, property, classmethod, staticmethod)):
            # Reading it would run the user's code, or make a new bound method each time.
            if name in getattr(owner, "__dict__", ()):
                yield lambda each, name=name: vars(each)[name]  # type: ignore[misc]
            else:
                yield lambda each, code=static: code  # type: ignore[misc]
        elif static is _MISSING:  # as a PyTorch module's children are
            if hasattr(owner, "__getattr__") and _read(attrgetter(name), owner) is not _MISSING:
                yield attrgetter(name)
        elif isinstance(static, MemberDescriptorType) or not hasattr(type(static), "__get__"):
            yield attrgetter(name)
        elif hasattr(static, "__wrapped__"):  # a fused method
            yield lambda each, code=static: code  # type: ignore[misc]


def _names(code: CodeType) -> set[str]:
    """Of globals, attributes and keys, in it and in the code that is nested in it."""
    names = {*code.co_names, *(e for e in code.co_consts if type(e) is str and e.isidentifier())}
    return names.union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))
