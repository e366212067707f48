"""What code includes, above all of cuDNN's headers, and where it asks whether it can."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..._model.headers import plain_name
from ..catalogue import catalogue
from .branches import set_by_build
from .languages import Language
from .source import Source

HAS_HEADER = "__has_header_"  # before a header's name, in a condition

_PATH = r"""[<"']((?:[\w./\\-]{0,200}[/\\])?(cudnn\w{0,100}\.h))[>"']"""
_INCLUDES = {
    # A macro that holds a header's name in angle brackets can serve only an `#include`.
    Language.C: re.compile(
        rf"#[ \t]*(?:include|include_next|import|define[ \t]+\w+(?=[ \t]+<))[ \t]*{_PATH}"
    ),
    Language.CYTHON: re.compile(rf"""extern[ \t]+from[ \t]+(?:["'](?=<))?{_PATH}"""),
}
_ANY_INCLUDE = re.compile(r"""#[ \t]*(?:include|include_next|import)[ \t]*[<"]([^<>"\n]+)""")
_HAS_INCLUDE = re.compile(rf"__has_include(?:_next)?\s*\(\s*{_PATH}\s*\)")


class Include(NamedTuple):
    offset: int
    spelled: str  # with the folders before it
    header: str


def includes_in(source: Source) -> Iterator[Include]:
    pattern = _INCLUDES.get(source.language)
    for found in pattern.finditer(source.text) if pattern else ():
        is_code = source.code[found.start()] == found[0][0]
        if is_code and found[2] in catalogue().having:
            yield Include(found.start(), found[1].replace("\\", "/"), found[2])


def included_paths(text: str) -> set[str]:
    """From the raw text, since most files are not read closely. Conditions are not heeded."""
    return {
        found[1].replace("\\", "/")
        for found in _ANY_INCLUDE.finditer(text)
        if not text[max(found.start() - 80, 0) : found.start()].rpartition("\n")[2].strip()
    }


def with_header_tests(source: Source, start: int, end: int) -> str:
    """That stretch of code, with a name for each `__has_include` that the release decides."""
    known = catalogue()
    pieces = []
    for found in _HAS_INCLUDE.finditer(source.text, start, end):
        spelled, header = found.groups()
        if source.code[found.start()] != "_" or known.having.get(header, known.all) == known.all:
            continue
        test = HAS_HEADER + header
        if spelled != plain_name(header):  # only some packages have it by this name
            test = f"({test} && {set_by_build('package')})"
        pieces += [source.code[start : found.start()], f" {test} "]
        start = found.end()
    return "".join([*pieces, source.code[start:end]])
