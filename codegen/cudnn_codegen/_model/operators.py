"""C's binary operators on Python numbers. The caller wraps each result to its type."""

import operator
from collections.abc import Callable
from typing import Any

Operation = Callable[[Any, Any], Any]


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)  # C rounds towards zero


COMPARISONS: dict[str, Operation] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
ARITHMETIC: dict[str, Operation] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
BITWISE: dict[str, Operation] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
INTEGER_DIVISION: dict[str, Operation] = {"/": _quotient, "%": lambda a, b: a - _quotient(a, b) * b}
