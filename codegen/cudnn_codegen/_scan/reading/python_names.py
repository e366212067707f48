"""The C symbol behind each Python name of the generated bindings.

The binder is imported only when it is needed, since it is large and few projects need it.
"""

from collections import defaultdict
from functools import cache

from ..catalogue import catalogue


def symbol_of(name: str) -> str | None:
    """For the longest part of a dotted name that is known, such as `RNNDescriptor.set_v8`."""
    parts = name.split(".", 3)[:3]
    for length in range(len(parts), 0, -1):
        if (prefix := ".".join(parts[:length])) in _owners():
            return _function_of_method(prefix) or _owners()[prefix][0]
    return None


def is_class(name: str) -> bool:
    last = name.rpartition(".")[2]
    return name in _owners() and last[0].isupper() and not last.isupper()


@cache
def changing_names() -> dict[str, str]:
    """The functions and classes that only some releases have, with their symbols."""
    known = catalogue()
    return {
        name: symbol
        for name, (symbol, _) in _owners().items()
        if "." not in name and name not in known.having and known.having[symbol] != known.all
    }


@cache
def changing_methods() -> dict[str, str]:
    """For each method that only some majors have, and only one class, its dotted name."""
    classes = defaultdict(list)
    for name in filter(_may_be_a_method, _owners()):
        classes[name.partition(".")[2]].append(name)
    majors = {api.version.major for api in catalogue().apis}
    return {
        method: first
        for method, (first, *others) in classes.items()
        if not others and set(_owners()[first][1]) != majors and _function_of_method(first)
    }


def _may_be_a_method(name: str) -> bool:
    owner, _, member = name.partition(".")
    return owner != "backend" and member.islower()


def _function_of_method(name: str) -> str | None:
    """The name lock has a method under its class, so its function takes the binder."""
    return _methods(_owners()[name][1][-1]).get(name) if _may_be_a_method(name) else None


@cache
def _methods(major: int) -> dict[str, str]:
    from ..._show.lookup import bindings_of

    bindings = bindings_of([api for api in catalogue().apis if api.version.major == major][-1])
    c_names = {each.name: each.c_name for each in bindings.functions}
    return {
        f"{handle.name}.{method}": c_names[function]
        for handle in bindings.handles
        for method, function in handle.methods
    }


@cache
def _owners() -> dict[str, tuple[str, tuple[int, ...]]]:
    """Each name's newest symbol, and the majors that have the name."""
    from ..._bind.lock import read_lock

    owners: dict[str, tuple[str, tuple[int, ...]]] = {}
    for major, lock in sorted(read_lock().items()):
        for name, symbol in lock.owners.items():
            if symbol in catalogue().having:
                owners[name] = symbol, (*owners.get(name, ("", ()))[1], major)
            else:  # the bindings keep a name of their own alive, as for a removed enum
                owners.pop(name, None)
    return owners
