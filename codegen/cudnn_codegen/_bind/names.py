"""How C names are spelled in Python."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Mapping

_WORD = re.compile(r"(?<=_)v\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+d(?![a-z])|\d+")
# Generated code uses these, so no parameter or function may hide them.
_RESERVED = frozenset(
    {"bool", "bytes", "cls", "float", "int", "len", "list", "object", "range", "self", "str"}
    | {"property", "sum", "tuple"}
)


def usable(name: str) -> str:
    """`name`, made legal as a public Python name."""
    name = name.lstrip("_") or "value"
    if name[0].isdigit():
        name = f"n{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in _RESERVED else name


def class_name(c_name: str) -> str:
    """`cudnnRNNMode_t` is `RNNMode`."""
    stem = c_name.split()[-1].removeprefix("cudnn").removesuffix("_t").lstrip("_")
    return usable(stem[:1].upper() + stem[1:])


def member_name(c_name: str, prefixes: Iterable[str]) -> str:
    """The C name less its longest prefix, whose last word stays in front of a digit."""
    fitting = [p for p in (*prefixes, "CUDNN_", "") if c_name.startswith(p) and c_name != p]
    prefix = max(fitting, key=len)
    rest = c_name[len(prefix) :]
    if rest[0].isdigit():
        rest = f"{prefix.rstrip('_').rpartition('_')[2]}_{rest}"
    # Lower-case names belong to `int` and `Enum`.
    return usable(rest if not rest.islower() else rest.upper())


class Speller:
    """Snake case, mended by the overlay's `words`."""

    def __init__(self, words: Mapping[str, str]) -> None:
        self._words = words

    def snake(self, c_name: str) -> str:
        name = f"_{'_'.join(_WORD.findall(c_name)).lower()}_"
        for wrong, right in self._words.items():
            name = name.replace(f"_{wrong}_", f"_{right}_")
        return usable(name[1:-1])

    def function(self, c_name: str) -> str:
        return self.snake(c_name.removeprefix("cudnn"))


class Namespace:
    """Hands out each name once. Ask for the oldest symbols first, and none is ever renamed."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    def __contains__(self, name: str) -> bool:
        return name in self._taken

    def claim(self, name: str, fallback: str | None = None) -> str:
        if name in self._taken and fallback:
            name = usable(fallback)
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name
