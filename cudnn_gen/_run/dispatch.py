"""Where every public operation goes: by a shortcut if there is one, else the long way."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from .._arrays import SHORTCUTS
from .._operation import Operation
from .._options import Options, current_options
from . import handles, lifetimes, memory
from .cache import Cache
from .program import Engine
from .request import Arguments, Request
from .selection import Selection
from .shortcut import Shortcut

CAPACITY = 1024
# As the stream, this makes a public function return its arguments instead of running.
ARGUMENTS_ONLY = object()


class Caches:
    def __init__(self, capacity: int) -> None:
        self.selections: Cache[Selection] = Cache(capacity)
        self.shortcuts: Cache[Shortcut] = Cache(capacity)
        self.find_shortcut = self.shortcuts.entries.get

    def run(
        self,
        arguments: Arguments,
        stream: object,
        options: Options,
        key: Hashable | None,
        engine: Engine | None = None,
    ) -> Any:
        """Go the long way, and leave a shortcut under `key` if there can be one."""
        request = Request(arguments, stream, options, self.selections, engine)
        result = request.run()
        if key is not None and key not in self.shortcuts.entries and request.may_be_repeated:
            self.shortcuts.add(key, Shortcut(request, SHORTCUTS[type(arguments.arrays[0])]))
        return result

    def clear(self) -> None:
        self.shortcuts.clear()
        self.selections.clear()


SHARED = Caches(CAPACITY)
_clearers: list[Callable[[], None]] = [SHARED.clear, memory.forget]


def dispatch(
    operation: Operation,
    parameters: tuple[Any, ...],
    arrays: tuple[Any, ...],
    stream: object,
    values: tuple[Any, ...] = (),
    options: Options | None = None,
    caches: Caches = SHARED,
) -> Any:
    options, key = options or current_options(), None
    framework = SHORTCUTS.get(type(arrays[0])) if stream is None else None
    if framework and (seen := framework.glance(arrays)):
        try:
            shortcut = caches.find_shortcut(key := (operation, parameters, options, seen[0]))
        except TypeError:
            parameters = frozen(parameters, operation)
            shortcut = caches.find_shortcut(key := (operation, parameters, options, seen[0]))
        if shortcut and (result := shortcut.run(arrays, seen[1], values)) is not None:
            return result
    arguments = Arguments(operation, frozen(parameters, operation), arrays, values)
    if stream is ARGUMENTS_ONLY:
        return arguments
    return caches.run(arguments, stream, options, key)


def frozen(value: Any, operation: Operation) -> Any:
    """Parameters with their lists and NumPy arrays as tuples, so that they can be a key."""
    if hasattr(value, "tolist") and not hasattr(value, "__cuda_array_interface__"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return tuple(frozen(each, operation) for each in value)
    if not isinstance(value, Hashable):
        raise TypeError(f"{operation.name} takes no {type(value).__name__} as a parameter")
    return value


def on_clear(function: Callable[[], None]) -> Callable[[], None]:
    """Have `clear_caches` call this too."""
    _clearers.append(function)
    return function


def clear_caches(*, disk: bool = False) -> None:
    """Forget all plans and kept workspace. Plans and captures keep their own.

    Tuning results are read from the disk again, unless `disk` deletes them there too.
    """
    if disk:
        memory.erase()
    for clear in _clearers:
        clear()
    lifetimes.release_finished(None)
    for lane in handles.this_thread.lanes.values():
        lane.scratch.clear()
