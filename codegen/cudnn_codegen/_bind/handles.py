"""Binds each opaque handle type as a class, with methods that are short for its functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from .._overlay.schema import Role
from .functions import BACKEND_HANDLE, FunctionBinder
from .model import BoundFunction, BoundHandle
from .names import Namespace, usable
from .roles import LIBRARY_HANDLE
from .scope import Scope, merged_rule

_INHERITED = ("borrow", "close", "closed", "ptr")


def bind_handles(
    scope: Scope, binder: FunctionBinder, wrappers: Mapping[str, BoundFunction]
) -> Iterator[BoundHandle]:
    for c_name in scope.types.handles:
        creators = [each for each in binder.with_role(Role.CREATED, c_name) if each[0] in wrappers]
        creator = next((each for each in creators if len(wrappers[each[0]].outputs) == 1), None)
        destroyer = binder.destroyer(c_name)
        rule = scope.overlay.handles.get(c_name)
        getter = wrappers.get(rule.getter or "") if rule else None
        describes = getter and getter.result_class and len(getter.inputs) == 1
        is_backend = c_name == BACKEND_HANDLE and has_backend(scope, wrappers)
        yield BoundHandle(
            name=scope.classes[c_name],
            c_name=c_name,
            is_backend=is_backend,
            create=wrappers[creator[0]] if creator and not is_backend else None,
            creates_many=bool(creator and creator[1].rule.capacity is not None),
            destroy=destroyer[0] if destroyer else None,
            destroy_takes_array=bool(destroyer and destroyer[1].kind.depth),
            getter=getter.name if getter and describes else None,
            methods=() if is_backend else tuple(_methods(scope, binder, wrappers, c_name)),
        )


def has_backend(scope: Scope, wrappers: Mapping[str, BoundFunction]) -> bool:
    return any(merged_rule(scope.overlay.functions, name, "delegate") for name in wrappers)


def _methods(
    scope: Scope, binder: FunctionBinder, wrappers: Mapping[str, BoundFunction], c_type: str
) -> Iterator[tuple[str, str]]:
    """A function that starts with the descriptor and names it: `set_tensor_4d_descriptor`."""
    class_name = scope.classes[c_type]
    stem = f"_{scope.speller.snake(class_name).removesuffix('_descriptor')}_"
    taken = Namespace(_INHERITED)
    for function in scope.oldest_first(wrappers.values(), lambda each: each.c_name):
        if not function.inputs or function.inputs[0].annotation != class_name:
            continue
        method = merged_rule(scope.overlay.functions, function.c_name, "method")
        roles = {each.role for each in binder.roles[function.c_name]}
        named = f"_{function.name}_"
        if not method and c_type != LIBRARY_HANDLE and stem in named:
            method = usable(named.replace(stem, "_", 1).replace("_descriptor_", "_", 1).strip("_"))
        if method and method not in taken and not roles & {Role.DESTROYED, Role.CREATED}:
            yield taken.claim(method), function.name
