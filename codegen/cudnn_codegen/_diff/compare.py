"""Walks the symbols of two releases, and adds to each finding what a user needs to act on it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from .._model import Api
from .._model.symbols import symbols_of
from .._replacements import Advice, replacement_for
from .c_text import c_text
from .declarations import findings
from .families import family_of
from .model import CATEGORIES, Break, Change, Diff, Finding, Rule
from .python_api import Move
from .types import Pair

_NO_ADVICE = Advice(())
# Harmless to C, yet Python can lose a keyword, a field or a class by them.
_MAY_RENAME = (
    Rule.FUNCTION_PARAMETER_RENAMED,
    Rule.FUNCTION_RESPELLED,
    Rule.ENUMERATOR_MOVED,
    Rule.SYMBOL_KIND_CHANGED,
)
_C_ONLY = (Rule.STRUCT_TAG_CHANGED, Rule.ENUM_TAG_CHANGED, Rule.TAG_REMOVED, Rule.HEADER_REMOVED)


def compare(old: Api, new: Api) -> Diff:
    changes = list(_changes(old, new))
    # The families that break the most, and then that change the most, come first.
    breaking = Counter(each.family for each in changes for _ in each.breaks)
    total = Counter(each.family for each in changes)
    changes.sort(
        key=lambda each: (
            (not each.breaks, -breaking[each.family], -total[each.family], each.family),
            (CATEGORIES.index(each.rule.category), list(Rule).index(each.rule)),
        )
    )
    return Diff(old.version, new.version, tuple(changes))


def _changes(old: Api, new: Api) -> Iterator[Change]:
    before, after = symbols_of(old), symbols_of(new)
    pair, move = Pair(old, new), Move(old, new)
    predecessors = _predecessors(old, new)
    for name in {**before, **after}:
        symbol = after.get(name) or before[name]
        if symbol.is_versioned_header:  # every major renames these, as it does the library
            continue
        for finding in findings(name, pair):
            advice = None
            if finding.rule.category in ("removed", "deprecated"):
                advice = predecessors.get(name) or replacement_for(name, new) or _NO_ADVICE
            python = _may_break_python(finding) and move.breaks(name)
            broken = zip(Break, (finding.binary, finding.source, python), strict=True)
            yield Change(
                rule=finding.rule,
                symbol=name,
                breaks=tuple(whom for whom, is_broken in broken if is_broken),
                family=family_of(symbol),
                enum=(symbol.enum.name or None) if symbol.enum else None,
                python=move.name(name),
                detail=finding.detail,
                old=c_text(before[name].declaration) if name in before else None,
                new=c_text(after[name].declaration) if name in after else None,
                advice=advice,
            )


def _may_break_python(finding: Finding) -> bool:
    return finding.rule in _MAY_RENAME or (
        (finding.binary or finding.source) and finding.rule not in _C_ONLY
    )


def _predecessors(old: Api, new: Api) -> dict[str, Advice]:
    """Going back to an earlier release, a symbol is replaced by those that it once replaced."""
    if new.version >= old.version:
        return {}
    before, after = symbols_of(old), symbols_of(new)
    found = defaultdict(list)
    for name, symbol in after.items():
        if (name not in before or before[name].deprecated) and not symbol.is_versioned_header:
            for successor in (replacement_for(name, old) or _NO_ADVICE).use:
                if successor not in after and before[successor].kind == symbol.kind:
                    found[successor].append(name)
    return {
        name: Advice(tuple([each for each in use if not after[each].deprecated] or use))
        for name, use in found.items()
    }
