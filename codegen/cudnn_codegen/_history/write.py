"""Writes the history file. The text depends on the releases alone, not on how they arrived."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher

from .._model import Api, Enum, Enumerator, Function
from .._model.api import Declaration
from .._model.json_decode import KINDS
from .._model.json_encode import encode_body
from .layout import FORMAT, TITLE, enum_key, release_key, write_spans


@dataclass(slots=True)
class _Place:
    """A place in header order, and the releases that have this name there."""

    name: str
    mask: int


class _Section:
    def __init__(self) -> None:
        self._places: list[_Place] = []
        self._variants: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))

    def add(self, declarations: Mapping[str, Declaration], bit: int) -> None:
        """Merges one release in, so that its order can be read off the places that it has."""
        for name, declaration in declarations.items():
            mark = "\tdeprecated" if declaration.deprecated else ""
            self._variants[name][_body(declaration) + mark] |= bit
        names = list(declarations)
        known = [place.name for place in self._places]
        merged = []
        for how, i, j, start, end in SequenceMatcher(None, known, names, False).get_opcodes():
            merged += self._places[i:j]
            if how == "equal":
                for place in self._places[i:j]:
                    place.mask |= bit
            else:
                merged += [_Place(name, bit) for name in names[start:end]]
        self._places = merged

    def lines(self, releases: list[str]) -> Iterator[str]:
        unwritten = dict(self._variants)
        for place in self._places:
            if place.name in unwritten:
                for body, mask in unwritten.pop(place.name).items():
                    yield f"{place.name}\t{write_spans(mask, releases)}\t{body}"
            else:
                yield f"{place.name}\t{write_spans(place.mask, releases)}"


def history_text(apis: Mapping[str, Api]) -> str:
    releases = sorted(apis, key=release_key)
    sections = defaultdict(_Section, {kind: _Section() for kind in KINDS})
    for index, release in enumerate(releases):
        for heading, declarations in _sections_of(apis[release]):
            sections[heading].add(declarations, 1 << index)
    lines = [f"{TITLE} {FORMAT}", "", "[releases]"]
    lines += [f"{release}\t{apis[release].version}" for release in releases]
    for heading, section in sections.items():
        lines += ["", f"[{heading}]", *section.lines(releases)]
    return "\n".join(lines) + "\n"


def _sections_of(api: Api) -> Iterator[tuple[str, Mapping[str, Declaration]]]:
    for kind in KINDS:
        if kind != "enums":
            yield kind, {each.name: each for each in getattr(api, kind)}
    enums = {}
    unnamed = 0
    for enum in api.enums:
        key = enum_key(enum.name, unnamed)
        unnamed += not enum.name
        enums[key] = enum
        yield f"enumerators {key}", {each.name: each for each in enum.enumerators}
    yield "enums", enums


def _body(declaration: Declaration) -> str:
    match declaration:
        case Enumerator(value=value):
            return str(value)
        case Enum(tag=tag):
            return json.dumps({"tag": tag} if tag else {})
        case Function(signature=signature) if not signature.variadic and not any(
            type_.inline for type_ in (signature.result, *(p.type for p in signature.parameters))
        ):
            return signature.declare("")
    return json.dumps(encode_body(declaration))
