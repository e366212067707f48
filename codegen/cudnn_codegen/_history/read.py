"""Reads the history file. Every command pays for this, so each variant is built only once."""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from voluptuous import Invalid

from .._errors import CodegenError
from .._model import Api, Enum, Enumerator, Function, Header, Parameter, Signature, Version
from .._model.json_decode import KINDS
from .._model.type_text import read_declaration
from .._text import read_text
from .layout import FORMAT, TITLE, read_spans, release_key

_MAX_BYTES = 64 * 2**20
_CURE = "Reinstall cudnn-gen, or restore the file from version control."


class _EnumHead(NamedTuple):
    """An enum without its enumerators, which have their own section."""

    key: str
    deprecated: bool
    tag: str | None


def read_history(path: Path) -> dict[str, Api]:
    """Each release's API, oldest first."""
    title, _, text = read_text(path, max_bytes=_MAX_BYTES).partition("\n")
    if title != f"{TITLE} {FORMAT}":
        raise CodegenError(f"{path} is not a history of format {FORMAT}. {_CURE}")
    try:
        return _read_sections(text)
    except (Invalid, LookupError, ValueError) as error:
        raise CodegenError(f"{path} is damaged. {_CURE}") from error


def _read_sections(text: str) -> dict[str, Api]:
    sections = {}
    for section in text.split("\n[")[1:]:
        heading, *lines = section.splitlines()
        sections[heading.removesuffix("]")] = [line.split("\t") for line in lines]
    versions = {release: _version(number) for release, number in sections.pop("releases")}
    releases = list(versions)
    mask_of = cache(lambda spans: read_spans(spans, releases))
    tables = {
        heading: _by_release(_entries(heading, rows, mask_of), len(releases))
        for heading, rows in sections.items()
    }
    tables["enums"] = _with_enumerators(tables)
    return {
        release: Api(version=version, **{kind: tables[kind][index] for kind in KINDS})
        for index, (release, version) in enumerate(versions.items())
    }


def _version(number: str) -> Version:
    major, minor, patch = release_key(number)
    return Version(major, minor, patch)


def _entries(
    heading: str, rows: list[list[str]], mask_of: Callable[[str], int]
) -> list[tuple[int, Any]]:
    """Declarations in header order, each with the releases that have it at that place."""
    kind = heading.partition(" ")[0]
    moved: dict[str, int] = defaultdict(int)
    for row in rows:
        if len(row) == 2:
            moved[row[0]] |= mask_of(row[1])
    variants = defaultdict(list)
    entries = []
    for name, spans, *rest in rows:
        mask = mask_of(spans)
        if rest:
            declaration = _declaration(kind, name, rest[0], len(rest) > 1)
            variants[name].append((mask, declaration))
            entries.append((mask & ~moved[name], declaration))
        else:
            entries += [(mask & had, declaration) for had, declaration in variants[name]]
    return entries


def _by_release(entries: list[tuple[int, Any]], count: int) -> list[tuple[Any, ...]]:
    changes = 0
    for mask, _ in entries:
        changes |= mask ^ (mask << 1)
    table = []
    current: tuple[Any, ...] = ()
    for index in range(count):
        if changes & (bit := 1 << index):
            current = tuple([declaration for mask, declaration in entries if mask & bit])
        table.append(current)
    return table


def _with_enumerators(tables: dict[str, list[tuple[Any, ...]]]) -> list[tuple[Any, ...]]:
    latest: dict[_EnumHead, Enum] = {}
    table = []
    for index, heads in enumerate(tables["enums"]):
        for head in heads:
            members = tables[f"enumerators {head.key}"][index]
            if head not in latest or latest[head].enumerators is not members:
                name = "" if head.key.startswith("#") else head.key
                latest[head] = Enum(
                    name=name, deprecated=head.deprecated, tag=head.tag, enumerators=members
                )
        table.append(tuple([latest[head] for head in heads]))
    return table


def _declaration(kind: str, name: str, body: str, deprecated: bool) -> object:
    if kind == "enumerators":
        return Enumerator(name=name, deprecated=deprecated, value=int(body))
    if kind == "enums":
        return _EnumHead(name, deprecated, json.loads(body).get("tag"))
    if kind == "headers":
        return Header(name=name)
    if body.startswith("{"):
        members = {"name": name, "deprecated": deprecated, **json.loads(body)}
        return KINDS[kind](members)
    result, listed = body.removesuffix(")").split("(")
    parameters = () if listed == "void" else tuple(map(_parameter, listed.split(", ")))
    signature = Signature(_parameter(result.rstrip()).type, parameters)
    return Function(name=name, deprecated=deprecated, signature=signature)


def _parameter(text: str) -> Parameter:
    if parameter := read_declaration(text):
        return parameter
    raise ValueError(text)
