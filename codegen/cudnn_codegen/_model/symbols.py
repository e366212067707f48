"""A release's declarations as one table by C name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .api import Api, Declaration, Enum, Header, Record
from .headers import plain_name, versioned_name


@dataclass(frozen=True, slots=True, kw_only=True)
class Tag(Declaration):
    """Such as `struct cudnnContext`. Code spells one to declare a handle without the headers."""

    owner: Declaration  # the typedef that introduces it


class Symbol(NamedTuple):
    kind: str  # function, enum, enumerator, struct, typedef, macro, tag or header
    declaration: Declaration
    enum: Enum | None = None  # that an enumerator belongs to

    @property
    def deprecated(self) -> bool:
        return self.declaration.deprecated

    @property
    def is_versioned_header(self) -> bool:
        name = self.declaration.name
        return self.kind == "header" and plain_name(name) != name


# By identity, since hashing a model walks all of it. Holding the model keeps its id unique.
_TABLES: dict[int, tuple[Api, Mapping[str, Symbol]]] = {}


def symbols_of(api: Api) -> Mapping[str, Symbol]:
    """Handles and callbacks count as typedefs, and unions as structs.

    A tag goes by its keyword and name, as in `struct cudnnContext`. A header is there under both
    names that code can include it by: `cudnn_ops.h` and `cudnn_ops_v9.h`.
    """
    if id(api) not in _TABLES:
        major = api.version.major
        versioned = (Header(name=versioned_name(each.name, major)) for each in api.headers)
        # Later kinds win: a declaration over a macro of its name, a bare struct over its tag.
        kinds: dict[str, tuple[Declaration, ...]] = {
            "header": (*api.headers, *versioned),
            "tag": tuple(tags_of(api).values()),
            "macro": api.macros,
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


def tags_of(api: Api) -> dict[str, Tag]:
    """They follow from the declarations, so a model of any format knows them."""
    tags: dict[str, Tag] = {}
    for name, owner in _tagged(api):
        if name not in tags:
            tags[name] = Tag(name=name, owner=owner, location=owner.location)
    return tags


def _tagged(api: Api) -> Iterator[tuple[str, Declaration]]:
    """A tag inside a struct is left out, since C++ scopes it to that struct."""
    bodies: tuple[Record | Enum, ...] = (*api.records, *api.enums)
    for body in bodies:
        if body.tag:
            keyword = "enum" if isinstance(body, Enum) else "union" if body.is_union else "struct"
            yield f"{keyword} {body.tag}", body
    opaque: list[tuple[str, Declaration]] = [(each.target, each) for each in api.handles]
    opaque += [(each.type.name, each) for each in api.typedefs]
    # A typedef can also name one of CUDA's structs.
    yield from (each for each in opaque if each[0].startswith(("struct cudnn", "union cudnn")))
