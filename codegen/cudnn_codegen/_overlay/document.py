"""YAML as dicts, lists and strings, in which each string knows its line.

No scalar is given a type by its spelling, so parameters called `y`, `n` or `null` stay names.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import yaml

from .._errors import Location, Problems

MAX_DEPTH = 32
MAX_SIZE = 2**20  # one for each value and each character, with aliases expanded
NOT_PAIRS = "expected `key: value` pairs here"

_ODD_SPACES = {"\t": "a tab", "\xa0": "a no-break space"}
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")


Pairs = dict[Any, Any]  # its keys are `Text`


class Text(str):
    where: Location


class _RefusedError(Exception):
    """Its arguments are a location and a message."""


class _Composer:
    """PyYAML's own limits neither depth nor aliases, and refuses an anchor that is used again."""

    def __init__(self, text: str, file: str, problems: Problems) -> None:
        self.events: Iterator[Any] = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        self.file, self.problems = file, problems
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0

    def values(self, depth: int) -> Iterator[tuple[Location, Any]]:
        """Each value up to the end of the collection that is open, or of the file."""
        for event in self.events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            if isinstance(event, yaml.NodeEvent):
                where = Location(self.file, getattr(event.start_mark, "line", 0) + 1)
                value = self._value(event, where, depth)
                if self.size > MAX_SIZE:
                    raise _RefusedError(where, f"expands past the limit of {MAX_SIZE:,} characters")
                if isinstance(value, str):
                    value = Text(value)
                    value.where = where
                yield where, value

    def _value(self, event: Any, where: Location, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise _RefusedError(where, f"the alias *{event.anchor} has no anchor before it")
            value, size = self.anchors[event.anchor]
            self.size += size
            return value
        before = self.size
        if isinstance(event, yaml.ScalarEvent):
            value = event.value
            self.size += len(value)
        elif depth >= MAX_DEPTH:
            raise _RefusedError(where, f"nested deeper than the limit of {MAX_DEPTH} levels")
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [each for _, each in self.values(depth + 1)]
        else:
            value = self._pairs(self.values(depth + 1))
        self.size += 1
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - before
        return value

    def _pairs(self, values: Iterator[tuple[Location, Any]]) -> Pairs:
        pairs: Pairs = {}
        lines: dict[str, int] = {}
        for (where, key), (_, value) in zip(values, values, strict=True):
            if not isinstance(key, str):
                self.problems.add(where, "a key must be text; quote one that starts with { or [")
            elif key in lines:
                message = f"duplicate key {key!r}; merge it with the one on line {lines[key]}"
                self.problems.add(where, message)
            else:
                pairs[key], lines[key] = value, where.line
        return pairs


def parse_document(text: str, file: str, problems: Problems) -> Pairs | None:
    """The top mapping, if there is one. Mistakes go to `problems`."""
    if control := _CONTROL.search(text):
        where = Location(file, text.count("\n", 0, control.start()) + 1)
        problems.add(where, f"not YAML: it has the character {control[0]!r}. Save it as UTF-8.")
        return None
    try:
        roots = list(_Composer(text, file, problems).values(0))
    except _RefusedError as refusal:
        problems.add(*refusal.args)
        return None
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or getattr(error, "reason", error)
        hint = " Quote a pattern that starts with *." if "alias" in str(error) else ""
        line = mark.line if mark else 0
        if space := _odd_space(text.split("\n")[max(line - 1, 0) : line + 1]):
            reason = f"it has {space}. Use plain spaces ({reason})"
        problems.add(Location(file, line + 1), f"not YAML: {reason}.{hint}")
        return None
    if len(roots) > 1:
        problems.add(roots[1][0], "an overlay is one YAML document; remove the ---")
        return None
    where, root = roots[0] if roots else (Location(file, 1), "")
    if root != "" and not isinstance(root, dict):
        problems.add(where, NOT_PAIRS)
    return root if isinstance(root, dict) else None


def _odd_space(lines: list[str]) -> str | None:
    """A character that looks like a space, which YAML often trips over a line later."""
    code = "".join(line.partition("#")[0] for line in lines)
    return next((name for space, name in _ODD_SPACES.items() if space in code), None)
