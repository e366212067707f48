"""A release's declarations as one table by C name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .api import Api, Declaration, Enum


class Symbol(NamedTuple):
    kind: str  # function, enum, enumerator, struct, typedef or macro
    declaration: Declaration
    enum: Enum | None = None  # that an enumerator belongs to

    @property
    def deprecated(self) -> bool:
        return self.declaration.deprecated


# By identity, since hashing a model walks all of it. Holding the model keeps its id unique.
_TABLES: dict[int, tuple[Api, Mapping[str, Symbol]]] = {}


def symbols_of(api: Api) -> Mapping[str, Symbol]:
    """Handles and callbacks count as typedefs, and unions as structs."""
    if id(api) not in _TABLES:
        kinds: dict[str, tuple[Declaration, ...]] = {
            "macro": api.macros,  # first, so that a declaration wins over a macro of its name
            "function": api.functions,
            "struct": api.records,
            "typedef": (*api.handles, *api.callbacks, *api.typedefs),
            "enum": tuple(each for each in api.enums if each.name),
        }
        table = {each.name: Symbol(kind, each) for kind, group in kinds.items() for each in group}
        for enum in api.enums:
            table |= {each.name: Symbol("enumerator", each, enum) for each in enum.enumerators}
        _TABLES[id(api)] = api, table
    return _TABLES[id(api)][1]
