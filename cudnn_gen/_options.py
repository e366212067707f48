"""The switches that filter and choose engines."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any, TypedDict, Unpack
from weakref import WeakValueDictionary


@dataclass(frozen=True, eq=False)
class Options:
    """Equal options are one object, so that a cache key hashes them for free."""

    tf32: bool = False
    deterministic: bool = False
    autotune: bool = False
    workspace_limit: int | None = None


class _Changes(TypedDict, total=False):
    tf32: bool
    deterministic: bool
    autotune: bool
    workspace_limit: int | None


_interned: WeakValueDictionary[tuple[Any, ...], Options] = WeakValueDictionary()


def changed(base: Options, **changes: Any) -> Options:
    values = asdict(base)
    for name, value in changes.items():
        if name not in values:
            raise TypeError(f"there is no option {name!r}; the options are {', '.join(values)}")
        if name != "workspace_limit":
            if value not in (False, True):
                raise TypeError(f"{name} must be True or False, not {value!r}")
            values[name] = bool(value)
        elif value is None or (isinstance(value, Integral) and int(value) >= 0):
            values[name] = value if value is None else int(value)
        else:
            raise ValueError(f"workspace_limit must be None or a number of bytes, not {value!r}")
    return _interned.setdefault(tuple(values.values()), Options(**values))


_process = changed(Options())
_local: ContextVar[Options | None] = ContextVar("cudnn_gen.options", default=None)


def current_options() -> Options:
    return _local.get() or _process


@contextmanager
def options(**changes: Unpack[_Changes]) -> Iterator[None]:
    """Change options within a `with` block, for this thread or task alone.

    `tf32` lets float32 use tensor cores. `deterministic` allows only engines that repeat their
    bits, and makes no choice by timing. `autotune` times the engines at a problem's first call.
    `workspace_limit` is the most bytes of workspace that an engine may ask for.
    """
    with using(changed(current_options(), **changes)):
        yield


@contextmanager
def using(chosen: Options) -> Iterator[None]:
    before = _local.get()
    try:
        _local.set(chosen)
        yield
    finally:
        _local.set(before)


def set_options(**changes: Unpack[_Changes]) -> None:
    """Change the options of the whole process. An enclosing `options` block keeps its own."""
    global _process
    _process = changed(_process, **changes)
