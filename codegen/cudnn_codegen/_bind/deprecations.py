"""What takes the place of a deprecated or removed symbol, by its name in the bindings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._overlay.schema import Replacement
from .model import BoundBackend, BoundFunction
from .scope import Scope


class Successors:
    def __init__(
        self, scope: Scope, functions: Sequence[BoundFunction], backend: BoundBackend | None
    ) -> None:
        self._scope = scope
        self._names = scope.classes | scope.members | {each.c_name: each.name for each in functions}
        for descriptor in backend.classes if backend else ():
            name = self._names[descriptor.c_name] = f"backend.{descriptor.name}"
            self._names |= {each.c_name: f"{name}.{each.name}" for each in descriptor.attributes}

    def of(self, c_name: str) -> list[str] | None:
        """Those that these bindings have, or None where the overlays say that there is none."""
        if not (entry := self._entry(c_name)):
            return []
        known = [self._names[each] for each in entry.use if each in self._names]
        return known if entry.use else None

    def note(self, c_name: str) -> str:
        """How the replacement differs, or what to do without one."""
        entry = self._entry(c_name)
        return entry.note if entry else ""

    def _entry(self, c_name: str) -> Replacement | None:
        entries = reversed(self._scope.overlay.replacements)
        return next((each for each in entries if each.pattern.matches(c_name)), None)


def with_deprecations(
    scope: Scope, functions: Sequence[BoundFunction], successors: Successors
) -> tuple[BoundFunction, ...]:
    """Adds the message that type checkers show, which names the first replacement."""
    deprecated = {each.name for each in scope.api.functions if each.deprecated}

    def message(c_name: str) -> str:
        text = f"Deprecated in cuDNN {scope.api.version.major}"
        names = successors.of(c_name)
        if names is None:
            return f"{text}, with no replacement"
        return f"{text}; use {names[0]}" if names else text

    return tuple(
        replace(each, deprecation=message(each.c_name)) if each.c_name in deprecated else each
        for each in functions
    )
