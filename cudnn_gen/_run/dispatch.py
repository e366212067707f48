"""Where every public operation goes: by a shortcut if there is one, else the long way."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from .._arrays import SHORTCUTS
from .._operation import Operation
from .._options import Options, current_options
from . import handles, lifetimes, tuning_store
from .cache import Cache
from .parameters import frozen, have_types_of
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
        # The shortcut last taken under a key that is quicker to make. It checks the rest itself.
        self.recent: dict[Hashable, Shortcut] = {}

    def run(
        self,
        arguments: Arguments,
        stream: object,
        quick_key: Hashable | None,
        engine: Engine | None = None,
        check: Callable[[tuple[Any, ...]], None] | None = None,
    ) -> Any:
        """Take the shortcut for exactly these arrays; else go the long way, and leave one."""
        arrays, values = arguments.arrays, arguments.values
        framework = SHORTCUTS.get(type(arrays[0])) if stream is None else None
        signature = framework and framework.glance(arrays)
        key = (arguments.key, signature)
        shortcut = self.shortcuts.entries.get(key) if signature else None
        if shortcut and (result := shortcut.run(arrays, values, True)) is not None:
            self._note(quick_key, shortcut)
            return result
        if check:
            check(arrays)
        request = Request(arguments, stream, self.selections, engine)
        result = request.run()
        if (
            framework
            and signature
            and key not in self.shortcuts.entries
            and request.may_be_repeated
        ):
            self.shortcuts.add(key, Shortcut(request, framework, signature))
        return result

    def _note(self, quick_key: Hashable | None, shortcut: Shortcut) -> None:
        if quick_key is not None:
            if len(self.recent) >= self.shortcuts.capacity:
                self.recent.clear()
            self.recent[quick_key] = shortcut

    def clear(self) -> None:
        self.recent.clear()
        self.shortcuts.clear()
        self.selections.clear()


SHARED = Caches(CAPACITY)
_clearers: list[Callable[[], None]] = [SHARED.clear, tuning_store.forget]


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
    if stream is None and type(arrays[0]) in SHORTCUTS:
        try:
            known = caches.recent.get(key := (operation, parameters, options, arrays[0].shape))
        except TypeError:  # a list among the parameters
            known = None
        # Only frozen parameters are stored, but most need no freezing.
        if not (known and have_types_of(parameters, known.parameters)):
            parameters = frozen(parameters, operation.name)
            known = caches.recent.get(key := (operation, parameters, options, arrays[0].shape))
            known = known if known and have_types_of(parameters, known.parameters) else None
        if known and (result := known.run(arrays, values, False)) is not None:
            return result
    arguments = Arguments(operation, frozen(parameters, operation.name), arrays, values, options)
    return arguments if stream is ARGUMENTS_ONLY else caches.run(arguments, stream, key)


def on_clear(function: Callable[[], None]) -> Callable[[], None]:
    """Have `clear_caches` call this too."""
    _clearers.append(function)
    return function


def clear_caches(*, disk: bool = False) -> None:
    """Forget all plans and kept workspace. Plans and captures keep their own.

    Tuning results are read from the disk again, unless `disk` deletes them there too.
    """
    if disk:
        tuning_store.erase()
    for clear in _clearers:
        clear()
    lifetimes.release_finished(None)
    for lane in handles.this_thread.lanes.values():
        lane.scratch.clear()
