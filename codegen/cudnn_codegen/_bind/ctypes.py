"""What a C type name means, once typedefs are followed."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass, replace

from .._model import Api, Callback, CType, Enum, Enumerator, Handle, Record, Signature

STATUS = "cudnnStatus_t"
BACKEND_HANDLE = "cudnnBackendDescriptor_t"
# What the backend's runtime cannot do without.
BACKEND_TYPES = (
    *("cudnnHandle_t", BACKEND_HANDLE, "cudnnBackendDescriptorType_t"),
    *("cudnnBackendAttributeName_t", "cudnnBackendAttributeType_t"),
)
CUDA_OBJECTS = {"cudaStream_t": "struct CUstream_st", "cudaGraph_t": "struct CUgraph_st"}
LIBRARY_PROPERTY = Enum(
    name="libraryPropertyType",
    enumerators=tuple(
        Enumerator(name=name, value=value)
        for value, name in enumerate(("MAJOR_VERSION", "MINOR_VERSION", "PATCH_LEVEL"))
    ),
)

_INTEGER = re.compile(
    r"(?:(?:un)?signed|char|short|int|long)(?: (?:char|short|int|long))*"
    r"|u?int(?:8|16|32|64|ptr|max)_t|s?size_t|ptrdiff_t|_Bool|bool"
)


class Kind(enum.Enum):
    INTEGER = enum.auto()
    REAL = enum.auto()
    VOID = enum.auto()
    ENUM = enum.auto()
    RECORD = enum.auto()
    HANDLE = enum.auto()
    CUDA_OBJECT = enum.auto()
    CALLBACK = enum.auto()
    OPAQUE = enum.auto()  # nothing says what it holds


NUMBERS = (Kind.INTEGER, Kind.REAL)


@dataclass(frozen=True, slots=True)
class Resolved:
    kind: Kind
    name: str  # of the type that the typedefs lead to
    depth: int
    const: bool

    @property
    def is_number(self) -> bool:
        return self.kind in NUMBERS


class Types:
    def __init__(self, api: Api) -> None:
        self.enums = {each.name: each for each in api.enums if each.name}
        self.records: dict[str, Record] = {each.name: each for each in api.records}
        self.handles: dict[str, Handle] = {each.name: each for each in api.handles}
        self.callbacks: dict[str, Callback] = {each.name: each for each in api.callbacks}
        self.typedefs = {each.name: each.type for each in api.typedefs}
        self._by_tag = {f"enum {each.tag}": each.name for each in api.enums if each.tag} | {
            f"{'union' if each.is_union else 'struct'} {each.tag}": each.name
            for each in api.records
            if each.tag
        }
        self._resolved: dict[tuple[str, int, bool], Resolved] = {}

    def resolve(self, c_type: CType) -> Resolved:
        key = (c_type.name, c_type.depth, c_type.const)
        if key not in self._resolved:
            self._resolved[key] = self._follow(c_type)
        return self._resolved[key]

    def _follow(self, c_type: CType) -> Resolved:
        depth, const, seen = c_type.depth, c_type.const, set()
        while c_type.name in self.typedefs and c_type.name not in seen:
            seen.add(c_type.name)
            c_type = self.typedefs[c_type.name]
            depth, const = depth + c_type.depth, const or c_type.const
        name = self._by_tag.get(c_type.name, c_type.name)
        return Resolved(self._kind(name), name, depth, const)

    def is_number(self, name: str) -> bool:
        return self._kind(name) in NUMBERS

    def as_integer(self, c_type: CType) -> CType | None:
        """`int`, for a struct that is only a union of enums.

        libffi passes no union by value, and every ABI that cuDNN has passes such a struct as it
        passes an int.
        """
        resolved = self.resolve(c_type)
        if resolved.kind is Kind.RECORD and resolved.depth == 0:
            fields = self.records[resolved.name].fields
            if len(fields) == 1 and self.is_enum_union(fields[0].type):
                return CType("int")
        return None

    def callable_signature(self, signature: Signature) -> Signature:
        """The signature as cffi can call it."""
        parameters = tuple(
            replace(each, type=self.as_integer(each.type) or each.type)
            for each in signature.parameters
        )
        return replace(signature, parameters=parameters)

    def is_enum_union(self, c_type: CType) -> bool:
        union = c_type.inline
        if not isinstance(union, Record) or not union.is_union or c_type.depth:
            return False
        members = [self.resolve(each.type) for each in union.fields]
        return bool(members) and all(m.kind is Kind.ENUM and not m.depth for m in members)

    def _kind(self, name: str) -> Kind:
        for kind, declared in (
            (Kind.ENUM, self.enums),
            (Kind.RECORD, self.records),
            (Kind.HANDLE, self.handles),
            (Kind.CALLBACK, self.callbacks),
            (Kind.CUDA_OBJECT, CUDA_OBJECTS),
            (Kind.REAL, ("float", "double", "long double")),
            (Kind.VOID, ("void",)),
        ):
            if name in declared:
                return kind
        return Kind.INTEGER if _INTEGER.fullmatch(name) else Kind.OPAQUE
