"""Cuts a header into declarations that pycparser can read, and notes what it took out."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from .._errors import CodegenError
from .._model.names import KEYWORDS
from .syntax import check_nesting, syntax_error
from .tokens import NAME, Token

_CLOSING = {"(": ")", "[": "]", "{": "}"}
_WITH_ARGUMENTS = frozenset(
    {"__attribute__", "__attribute", "__declspec", "_Pragma", "__pragma", "_Alignas", "__align__"}
)
_IGNORED_WORDS = frozenset(
    {"__cdecl", "__stdcall", "__extension__", "__restrict", "__restrict__", "restrict"}
    | {"inline", "__inline", "__inline__", "__forceinline", "__forceinline__", "_Noreturn"}
)
_LAYOUT_WORDS = frozenset({"packed", "aligned", "align", "Alignas", "mode", "vector_size"})
_QUALIFIERS = frozenset({"const", "volatile", "extern", "static", "typedef", "register"})


@dataclass(slots=True)
class Source:
    """One top-level declaration, up to its semicolon, without attributes."""

    tokens: list[Token] = field(default_factory=list)
    # Positions in `tokens`. A mark stands just before the token at its position.
    outer_marks: list[int] = field(default_factory=list)
    inner_marks: set[int] = field(default_factory=set)  # within brackets
    commas: list[int] = field(default_factory=list)  # between declarators
    has_custom_layout: bool = False


def split_declarations(tokens: list[Token]) -> Iterator[Source]:
    """Leaves out function definitions, static assertions, and `extern "C"` blocks' braces."""
    source = Source()
    brackets: list[Token] = []
    linkage_blocks = index = 0
    while index < len(tokens):
        token, kept = tokens[index], source.tokens
        value = token.value
        if (end := _decoration_end(tokens, index)) > index:
            _note_decoration(tokens[index:end], source, nested=bool(brackets))
            index = end
            continue
        index += 1
        if value == '"C"' and [each.value for each in kept] == ["extern"]:
            kept.clear()
            if _value_at(tokens, index) == "{":
                linkage_blocks += 1
                index += 1
            continue
        if value == "}" and linkage_blocks and not kept:
            linkage_blocks -= 1
            continue
        if value == "{" and not brackets and kept and kept[-1].value == ")":
            index = _group_end(tokens, index - 1)
            source = Source()
            continue
        kept.append(token)
        if value in _CLOSING:
            brackets.append(token)
            check_nesting(len(brackets), token)
        elif value in (")", "]", "}"):
            if not brackets or _CLOSING[brackets.pop().value] != value:
                raise syntax_error(token)
        elif value == "," and not brackets:
            source.commas.append(len(kept))
        elif value == ";" and not brackets:
            if kept[0].value not in (";", "_Static_assert", "static_assert"):
                yield source
            source = Source()
    if source.tokens:
        raise _unfinished(brackets[-1] if brackets else source.tokens[0])


def is_decoration(tokens: list[Token]) -> bool:
    """Whether `tokens` hold nothing but attributes, calling conventions and storage classes."""
    depth = 0
    for token in tokens:
        value = token.value
        depth += (value in ("(", "[")) - (value in (")", "]"))
        is_known = value in _WITH_ARGUMENTS or value in _IGNORED_WORDS
        if not (depth or is_known or value in (")", "]", "extern", "static")):
            return False
    return bool(tokens) and tokens[0].value != "("


def undeclared_types(tokens: list[Token], known: Container[str]) -> Iterator[Token]:
    """The names that stand where only a type can, such as those of a header that was stubbed."""
    # For each open bracket, the punctuation after which a declaration starts.
    separators: list[str | None] = [";"]
    at_start = True
    for index, token in enumerate(tokens):
        value = token.value
        if value in _QUALIFIERS:
            continue
        if at_start and token.type == NAME and value not in KEYWORDS and value not in known:
            yield token
        if value in _CLOSING:
            separators.append(separators[-1] and _separator(tokens, index, known))
            at_start = separators[-1] is not None
        else:
            if value in (")", "]", "}"):
                separators.pop()
            at_start = value == separators[-1]


def _separator(tokens: list[Token], index: int, known: Container[str]) -> str | None:
    """What parts the declarations within this bracket: None if it holds none."""
    before = tokens[max(index - 2, 0) : index]
    if tokens[index].value == "{":
        return None if any(token.value == "enum" for token in before) else ";"
    if tokens[index].value == "(" and before:
        last = before[-1]
        is_name = last.type == NAME and last.value not in KEYWORDS and last.value not in known
        if is_name or last.value == ")":
            return ","
    return None


def _decoration_end(tokens: list[Token], index: int) -> int:
    value = tokens[index].value
    if value in _IGNORED_WORDS:
        return index + 1
    if value in _WITH_ARGUMENTS and _value_at(tokens, index + 1) == "(":
        return _group_end(tokens, index + 1)
    if value == "[" and _value_at(tokens, index + 1) == "[":
        return _group_end(tokens, index)
    return index


def _note_decoration(decoration: list[Token], source: Source, *, nested: bool) -> None:
    words = {token.value.strip("_") for token in decoration}
    if "deprecated" in words:
        (source.inner_marks.add if nested else source.outer_marks.append)(len(source.tokens))
    if words & _LAYOUT_WORDS:
        source.has_custom_layout = True


def _group_end(tokens: list[Token], start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    opening = tokens[start].value
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens[index].value == opening) - (tokens[index].value == _CLOSING[opening])
        if not depth:
            return index + 1
    raise _unfinished(tokens[start])


def _value_at(tokens: list[Token], index: int) -> str:
    return tokens[index].value if index < len(tokens) else ""


def _unfinished(token: Token) -> CodegenError:
    return CodegenError(
        f"{token.location}: what starts at {token.value[:80]!r} has no end. Is the file cut short?"
    )
