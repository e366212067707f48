"""Makes a release's model keep the name lock's promises when NVIDIA renames or drops things."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._model import Api, Enum, Function
from .lock import MajorLock

_DECLARATIONS = ("functions", "enums", "records", "handles", "callbacks", "typedefs", "macros")


def keep_promises(api: Api, lock: MajorLock, history: Sequence[Api]) -> tuple[Api, frozenset[str]]:
    """The model with locked parameter names and dropped symbols, and its retired enumerators."""
    same_major = [each for each in history if each.version.major == api.version.major]
    known = {function.name: function for each in same_major for function in each.functions}
    functions = (_with_locked_names(each, known.get(each.name), lock) for each in api.functions)
    api = replace(api, functions=tuple(functions))

    # A header that has few of the locked functions is an excerpt, and no release that dropped them.
    if 2 * sum(each.name in lock.c_parameters for each in api.functions) <= len(lock.c_parameters):
        return api, frozenset()
    present = _symbols(api)
    if not (dropped := lock.symbols - present):
        return api, frozenset()
    for earlier in reversed([each for each in same_major if each.version <= api.version]):
        if wanted := (dropped - _symbols(api)) & _symbols(earlier):
            api = _restored(api, earlier, wanted, lock)
    enums_now = {each.name for each in api.enums if each.name in present}
    retired = (e.name for each in api.enums if each.name in enums_now for e in each.enumerators)
    return api, frozenset(retired) - present


def _with_locked_names(function: Function, known: Function | None, lock: MajorLock) -> Function:
    """Overlays and keywords go by the locked names, so a rename by NVIDIA changes neither."""
    parameters = function.signature.parameters
    locked = lock.c_parameters.get(function.name, ())
    if known is None or not len(parameters) == len(locked) == len(known.signature.parameters):
        return function
    names = {each.name for each in parameters}
    renamed = tuple(
        replace(new, name=name)
        if new.name not in locked
        and name not in names
        and (new.type.name, new.type.depth) == (old.type.name, old.type.depth)
        else new
        for new, old, name in zip(parameters, known.signature.parameters, locked, strict=True)
    )
    return replace(function, signature=replace(function.signature, parameters=renamed))


def _symbols(api: Api) -> set[str]:
    names = {each.name for kind in _DECLARATIONS for each in getattr(api, kind)}
    return names | {each.name for enum in api.enums for each in enum.enumerators}


def _restored(api: Api, earlier: Api, wanted: frozenset[str], lock: MajorLock) -> Api:
    present = _symbols(api)
    # Callbacks and typedefs have no public name, but a restored function may need them.
    wanted |= {each.name for each in (*earlier.callbacks, *earlier.typedefs)} - present
    parts: dict[str, Any] = {
        kind: [*getattr(api, kind), *(e for e in getattr(earlier, kind) if e.name in wanted)]
        for kind in _DECLARATIONS
    }
    earlier_enums = {each.name: each for each in earlier.enums}

    def refilled(enum: Enum) -> Enum:
        if enum.name in wanted:  # restored whole, less what has moved to another enum
            kept = tuple(each for each in enum.enumerators if each.name not in present)
            return replace(enum, enumerators=kept)
        before = earlier_enums[enum.name].enumerators if enum.name in earlier_enums else ()
        return replace(
            enum, enumerators=enum.enumerators + tuple(e for e in before if e.name in wanted)
        )

    parts["enums"] = map(refilled, parts["enums"])
    parts["functions"] = (
        _with_locked_names(each, each, lock) if each.name in wanted else each
        for each in parts["functions"]
    )
    return Api(version=api.version, **{kind: tuple(items) for kind, items in parts.items()})
