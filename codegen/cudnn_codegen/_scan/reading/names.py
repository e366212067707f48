"""Tells a use of one of cuDNN's names from the project's own definition of it."""

import re
import string
from bisect import bisect_right
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from ..catalogue import catalogue
from .directives import Directives
from .languages import Language
from .source import Source, Span, matches_in


class Role(Enum):
    USE = auto()  # the project's own definition of the name would serve it
    FOREIGN = auto()  # it reaches past the project's names, as `lib.cudnnCreate` does
    LOOKUP = auto()  # a string that a compiled program gives to `dlsym` or its like
    LISTED = auto()  # a string in a table, which the file may give to `dlsym` or `getattr`
    DEFINITION = auto()
    METHOD = auto()  # a method of the bindings by its name, on an object of unknown class
    UNTRACED = auto()  # another of their names, which no import in the file leads to


class Mention(NamedTuple):
    symbol: str
    offset: int
    role: Role
    value: int | None = None  # the number that a definition copies from cuDNN's header


_NAMES = (re.compile(r"cudnn(?<!\wcudnn)\w+"), re.compile(r"CUDNN_(?<!\wCUDNN_)\w+"))
_NEARBY = 160
_WORD_CHARACTERS = f"{string.ascii_letters}{string.digits}_"
_PARAMETERS = r"\s*\((?:[^(){};]|\([^(){};]*\)){0,2000}+\)"

_C_BODY = re.compile(rf"{_PARAMETERS}(?:\s|const|noexcept|override|final){{0,200}}+\{{")
_C_DECLARATOR_ENDS = re.compile(r"\s*(?:[;,)\[]|=(?!=))")
_C_ENUM = re.compile(r"enum(?<!\wenum)\b[\w\s:]{0,200}\{([^{}]*)")
_C_TYPEDEF = re.compile(r"typedef(?<!\wtypedef)\b(?:[^;{}]|\{[^{}]*\}){0,2000}+;")
_C_POINTER = re.compile(r"\s*\)\s*\(")
_C_POINTER_OPENS = re.compile(
    r"(?<![^{;])(?![ \t]*(?:return|else|do)\b)[ \t]*\w[\w \t*:]*\([\w \t]*\*\s*\Z"
)
# `struct tag;`, `struct tag {`, or the end of a typedef that stands in for one of cuDNN's.
_DECLARES_TAG = re.compile(r"\s*(?:[;{:]|final\b|\*?\s*cudnn\w+\s*;)")
_GO_TAG = re.compile(r"C\.struct_(cudnn\w+)")
_NOT_TYPES = frozenset(
    {"", "return", "case", "else", "do", "throw", "sizeof", "const", "volatile", "and", "or", "not"}
)
_RUST_BODY = re.compile(rf"{_PARAMETERS}[^;{{}}]{{0,400}}\{{|<")
_ASSIGNMENT = re.compile(r"[ \t]*(?::[ \t]*[\w.:\[\]]{1,80}[ \t]*)?=(?![=>])([^\n;,]{0,200})")
_CYTHON_BODY = re.compile(rf"{_PARAMETERS}[^\n:]{{0,80}}:")
_JULIA_SHORT_FORM = re.compile(rf"{_PARAMETERS}\s*=(?![=>])")
_KEYWORDS = {
    Language.RUST: frozenset({"type", "struct", "enum", "union", "mod", "static", "let", "mut"}),
    Language.JULIA: frozenset({"function", "struct", "macro", "enum", "cenum"}),
    Language.CYTHON: frozenset({"def", "class", "as"}),
    Language.PYTHON: frozenset({"def", "class", "as"}),
}
_LOOKS_UP = re.compile(
    r"dl_?v?sym|proc|sym(?:bol)?|libfunc|(?:get|load)_?func|getattr|ccall|cglobal|resolve",
    re.IGNORECASE,
)
_LOOKS_UP_A_VARIABLE = re.compile(
    r"(?:dlv?sym|GetProcAddress|getattr)\s*\([^,;]{1,200},\s*[\w*][^,;()]{0,200}\)"
)
_CALLEE = re.compile(r"(?<!\w)(\w+)(?:::)?(?:<.*>)?\s*\Z")


def mentions_in(source: Source, directives: Directives | None) -> Iterator[Mention]:
    having, tags = catalogue().having, catalogue().tags
    classify = _CNames(source, directives).role if directives else _CLASSIFIERS[source.language]
    for found in matches_in(source.code, _NAMES):
        symbol, (start, end) = found[0], found.span()
        if source.language is Language.RUST and "_t_CUDNN_" in symbol:  # bindgen's enumerators
            symbol = symbol.partition("_t_")[2]
        is_cudnns = symbol in having or (directives is not None and _is_another_revision(symbol))
        if is_cudnns and (role := classify(source.code, start, end)):
            value = None
            if role is Role.DEFINITION and (assigned := _ASSIGNMENT.match(source.code, end)):
                number = re.fullmatch(r"\s*([0-9]{1,18})\s*", assigned[1])
                value = int(number[1]) if number else None
            yield Mention(symbol, start, role, value)
        elif directives and symbol in tags and (role := classify(source.code, start, end)):
            yield Mention(tags[symbol], start, _tag_role(source.code, start, end, role))
    for found in _GO_TAG.finditer(source.code) if source.language is Language.GO else ():
        if found[1] in tags:
            yield Mention(tags[found[1]], found.start(), Role.USE)
    looks_up = bool(source.quoted_names and _LOOKS_UP_A_VARIABLE.search(source.code))
    for span, symbol in source.quoted_names:
        if symbol in having and (role := _string_role(source, span)):
            yield Mention(symbol, span.start, role)
        elif looks_up and symbol in catalogue().functions and _is_listed(source.code, span):
            yield Mention(symbol, span.start, Role.LISTED)
    for name, macros in directives.macros.items() if directives else ():
        if name in having or _is_another_revision(name):
            defined = (each for each in macros if each.body not in (None, name))
            yield from (Mention(name, each.offset, Role.DEFINITION) for each in defined)


def _is_another_revision(name: str) -> bool:
    """Such as `cudnnAddTensor_v3`, which was gone before the oldest known release."""
    stem, _, number = name.rpartition("_v")
    return number.isdigit() and stem in catalogue().functions


def _tag_role(code: str, start: int, end: int, as_a_name: Role) -> Role:
    """A project may declare a tag itself, so as to name a handle without cuDNN's headers."""
    if last_word(_before(code, start)) not in ("struct", "class"):
        return as_a_name
    return Role.DEFINITION if _DECLARES_TAG.match(code, end) else Role.USE


def _before(code: str, start: int) -> str:
    return code[max(start - _NEARBY, 0) : start].rstrip()


def last_word(text: str) -> str:
    return text[len(text.rstrip(_WORD_CHARACTERS)) :]


class _Spans:
    def __init__(self, spans: list[Span]) -> None:
        self._spans, self._starts = spans, [span.start for span in spans]

    def around(self, offset: int) -> Span | None:
        index = bisect_right(self._starts, offset) - 1
        return self._spans[index] if index >= 0 and offset < self._spans[index].end else None


class _CNames:
    def __init__(self, source: Source, directives: Directives) -> None:
        self._inert = _Spans(directives.inert)
        self._enums = _Spans([Span(*each.span(1)) for each in _C_ENUM.finditer(source.code)])
        self._typedefs = _Spans([Span(*each.span()) for each in _C_TYPEDEF.finditer(source.code)])

    def role(self, code: str, start: int, end: int) -> Role | None:
        before = _before(code, start)
        if self._inert.around(start) or before.endswith((".", "->")):
            return None
        if before.endswith("(") and not self._typedefs.around(start):  # by far the most common
            return Role.USE
        # What ends a directive, such as the name after `#define`, is not a type.
        follows_directive = self._inert.around(max(start - _NEARBY, 0) + len(before) - 1)
        if self._enums.around(start):
            return Role.DEFINITION if follows_directive or before.endswith(("{", ",")) else Role.USE
        if before.endswith("::"):
            if _C_BODY.match(code, end):
                return None
            return Role.USE if last_word(before[:-2]) else Role.FOREIGN
        if typedef := self._typedefs.around(start):
            is_last = end + _NEARBY > typedef.end and not code[end : typedef.end - 1].strip()
            if is_last or _C_POINTER.match(code, end):
                return Role.DEFINITION
        if follows_directive:
            return Role.USE
        if before.endswith("*") and _C_POINTER.match(code, end):
            line = code[max(start - _NEARBY, 0) : start].rpartition("\n")[2]
            if declared := _C_POINTER_OPENS.search(line):
                # A member, told by its indentation, does not stand in for cuDNN's function.
                return None if declared.start() or line[0].isspace() else Role.DEFINITION
        word = last_word(before)
        if last_word(before.rstrip("*& \t\n")) not in _NOT_TYPES and _C_BODY.match(code, end):
            return Role.DEFINITION
        if word not in _NOT_TYPES and _C_DECLARATOR_ENDS.match(code, end):
            is_type = code.endswith("_t", start, end)
            return Role.DEFINITION if word == "using" or not is_type else Role.USE
        return Role.USE


def _go_role(code: str, start: int, end: int) -> Role | None:
    return Role.USE if re.search(r"(?<![\w.])C\.\Z", code[max(start - 3, 0) : start]) else None


def _rust_role(code: str, start: int, end: int) -> Role | None:
    before = _before(code, start)
    word = last_word(before)
    if word == "fn":
        return Role.DEFINITION if _RUST_BODY.match(code, end) else Role.FOREIGN
    is_pointee = before.removesuffix(word).rstrip().endswith(("*", "&"))
    if (word in _KEYWORDS[Language.RUST] or word == "const") and not is_pointee:
        return Role.DEFINITION
    if not before.endswith((":", ".", "mut", "const", ">")) and _ASSIGNMENT.match(code, end):
        return Role.DEFINITION
    return Role.USE


def _scripted(language: Language) -> Callable[[str, int, int], Role | None]:
    def role(code: str, start: int, end: int) -> Role | None:
        name, before = code[start:end], _before(code, start)
        is_function = name in catalogue().functions
        if before.endswith("."):
            is_own = last_word(before[:-1]) in ("self", "cls")
            if is_own and _ASSIGNMENT.match(code, end):
                return None
            return Role.FOREIGN if is_function and not is_own else Role.USE
        on_its_line = code[max(start - _NEARBY, 0) : start].rpartition("\n")[2].strip()
        if language is Language.JULIA:
            if is_function and (code[start - 1 : start] == ":" or before.endswith("@ccall")):
                return Role.FOREIGN
            if is_function and not on_its_line and _JULIA_SHORT_FORM.match(code, end):
                return Role.DEFINITION
        if last_word(on_its_line) in _KEYWORDS[language]:
            return Role.DEFINITION
        if not on_its_line.endswith(":") and (assigned := _ASSIGNMENT.match(code, end)):
            return None if name in assigned[1] else Role.DEFINITION
        if on_its_line.startswith(("cdef ", "cpdef ")) and _CYTHON_BODY.match(code, end):
            return Role.DEFINITION
        return Role.USE

    return role


_CLASSIFIERS: dict[Language, Callable[[str, int, int], Role | None]] = {
    Language.GO: _go_role,
    Language.RUST: _rust_role,
    **{each: _scripted(each) for each in (Language.JULIA, Language.CYTHON, Language.PYTHON)},
}


def _string_role(source: Source, span: Span) -> Role | None:
    """A string is a use only where it names a symbol to a linker or a loader."""
    language, before = source.language, _before(source.code, span.start)
    if language is Language.RUST and before.replace(" ", "").endswith("link_name="):
        return Role.FOREIGN
    if language is Language.CYTHON and re.search(r"\n[ \t]*\w[\w \t*]* \**\w+\Z", before):
        first, *_, last = before.rpartition("\n")[2].split()
        if not {first, last} & {"return", "if", "elif", "in", "else", "assert", "raise", "or"}:
            return Role.USE  # the C name behind a declaration
    bracket, callee = _enclosing_call(before)
    is_compiled = language in (Language.C, Language.GO, Language.RUST)
    if bracket == "[":
        is_library = re.search("lib|dll", callee, re.IGNORECASE)
        return Role.FOREIGN if language is Language.PYTHON and is_library else None
    if callee == "getattr" and source.code[span.end : span.end + _NEARBY].lstrip().startswith(","):
        return None  # with a default, it only asks
    if _LOOKS_UP.search(callee) or (language is Language.RUST and callee == "get"):
        return Role.LOOKUP if is_compiled or callee.startswith("dl") else Role.FOREIGN
    return None


def _is_listed(code: str, span: Span) -> bool:
    before = _before(code, span.start)
    bracket, callee = _enclosing_call(before)
    return before.endswith(("[", "(", "{", ",")) and (bracket != "(" or callee in ("", "in"))


def _enclosing_call(before: str) -> tuple[str, str]:
    """The innermost bracket that is open at the end of `before`, and the name in front of it."""
    depth = 0
    for index in reversed(range(len(before))):
        mark = before[index]
        if mark in ";{}":
            break
        depth += (mark in ")]") - (mark in "([")
        if depth < 0:
            callee = _CALLEE.search(before[:index].rstrip("( "))
            return mark, callee[1] if callee else ""
    return "", ""
