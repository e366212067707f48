"""Works out a generated module's imports from the names that its code uses."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from .layout import WIDTH

PLACEHOLDER = "\0imports\0"

_STANDARD = {
    "collections.abc": ("Callable", "Sequence"),
    "dataclasses": ("dataclass",),
    "typing": ("Any", "ClassVar", "NamedTuple", "Never"),
}
_STRINGS = re.compile(r'"""(?:[^\\"]++|\\.|"(?!""))*+"""|"[^"\n]*"|#[^\n]*', re.DOTALL)
_NAMES = re.compile(r"(?<![\w.])[A-Za-z_]\w*")


def names_in(code: str) -> set[str]:
    return set(_NAMES.findall(_STRINGS.sub("", code)))


def add_imports(code: str, offered: Mapping[str, Iterable[str]]) -> str:
    """Replace the placeholder with imports of those offered names that `code` uses."""
    used = names_in(code)
    groups = [
        "from __future__ import annotations" if "def " in code else "",
        _statements(_STANDARD, used),
        _statements(offered, used),
    ]
    return code.replace(PLACEHOLDER, "\n\n".join(filter(None, groups)))


def _statements(offered: Mapping[str, Iterable[str]], used: set[str]) -> str:
    lines = []
    for module, names in sorted(offered.items(), key=lambda item: _module_order(item[0])):
        if wanted := sorted(used.intersection(names), key=_isort_order):
            line = f"from {module} import {', '.join(wanted)}"
            if len(line) > WIDTH:
                line = "\n".join([f"from {module} import (", *(f"    {n}," for n in wanted), ")"])
            lines.append(line)
    return "\n".join(lines)


def _module_order(module: str) -> tuple[int, str]:
    """The furthest package first."""
    name = module.lstrip(".")
    return len(name) - len(module), name


def _isort_order(name: str) -> tuple[int, str]:
    return 0 if name.isupper() else 1 if name[0].isupper() else 2, name.lower()
