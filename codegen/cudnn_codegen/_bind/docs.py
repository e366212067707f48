"""Looks up what the overlays' `doc` keys say. The last entry that matches wins."""

from __future__ import annotations

from collections.abc import Sequence

from .._overlay.schema import Doc


class Docs:
    def __init__(self, entries: Sequence[Doc]) -> None:
        self._entries = entries[::-1]
        self._found: dict[tuple[str, str], list[Doc]] = {}

    def purpose(self, section: str, name: str) -> str:
        return next((e.text for e in self._matching(section, name) if e.text is not None), "")

    def part(self, section: str, name: str, part: str) -> str:
        """Of a parameter, a field, or a backend attribute by its key."""
        texts = (
            text
            for entry in self._matching(section, name)
            for pattern, text in reversed(entry.parts)
            if pattern.matches(part)
        )
        return next(texts, "")

    def _matching(self, section: str, name: str) -> list[Doc]:
        if (section, name) not in self._found:
            self._found[section, name] = [
                each
                for each in self._entries
                if each.section == section and each.pattern.matches(name)
            ]
        return self._found[section, name]
