"""C's preprocessing tokens, in the shape that pcpp works on.

pcpp's own lexer cuts `1ULL` and `1e-5` into pieces, and is slow on long comments.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._errors import CodegenError, Location
from . import limits

NAME = "CPP_ID"
NUMBER = "CPP_INTEGER"
SPACE = "CPP_WS"
STRAY = "STRAY"

# Stands for a line break that does not end a directive: one after a backslash or in a comment.
# Decoded text holds none of its own.
_SOFT_BREAK = "\r"

# The closing quote is optional, so that no quote makes a search start over.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_CHARACTER = r"'(?:[^'\\\n]|\\.){1,8}+'"
_COMMENT_OR_LITERAL = re.compile(rf"/\*(?s:.*?)(?:\*/|\Z)|//.*|{_STRING}|{_CHARACTER}")
_TOKEN = re.compile(
    rf"""(?P<{SPACE}>\s+)
      | (?P<{NAME}>[A-Za-z_][\w\r]*)
      | (?P<{NUMBER}>\.?\d(?:[eEpP][+-]|[\w.\r])*+)
      | (?P<CPP_DPOUND>\#\#)
      | (?P<CPP_POUND>\#)
      | (?P<CPP_STRING>{_STRING})
      | (?P<CPP_CHAR>{_CHARACTER})
      | (?P<PUNCTUATOR>\.\.\.|<<|>>|&&|\|\||\+\+|--|[<>=!]=|[-+*/%&|^~!<>=?:;,.(){{}}\[\]])
      | (?P<{STRAY}>.)""",
    re.VERBOSE | re.ASCII,
)


class Token:
    """pcpp names the attributes, and sets `expanded_from` itself."""

    __slots__ = ("expanded_from", "lineno", "source", "type", "value")
    expanded_from: list[str]

    def __init__(self, type: str, value: str, source: str, lineno: int) -> None:
        self.type = type
        self.value = value
        self.source = source
        self.lineno = lineno

    def __copy__(self) -> Token:
        copy = Token(self.type, self.value, self.source, self.lineno)
        if hasattr(self, "expanded_from"):
            copy.expanded_from = self.expanded_from.copy()
        return copy

    @property
    def location(self) -> Location:
        return Location(self.source, self.lineno)


class Lexer:
    """The lexer interface that pcpp calls on the text that `##` makes."""

    def input(self, text: str) -> None:
        self._tokens = iter(tokenize(text, "", 1))

    def token(self) -> Token | None:
        return next(self._tokens, None)

    def clone(self) -> Lexer:
        return Lexer()


def strip_comments(text: str, source: str) -> str:
    """`text` without its comments and line splices, ready for `lines`."""

    def blank(match: re.Match[str]) -> str:
        found = match[0]
        if found[0] != "/":
            return found
        if found[1] == "*" and not found.endswith("*/", 2):
            line = 1 + _breaks(match.string[: match.start()])
            raise CodegenError(f"{source}:{line}: this comment has no end. Is the file cut short?")
        return " " + _SOFT_BREAK * _breaks(found)

    return _COMMENT_OR_LITERAL.sub(blank, re.sub(r"\\[ \t]*+\n", _SOFT_BREAK, text))


def lines(code: str, source: str) -> Iterator[list[Token]]:
    """The tokens of each logical line that has any, with its line end."""
    number, position = 1, 0
    for match in re.finditer(r"\S.*", code, re.ASCII):
        number += _breaks(code[position : match.start()])
        position = match.start()
        yield [*tokenize(match[0], source, number), Token(SPACE, "\n", source, number)]


def tokenize(line: str, source: str, number: int) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(line):
        token = Token(match.lastgroup or STRAY, match[0], source, number)
        if _SOFT_BREAK in token.value:
            number += token.value.count(_SOFT_BREAK)
            token.value = token.value.replace(_SOFT_BREAK, "")
        if token.type == SPACE:
            token.value = " "
        tokens.append(token)
        if len(tokens) > limits.RUN_TOKENS:
            raise limits.exceeded(token.location, "a line's length in tokens", limits.RUN_TOKENS)
    return tokens


def _breaks(text: str) -> int:
    return text.count("\n") + text.count(_SOFT_BREAK)
