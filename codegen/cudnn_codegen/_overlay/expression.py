"""The small language in which an overlay says how long an array is, or which type a value has.

It is parsed into a tree and spelled anew by the binder, so overlay text never becomes code.
"""

from __future__ import annotations

import ast
import warnings
from dataclasses import dataclass

from .._model.names import is_word

MAX_LENGTH = 200
BUILTINS = ("len", "sum")


@dataclass(frozen=True, slots=True)
class Name:
    """A parameter of the same function, or a macro."""

    name: str


@dataclass(frozen=True, slots=True)
class Call:
    """`len`, `sum`, or a cuDNN function with one result."""

    function: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Member:
    """`xDesc.dataType`: an output of the getter of the descriptor that a parameter holds."""

    parameter: str
    output: str


@dataclass(frozen=True, slots=True)
class Item:
    sequence: Expression
    index: int


@dataclass(frozen=True, slots=True)
class Minus:
    left: Expression
    right: int


Expression = int | Name | Call | Member | Item | Minus


def parse_expression(text: str) -> Expression:
    """Raises ValueError, saying what is allowed."""
    if is_word(text):  # even one that is a keyword to Python
        return Name(text)
    try:
        if len(text) <= MAX_LENGTH and text.isascii():
            with warnings.catch_warnings(action="ignore"):
                return _convert(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, MemoryError):  # the last is Python's word for "too deep"
        pass
    raise ValueError(
        f"cannot read {text[:MAX_LENGTH]!r}. Use a number, a parameter, a macro, desc.output, "
        "a[1], a - 2, len(a), sum(a) or cudnnFunction(a)"
    )


def _convert(node: ast.expr) -> Expression:
    match node:
        case ast.Constant(int(number)) if not isinstance(number, bool) and number < 2**31:
            return number
        case ast.Name(name):
            return Name(name)
        case ast.Attribute(ast.Name(parameter), output):
            return Member(parameter, output)
        case ast.Subscript(sequence, ast.Constant(int(index))):
            return Item(_convert(sequence), int(index))
        case ast.BinOp(left, ast.Sub(), ast.Constant(int(right))):
            return Minus(_convert(left), int(right))
        case ast.Call(ast.Name(function), arguments, []):
            if function not in BUILTINS or len(arguments) == 1:
                return Call(function, tuple(_convert(argument) for argument in arguments))
    raise ValueError
