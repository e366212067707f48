"""Evaluates constant expressions as a C compiler for 64-bit Linux does."""

import math
import re
import struct
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pycparser import c_ast

from .._model.names import spell_type
from .._model.operators import ARITHMETIC, BITWISE, COMPARISONS, INTEGER_DIVISION
from . import stubs
from .syntax import Node


class NotConstantError(Exception):
    """An expression has no value that can be worked out here. The message says why."""


class Arithmetic(NamedTuple):
    """A numeric type, ordered so that C converts two operands to the greater."""

    floating: bool
    bits: int
    unsigned: bool = False


class Number(NamedTuple):
    value: Any  # an int, or a float if the type is floating
    type: Arithmetic


BOOL = Arithmetic(False, 1, True)
INT, UNSIGNED = Arithmetic(False, 32), Arithmetic(False, 32, True)
LONG, UNSIGNED_LONG = Arithmetic(False, 64), Arithmetic(False, 64, True)
FLOAT, DOUBLE, LONG_DOUBLE = Arithmetic(True, 32), Arithmetic(True, 64), Arithmetic(True, 128)

_BUILTINS = {
    "_Bool": BOOL,
    "signed char": Arithmetic(False, 8),
    "float": FLOAT,
    "double": DOUBLE,
    "long double": LONG_DOUBLE,
} | {
    sign + name: Arithmetic(False, bits, bool(sign))
    for sign in ("", "unsigned ")
    for name, bits in (("char", 8), ("short", 16), ("int", 32), ("long", 64), ("long long", 64))
}
_TYPES = _BUILTINS | {name: _BUILTINS[builtin] for name, builtin in stubs.INTEGER_TYPES.items()}

_INTEGER = re.compile(r"(0x[0-9a-f]{1,64}|0b[01]{1,64}|0[0-7]{0,64}|[1-9][0-9]{0,64})([ul]*)")
_ESCAPES = dict(zip("abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?", strict=True))


@dataclass(slots=True)
class Scope:
    """The names that a header has declared so far."""

    type_names: set[str] = field(default_factory=lambda: set(stubs.FOREIGN_TYPES))
    numeric_types: dict[str, Arithmetic] = field(default_factory=_TYPES.copy)
    enumerators: dict[str, int] = field(default_factory=dict)


def evaluate(node: Node | None, scope: Scope) -> int | float:
    value: int | float = _Evaluator(scope, INT).run(node).value
    return value


def evaluate_condition(node: Node | None) -> bool:
    """The truth of an `#if`, where every integer has 64 bits."""
    return bool(_Evaluator(Scope(), LONG).run(node).value)


def integer_type(values: list[int], candidates: tuple[Arithmetic, ...]) -> Arithmetic:
    """The first of `candidates` that holds all of `values`."""
    for candidate in candidates:
        if all(_wrap(value, candidate) == value for value in values):
            return candidate
    raise NotConstantError("a number does not fit in 64 bits")


@dataclass(frozen=True, slots=True)
class _Evaluator:
    scope: Scope
    int_type: Arithmetic
    # False in a branch that is not taken. Its type counts, but it may divide by zero.
    live: bool = True

    def run(self, node: Node | None) -> Number:
        try:
            return self._visit(node)
        except RecursionError as error:
            raise NotConstantError("the expression nests too deeply") from error

    def _visit(self, node: Node | None) -> Number:
        match node:
            case c_ast.Constant(value=text):
                return self._literal(text)
            case c_ast.ID(name=name):
                if name not in self.scope.enumerators:
                    raise NotConstantError(f"{name} is not a known constant")
                value = self.scope.enumerators[name]
                return Number(value, integer_type([value], (INT, UNSIGNED, UNSIGNED_LONG, LONG)))
            case c_ast.UnaryOp(op="sizeof", expr=c_ast.Typename(type=c_ast.PtrDecl())):
                return Number(8, UNSIGNED_LONG)
            case c_ast.UnaryOp(op="sizeof", expr=c_ast.Typename() as name):
                return Number(max(self._type(name).bits // 8, 1), UNSIGNED_LONG)
            case c_ast.UnaryOp(op="+" | "-" | "~" | "!" as op, expr=operand):
                return self._unary(op, self._promoted(operand))
            case c_ast.Cast(to_type=name, expr=operand):
                return self._convert(self._visit(operand).value, self._type(name))
            case c_ast.BinaryOp(op="&&" | "||" as op, left=left, right=right):
                decided = bool(self._visit(left).value) == (op == "||")
                second = bool(self._branch(not decided)._visit(right).value)
                return Number(int(op == "||" if decided else second), self.int_type)
            case c_ast.BinaryOp(op=op, left=left, right=right):
                return self._binary(op, self._promoted(left), self._promoted(right))
            case c_ast.TernaryOp(cond=condition, iftrue=if_true, iffalse=if_false):
                taken = bool(self._visit(condition).value)
                yes = self._branch(taken)._promoted(if_true)
                no = self._branch(not taken)._promoted(if_false)
                return self._convert((yes if taken else no).value, max(yes.type, no.type))
        raise NotConstantError("it is not a numeric constant")

    def _branch(self, taken: bool) -> "_Evaluator":
        return _Evaluator(self.scope, self.int_type, self.live and taken)

    def _promoted(self, node: Node) -> Number:
        number = self._visit(node)
        return Number(number.value, max(number.type, self.int_type))

    def _type(self, name: Node) -> Arithmetic:
        match name.type:
            case c_ast.TypeDecl(type=c_ast.IdentifierType(names=words)):
                spelling = spell_type(words)
            case c_ast.TypeDecl(type=c_ast.Enum(name=tag)):
                spelling = f"enum {tag}"
            case _:
                spelling = ""
        if spelling not in self.scope.numeric_types:
            raise NotConstantError("it uses a type that is not a number")
        return self.scope.numeric_types[spelling]

    def _literal(self, text: str) -> Number:
        if text.endswith(("'", '"')):
            return Number(_character(text), self.int_type)
        text = text.lower()
        if integer := _INTEGER.fullmatch(text):
            digits, suffix = integer.groups()
            value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
            candidates = tuple(
                each
                for each in (INT, UNSIGNED, LONG, UNSIGNED_LONG)
                if each.bits >= (64 if "l" in suffix else self.int_type.bits)
                and (each.unsigned if "u" in suffix else each != UNSIGNED or digits[0] == "0")
            )
            return Number(value, integer_type([value], candidates))
        kind = {"f": FLOAT, "l": LONG_DOUBLE}.get(text[-1], DOUBLE)
        digits = text if kind == DOUBLE else text[:-1]
        is_hex = text.startswith("0x")
        try:
            if not re.search("p" if is_hex else "[.e]", digits):
                raise ValueError(text)
            return self._convert(float.fromhex(digits) if is_hex else float(digits), kind)
        except (ValueError, OverflowError) as error:
            raise NotConstantError("a number is malformed or too large") from error

    def _unary(self, op: str, operand: Number) -> Number:
        if op == "!":
            return Number(int(not operand.value), self.int_type)
        if op == "~":
            _require_integer(op, operand.type)
            return self._convert(~operand.value, operand.type)
        return self._convert(-operand.value if op == "-" else operand.value, operand.type)

    def _binary(self, op: str, left: Number, right: Number) -> Number:
        kind = max(left.type, right.type)
        if op in ("<<", ">>"):
            _require_integer(op, kind)
            if not 0 <= right.value < left.type.bits:
                return self._undefined("a shift is out of range", left.type)
            shifted = left.value << right.value if op == "<<" else left.value >> right.value
            return self._convert(shifted, left.type)
        a, b = self._convert(left.value, kind).value, self._convert(right.value, kind).value
        if op in COMPARISONS:
            return Number(int(COMPARISONS[op](a, b)), self.int_type)
        if op in ARITHMETIC:
            return self._convert(ARITHMETIC[op](a, b), kind)
        if op != "/":
            _require_integer(op, kind)
        if op in BITWISE:
            return self._convert(BITWISE[op](a, b), kind)
        if b == 0:
            return self._undefined("it divides by zero", kind)
        if kind.floating:
            return self._convert(a / b, kind)
        return self._convert(INTEGER_DIVISION[op](a, b), kind)

    def _convert(self, value: int | float, kind: Arithmetic) -> Number:
        if kind == BOOL:
            return Number(int(value != 0), kind)
        if not kind.floating:
            wrapped = _wrap(int(value), kind)
            if isinstance(value, float) and wrapped != int(value):
                return self._undefined("a number is out of range", kind)
            return Number(wrapped, kind)
        try:
            rounded = struct.unpack("f", struct.pack("f", value))[0] if kind == FLOAT else value
        except OverflowError:
            rounded = math.inf
        if not math.isfinite(rounded):
            return self._undefined("a number is out of range", kind)
        return Number(float(rounded), kind)

    def _undefined(self, why: str, kind: Arithmetic) -> Number:
        if self.live:
            raise NotConstantError(why)
        return Number(0, kind)


def _wrap(value: int, kind: Arithmetic) -> int:
    lowest = 0 if kind.unsigned else -(1 << kind.bits - 1)
    return (value - lowest) % (1 << kind.bits) + lowest


def _require_integer(op: str, kind: Arithmetic) -> None:
    if kind.floating:
        raise NotConstantError(f"{op} needs integers")


def _character(text: str) -> int:
    body = text[1:-1] if text.startswith("'") else ""
    if len(body) == 1 and body.isascii():
        return ord(body)
    if len(body) == 2 and body[0] == "\\" and body[1] in _ESCAPES:
        return _ESCAPES[body[1]]
    if code := re.fullmatch(r"\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3}))", body):
        return _wrap(int(code[1], 16) if code[1] else int(code[2], 8), _BUILTINS["char"])
    raise NotConstantError("it is not a numeric constant")
