"""Gives exported functions their public module, and fills in what docstrings share."""

from __future__ import annotations

import inspect
import re
import sys
import textwrap
from functools import reduce
from itertools import takewhile
from typing import Any

_PACKAGE = __name__.partition(".")[0]
_REFERENCE = re.compile(r"^( ++)([\w*, ]++): As in (?:every operation|`([\w.]+)`)\.$", re.MULTILINE)


def publish(module: str) -> None:
    """For all in the module's `__all__`, so that no pickled function names a private module."""
    exports = vars(sys.modules[module])
    for value in (exports[name] for name in exports["__all__"]):
        methods = vars(value).values() if inspect.isclass(value) else ()
        for each in (value, *filter(inspect.isfunction, methods)):
            if each.__module__.partition(".")[0] == _PACKAGE:
                each.__doc__ = each.__doc__ and expanded(each.__doc__)
                if inspect.isfunction(each):
                    each.__module__ = module


def expanded(docstring: str) -> str:
    """With each line like "a, b: As in `conv`." replaced by what `conv` says of a and of b.

    "As in every operation." refers to the package's own docstring. So a shared argument is
    described once, and `help` and the reference still show it wherever it is taken.
    """

    def entries(match: re.Match[str]) -> str:
        indent, names, path = match.groups()
        owner: Any = reduce(getattr, path.split(".") if path else [], sys.modules[_PACKAGE])
        text = expanded(owner.__doc__)
        return "\n".join(textwrap.indent(_entry(text, name), indent) for name in names.split(", "))

    return _REFERENCE.sub(entries, docstring) if ": As in " in docstring else docstring


def _entry(docstring: str, name: str) -> str:
    """An argument's line, and the further indented lines after it."""
    start = docstring.index(f"    {name}: ")
    first, *rest = docstring[docstring.rindex("\n", 0, start) + 1 :].split("\n")
    depth = len(first) - len(first.lstrip())
    more = takewhile(lambda line: line.startswith(" " * (depth + 1)), rest)
    return "\n".join(line[depth:] for line in (first, *more))
