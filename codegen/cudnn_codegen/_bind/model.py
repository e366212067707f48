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


@dataclass(frozen=True, slots=True, kw_only=True)
class Docstring:
    """Plain text, not yet wrapped or escaped. Each pair is a name and what is said of it."""

    purpose: str = ""  # the overlays' `doc`; empty where they have none
    notes: tuple[str, ...] = ()
    args: tuple[tuple[str, str], ...] = ()
    attributes: tuple[tuple[str, str], ...] = ()
    returns: str = ""
    raises: tuple[tuple[str, str], ...] = ()
    in_c: str = ""


NO_DOC = Docstring()


@dataclass(frozen=True, slots=True)
class Variable:
    """A parameter, result field or struct field, with Python text for its type and default."""

    name: str
    annotation: str
    default: str | None = None
    about: str = ""  # for the docstring
    accepts: str | None = None  # of a parameter: the annotation with all else that it takes

    def __str__(self) -> str:
        default = f" = {self.default}" if self.default else ""
        return f"{self.name}: {self.accepts or self.annotation}{default}"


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
    doc: Docstring = NO_DOC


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
    doc: Docstring = NO_DOC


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
    doc: Docstring = NO_DOC
    result_doc: Docstring = NO_DOC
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
    doc: Docstring = NO_DOC

    @property
    def hidden(self) -> list[str]:
        """Its functions that a method of the same name would hide in the class body."""
        others = {method for method, function in self.methods if method != function}
        return sorted(others.intersection(function for _, function in self.methods))


@dataclass(frozen=True, slots=True, kw_only=True)
class BoundAttribute:
    name: str
    c_name: str
    annotation: str  # of what getting returns
    accepts: str | None  # None where it cannot be set
    keyword: str | None  # `accepts`, with all else that setting takes
    arguments: tuple[str, ...]  # of the runtime's `Attribute`
    about: str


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
    doc: Docstring = NO_DOC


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

    @property
    def purposes(self) -> dict[str, str]:
        """The `doc` of each function and class, or "", by C name. Flags go by their class."""
        classes = self.backend.classes if self.backend else ()
        groups = (self.functions, self.handles, self.structs, self.enums, self.flags, classes)
        return {each.c_name or each.name: each.doc.purpose for group in groups for each in group}
