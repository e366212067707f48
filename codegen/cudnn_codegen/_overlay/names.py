"""The names by which overlays address things, and those that they may give."""

from __future__ import annotations

import keyword
import re

from .._model import Signature

RESULT = "return"  # stands for the C result, under `parameters`; C allows it as no other name
_WORD = re.compile(r"(?<=_)v\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+d(?![a-z])|\d+")
# Generated code uses these, so nothing that it defines may hide them.
_RESERVED = frozenset(
    {"bool", "bytes", "classmethod", "cls", "ffi", "float", "getattr", "globals", "int", "len"}
    | {"list", "object", "property", "range", "self", "str", "sum", "tuple"}
    | {"AttributeError", "ClassVar", "mro"}  # a dataclass takes `type.mro` for a default
)


def is_reserved(name: str) -> bool:
    return keyword.iskeyword(name) or name in _RESERVED


def words_of(c_name: str) -> str:
    """`workSpace` is `_work_space_`, the form in which `words` entries are looked for."""
    return f"_{'_'.join(_WORD.findall(c_name)).lower()}_"


def parameter_keys(signature: Signature) -> list[str]:
    """Each parameter's name, or `arg` and its position where it has none of its own."""
    keys: list[str] = []
    named = {each.name for each in signature.parameters}
    for index, each in enumerate(signature.parameters):
        key = each.name
        if not key or key in keys:
            key = f"arg{index}"
            while key in named:
                key += "_"
        keys.append(key)
    return keys
