"""The bound model: every decision about one major's Python API, ready for the templates."""

from __future__ import annotations

from dataclasses import dataclass

from .._errors import Location
from .._model import Api, Version


@dataclass(frozen=True, slots=True)
class Call:
    """A Python call that the renderer may break over lines: `{prefix}{callee}(...)`."""

    callee: str
    arguments: tuple[str, ...]
    prefix: str = ""


Statement = str | Call


@dataclass(frozen=True, slots=True)
class Variable:
    """A parameter, result field or struct field, with Python text for its type and default."""

    name: str
    annotation: str
    default: str | None = None

    def __str__(self) -> str:
        return f"{self.name}: {self.annotation}" + (f" = {self.default}" if self.default else "")


@dataclass(frozen=True, slots=True)
class Constant:
    name: str
    c_name: str
    value: str


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    c_name: str
    alias: str  # in the package: the C name, where Python allows that
    value: int
    deprecated: bool = False


@dataclass(frozen=True, slots=True)
class BoundEnum:
    name: str
    c_name: str  # empty for flags, which C spells as macros
    members: tuple[Member, ...]
    retired: tuple[Member, ...] = ()  # dropped from the headers, but promised by the name lock


@dataclass(frozen=True, slots=True)
class BoundField:
    variable: Variable
    c_name: str
    from_c: str  # reads the cffi struct `c`
    to_c: str  # reads `self`
    views: tuple[tuple[str, str], ...] = ()  # a union's (property, enum class) pairs


@dataclass(frozen=True, slots=True)
class BoundStruct:
    name: str
    c_name: str
    fields: tuple[BoundField, ...]


@dataclass(frozen=True, slots=True)
class LabelTable:
    """For each label, what the `void *` beside it holds."""

    name: str
    kinds: tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class BoundFunction:
    name: str
    c_name: str
    c_declaration: str
    c_parameters: tuple[str, ...]
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    result_class: str | None  # the named tuple, where there are several outputs
    body: tuple[Statement, ...]
    notes: tuple[str, ...] = ()
    deprecation: str | None = None
    tables: tuple[LabelTable, ...] = ()

    @property
    def returns(self) -> str:
        return self.result_class or (self.outputs[0].annotation if self.outputs else "None")


@dataclass(frozen=True, slots=True, kw_only=True)
class BoundHandle:
    name: str
    c_name: str
    is_backend: bool
    create: BoundFunction | None
    creates_many: bool
    destroy: str | None
    destroy_takes_array: bool
    getter: str | None
    methods: tuple[tuple[str, str], ...]  # (method, function)


@dataclass(frozen=True, slots=True, kw_only=True)
class BoundAttribute:
    name: str
    c_name: str
    annotation: str  # of what getting returns
    accepts: str | None  # None where it cannot be set
    arguments: tuple[str, ...]  # of the runtime's `Attribute`


@dataclass(frozen=True, slots=True, kw_only=True)
class BackendClass:
    name: str
    c_name: str
    alias: str  # of its descriptor type, in the package
    is_operation: bool
    needs: str | None
    needs_one_of: tuple[str, ...]
    attributes: tuple[BoundAttribute, ...]
    untyped: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class BoundBackend:
    classes: tuple[BackendClass, ...]
    element_types: tuple[tuple[str, str], ...]  # (attribute type, class of its elements)
    typed: tuple[str, ...]
    untyped: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Difference:
    """The releases of this major in which a symbol is not what the bindings expect."""

    first: Version
    until: Version | None
    how: str | None  # None where it is missing


@dataclass(frozen=True, slots=True, kw_only=True)
class Gap:
    """A declaration with no wrapper."""

    c_name: str
    location: Location | None
    reason: str
    section: str = "functions"
    proposals: tuple[tuple[str, str], ...] = ()  # (parameter, overlay text)


@dataclass(frozen=True, slots=True, kw_only=True)
class Bindings:
    api: Api  # with CUDA's enum, and with what the name lock keeps alive
    declared: Api  # as the headers have it
    enums: tuple[BoundEnum, ...]
    flags: tuple[BoundEnum, ...]
    constants: tuple[Constant, ...]
    structs: tuple[BoundStruct, ...]
    handles: tuple[BoundHandle, ...]
    functions: tuple[BoundFunction, ...]
    backend: BoundBackend | None
    differences: tuple[tuple[str, tuple[Difference, ...]], ...]
    gaps: tuple[Gap, ...]
    inferred: tuple[str, ...]  # pointers of new functions that a rule classified
    unprefixed_enums: tuple[str, ...]
