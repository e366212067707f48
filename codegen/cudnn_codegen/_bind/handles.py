"""Binds each opaque handle type as a class, with methods that are short for its functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from .._overlay.names import words_of
from .._overlay.schema import Role
from .ctypes import BACKEND_HANDLE
from .functions import FunctionBinder
from .model import BoundFunction, BoundHandle
from .names import class_name, usable
from .roles import LIBRARY_HANDLE
from .scope import Scope, last_stated

_INHERITED = ("borrow", "close", "closed", "ptr")


def bind_handles(
    scope: Scope, binder: FunctionBinder, wrappers: Mapping[str, BoundFunction]
) -> tuple[BoundHandle, ...]:
    handles = tuple(_handle(scope, binder, wrappers, c_name) for c_name in scope.types.handles)
    with_method = {function for handle in handles for _, function in handle.methods}
    for c_name, function in wrappers.items():
        if function.name not in with_method:
            scope.blame(
                last_stated(scope.function_rules[c_name], "method").where,
                f"{c_name} cannot have this `method`: the name is taken, or the function does not "
                "start with a descriptor that it leaves open",
            )
    return handles


def has_backend(scope: Scope, wrappers: Mapping[str, BoundFunction]) -> bool:
    return any(last_stated(scope.function_rules[name], "delegate").value for name in wrappers)


def _handle(
    scope: Scope, binder: FunctionBinder, wrappers: Mapping[str, BoundFunction], c_name: str
) -> BoundHandle:
    name, rule = scope.classes[c_name], scope.overlay.handles.get(c_name)
    create, creates_many = binder.creator(c_name) or (None, False)
    destroyer = binder.destroyer(c_name)
    getter = wrappers.get(rule.getter or "") if rule else None
    if rule and getter and [each.annotation for each in getter.inputs] != [name]:
        scope.blame(rule.where, f"{rule.getter} is no `getter`: it must take only a {c_name}")
        getter = None
    is_backend = c_name == BACKEND_HANDLE and has_backend(scope, wrappers)
    return BoundHandle(
        name=name,
        c_name=c_name,
        is_backend=is_backend,
        create=None if is_backend or create is None else wrappers[create.c_name],
        creates_many=creates_many,
        destroy=destroyer[0] if destroyer else None,
        destroy_takes_array=bool(destroyer and destroyer[1].kind.depth),
        getter=getter.name if getter and getter.result_class else None,
        methods=() if is_backend else tuple(_methods(scope, binder, wrappers, c_name)),
    )


def _methods(
    scope: Scope, binder: FunctionBinder, wrappers: Mapping[str, BoundFunction], c_type: str
) -> Iterator[tuple[str, str]]:
    """Each function that starts with the descriptor, under its stated or its default name."""
    own = [
        each
        for each in scope.oldest_first(wrappers.values(), lambda each: each.c_name)
        if each.inputs
        and each.inputs[0].annotation == scope.classes[c_type]
        and not {p.role for p in binder.roles[each.c_name]} & {Role.DESTROYED, Role.CREATED}
    ]
    taken, by_c_names, by_new_names = scope.namespace(_INHERITED), [], []
    for function in own:
        method, where = last_stated(scope.function_rules[function.c_name], "method")
        by_c, by_python = _default_methods(scope, c_type, function)
        if not method and by_c != by_python:
            by_c_names.append((by_c, function.name))
            by_new_names.append((by_python, function.name))
        elif (method := method or by_c) in taken:
            taken.report_clash(method, None)
        elif method:
            yield taken.claim(method, where=where), function.name
    # What an overlay renamed keeps its method, and gains the one that its new name gives.
    for method, name in (*by_c_names, *by_new_names):
        if method and method not in taken:
            yield taken.claim(method), name


def _default_methods(scope: Scope, c_type: str, function: BoundFunction) -> tuple[str, str]:
    """The function's name less its descriptor's, by their C names and by their Python names.

    `set_tensor_4d_descriptor` gives `set_4d`. Each is empty if the function does not name it.
    """
    if c_type == LIBRARY_HANDLE:
        return "", ""
    by_c = _without(words_of(function.c_name.removeprefix("cudnn")), words_of(class_name(c_type)))
    by_python = _without(f"_{function.name}_", f"_{scope.speller.snake(scope.classes[c_type])}_")
    return by_c and scope.speller.mended(f"_{by_c}_"), by_python and usable(by_python)


def _without(function_words: str, class_words: str) -> str:
    stem = class_words.removesuffix("descriptor_") if class_words != "_descriptor_" else class_words
    if stem not in function_words:
        return ""
    return function_words.replace(stem, "_", 1).replace("_descriptor_", "_", 1).strip("_")
