"""Where every operation goes: by the fast path if it has one, and else by the general path."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from .._adapters import FAST_PATH_HOOKS
from .._adapters.imported import untraced
from .._core.cache import Cache, clear_all
from .._core.operation import Operation
from .._core.options import Options, local_options, process
from .._lowering import plan_store
from . import handles, lifetimes, tuning_store
from .arguments import Arguments, frozen, has_type_of
from .engine import Engine
from .fast_path import FastPath, Precedent, fast_path
from .rehearsal import Rehearsal
from .request import Request
from .selection import Selection
from .tracing import Traced

CAPACITY = 1024


class Caches:
    def __init__(self, capacity: int, *, clearable: bool = False, keeps_scratch: bool = True):
        """Unless it `keeps_scratch`, no memory outlives a call but its results."""
        self._keeps_scratch = keeps_scratch
        self._is_shared = clearable  # by all calls, and so not for the shapes of one plan
        self.selections: Cache[Selection] = Cache(capacity, clearable=clearable)
        # A fast path is built at its first use, since many shapes never come again.
        self.fast_paths: Cache[FastPath | Precedent] = Cache(capacity, clearable=clearable)
        # The fast path last taken under a key that is quicker to make. It checks the rest itself.
        self.recent: Cache[tuple[FastPath, Arguments]] = Cache(capacity, clearable=clearable)

    def run(
        self,
        arguments: Arguments,
        arrays: tuple[Any, ...],
        stream: object,
        quick_key: Hashable | None,
        engine: Engine | None = None,
        check: Callable[[tuple[Any, ...]], None] | None = None,
    ) -> Any:
        """Take the fast path for exactly these arrays; else the general one, which leaves one."""
        hooks = FAST_PATH_HOOKS.get(type(arrays[0])) if stream is None else None
        signature = hooks and hooks.signature(arrays)
        key = (arguments.key, len(arguments.given), signature)
        run = self.fast_paths.get(key) if signature else None
        if isinstance(run, Precedent):
            assert hooks is not None
            run = fast_path(run, arrays, hooks, signature, self._keeps_scratch)
            self.fast_paths.add(key, run).used = True
        if run and (result := run(arrays, arguments.scalars, None, True)) is not None:
            if quick_key is not None:
                self.recent.add(quick_key, (run, arguments))
            return result
        if check:
            check(arrays)
        request = Request(arguments, arrays, stream, self.selections, engine, self._is_shared)
        result = request.run()
        if signature and not run and request.may_be_repeated:
            self.fast_paths.add(key, Precedent.of(request))
        return result


SHARED = Caches(CAPACITY, clearable=True)


def dispatch(
    operation: Operation,
    parameters: tuple[Any, ...],
    arrays: tuple[Any, ...],
    stream: object = None,
    options: Options | None = None,
    caches: Caches = SHARED,
) -> Any:
    """The result, or an Outcome if the operation has several.

    `parameters` is the operation's record, or a plain tuple of its first fields, since making the
    record would add 3% to a small call. `arrays` are the inputs and then the outputs, with None for
    each that is absent.
    """
    options, key = options or local_options() or process.options, None
    if stream is None and type(arrays[0]) in FAST_PATH_HOOKS:
        try:
            key = (operation, parameters, options, arrays[0].shape)
            entry = caches.recent.entries.get(key)
        except TypeError:  # a list among the parameters
            entry = None
        if entry:
            entry.used = True
            run, known = entry.value
            if (result := run(arrays, known.scalars, parameters, False)) is not None:
                return result
            if has_type_of(parameters, known.given):  # so only the arrays are others
                return untraced(caches.run, known, arrays, stream, key)
    return untraced(_dispatch_anew, operation, parameters, arrays, stream, options, caches, key)


def _dispatch_anew(
    operation: Operation,
    parameters: tuple[Any, ...],
    arrays: tuple[Any, ...],
    stream: object,
    options: Options,
    caches: Caches,
    key: Hashable | None,
) -> Any:
    for array in arrays:
        if isinstance(array, Traced):
            return array._record(operation, parameters, arrays, stream)
    # Only frozen parameters are stored, but most need no freezing.
    if (settled := frozen(parameters, operation.name)) is not parameters:
        return dispatch(operation, settled, arrays, stream, options, caches)
    arguments = Arguments.of(operation, parameters, options)
    if isinstance(stream, Rehearsal):
        return stream.note(arguments, arrays)
    return caches.run(arguments, arrays, stream, key)


def clear_caches(*, disk: bool = False) -> None:
    """Forget every problem's choice of engine, and free the workspace that is kept for reuse.

    A `Plan` and a `Replay` keep their own.

    Args:
        disk: Whether to delete the tuning results and the compiled plans on disk too. Otherwise
            they are read again.

    Examples:
        >>> cg.clear_caches()
    """
    if disk:
        tuning_store.erase()
        plan_store.erase()
    clear_all()
    lifetimes.release_finished(None)
    for handle in handles.this_thread.handles.values():
        handle.workspaces.clear()
