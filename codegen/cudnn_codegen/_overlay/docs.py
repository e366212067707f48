"""Takes the `doc` keys out of an entry, so that an entry with only those changes no rule."""

from __future__ import annotations

from typing import NamedTuple

from .._errors import Problems
from .._text import CONTROL
from .document import Node

# For each section that takes `doc`, the key under which its parts take one too.
PARTS = {
    "functions": "parameters",
    "structs": "fields",
    "backend": "attributes",
    "enums": None,
    "flags": None,
    "handles": None,
}


class Split(NamedTuple):
    text: str | None
    parts: dict[str, tuple[Node, str]]
    rest: Node | None  # None where the entry had nothing but docs


def split_docs(entry: Node, parts_key: str | None, problems: Problems) -> Split:
    if not isinstance(entry.value, dict):
        return Split(None, {}, entry)
    rest, parts = dict(entry.value), {}
    text = _text(rest.pop("doc"), problems) if "doc" in rest else None
    if parts_key and (listed := rest.get(parts_key)) and isinstance(listed.value, dict):
        splits = {key: split_docs(part, None, problems) for key, part in listed.value.items()}
        parts = {k: (listed.value[k], e.text) for k, e in splits.items() if e.text is not None}
        if kept := {key: each.rest for key, each in splits.items() if each.rest}:
            rest[parts_key] = Node(listed.where, kept)
        elif splits:
            del rest[parts_key]
    return Split(text, parts, Node(entry.where, rest) if rest or not entry.value else None)


def _text(node: Node, problems: Problems) -> str | None:
    if not isinstance(node.value, str):
        problems.add(node.where, "a `doc` is text; quote one that starts with { or [")
    elif control := CONTROL.search(node.value):
        problems.add(
            node.where,
            f"this `doc` has the control character {control[0]!r}. For a backslash, write the "
            "text in single quotes.",
        )
    else:
        return node.value.strip()
    return None
