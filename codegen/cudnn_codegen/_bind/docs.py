"""Looks up what the overlays' `doc` keys say. The last entry that matches wins."""

from __future__ import annotations

from collections import defaultdict

from .._overlay.schema import Doc, Overlay


class Docs:
    def __init__(self, overlay: Overlay) -> None:
        self._entries, self._is_users = overlay.docs, overlay.is_users
        # Most entries name their symbols outright, so only a few need matching against each.
        self._by_name: dict[str, list[int]] = defaultdict(list)
        for index, entry in enumerate(self._entries):
            for name in entry.pattern.alternatives:
                self._by_name["*" if "*" in name else name].append(index)
        self._found: dict[tuple[str, str], list[Doc]] = {}

    def purpose(self, section: str, name: str) -> str:
        return next((e.text for e in self._matching(section, name) if e.text is not None), "")

    def part(self, section: str, name: str, part: str, *, may_guess: bool = True) -> str:
        """Of a parameter, a field, or a backend attribute by its key.

        Built-in patterns also match symbols that they were not written for. There they only guess.
        """
        entries = self._matching(section, name)
        own = [each for each in entries if self._is_users(each.pattern.where)]
        is_known = any(each.text is not None and each not in own for each in entries)
        texts = (
            text
            for entry in (entries if is_known or may_guess else own)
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
