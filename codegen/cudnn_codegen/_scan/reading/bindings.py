"""Uses of `cudnn_bindings` by their Python names, which the name lock maps to C."""

import re
from collections.abc import Iterator
from functools import cache

from ..catalogue import catalogue
from .names import Mention, Role
from .source import Source

PACKAGE = "cudnn_bindings"
_FROM_IMPORT = re.compile(
    rf"\bfrom[ \t]+[\w.]*\b({PACKAGE}[\w.]*)[ \t]+import\b(\s*\([^()]*\)|(?:\\\n|[^\n;])*)"
)
_IMPORTED = re.compile(r"(\w+|\*)(?:\s+as\s+(\w+))?")
_IMPORT_AS = re.compile(rf"\b({PACKAGE}[\w.]{{0,200}})[ \t]+as[ \t]+(\w+)")
_DOTTED = re.compile(r"(?<![\w.])(?:(\w+)[ \t]*=[ \t]*)?([A-Za-z_][\w.]*)")
_MAJOR = re.compile(rf"{PACKAGE}\.(?:v[0-9]+|load)(?:\.|\Z)")


def binding_mentions(source: Source) -> Iterator[Mention]:
    code = source.code
    meanings = {PACKAGE: PACKAGE}  # a local name, and the dotted name behind it
    starred = []
    for found in _IMPORT_AS.finditer(code):
        meanings[found[2]] = found[1]
    for found in _FROM_IMPORT.finditer(code):
        for each in _IMPORTED.finditer(code, *found.span(2)):
            if each[1] == "*":
                starred = [found[1]]
                continue
            meanings[each[2] or each[1]] = f"{found[1]}.{each[1]}"
            if each[2] and (symbol := _symbol(f"{found[1]}.{each[1]}")):
                yield Mention(symbol, each.start(), Role.FOREIGN)
    for found in _DOTTED.finditer(code):
        head, dot, rest = found[2].partition(".")
        if head in meanings:
            dotted = meanings[head] + dot + rest
        elif starred:
            dotted = f"{starred[0]}.{found[2]}"
        else:
            continue
        if symbol := _symbol(dotted):
            yield Mention(symbol, found.start(2), Role.FOREIGN)
        elif found[1] and head in meanings and _MAJOR.fullmatch(dotted):
            meanings[found[1]] = dotted


def _symbol(dotted: str) -> str | None:
    """The C symbol behind the longest part of `dotted` that the lock knows."""
    if not (major := _MAJOR.match(dotted)):
        return None
    parts = dotted[major.end() :].split(".", 3)[:3]
    prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    return next(filter(None, map(_symbols().get, prefixes)), None)


@cache
def _symbols() -> dict[str, str]:
    # Imported here: it brings the whole binder, and few projects need it.
    from ..._bind.lock import read_lock

    having = catalogue().having
    owners = (pair for lock in read_lock().values() for pair in lock.owners.items())
    return {name: symbol for name, symbol in owners if symbol in having}
