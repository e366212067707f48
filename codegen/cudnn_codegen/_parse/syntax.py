"""pycparser, given one declaration or expression at a time.

Each token goes on a line of its own, so a node's line number finds its token, and with it the
true file and line.
"""

import re
from collections.abc import Container, Sequence
from functools import cache
from typing import Any, TypeAlias

import pycparser

from .._errors import CodegenError
from . import limits
from .tokens import STRAY, Token

Node: TypeAlias = Any  # pycparser's tree is untyped

_FIRST_LINE = 2  # the first holds the typedefs that the tokens use


def parse_declaration(tokens: Sequence[Token], type_names: Container[str]) -> list[Node]:
    """One node for each name declared."""
    for index, token in enumerate(tokens):
        # pycparser takes exponential time over nested compound literals, which no API has.
        is_literal = token.value == "{" and tokens[index - 1].value == ")"
        if is_literal or token.type == STRAY or token.value.startswith("#"):
            raise syntax_error(token)
    used = dict.fromkeys(token.value for token in tokens if token.value in type_names)
    prelude = f"typedef int {','.join(used)};" if used else ""
    text = "\n".join([prelude, *(token.value for token in tokens)])
    try:
        nodes: list[Node] = _parser().parse(text, "").ext
    except RecursionError as error:
        raise too_deep(tokens[0]) from error
    except Exception as error:  # besides ParseError, bad input trips pycparser's own assertions
        line = re.match(r":(\d+)", str(error))
        raise syntax_error(_token_on(int(line[1]) if line else 0, tokens)) from error
    return nodes[len(used) :]


def parse_expression(tokens: Sequence[Token], type_names: Container[str]) -> Node | None:
    """None unless `tokens` are one expression."""
    if not tokens or any(token.value in ("{", "}", ";", ",", "=") for token in tokens):
        return None
    depth = 0
    for token in tokens:
        depth += (token.value in ("(", "[")) - (token.value in (")", "]"))
        check_nesting(depth, token)
    start, end = (
        [Token("", value, tokens[0].source, tokens[0].lineno) for value in text.split()]
        for text in ("int __value =", ";")
    )
    try:
        return parse_declaration([*start, *tokens, *end], type_names)[0].init
    except CodegenError:
        return None


def index_of(node: Node) -> int:
    """The position of a node's token in its declaration; negative where pycparser kept none."""
    return int(node.coord.line) - _FIRST_LINE if node.coord else -1


def token_of(node: Node, tokens: Sequence[Token]) -> Token:
    return _token_on(index_of(node) + _FIRST_LINE, tokens)


def check_nesting(depth: int, token: Token) -> None:
    if depth > limits.NESTING:
        raise limits.exceeded(token.location, "the depth of nesting", limits.NESTING)


def syntax_error(token: Token) -> CodegenError:
    return CodegenError(
        f"{token.location}: syntax error near {token.value[:80]!r}. "
        "Check that a C compiler accepts this header."
    )


def too_deep(token: Token) -> CodegenError:
    return CodegenError(f"{token.location}: this declaration nests too deeply to be read.")


def _token_on(line: int, tokens: Sequence[Token]) -> Token:
    return tokens[min(max(line - _FIRST_LINE, 0), len(tokens) - 1)]


@cache
def _parser() -> Any:
    return pycparser.CParser()
