"""Holds each use against the target, by the rules of `diff`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from .._diff import Rule
from .._diff.declarations import findings as differences
from .._diff.types import Pair
from .._model import Version
from .._model.symbols import symbols_of
from .._replacements import Advice, replacement_for
from .catalogue import Releases, catalogue, oldest
from .compiled.model import Binary
from .coverage import Coverage
from .findings import Finding, Grade, is_as_bad
from .reading.languages import Language
from .reading.source import Source
from .support import serving
from .uses import Kind, Use

VERSION_REFUSED = "version-refused"
LIBRARY_MISMATCH = "library-mismatch"
IMPORT_UNKNOWN = "import-unknown"
IMPORTS_HIDDEN = "imports-hidden"
# Changes that code which names the symbol may have to answer, though they break nothing.
_NOTABLE = (Rule.ENUMERATOR_COUNT_CHANGED, Rule.MACRO_VALUE_CHANGED)
_NEW_ENCODING = Version(9, 0, 0)
_NAMED = (Kind.NAME, Kind.LOOKUP, Kind.WEAK, Kind.DELAYED)
_STILL_RUNS = (Kind.LOOKUP, Kind.WEAK, Kind.STRING)
_CONSEQUENCES = {
    Kind.LOOKUP: ", so this look-up fails at run time",
    Kind.WEAK: ", so this weak import is null",
    Kind.DELAYED: ", so this delay-loaded import fails at its first call",
    Kind.STRING: ", and the binary has its name in a string, perhaps to look it up",
}
_REFUSERS = {Kind.REFUSAL: "#error", Kind.ASSERTION: "static_assert"}
_GAPS = {
    Kind.UNDECLARED: "no known release declares {}, and neither does the project",
    Kind.PASTED: "## completes a name that starts with {}",
    Kind.UNTRACED: "this may be the bindings' name for {}, which the target lacks",
    Kind.LISTED: "this table may serve to look up {}, which the target lacks",
    Kind.LIBRARY: "this file names {}, and no library of the target",
    Kind.MAJOR: "the project imports only the {} bindings, which do not load the target",
}


@dataclass(frozen=True, slots=True)
class _Problem:
    rule: str
    message: str
    breaks: bool = False
    advice: Advice | None = None
    breaks_older_c: bool = False  # only if it was written for the declaration before the change


def judge(uses: Sequence[Use], start: int, target: int, *, is_start_given: bool) -> list[Finding]:
    """`start` and `target` are places in the history."""
    found: dict[tuple[str, int, str, str], Finding] = {}
    for use in uses:
        if not use.possible >> target & 1:
            continue
        guarded = bool(use.doubt >> target & 1)
        for problem in _problems(use, start, target):
            source, message, grade = use.source, problem.message, Grade.WARNING
            if problem.breaks or (problem.breaks_older_c and is_start_given and _is_c(use)):
                if use.kind not in _STILL_RUNS:
                    grade = Grade.GUARDED if guarded else Grade.BREAKING
                message += _CONSEQUENCES.get(use.kind, "") if problem.breaks else ""
            key = (str(source.path), use.line, use.symbol, problem.rule)
            if key not in found or not is_as_bad(found[key].grade, grade):
                code = source.code_on(key[1]) if isinstance(source, Source) else ""
                found[key] = Finding(*key, message, grade, guarded, problem.advice, code)
    return [found[key] for key in sorted(found)]


def note_gaps(uses: Sequence[Use], target: int, coverage: Coverage) -> None:
    """Tells of the places that may break, but give too little to go on for a finding."""
    for use in uses:
        if use.kind in _GAPS and (use.possible & ~serving(use)) >> target & 1:
            coverage.cannot_judge(use.source.path, use.line, _GAPS[use.kind].format(use.symbol))


def _is_c(use: Use) -> bool:
    return isinstance(use.source, Source) and use.source.language is Language.C


def _problems(use: Use, start: int, target: int) -> Iterable[_Problem]:
    if use.kind in _NAMED:
        return _naming_problems(use.symbol, use.possible, start, target)
    return _other_problems(use, target)


@cache
def _naming_problems(name: str, possible: Releases, start: int, target: int) -> Iterable[_Problem]:
    having = catalogue().having[name]
    if not having >> target & 1:
        return (_absence(name, target),)
    # Code for newer releases alone has never seen what the symbol was before them.
    seen = possible & having & (-1 << start)
    return _changes(name, oldest(seen) if start < target else start, target)


def _other_problems(use: Use, target: int) -> Iterator[_Problem]:
    version = catalogue().apis[target].version
    if refuser := _REFUSERS.get(use.kind):
        yield _Problem(VERSION_REFUSED, f"of {version} is refused by this {refuser}", breaks=True)
    elif use.kind is Kind.ARITHMETIC:
        if version >= _NEW_ENCODING:
            message = "is major * 10000 + minor * 100 + patch since 9.0.0, not major * 1000"
            yield _Problem(Rule.MACRO_ENCODING_CHANGED, message)
    elif use.kind is Kind.COPY:
        yield from _stale_copy(use, target)
    elif isinstance(use.source, Binary) and not serving(use) >> target & 1:
        yield _binary_problem(use, use.source, target)


def _binary_problem(use: Use, binary: Binary, target: int) -> _Problem:
    if use.kind is Kind.STRING:
        return _absence(use.symbol, target)
    if use.kind is Kind.HIDDEN:
        return _Problem(IMPORTS_HIDDEN, f"{binary.hidden}, and its calls cannot be seen", True)
    if use.kind is Kind.UNKNOWN:
        return _Problem(IMPORT_UNKNOWN, "is imported, but no known release declares it", True)
    major = catalogue().apis[target].version.major
    message = f"is not a library of cuDNN {major}, so the binary must be rebuilt"
    return _Problem(LIBRARY_MISMATCH, message, True)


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
