"""What to use for a removed or deprecated symbol, from `overlays/replacements.yaml`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from . import _history
from ._errors import Problems
from ._model import Api
from ._model.headers import UMBRELLA, plain_name
from ._model.symbols import Symbol, symbols_of, tags_of
from ._overlay import read_overlays
from ._overlay.schema import Replacement

PATH = Path(__file__).with_name("overlays") / "replacements.yaml"

# Where each header's declarations went, with a note. Each of these includes cudnn_graph.h, which
# took some.
_MERGED_HEADERS = {
    "cudnn_ops_infer.h": ("cudnn_ops.h", "cudnnRNNAlgo_t has moved to cudnn_adv.h."),
    "cudnn_ops_train.h": ("cudnn_ops.h", ""),
    "cudnn_cnn_infer.h": ("cudnn_cnn.h", ""),
    "cudnn_cnn_train.h": ("cudnn_cnn.h", ""),
    "cudnn_adv_infer.h": ("cudnn_adv.h", ""),
    "cudnn_adv_train.h": ("cudnn_adv.h", ""),
}


@dataclass(frozen=True, slots=True)
class Advice:
    use: tuple[str, ...]  # C symbols that the target has; empty where there is no replacement
    note: str = ""

    def __str__(self) -> str:
        return f"use {' and '.join(self.use)}" if self.use else "no replacement"


def replacement_for(symbol: str, target: Api) -> Advice | None:
    """What `target` offers for `symbol`. None where no entry covers it."""
    if header := plain_name(symbol):
        return None if symbol in symbols_of(target) else _for_header(header, target)
    if " " in symbol:
        return None if symbol in symbols_of(target) else _for_tag(symbol, target)
    if (entry := _entry(symbol)) is None:
        return None
    found = list(_successors(entry, symbols_of(target), frozenset({symbol})))
    if entry.use and not found:  # the target is older than the successor
        return Advice(())
    notes = dict.fromkeys(filter(None, (entry.note, *(note for _, note in found))))
    return Advice(tuple(dict.fromkeys(name for name, _ in found)), " ".join(notes))


def _for_header(plain: str, target: Api) -> Advice:
    """A versioned name gives way to the plain one, which no later major renames."""
    if plain in symbols_of(target):
        return Advice((plain,))
    merged, note = _MERGED_HEADERS.get(plain, (UMBRELLA, ""))
    return Advice((merged,), note) if merged in symbols_of(target) else Advice((UMBRELLA,))


def _for_tag(tag: str, target: Api) -> Advice | None:
    """A tag shares the fate of its typedef, which replaces it if only the tag is gone."""
    owners = (tags[tag].owner for api in _history.all_apis() if tag in (tags := tags_of(api)))
    if (owner := next(owners, None)) is None or owner.name == tag:
        return None
    if owner.name in symbols_of(target):
        return Advice((owner.name,))
    return replacement_for(owner.name, target)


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
