"""Evaluates an expanded condition for every release, where some values may be unknown."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from ..._model.operators import ARITHMETIC, BITWISE, COMPARISONS, INTEGER_DIVISION
from ..catalogue import EVERY, Releases, catalogue
from ..reading.branches import HAS, UNDECIDED, UNRELATED

BY_VERSION = "@"  # before a number: it is what it is because of the release


@dataclass(frozen=True, slots=True)
class Verdict:
    """A condition over the releases. In those that are neither `true` nor `false`, it is open."""

    true: Releases = 0
    false: Releases = 0
    # Where it is open, and the version has a say against the `if` arm, or against the `else` arm.
    doubt_if: Releases = 0
    doubt_else: Releases = 0
    is_versioned: bool = False


NOT_EVALUATED = Verdict(doubt_if=EVERY, doubt_else=EVERY, is_versioned=True)


class _Known(NamedTuple):
    number: int
    is_unsigned: bool = False
    is_versioned: bool = False


class _Open(NamedTuple):
    doubt_if: bool
    doubt_else: bool


_Value = _Known | _Open
_Expression = Callable[[int], _Value]  # takes the index of a release

_LEVELS = ("||", "&&", "not", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {mark: level for level, marks in enumerate(_LEVELS, 1) for mark in marks.split()}
_NOT = _PRECEDENCE.pop("not")  # Python's, which binds less tightly than `!`
_OPERATIONS = ARITHMETIC | BITWISE | INTEGER_DIVISION
_INTEGER = re.compile(r"(0x[0-9a-f]{1,16}|0b[01]{1,64}|0[0-7]{0,22}|[1-9][0-9]{0,19})([ul]*)")


@lru_cache(maxsize=4096)
def evaluate(tokens: tuple[str, ...]) -> Verdict:
    known = catalogue()
    varies = any(token in known.having_macro or token[0] == HAS for token in tokens)
    is_versioned = varies or any(each == UNDECIDED or each[0] == BY_VERSION for each in tokens)
    true = false = doubt_if = doubt_else = 0
    try:
        expression = _Parser(tokens).whole()
        for index in range(len(known.apis) if varies else 1):
            value, releases = expression(index), 1 << index if varies else EVERY
            if isinstance(value, _Open):
                doubt_if |= releases * value.doubt_if
                doubt_else |= releases * value.doubt_else
            elif value.number:
                true |= releases
            else:
                false |= releases
    except (SyntaxError, RecursionError):
        return NOT_EVALUATED if is_versioned else Verdict()
    return Verdict(true, false, doubt_if, doubt_else, is_versioned)


class _Parser:
    def __init__(self, tokens: tuple[str, ...]) -> None:
        self._left = ["", *reversed(tokens)]

    def whole(self) -> _Expression:
        expression = self._conditional()
        self._expect("")
        return expression

    def _expect(self, token: str) -> None:
        if self._left.pop() != token:
            raise SyntaxError

    def _conditional(self) -> _Expression:
        test = self._binary(1)
        if self._left[-1] != "?:":
            return test
        self._left.pop()
        yes = self._conditional()
        self._expect(":")
        no = self._conditional()
        return lambda index: _choose(test(index), yes(index), no(index))

    def _binary(self, lowest: int) -> _Expression:
        left = self._operand()
        while (level := _PRECEDENCE.get(self._left[-1], 0)) >= lowest:
            left = _combined(self._left.pop(), left, self._binary(level + 1))
        return left

    def _operand(self) -> _Expression:
        token = self._left.pop()
        if token == "(":
            inner = self._conditional()
            self._expect(")")
            return inner
        if token in ("!", "not", "-", "+", "~"):
            operand = self._binary(_NOT) if token == "not" else self._operand()
            return lambda index: _unary(token, operand(index))
        known = catalogue()
        if token.startswith(HAS):
            having = known.having.get(token[1:], 0)
            return lambda index: _Known(having >> index & 1, is_versioned=True)
        if token in known.having_macro:
            return _values_of(token).__getitem__
        value = _literal(token)
        return lambda _: value


@cache
def _values_of(macro: str) -> tuple[_Known, ...]:
    return tuple(_Known(each.get(macro, 0), is_versioned=True) for each in catalogue().macro_values)


@cache
def _truth(holds: bool, is_versioned: bool) -> _Known:
    """Shared, since each comparison is made once for every release."""
    return _Known(int(holds), is_versioned=is_versioned)


def _combined(mark: str, left: _Expression, right: _Expression) -> _Expression:
    return lambda index: _binary(mark, left(index), right(index))


def _literal(token: str) -> _Value:
    if token in (UNRELATED, UNDECIDED):
        return _Open(token == UNDECIDED, token == UNDECIDED)
    found = _INTEGER.fullmatch(re.sub("[@'_]", "", token).lower())
    if not found:
        raise SyntaxError
    digits, suffix = found.groups()
    number = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
    return _wrapped(number, "u" in suffix or number >= 2**63, token[0] == BY_VERSION)


def _wrapped(number: int, is_unsigned: bool, is_versioned: bool) -> _Known:
    lowest = 0 if is_unsigned else -(2**63)
    return _Known((number - lowest) % 2**64 + lowest, is_unsigned, is_versioned)


def _unknown(*operands: _Value) -> _Open:
    doubt = any(each.is_versioned if isinstance(each, _Known) else any(each) for each in operands)
    return _Open(doubt, doubt)


def _unary(mark: str, value: _Value) -> _Value:
    if mark in ("!", "not"):
        if isinstance(value, _Open):
            return _Open(value.doubt_else, value.doubt_if)
        return _Known(int(not value.number), is_versioned=value.is_versioned)
    if isinstance(value, _Open):
        return _unknown(value)
    number = {"-": -value.number, "~": ~value.number}.get(mark, value.number)
    return _wrapped(number, value.is_unsigned, value.is_versioned)


def _both(left: _Value, right: _Value) -> _Value:
    for each in (left, right):
        if isinstance(each, _Known) and not each.number:
            return _Known(0, is_versioned=each.is_versioned)
    if isinstance(left, _Known) and isinstance(right, _Known):
        return _Known(1, is_versioned=left.is_versioned or right.is_versioned)
    # A version test that passes shields the `else` arm, and leaves the `if` arm as exposed as ever.
    a, b = (each if isinstance(each, _Open) else _Open(False, each[2]) for each in (left, right))
    return _Open(a.doubt_if or b.doubt_if, a.doubt_else or b.doubt_else)


def _binary(mark: str, left: _Value, right: _Value) -> _Value:
    if mark == "&&":
        return _both(left, right)
    if mark == "||":
        return _unary("!", _both(_unary("!", left), _unary("!", right)))
    if isinstance(left, _Open) or isinstance(right, _Open):
        return _unknown(left, right)
    is_versioned = left.is_versioned or right.is_versioned
    if mark in ("<<", ">>"):
        if not 0 <= right.number < 64:
            return _unknown(left, right)
        shifted = left.number << right.number if mark == "<<" else left.number >> right.number
        return _wrapped(shifted, left.is_unsigned, is_versioned)
    is_unsigned = left.is_unsigned or right.is_unsigned
    a, b = (left.number % 2**64, right.number % 2**64) if is_unsigned else (left[0], right[0])
    if mark in COMPARISONS:
        return _truth(COMPARISONS[mark](a, b), is_versioned)
    if mark in "/%" and not b:
        return _unknown(left, right)
    return _wrapped(_OPERATIONS[mark](a, b), is_unsigned, is_versioned)


def _choose(test: _Value, yes: _Value, no: _Value) -> _Value:
    if isinstance(test, _Open):
        return _unknown(test, yes, no)
    taken, other = (yes, no) if test.number else (no, yes)
    if isinstance(taken, _Open):
        return _unknown(test, taken)
    is_unsigned = taken.is_unsigned or (isinstance(other, _Known) and other.is_unsigned)
    return _wrapped(taken.number, is_unsigned, test.is_versioned or taken.is_versioned)
