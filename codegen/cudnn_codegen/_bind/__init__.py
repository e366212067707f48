"""Binding: the API model and the overlays become the bound model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._errors import CodegenError, Problems
from .._model import Api
from .._overlay import Overlay
from .backend import bind_backend
from .ctypes import LIBRARY_PROPERTY, STATUS
from .deprecations import Successors, with_deprecations
from .differences import find_differences
from .docstrings import with_docstrings
from .enums import bind_values
from .functions import FunctionBinder
from .handles import bind_handles, has_backend
from .lock import MajorLock, read_lock
from .model import Bindings
from .promises import keep_promises
from .releases import Releases
from .scope import Scope
from .structs import bind_structs

__all__ = ["Bindings", "bind"]


def bind(declared: Api, overlay: Overlay, history: Sequence[Api], problems: Problems) -> Bindings:
    """Bind all that is safe to bind. Entries of the user's that do not fit go to `problems`."""
    if not any(each.name == STATUS for each in declared.enums):
        raise CodegenError(f"these headers declare no {STATUS}. Is the source a whole cudnn.h?")
    locks = read_lock()
    lock = locks.get(declared.version.major, MajorLock())
    api, retired = keep_promises(declared, lock, history)
    api = replace(api, enums=(*api.enums, LIBRARY_PROPERTY))
    scope = Scope(api, overlay, locks, problems)

    values = bind_values(scope, retired)
    structs, struct_gaps = bind_structs(scope)
    binder = FunctionBinder(scope)
    functions, function_gaps = binder.bind_all()
    wrappers = {each.c_name: each for each in functions}
    backend = bind_backend(scope) if has_backend(scope, wrappers) else None
    successors = Successors(scope, functions, backend)
    wrappers = {each.c_name: each for each in with_deprecations(scope, functions, successors)}

    # Not the history, which `make release` extends before anyone has looked at the new functions.
    known = {c_name for each in locks.values() for c_name in each.c_parameters}
    bindings = Bindings(
        api=api,
        declared=declared,
        enums=tuple(values.enums),
        flags=tuple(values.flags),
        constants=tuple(values.constants),
        structs=tuple(structs),
        handles=bind_handles(scope, binder, wrappers),
        functions=tuple(wrappers.values()),
        backend=backend,
        differences=find_differences(api, declared, retired, history),
        gaps=(*struct_gaps, *function_gaps),
        inferred=tuple(
            f"{c_name}: {each.c_name} is `{each.role}`"
            for c_name, parameters in binder.roles.items()
            for each in parameters
            if each.inferred and c_name in wrappers and c_name not in known
        ),
        unprefixed_enums=tuple(
            each.name for each in declared.enums if each.name and each.name not in overlay.enums
        ),
    )
    return with_docstrings(bindings, scope, Releases(declared, history), successors)
