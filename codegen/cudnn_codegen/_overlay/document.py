"""YAML as a tree of strings in which every node knows its line.

No scalar is given a type by its spelling, so parameters called `y`, `n` or `null` stay names.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import yaml

from .._errors import Location, Problems

MAX_DEPTH = 32
MAX_SIZE = 2**20  # one for each value and each character, with aliases expanded

_ODD_SPACES = {"\t": "a tab", "\xa0": "a no-break space"}
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")


@dataclass(slots=True)
class Node:
    """`value` is a string, a list of nodes, or a dict of nodes that stand at their keys' lines."""

    where: Location
    value: str | list[Node] | dict[str, Node]
    size: int = 1


@dataclass(slots=True)
class _OpenCollection:
    node: Node
    anchor: str | None
    key: Node | None = None


class _RefusedError(Exception):
    def __init__(self, where: Location, message: str) -> None:
        self.where, self.message = where, message


@dataclass(slots=True)
class _Builder:
    """Builds from parser events, with no recursion, so that nesting cannot overflow a stack."""

    problems: Problems
    root: Node | None = None
    anchors: dict[str, Node] = field(default_factory=dict)
    open: list[_OpenCollection] = field(default_factory=list)

    def feed(self, event: yaml.Event, where: Location) -> None:
        if isinstance(event, yaml.ScalarEvent):
            self._finish(Node(where, event.value, 1 + len(event.value)), event.anchor)
        elif isinstance(event, yaml.AliasEvent):
            if (target := self.anchors.get(event.anchor or "")) is None:
                raise _RefusedError(where, f"the alias *{event.anchor} has no anchor before it")
            self._finish(Node(where, target.value, target.size), None)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self.open) >= MAX_DEPTH:
                raise _RefusedError(where, f"nested deeper than the limit of {MAX_DEPTH} levels")
            node = Node(where, {} if isinstance(event, yaml.MappingStartEvent) else [])
            self.open.append(_OpenCollection(node, event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = self.open.pop()
            self._finish(closed.node, closed.anchor)

    def _finish(self, node: Node, anchor: str | None) -> None:
        if anchor:
            self.anchors[anchor] = node
        if not self.open:
            if self.root is not None:
                raise _RefusedError(node.where, "an overlay is one YAML document; remove the ---")
            self.root = node
            return
        parent = self.open[-1]
        parent.node.size += node.size
        if parent.node.size > MAX_SIZE:
            raise _RefusedError(node.where, f"expands past the limit of {MAX_SIZE:,} characters")
        if isinstance(parent.node.value, list):
            parent.node.value.append(node)
        elif parent.key is None:
            parent.key = node
        elif isinstance(parent.node.value, dict):
            self._store(parent.node.value, parent.key, node)
            parent.key = None

    def _store(self, mapping: dict[str, Node], key: Node, node: Node) -> None:
        if not isinstance(key.value, str):
            self.problems.add(key.where, "a key must be text; quote one that starts with { or [")
        elif key.value in mapping:
            first = mapping[key.value].where.line
            self.problems.add(
                key.where, f"duplicate key {key.value!r}; merge it with the one on line {first}"
            )
        else:
            mapping[key.value] = Node(key.where, node.value, node.size)


def parse_document(text: str, file: str, problems: Problems) -> Node | None:
    """The tree, or None with a problem added where the text is not YAML."""
    if control := _CONTROL.search(text):
        where = Location(file, text.count("\n", 0, control.start()) + 1)
        problems.add(where, f"not YAML: it has the character {control[0]!r}. Save it as UTF-8.")
        return None
    builder = _Builder(problems)
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            builder.feed(event, Location(file, getattr(event.start_mark, "line", 0) + 1))
    except _RefusedError as refusal:
        problems.add(refusal.where, refusal.message)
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
    return builder.root or Node(Location(file, 1), {})


def _odd_space(lines: list[str]) -> str | None:
    """A character that looks like a space, which YAML often trips over a line later."""
    code = "".join(line.partition("#")[0] for line in lines)
    return next((name for space, name in _ODD_SPACES.items() if space in code), None)
