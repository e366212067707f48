"""Compares the functions and structs of releases as a compiled program sees them."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from .._model import Api, CType, Record, Signature
from .ctypes import Kind, Types

_SAME_TYPES = {"int32_t": "int", "uint32_t": "unsigned int"}


class Abi:
    """The binary interface of one release, with names and spellings left out."""

    def __init__(self, api: Api, layouts: dict[Hashable, int]) -> None:
        """Releases that share `layouts` give equal layouts one number, however deep they nest."""
        self.types = Types(api)
        self.functions = {each.name: each.signature for each in api.functions}
        self.values = {each.name: each.value for enum in api.enums for each in enum.enumerators}
        self.layouts: dict[str, int] = {}
        for record in api.records:  # C defines a struct before any that holds it
            self.layouts[record.name] = layouts.setdefault(self._fields(record), len(layouts))

    @cached_property
    def structs_taken(self) -> dict[str, set[str]]:
        return {name: self._structs_in(each) for name, each in self.functions.items()}

    def signature(self, signature: Signature) -> Hashable:
        types = (signature.result, *(each.type for each in signature.parameters))
        return tuple(self.type(each) for each in types)

    def _structs_in(self, signature: Signature) -> set[str]:
        seen: set[str] = set()
        pending = list(signature.parameters)
        while pending:
            name = self.types.resolve(pending.pop().type).name
            if name not in seen and name in self.types.callbacks:
                pending += self.types.callbacks[name].signature.parameters
            seen.add(name)
        return seen & self.layouts.keys()

    def type(self, c_type: CType) -> tuple[str, int]:
        kind = self.types.resolve(c_type)
        return _SAME_TYPES.get(kind.name, kind.name), kind.depth

    def _fields(self, record: Record) -> Hashable:
        return record.is_union, tuple(
            (self._member(each.type), each.type.array, each.bits) for each in record.fields
        )

    def _member(self, c_type: CType) -> Hashable:
        if isinstance(c_type.inline, Record):
            return self._fields(c_type.inline)
        kind = self.types.resolve(c_type)
        by_value = kind.kind is Kind.RECORD and not c_type.pointers
        return self.layouts.get(kind.name) if by_value else self.type(c_type)
