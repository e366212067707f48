"""Arranges changes for people: a summary, and sections in which like changes share an entry."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from .._replacements import Advice
from .model import Break, Change, Diff, Rule

Key = TypeVar("Key", bound=Hashable)

_WHOM = {Break.BINARY: "compiled programs", Break.SOURCE: "C source", Break.PYTHON: "Python"}
_COLUMNS = ("removed", "changed", "deprecated", "added")
_SECTIONS = {
    "changed": "Harmless changes",
    "deprecated": "Deprecated",
    "undeprecated": "No longer deprecated",
    "added": "Added",
}


@dataclass(frozen=True, slots=True)
class Entry:
    """Symbols of which the same is true."""

    symbols: tuple[str, ...]
    detail: str
    advice: Advice | None


@dataclass(frozen=True, slots=True)
class Group:
    family: str
    label: str  # what happened, where the section's title does not say
    breaks: tuple[Break, ...]
    entries: tuple[Entry, ...]


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    is_breaking: bool
    changes: tuple[Change, ...]
    groups: tuple[Group, ...]


def title(diff: Diff) -> str:
    return f"cuDNN {diff.old} to {diff.new}"


def summary(diff: Diff) -> list[str]:
    """A few sentences."""
    if not diff.changes:
        return ["No changes."]
    broken = Counter(whom for each in diff.changes for whom in each.breaks)
    whom = ", ".join(f"{broken[each]} for {_WHOM[each]}" for each in Break)
    verdict = f"{len(diff.breaking)} breaking: {whom}" if diff.breaking else "none breaking"
    lines = [f"{len(diff.changes)} change{'s' * (len(diff.changes) != 1)}, {verdict}."]
    functions = _tally(each for each in diff.changes if each.rule.kind == "function")
    if counts := [f"{functions[each]} {each}" for each in _COLUMNS if functions[each]]:
        lines.append(f"Functions: {', '.join(counts)}.")
    lines += [
        f"Check any arithmetic on {each.symbol}: {each.detail}."
        for each in diff.changes
        if each.rule is Rule.MACRO_ENCODING_CHANGED
    ]
    return lines


def table(diff: Diff) -> list[list[str]]:
    """Counts by family, under a row of headings."""
    rows = [["family", "breaking", *_COLUMNS]]
    for family, changes in grouped(diff.changes, lambda each: each.family).items():
        tally = _tally(changes)
        counts = [sum(bool(each.breaks) for each in changes), *(tally[each] for each in _COLUMNS)]
        rows.append([family, *(str(count or "-") for count in counts)])
    return rows


def sections(diff: Diff) -> list[Section]:
    harmless = grouped((e for e in diff.changes if not e.breaks), lambda each: each.rule.category)
    parts: list[tuple[str, Sequence[Change]]] = [("Breaking changes", diff.breaking)]
    parts += [(heading, harmless.get(category, ())) for category, heading in _SECTIONS.items()]
    return [
        Section(heading, bool(changes[0].breaks), tuple(changes), _groups(changes))
        for heading, changes in parts
        if changes
    ]


def grouped(changes: Iterable[Change], key: Callable[[Change], Key]) -> dict[Key, list[Change]]:
    groups: dict[Key, list[Change]] = {}
    for each in changes:
        groups.setdefault(key(each), []).append(each)
    return groups


def _tally(changes: Iterable[Change]) -> Counter[str]:
    """How many symbols each column has. A withdrawn deprecation counts as a change."""
    pairs = {(each.rule.category, each.symbol) for each in changes}
    return Counter(category if category in _COLUMNS else "changed" for category, _ in pairs)


def _groups(changes: Sequence[Change]) -> tuple[Group, ...]:
    by_heading = grouped(changes, lambda each: (each.family, _label(each), each.breaks))
    told: set[tuple[str, str]] = set()
    return tuple(
        Group(*heading, tuple(_entries(alike, told))) for heading, alike in by_heading.items()
    )


def _label(change: Change) -> str:
    return change.rule.change if change.breaks or change.rule.category == "changed" else ""


def _entries(changes: Sequence[Change], told: set[tuple[str, str]]) -> Iterator[Entry]:
    """A family gives each note once. A detail belongs to one symbol, which then stands alone."""
    for alike in grouped(changes, lambda e: (e.advice, e.detail and e.symbol)).values():
        first, advice = alike[0], alike[0].advice
        if advice and (first.family, advice.note) in told:
            advice = Advice(advice.use)
        elif advice:
            told.add((first.family, advice.note))
        yield Entry(tuple(each.symbol for each in alike), first.detail, advice)
