"""What overlays can say. `syntax` checks the YAML, and docs/overlays.md describes it."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass, field, fields
from fnmatch import translate

from .._errors import Location
from .expression import Expression

FORMAT = 1


@dataclass(frozen=True, slots=True)
class Pattern:
    """Names, separated by spaces, in which `*` stands for any text."""

    alternatives: tuple[str, ...]
    where: Location
    _wildcards: re.Pattern[str] | None = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        wildcards = "|".join(translate(each) for each in self.alternatives if "*" in each)
        object.__setattr__(self, "_wildcards", re.compile(wildcards) if wildcards else None)

    def matches(self, name: str) -> bool:
        return name in self.alternatives or bool(self._wildcards and self._wildcards.match(name))


class Role(enum.StrEnum):
    """What a parameter is for."""

    VALUE = "value"
    COMPUTED = "computed"
    NULL = "null"
    DEVICE = "device"
    HOST = "host"
    ARRAY = "array"
    STRUCT = "struct"
    SCALE = "scale"
    ELEMENT = "element"
    LABELLED = "labelled"
    CALLBACK = "callback"
    CONTEXT = "context"
    GIVEN = "given"
    DESTROYED = "destroyed"
    OUT = "out"
    OUT_ARRAY = "out_array"
    OUT_TEXT = "out_text"
    OUT_ELEMENT = "out_element"
    OUT_LABELLED = "out_labelled"
    OUT_CONTEXT = "out_context"
    CREATED = "created"
    FILLED = "filled"
    BORROWED = "borrowed"
    ATTRIBUTE = "attribute"
    OUT_ATTRIBUTE = "out_attribute"


# The keys that each role takes besides `role` and `name`; those it must have come first.
ROLE_KEYS: dict[Role, tuple[tuple[str, ...], tuple[str, ...]]] = {
    Role.VALUE: ((), ("nullable", "retained_by", "flags", "default", "kind")),
    Role.COMPUTED: (("value",), ()),
    Role.DEVICE: ((), ("nullable", "retained_by", "written")),
    Role.HOST: (("length",), ("written",)),
    Role.ARRAY: ((), ("length", "at_least", "at_most", "nullable")),
    Role.SCALE: (("data_type",), ()),
    Role.ELEMENT: (("data_type",), ("nullable",)),
    Role.LABELLED: (("label", "cases"), ("retained_by",)),
    Role.GIVEN: (("copy",), ()),
    Role.DESTROYED: ((), ("length",)),
    Role.OUT: ((), ("flags",)),
    Role.OUT_ARRAY: (("capacity",), ("length", "probe")),
    Role.OUT_TEXT: (("capacity",), ()),
    Role.OUT_ELEMENT: (("data_type",), ()),
    Role.OUT_LABELLED: (("label", "cases"), ()),
    Role.CREATED: ((), ("capacity",)),
    Role.BORROWED: (("owner",), ("nullable",)),
    Role.ATTRIBUTE: (("length",), ()),
    Role.OUT_ATTRIBUTE: (("capacity", "length"), ()),
}


def keys_of(role: Role) -> frozenset[str]:
    required, optional = ROLE_KEYS.get(role, ((), ()))
    return frozenset({"role", "name", *required, *optional})


@dataclass(frozen=True, slots=True, kw_only=True)
class ParameterRule:
    """None means that the entry does not say."""

    where: Location | None = None
    role: Role | None = None
    name: str | None = None
    nullable: bool | None = None
    written: bool | None = None
    retained_by: str | None = None
    flags: str | None = None
    kind: str | None = None
    default: Expression | None = None
    value: Expression | None = None
    length: Expression | None = None
    at_least: Expression | None = None
    at_most: Expression | None = None
    capacity: Expression | None = None
    probe: bool | None = None
    data_type: Expression | None = None
    label: str | None = None
    cases: tuple[tuple[Pattern, str], ...] | None = None
    copy: str | None = None
    owner: str | None = None

    def stated(self) -> dict[str, object]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {k: value for k, value in values.items() if value is not None and k != "where"}

    def then(self, later: ParameterRule) -> ParameterRule:
        """A later entry adds to this one. A change of role starts afresh, but for the name."""
        kept = self.stated()
        if later.role not in (None, self.role):
            assert later.role
            keys = {"name"} if self.role else keys_of(later.role)
            kept = {key: value for key, value in kept.items() if key in keys}
        return ParameterRule(where=later.where, **kept | later.stated())  # type: ignore[arg-type]


@dataclass(frozen=True, slots=True, kw_only=True)
class FunctionRule:
    """Also the rule of a struct, whose fields stand for the parameters."""

    pattern: Pattern
    name: str | None = None
    method: str | None = None
    delegate: str | None = None
    needs: str | None = None
    parameters: tuple[tuple[Pattern, ParameterRule], ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class EnumRule:
    """Also the rule of a flags class, whose `macros` stand for the enumerators."""

    where: Location
    name: str | None = None
    prefixes: tuple[str, ...] = ()
    sentinels: Pattern | None = None
    macros: Pattern | None = None
    members: tuple[tuple[Pattern, str], ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class HandleRule:
    where: Location
    name: str | None = None
    getter: str | None = None


class Access(enum.StrEnum):
    READ = "read"
    WRITE = "write"
    BOTH = "both"


@dataclass(frozen=True, slots=True)
class AttributeType:
    name: str  # a CUDNN_TYPE_* enumerator less that prefix, or a backend class
    many: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class AttributeRule:
    where: Location
    types: tuple[AttributeType, ...] = ()  # empty where the type is not known
    v8: tuple[AttributeType, ...] | None = None
    name: str | None = None
    access: Access = Access.BOTH
    binary: bool = False
    host: bool = False
    tensors: bool = False
    required: bool | None = None  # None where nobody knows


def descriptor_stem(c_name: str) -> str:
    return c_name.removeprefix("CUDNN_BACKEND_").removesuffix("_DESCRIPTOR")


@dataclass(frozen=True, slots=True, kw_only=True)
class BackendRule:
    where: Location
    name: str | None = None
    prefixes: tuple[str, ...] = ()
    needs: str | None = None
    needs_one_of: tuple[str, ...] = ()
    attributes: dict[str, AttributeRule] = field(default_factory=dict)

    @classmethod
    def default(cls, c_name: str, where: Location) -> BackendRule:
        """What a descriptor type has until an entry says otherwise."""
        return cls(where=where, prefixes=(f"CUDNN_ATTR_{descriptor_stem(c_name)}_",))

    def c_names(self, key: str) -> tuple[str, ...]:
        """The enumerators that an attribute's key may stand for."""
        return (key,) if key.startswith("CUDNN_") else tuple(p + key for p in self.prefixes)


@dataclass(frozen=True, slots=True)
class Replacement:
    """What to use for a removed or deprecated symbol. An empty `use` says that there is none."""

    pattern: Pattern
    use: tuple[str, ...]
    note: str


@dataclass(frozen=True, slots=True)
class Doc:
    """The `doc` keys of one entry: its own, and those of its parameters, fields or attributes."""

    section: str
    pattern: Pattern
    text: str | None
    parts: tuple[tuple[Pattern, str], ...]


@dataclass(slots=True)
class Overlay:
    """All overlay files, merged in order."""

    words: dict[str, tuple[str, Location]] = field(default_factory=dict)
    functions: list[FunctionRule] = field(default_factory=list)
    structs: list[FunctionRule] = field(default_factory=list)
    enums: dict[str, EnumRule] = field(default_factory=dict)
    flags: dict[str, EnumRule] = field(default_factory=dict)
    handles: dict[str, HandleRule] = field(default_factory=dict)
    backend: dict[str, BackendRule] = field(default_factory=dict)
    backend_types: dict[str, tuple[str, Location]] = field(default_factory=dict)
    replacements: list[Replacement] = field(default_factory=list)
    docs: list[Doc] = field(default_factory=list)
    user_files: set[str] = field(default_factory=set)

    def is_users(self, where: Location | None) -> bool:
        return where is not None and where.file in self.user_files
