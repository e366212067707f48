"""Reads back what `CType.declare` writes, for a type that has a name."""

import re
from functools import lru_cache

from .api import CType, Parameter
from .names import BUILTIN_TYPES, is_identifier, is_type_name

_BUILTIN = "|".join(sorted(BUILTIN_TYPES, key=len, reverse=True))
_DECLARATION = re.compile(
    rf"(const )?((?:{_BUILTIN})\b|(?:(?:struct|union|enum) )?\w++)"
    r" ?(\*{0,32})(\w*+)((?:\[\d{0,20}\]){0,32})",
    re.ASCII,
)


@lru_cache(maxsize=4096)
def read_declaration(text: str) -> Parameter | None:
    """The name and type in `const int *dims[3]`. The name may be left out. None if malformed."""
    match = _DECLARATION.fullmatch(text)
    if not match:
        return None
    const, base, stars, name, sizes = match.groups()
    if not is_type_name(base) or (name and not is_identifier(name)):
        return None
    array = tuple(int(size[1:]) if size[1:] else None for size in sizes.split("]")[:-1])
    return Parameter(name, CType(base, bool(const), len(stars), array))
