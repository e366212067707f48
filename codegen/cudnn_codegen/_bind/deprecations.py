"""The message that type checkers show for a deprecated function."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .model import BoundBackend, BoundFunction
from .scope import Scope


def with_deprecations(
    scope: Scope, functions: Sequence[BoundFunction], backend: BoundBackend | None
) -> tuple[BoundFunction, ...]:
    """Each message names the first replacement that these bindings have."""
    names = {each.c_name: each.name for each in functions}
    for descriptor in backend.classes if backend else ():
        name = names[descriptor.c_name] = f"backend.{descriptor.name}"
        names |= {each.c_name: f"{name}.{each.name}" for each in descriptor.attributes}
    deprecated = {each.name for each in scope.api.functions if each.deprecated}

    def message(c_name: str) -> str:
        entries = [each for each in scope.overlay.replacements if each.pattern.matches(c_name)]
        text = f"Deprecated in cuDNN {scope.api.version.major}"
        if entries and not entries[-1].use:
            return f"{text}, with no replacement"
        use = [names[each] for entry in entries[-1:] for each in entry.use if each in names]
        return f"{text}; use {use[0]}" if use else text

    return tuple(
        replace(each, deprecation=message(each.c_name)) if each.c_name in deprecated else each
        for each in functions
    )
