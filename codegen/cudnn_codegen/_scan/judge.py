"""Holds each use against the target, by the rules of `diff`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

from .._diff import Rule
from .._diff.declarations import findings as differences
from .._diff.types import Pair
from .._model import Version
from .._model.symbols import symbols_of
from .._replacements import Advice, replacement_for
from .catalogue import Releases, catalogue, oldest
from .findings import Finding, Scan
from .reading.languages import Language
from .uses import Kind, Use

VERSION_REFUSED = "version-refused"
# Changes that code which names the symbol may have to answer, though they break nothing.
_NOTABLE = (Rule.ENUMERATOR_COUNT_CHANGED, Rule.MACRO_VALUE_CHANGED)
_NEW_ENCODING = Version(9, 0, 0)


@dataclass(frozen=True, slots=True)
class _Problem:
    rule: str
    message: str
    breaks: bool = False
    advice: Advice | None = None
    breaks_older_c: bool = False  # only if it was written for the declaration before the change


def judge(uses: Sequence[Use], start: int | None, target: int, files: int) -> Scan:
    """`start` and `target` are places in the history."""
    apis = catalogue().apis
    supported = _supported(uses)
    is_start_known = start is not None
    if start is None:
        start = min(oldest(supported), target) if supported else 0
    found: dict[tuple[str, int, str, str], Finding] = {}
    for use in uses:
        if not use.possible >> target & 1:
            continue
        guarded = bool(use.doubt >> target & 1)
        for problem in _problems(use, start, target):
            key = (str(use.source.path), use.source.line(use.offset), use.symbol, problem.rule)
            breaks = problem.breaks or (problem.breaks_older_c and is_start_known and _is_c(use))
            breaking = breaks and not guarded and use.kind is not Kind.LOOKUP
            if breaking or key not in found:
                message = problem.message
                if problem.breaks and use.kind is Kind.LOOKUP:
                    message += ", so this look-up fails at run time"
                found[key] = Finding(*key, message, breaking, guarded, problem.advice)
    findings = tuple(found[key] for key in sorted(found))
    return Scan(apis[start].version, apis[target].version, files, findings, _runs(supported))


def _is_c(use: Use) -> bool:
    return use.source.language is Language.C


def _supported(uses: Sequence[Use]) -> Releases:
    """The releases that have every name that the code needs in them, and meet no `#error`."""
    known = catalogue()
    supported = known.all
    for use in uses:
        if use.kind is Kind.NAME:
            supported &= known.having[use.symbol] | ~use.possible | use.doubt
        elif use.kind is Kind.REFUSAL:
            supported &= ~use.possible
    return supported


def _runs(releases: Releases) -> tuple[tuple[Version, Version], ...]:
    apis = catalogue().apis
    groups = groupby(range(len(apis)), lambda index: releases >> index & 1)
    runs = (list(run) for is_supported, run in groups if is_supported)
    return tuple((apis[run[0]].version, apis[run[-1]].version) for run in runs)


def _problems(use: Use, start: int, target: int) -> Iterator[_Problem]:
    known = catalogue()
    version, having = known.apis[target].version, known.having[use.symbol]
    if use.kind is Kind.REFUSAL:
        yield _Problem(VERSION_REFUSED, f"of {version} is refused by this #error", breaks=True)
    elif use.kind is Kind.ARITHMETIC:
        if version >= _NEW_ENCODING:
            message = "is major * 10000 + minor * 100 + patch since 9.0.0, not major * 1000"
            yield _Problem(Rule.MACRO_ENCODING_CHANGED, message)
    elif use.kind is Kind.COPY:
        yield from _stale_copy(use, target)
    elif not having >> target & 1:
        yield _absence(use.symbol, target)
    else:
        # Code for newer releases alone has never seen what the symbol was before them.
        seen = use.possible & having & (-1 << start)
        yield from _changes(use.symbol, oldest(seen) if start < target else start, target)


def _stale_copy(use: Use, target: int) -> Iterator[_Problem]:
    values = _values(use.symbol)
    if values[target] not in (None, use.value) and use.value in values:
        symbol = symbols_of(catalogue().apis[target])[use.symbol]
        if symbol.kind == "enumerator":
            message = f"is {values[target]} in the target, but {use.value} in this copy"
            yield _Problem(Rule.ENUMERATOR_VALUE_CHANGED, message)


@cache
def _values(name: str) -> tuple[int | None, ...]:
    symbols = (symbols_of(api).get(name) for api in catalogue().apis)
    return tuple(getattr(each.declaration, "value", None) if each else None for each in symbols)


@cache
def _absence(name: str, target: int) -> _Problem:
    apis, having = catalogue().apis, catalogue().having[name]
    if earlier := having & ((1 << target) - 1):
        gone = earlier.bit_length()
        rule = Rule(f"{symbols_of(apis[gone - 1])[name].kind}-removed")
        advice = replacement_for(name, apis[target]) or Advice(())
        return _Problem(rule, f"was removed in {apis[gone].version}", True, advice)
    first = apis[oldest(having)]
    rule_id = f"{symbols_of(first)[name].kind}-unavailable"
    return _Problem(rule_id, f"does not exist before {first.version}", breaks=True)


@cache
def _changes(name: str, start: int, target: int) -> tuple[_Problem, ...]:
    api = catalogue().apis[target]
    problems = [
        _Problem(each.rule, f"has changed: {each.detail}", breaks_older_c=each.source)
        for each in differences(name, _pair(start, target))
        if each.rule.category == "changed" and (each.binary or each.source or each.rule in _NOTABLE)
    ]
    symbol = symbols_of(api)[name]
    if symbol.deprecated:
        advice = replacement_for(name, api) or Advice(())
        problems.append(_Problem(Rule(f"{symbol.kind}-deprecated"), "is deprecated", advice=advice))
    return tuple(problems)


@cache
def _pair(start: int, target: int) -> Pair:
    return Pair(catalogue().apis[start], catalogue().apis[target])
