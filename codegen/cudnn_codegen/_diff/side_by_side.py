"""Two declarations as a table with a row for each parameter or field, and what differs marked."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import NamedTuple

_BREAK = re.compile(r"(?<=\()(?![*)]|void\))|(?<=[,;] )|(?<=\{ )(?!\.\.\.)")
_TOKEN = re.compile(r"[\w.]+| +|.")


class Piece(NamedTuple):
    text: str
    is_changed: bool


Cell = list[Piece]


def side_by_side(old: str, new: str) -> list[tuple[Cell, Cell]]:
    """Lines that are alike share a row. One that a side lacks faces an empty cell."""
    before, after = _lines(old), _lines(new)
    rows = []
    for _, i, j, k, m in _opcodes(list(map(_name, before)), list(map(_name, after))):
        rows += [_marked(*pair) for pair in zip_longest(before[i:j], after[k:m], fillvalue="")]
    return rows


def _lines(text: str) -> list[str]:
    first, *rest = (each.rstrip() for each in _BREAK.split(text))
    return [first, *(each if each.startswith("}") else f"  {each}" for each in rest)]


def _name(line: str) -> str:
    """A parameter or field is matched by its name, so that it keeps its row if its type changes."""
    words: list[str] = re.findall(r"[A-Za-z_]\w*", line)
    return words[-1] if words else line


def _marked(old: str, new: str) -> tuple[Cell, Cell]:
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    # The last parameter ends in a bracket and the others in a comma, which is no change of its own.
    left: Cell = []
    right: Cell = []
    keys = ([each.replace(")", ",") for each in tokens] for tokens in (before, after))
    for how, i, j, k, m in _opcodes(*keys):
        left += [Piece(each, how != "equal") for each in before[i:j]]
        right += [Piece(each, how != "equal") for each in after[k:m]]
    return list(_joined(left)), list(_joined(right))


def _joined(pieces: Cell) -> Iterator[Piece]:
    """Neighbours of one kind become one piece. An indent is never marked."""
    if pieces and pieces[0].text.isspace():
        pieces = [Piece(pieces[0].text, False), *pieces[1:]]
    for is_changed, run in groupby(pieces, lambda each: each.is_changed):
        yield Piece("".join(each.text for each in run), is_changed)


def _opcodes(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    return list(SequenceMatcher(None, old, new, autojunk=False).get_opcodes())
