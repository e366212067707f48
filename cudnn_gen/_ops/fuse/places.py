"""Finds the places that a traced function may read besides its arguments.

Python cannot say which were read, so these are all that the function's code, and the code that it
can call, has a name for. One too many costs a needless trace, and one too few a wrong result.
"""

from __future__ import annotations

import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Number
from operator import attrgetter, itemgetter, methodcaller
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from ..._adapters import is_instance

Reader = Callable[[Any], Any]
Place = tuple[int, Reader]  # it is read from a root or an earlier place, which has that index

_MAX_PLACES, _MAX_ITEMS = 1024, 64
_LIBRARIES = {*sys.stdlib_module_names, "cudnn_gen", "numpy", "torch", "cupy", "jax", "numba"}
# What leads from a method, a partial, a property, a module or a fused function to its code.
_LINKS = (
    *("__call__", "__func__", "__self__", "__wrapped__"),
    *("func", "args", "keywords", "fget", "forward"),
)
# These reach attributes that the code has no name for.
_REFLECTION = {
    *("getattr", "attrgetter", "vars", "__dict__", "asdict", "astuple"),
    *("children", "named_children", "modules", "named_modules"),
}
# The special methods that syntax calls without naming them.
_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
_SPECIAL = {
    f"__{name}__"
    for name in (
        *(side + operator for side in ("", "r") for operator in _OPERATORS),
        *("neg", "abs", "lt", "le", "gt", "ge", "bool", "float", "int", "index"),
        *("getitem", "missing", "contains", "iter", "next", "len", "enter"),
    )
}
_CONSTRUCTORS = {"__new__", "__init__", "__post_init__"}
_MISSING = object()
UNREADABLE = object()  # for now, so it counts as unchanged


def reachable(roots: Sequence[Any], watched: Sequence[int]) -> list[Place]:
    """From the roots with those indices, the nearest first. The last root is the function."""
    names = set(_LINKS)
    places = _closed_walk(roots, watched, names, takes_all=False)
    if names & _REFLECTION:
        more = _closed_walk(roots, watched, names, takes_all=True)
        if len(more) < _MAX_PLACES:  # else it may have left out a place that the code names
            return more
    return places


def value_at(read: Reader, parent: Any) -> Any:
    try:
        return read(parent)
    except Exception:  # it is not there now, and a user's `__getattr__` may say so in any way
        return _MISSING


def _closed_walk(
    roots: Sequence[Any], watched: Sequence[int], names: set[str], *, takes_all: bool
) -> list[Place]:
    """Code that is found late may name what was passed over, so it walks until `names` is whole."""
    while True:
        known, places = len(names), _walk(roots, watched, names, takes_all)
        if len(names) == known:
            return places


def _walk(
    roots: Sequence[Any], watched: Sequence[int], names: set[str], takes_all: bool
) -> list[Place]:
    values, queue, seen = [*roots], [*watched], set()
    places: list[Place] = []
    for parent in queue:
        if id(owner := values[parent]) in seen or len(places) >= _MAX_PLACES:
            continue
        seen.add(id(owner))
        for read in _readers(owner, names, takes_all):
            value = value_at(read, owner)
            if isinstance(value, ModuleType) and _is_library(value):
                continue
            if parent == 0 and _is_caller(value, owner, roots[-1]):
                continue
            queue.append(len(values))
            values.append(value)
            places.append((parent, read))
    return places


def _is_caller(method: Any, owner: Any, function: Any) -> bool:
    """A `forward` that calls the fused method is not called by it, and leads to a whole model."""
    if not isinstance(method, FunctionType) or method.__name__ not in ("forward", "__call__"):
        return False
    name = getattr(function, "__name__", "")
    is_own = getattr(getattr(type(owner), name, None), "__wrapped__", None) is function
    return is_own and name != method.__name__ and name in method.__code__.co_names


def _is_library(value: Any) -> bool:
    if isinstance(value, ModuleType):
        module = value.__name__
    elif isinstance(value, FunctionType):
        module = value.__module__ or ""
    else:
        return False
    return module.partition(".")[0] in _LIBRARIES


def _readers(owner: Any, names: set[str], takes_all: bool) -> Iterator[Reader]:
    if owner is None or owner is _MISSING or isinstance(owner, (str, Number)) or _is_library(owner):
        return
    if isinstance(owner, FunctionType):
        yield from _variables(owner, names)
        return
    yield from _contents(owner)
    if isinstance(owner, Mapping):
        yield from map(itemgetter, [k for k in owner if len(owner) <= _MAX_ITEMS or k in names])
    own = _own_names(owner) if takes_all else set()
    if takes_all or hasattr(type(owner), "__getitem__"):
        own.add("_modules")  # where PyTorch's modules and their containers keep their children
    yield from _attributes(owner, names | own)
    yield from _methods(owner, names)


def _variables(function: FunctionType, names: set[str]) -> Iterator[Reader]:
    """It adds the function's names to `names`."""
    names |= (own := _names(function.__code__))
    for name in sorted(own & function.__globals__.keys()):
        yield lambda each, name=name: each.__globals__[name]  # type: ignore[misc]
    for n, name in enumerate(function.__code__.co_freevars):
        if name != "__class__":  # that is for `super`, whose methods are found from `self`
            yield lambda each, n=n: each.__closure__[n].cell_contents  # type: ignore[misc]
    if function.__defaults__ or function.__kwdefaults__:
        yield from map(attrgetter, ("__defaults__", "__kwdefaults__"))


def _contents(owner: Any) -> Iterator[Reader]:
    if isinstance(owner, (list, tuple, deque)):
        yield from map(itemgetter, range(min(len(owner), _MAX_ITEMS)))
    elif isinstance(owner, set):
        yield frozenset if len(owner) <= _MAX_ITEMS else len
    elif is_instance(owner, "numpy", "ndarray") and owner.size <= _MAX_ITEMS:
        yield methodcaller("tobytes")
    elif is_instance(owner, "torch", "Tensor") and owner.numel() == 1:
        # The version misses some changes, such as a fused optimizer's, but a capture can read it.
        yield from (_element, attrgetter("_version"))


def _element(tensor: Any) -> object:
    """As text, so that NaN equals itself."""
    if tensor.is_cuda and sys.modules["torch"].cuda.is_current_stream_capturing():
        return UNREADABLE
    return repr(tensor.item())


def _own_names(owner: Any) -> set[str]:
    """Of the public attributes that it holds itself."""
    held = [*getattr(owner, "__dict__", ()), *getattr(type(owner), "__slots__", ())]
    return {name for name in held if isinstance(name, str) and not name.startswith("_")}


def _attributes(owner: Any, names: set[str]) -> Iterator[Reader]:
    if isinstance(getattr(owner, "__dict__", None), dict):
        yield lambda each: len(vars(each))  # for an attribute that is still to come
    for name in sorted(names):
        static = inspect.getattr_static(owner, name, _MISSING)
        if _is_code(static):
            # Reading it would run the user's code, or make a new bound method each time.
            if name in getattr(owner, "__dict__", ()):
                yield lambda each, name=name: vars(each)[name]  # type: ignore[misc]
        elif static is _MISSING:  # as a PyTorch module's children are
            if hasattr(owner, "__getattr__") and value_at(attrgetter(name), owner) is not _MISSING:
                yield attrgetter(name)
        elif isinstance(static, MemberDescriptorType) or not hasattr(type(static), "__get__"):
            yield attrgetter(name)


def _methods(owner: Any, names: set[str]) -> Iterator[Reader]:
    """Those of all its classes, since `super` reaches the ones that are overridden."""
    if isinstance(owner, type):
        classes, wanted = owner.__mro__, names | _SPECIAL | _CONSTRUCTORS
    else:  # a mapping's entries are watched, however it keeps them
        classes = type(owner).__mro__
        wanted = names if isinstance(owner, Mapping) else names | _SPECIAL
    for members in map(vars, classes):
        for name in sorted(wanted & members.keys()):
            if _is_code(member := members[name]) and not _is_library(member):
                yield lambda each, code=member: code  # type: ignore[misc]


def _is_code(member: Any) -> bool:
    """A fused function, too, binds as a method does."""
    is_wrapper = hasattr(type(member), "__get__") and hasattr(member, "__wrapped__")
    return is_wrapper or isinstance(member, (FunctionType, property, classmethod, staticmethod))


def _names(code: CodeType) -> set[str]:
    """Of globals, attributes and keys, in it and in the code that is nested in it."""
    names = {*code.co_names, *(e for e in code.co_consts if type(e) is str and e.isidentifier())}
    return names.union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))
