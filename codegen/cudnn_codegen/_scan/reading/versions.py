"""Where code reads cuDNN's version number, and where it takes that for major x 1000."""

import re
from collections.abc import Iterator

from ..catalogue import VERSION_MACROS, catalogue
from .branches import tokens_of
from .directives import in_symbols
from .source import Source, Span, matches_in

_READS = (
    re.compile(r"CUDNN_VERSION\b"),
    re.compile(r"cudnn(?:GetVersion\s*\(\s*\)|\.(?:get_version|getVersion|version)\(\))"),
)
_READS_WITH_BINDINGS = (*_READS, re.compile(r"get_version(?<!cudnn\.get_version)\(\)"))
_QUALIFIER = re.compile(r"(?<![\w.:])(?:\w*(?:\.|::))*\Z")
# A cast, or Rust's `unsafe`, between an `=` and the value.
_ASSIGNED_TO = re.compile(
    r"\b(\w+)\s*(?::\s*\w+\s*)?:?=\s*(?:\(\w+\)\s*|[\w<>]+\(|unsafe\s*\{\s*)?\Z"
)
_VALUE_ENDS = re.compile(r"[ \t)}]*(?:as \w+)?(?:[;\n]|\Z)")
_VARIABLE = re.compile(r"\b(\w+)\b(\s{0,8}:?=(?!=))?")
_SUFFIX = r"[uUlL]*\b(?!\.[0-9])"
_OLD_SCHEME_AFTER = re.compile(
    rf"[\s)]{{0,20}}(?:(?://?|%|÷)\s*1000{_SUFFIX}"
    rf"|(?:[<>]=?|[=!]=)\s*9(?!000)[0-9]{{3}}{_SUFFIX}"
    rf"|(?:<=|>|[=!]=)\s*9000{_SUFFIX}"
    rf"|(?:[<>]=?|[=!]=)[\s(]{{0,20}}(?![0-8]\b)(?:\w+[\s)]*\*\s*1000|1000\s*\*[\s(]*(?![0-8]\b)\w+){_SUFFIX})"
)
_OLD_SCHEME_BEFORE = re.compile(r"\b9(?!000)[0-9]{3}[uUlL]*\s*(?:[<>]=?|[=!]=)[\s(]*\Z")
_MAJOR_TIMES_1000 = (
    re.compile(rf"CUDNN_MAJOR(?<!\wCUDNN_MAJOR)[\s)]*\*\s*1000{_SUFFIX}"),
    re.compile(r"1000(?<!\w1000)\s*\*[\s(]*CUDNN_MAJOR\b"),
)
_NEW_SCHEME = re.compile(r"\b[19]0000(?![0-9])")
_ASSERTION = re.compile(
    r"\b(?:static|_Static)_assert\s*\(((?:[^(),;]|\((?:[^();]|\([^();]*\))*+\)){1,400}+)[,)]"
)
_NEARBY = 120


def version_reads(source: Source, *, uses_bindings: bool) -> list[Span]:
    """Expressions whose value is the version number, with the variables that it is copied to."""
    code = source.code
    reads = []
    assignments = {}
    for found in matches_in(code, _READS_WITH_BINDINGS if uses_bindings else _READS):
        qualifier = _QUALIFIER.search(code, max(found.start() - _NEARBY, 0), found.start())
        if not qualifier:
            continue
        reads.append(Span(qualifier.start(), found.end()))
        target = _ASSIGNED_TO.search(code, max(qualifier.start() - 80, 0), qualifier.start())
        if target and _VALUE_ENDS.match(code, found.end()):
            assignments[target.start(1)] = target[1]
    if assignments:
        reads += _variable_reads(code, assignments)
    return sorted(reads, key=lambda span: span.start)


def _variable_reads(code: str, assignments: dict[int, str]) -> Iterator[Span]:
    """A variable holds the version from its assignment, in the order of the text, to the next."""
    holding = set()
    for found in _VARIABLE.finditer(code, min(assignments)):
        name, start = found[1], found.start()
        if start in assignments:
            holding.add(name)
        elif name in holding:
            before = code[max(start - 2, 0) : start]
            if found[2] or (before.endswith("&") and before != "&&"):
                holding.remove(name)
            elif not any(read.match(code, start) for read in _READS_WITH_BINDINGS):
                qualifier = _QUALIFIER.search(code, max(start - _NEARBY, 0), start)
                if qualifier and qualifier[0] in ("", "self."):
                    yield Span(qualifier.start(), found.end(1))


def assertions(source: Source) -> Iterator[tuple[int, str]]:
    """Each `static_assert` on the version, with its condition in the notation of `#if`."""
    for found in _ASSERTION.finditer(source.code) if "tatic_assert" in source.code else ():
        # `#if` would take one of cuDNN's enumerators for 0.
        named = catalogue().having.keys() & tokens_of(found[1])
        if named and named.issubset(VERSION_MACROS):
            yield found.start(), in_symbols(found[1])


def old_arithmetic(source: Source, reads: list[Span]) -> Iterator[int]:
    """Offsets of arithmetic that gives the wrong answer for 90100 and its like."""
    code = source.code
    if "1000" not in code and not reads:
        return
    suspects = [found.start() for found in matches_in(code, _MAJOR_TIMES_1000)]
    suspects += [
        read.start
        for read in reads
        if _OLD_SCHEME_AFTER.match(code, read.end, read.end + _NEARBY)
        or _OLD_SCHEME_BEFORE.search(code, max(read.start - 30, 0), read.start)
    ]
    for offset in suspects:
        before = re.split("[;\n]", code[max(offset - _NEARBY, 0) : offset])[-1]
        after = re.split("[;\n]", code[offset : offset + _NEARBY])[0]
        if not _NEW_SCHEME.search(before + after):  # else the statement knows of both schemes
            yield offset
