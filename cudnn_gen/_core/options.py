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
    replay: bool = True

    def fits(self, workspace_bytes: int) -> bool:
        return self.workspace_limit is None or workspace_bytes <= self.workspace_limit


class _Changes(TypedDict, total=False):
    tf32: bool
    deterministic: bool
    autotune: bool
    workspace_limit: int | None
    replay: bool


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


@dataclass
class _Process:
    options: Options


process = _Process(changed(Options()))
_local: ContextVar[Options | None] = ContextVar("cudnn_gen.options", default=None)
local_options = _local.get


def current_options() -> Options:
    return local_options() or process.options


@contextmanager
def options(**changes: Unpack[_Changes]) -> Iterator[None]:
    """Change options within a `with` block, for this thread or task alone.

    Args:
        **changes: Any of the five options. `tf32` lets float32 use tensor cores, which keep 10
            bits of each mantissa. `deterministic` allows only engines that give the same bits on
            every run, and makes no choice by timing. `autotune` checks and times the engines at a
            problem's first call. These three are False by default. `workspace_limit` is the most
            bytes of workspace that an engine may ask for, or by default None for no limit.
            `replay`, which is True by default, lets RNNs replay CUDA graphs of their own.

    Returns:
        A context manager. Leaving its block restores the options from before it.

    Raises:
        TypeError: If there is no such option, or a switch is not True or False.
        ValueError: If `workspace_limit` is neither None nor a number of bytes.

    Examples:
        >>> with cg.options(deterministic=True, workspace_limit=2**20):
        ...     cg.conv(np.ones((1, 1, 4)), np.ones((1, 1, 3)))
        array([[[3., 3.]]])
    """
    chosen = changed(current_options(), **changes)
    before = _local.get()
    try:
        _local.set(chosen)
        yield
    finally:
        _local.set(before)


def set_options(**changes: Unpack[_Changes]) -> None:
    """Change the options of the whole process. An enclosing `options` block keeps its own.

    Args:
        **changes: As in `options`.

    Raises:
        TypeError: If there is no such option, or a switch is not True or False.
        ValueError: If `workspace_limit` is neither None nor a number of bytes.

    Examples:
        >>> cg.set_options(tf32=True)  # as PyTorch's convolutions are by default
        >>> cg.set_options(tf32=False)
    """
    process.options = changed(process.options, **changes)
