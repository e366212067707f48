"""Widens a parameter's annotation to all that the runtime takes for it."""

from __future__ import annotations

import re

from .scope import Scope

PARAMETER_TYPES = ("HostArray", "Integer", "PlainInt")
_NAME = re.compile(r"[\w.]+")
_SEQUENCE_OF_NUMBERS = re.compile(r"Sequence(?=\[(Integer|float|[\w.]+ \| PlainInt)\b)")


def accepted(scope: Scope, annotation: str) -> str:
    """NumPy's integers and arrays pass too, and so does a plain int for an enum."""
    # An overlay may give one of these names to a class, which then keeps it.
    taken = {*scope.classes.values(), *scope.overlay.flags}.intersection(PARAMETER_TYPES)
    if taken or annotation.startswith("Callable"):
        return annotation

    def widened(name: re.Match[str]) -> str:
        if name[0].removeprefix("_enums.") in scope.enum_classes:
            return f"{name[0]} | PlainInt"
        return "Integer" if name[0] == "int" else name[0]

    return _SEQUENCE_OF_NUMBERS.sub("HostArray", _NAME.sub(widened, annotation))
