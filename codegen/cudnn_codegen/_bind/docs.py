"""Looks up what the overlays' `doc` keys say. The last entry that matches wins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from .._overlay.schema import Doc


class Docs:
    def __init__(self, entries: Sequence[Doc]) -> None:
        self._entries = entries
        # Most entries name their symbols outright, so only a few need matching against each.
        self._by_name: dict[str, list[int]] = defaultdict(list)
        for index, entry in enumerate(entries):
            for name in entry.pattern.alternatives:
                self._by_name["*" if "*" in name else name].append(index)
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
            indices = sorted({*self._by_name[name], *self._by_name["*"]}, reverse=True)
            entries = (self._entries[index] for index in indices)
            self._found[section, name] = [
                each for each in entries if each.section == section and each.pattern.matches(name)
            ]
        return self._found[section, name]
