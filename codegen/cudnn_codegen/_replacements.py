"""What to use for a removed or deprecated symbol, from `overlays/replacements.yaml`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ._errors import Problems
from ._model import Api
from ._model.symbols import Symbol, symbols_of
from ._overlay import read_overlays
from ._overlay.schema import Replacement

PATH = Path(__file__).with_name("overlays") / "replacements.yaml"


@dataclass(frozen=True, slots=True)
class Advice:
    use: tuple[str, ...]  # C symbols that the target has; empty where there is no replacement
    note: str = ""

    def __str__(self) -> str:
        return f"use {' and '.join(self.use)}" if self.use else "no replacement"


def replacement_for(symbol: str, target: Api) -> Advice | None:
    """What `target` offers for `symbol`. None where no entry covers it."""
    if (entry := _entry(symbol)) is None:
        return None
    found = list(_successors(entry, symbols_of(target), frozenset({symbol})))
    if entry.use and not found:  # the target is older than the successor
        return Advice(())
    notes = dict.fromkeys(filter(None, (entry.note, *(note for _, note in found))))
    return Advice(tuple(dict.fromkeys(name for name, _ in found)), " ".join(notes))


def _successors(
    entry: Replacement, symbols: Mapping[str, Symbol], seen: frozenset[str]
) -> Iterator[tuple[str, str]]:
    """Each successor that the target has, with the note of the entry that names it."""
    for name in entry.use:
        present = symbols.get(name)
        if present and not present.deprecated:
            yield name, entry.note
            continue
        next_entry = None if name in seen else _entry(name)
        later = list(_successors(next_entry, symbols, seen | {name})) if next_entry else []
        # A deprecated call is an easier port than a graph, so only its like takes its place.
        if present and not (later and all(symbols[e].kind == present.kind for e, _ in later)):
            yield name, entry.note
        else:
            yield from later


@cache
def _entry(symbol: str) -> Replacement | None:
    return next((each for each in reversed(entries()) if each.pattern.matches(symbol)), None)


@cache
def entries() -> tuple[Replacement, ...]:
    problems = Problems()
    overlay = read_overlays((), problems, built_in=[PATH])
    problems.raise_if_any()
    return tuple(overlay.replacements)
