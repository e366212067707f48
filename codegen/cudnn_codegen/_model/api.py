"""The declarations of one cuDNN release. Equality ignores where a declaration stands."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from .._errors import Location


class Version(NamedTuple):
    """A release as its headers name it. Packages add a build number, which no header has."""

    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


@dataclass(frozen=True, slots=True)
class CType:
    """A use of a type: `const int dimA[]` is `CType("int", const=True, array=(None,))`."""

    name: str  # a typedef, `struct tag`, or a builtin in one spelling (`unsigned int`)
    const: bool = False  # of the innermost type; `T *const p` is no concern of a caller
    pointers: int = 0
    array: tuple[int | None, ...] = ()
    # A type with no name of its own, written in place. `name` is then empty.
    inline: Record | Signature | None = None

    @property
    def depth(self) -> int:
        """Levels of indirection as a parameter, where `T p[]` means `T *p`."""
        return self.pointers + len(self.array)

    def declare(self, name: str = "") -> str:
        """C text that declares `name` with this type."""
        sizes = "".join(f"[{'' if size is None else size}]" for size in self.array)
        declarator = f"{'*' * self.pointers}{name}{sizes}"
        if isinstance(self.inline, Signature):
            return self.inline.declare(f"({declarator})")
        base = self.inline.body() if self.inline else self.name
        return f"{'const ' if self.const else ''}{base} {declarator}".rstrip()


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str  # empty where the header gives none
    type: CType


@dataclass(frozen=True, slots=True)
class Signature:
    result: CType
    parameters: tuple[Parameter, ...]
    variadic: bool = False

    def declare(self, name: str) -> str:
        parts = [parameter.type.declare(parameter.name) for parameter in self.parameters]
        if self.variadic:
            parts.append("...")
        return self.result.declare(f"{name}({', '.join(parts) or 'void'})")


@dataclass(frozen=True, slots=True, kw_only=True)
class Declaration:
    name: str
    deprecated: bool = False
    location: Location | None = field(default=None, compare=False)  # the header's bare name


@dataclass(frozen=True, slots=True, kw_only=True)
class Function(Declaration):
    signature: Signature


@dataclass(frozen=True, slots=True, kw_only=True)
class Callback(Declaration):
    """A typedef of a pointer to a function."""

    signature: Signature


@dataclass(frozen=True, slots=True, kw_only=True)
class Enumerator(Declaration):
    value: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Enum(Declaration):
    """`name` is the typedef, `enum tag` where there is none, or empty for bare constants."""

    enumerators: tuple[Enumerator, ...]
    tag: str | None = None


@dataclass(frozen=True, slots=True)
class Field:
    name: str  # empty for an anonymous struct or union
    type: CType
    bits: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Record(Declaration):
    """A struct or union with a body. `name` is the typedef, or `struct tag` where there is none."""

    fields: tuple[Field, ...]
    is_union: bool = False
    tag: str | None = None

    def body(self) -> str:
        """C text of the type itself, on one line."""
        members = " ".join(
            f"{each.type.declare(each.name)}{'' if each.bits is None else f' : {each.bits}'};"
            for each in self.fields
        )
        keyword = "union" if self.is_union else "struct"
        return f"{keyword} {f'{self.tag} ' if self.tag else ''}{{ {members} }}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Handle(Declaration):
    """A typedef of a pointer to something opaque: `struct cudnnContext *` or `void *`."""

    target: str  # `struct cudnnContext` or `void`


@dataclass(frozen=True, slots=True, kw_only=True)
class Typedef(Declaration):
    """Any other typedef, such as a name for an opaque struct."""

    type: CType


@dataclass(frozen=True, slots=True, kw_only=True)
class Macro(Declaration):
    """A macro that users may name. Include guards and compiler decorations are left out."""

    value: int | float | None  # None unless it evaluates to a number
    parameters: tuple[str, ...] | None = None  # None unless it is function-like


@dataclass(frozen=True, slots=True, kw_only=True)
class Header(Declaration):
    """One of cuDNN's own files, by its plain name: `cudnn_ops.h`, never `cudnn_ops_v9.h`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Api:
    """One release. Each tuple is in header order; CUDA's own types are not in it."""

    version: Version
    functions: tuple[Function, ...] = ()
    enums: tuple[Enum, ...] = ()
    records: tuple[Record, ...] = ()
    handles: tuple[Handle, ...] = ()
    callbacks: tuple[Callback, ...] = ()
    typedefs: tuple[Typedef, ...] = ()
    macros: tuple[Macro, ...] = ()
    # By name. Every release has `cudnn.h`, so none means that they are unknown.
    headers: tuple[Header, ...] = ()
