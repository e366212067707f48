"""Rust's `cfg` attributes and Go's build tags.

What a feature or a tag means is up to the project, so one that names a version is never decided.
"""

import re

from .branches import UNDECIDED, Branches, names_a_version
from .source import Source

_CFG = re.compile(r"#(!?)\[\s*cfg\s*\([^\[\]#]*\]")
_BARE_VERSION = re.compile(r"v[7-9](?:[-_.][0-9]+)*")
_ITEM_PART = re.compile(r"[(\[{}\]);,]|\b(?:fn|impl|struct|enum|trait|type|static|const|let)\b")
_ELSE = re.compile(r"\s*else\b")
_BUILD_TAGS = re.compile(r"//go:build |// \+build ")


def rust_branches(source: Source) -> Branches:
    branches = Branches(source)
    end = 0
    for attribute in _CFG.finditer(source.code):
        start = attribute.start()
        if start >= end and _mentions_a_version(source.text[start : attribute.end()]):
            end = _end_of_item(source.code, attribute.end(), is_inner=bool(attribute[1]))
            branches.enter(start, UNDECIDED)
            branches.leave(end)
    return branches


def has_version_tag(go: Source) -> bool:
    return any(
        _BUILD_TAGS.match(go.text, each.start)
        and _mentions_a_version(go.text[each.start : each.end])
        for each in go.comments
    )


def _mentions_a_version(text: str) -> bool:
    names = re.findall(r"[-\w.]+", text)
    return any(names_a_version(name) or _BARE_VERSION.fullmatch(name) for name in names)


def _end_of_item(code: str, start: int, *, is_inner: bool) -> int:
    """An inner attribute covers the rest of its block, and an outer one the next item."""
    depth = 0
    ends_at_comma = True  # a field, a variant or a match arm does; `fn f<A, B>` does not
    for part in _ITEM_PART.finditer(code, start):
        mark = part[0]
        depth += (mark in "([{") - (mark in ")]}")
        if depth < 0:
            return part.start()
        if depth or is_inner:
            continue
        if mark.isalpha():
            ends_at_comma = False
        elif (
            mark == ";"
            or (mark == "," and ends_at_comma)
            or (mark == "}" and not _ELSE.match(code, part.end()))
        ):
            return part.end()
    return len(code)
