"""The result of a comparison."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from .._model import Version
from .._replacements import Advice


class Break(enum.StrEnum):
    BINARY = "binary"
    SOURCE = "source"
    PYTHON = "python"


class Rule(enum.StrEnum):
    """Public ids, of the form `<kind>-<change>`. None may ever be renamed or reused."""

    FUNCTION_ADDED = "function-added"
    FUNCTION_REMOVED = "function-removed"
    FUNCTION_DEPRECATED = "function-deprecated"
    FUNCTION_UNDEPRECATED = "function-undeprecated"
    FUNCTION_SIGNATURE_CHANGED = "function-signature-changed"
    FUNCTION_PARAMETER_RENAMED = "function-parameter-renamed"
    FUNCTION_RESPELLED = "function-respelled"
    ENUM_ADDED = "enum-added"
    ENUM_REMOVED = "enum-removed"
    ENUM_DEPRECATED = "enum-deprecated"
    ENUM_UNDEPRECATED = "enum-undeprecated"
    ENUM_TAG_CHANGED = "enum-tag-changed"
    ENUMERATOR_ADDED = "enumerator-added"
    ENUMERATOR_REMOVED = "enumerator-removed"
    ENUMERATOR_DEPRECATED = "enumerator-deprecated"
    ENUMERATOR_UNDEPRECATED = "enumerator-undeprecated"
    ENUMERATOR_VALUE_CHANGED = "enumerator-value-changed"
    ENUMERATOR_COUNT_CHANGED = "enumerator-count-changed"
    ENUMERATOR_MOVED = "enumerator-moved"
    STRUCT_ADDED = "struct-added"
    STRUCT_REMOVED = "struct-removed"
    STRUCT_DEPRECATED = "struct-deprecated"
    STRUCT_UNDEPRECATED = "struct-undeprecated"
    STRUCT_LAYOUT_CHANGED = "struct-layout-changed"
    STRUCT_FIELD_RENAMED = "struct-field-renamed"
    STRUCT_TAG_CHANGED = "struct-tag-changed"
    STRUCT_RESPELLED = "struct-respelled"
    TYPEDEF_ADDED = "typedef-added"
    TYPEDEF_REMOVED = "typedef-removed"
    TYPEDEF_DEPRECATED = "typedef-deprecated"
    TYPEDEF_UNDEPRECATED = "typedef-undeprecated"
    TYPEDEF_TYPE_CHANGED = "typedef-type-changed"
    TYPEDEF_RESPELLED = "typedef-respelled"
    MACRO_ADDED = "macro-added"
    MACRO_REMOVED = "macro-removed"
    MACRO_DEPRECATED = "macro-deprecated"
    MACRO_UNDEPRECATED = "macro-undeprecated"
    MACRO_VALUE_CHANGED = "macro-value-changed"
    MACRO_PARAMETERS_CHANGED = "macro-parameters-changed"
    MACRO_ENCODING_CHANGED = "macro-encoding-changed"
    TAG_ADDED = "tag-added"
    TAG_REMOVED = "tag-removed"
    HEADER_ADDED = "header-added"
    HEADER_REMOVED = "header-removed"
    SYMBOL_KIND_CHANGED = "symbol-kind-changed"

    @property
    def kind(self) -> str:
        return self.partition("-")[0]

    @property
    def change(self) -> str:
        """In words: `value changed`."""
        return self.partition("-")[2].replace("-", " ")

    @property
    def category(self) -> str:
        """One of `CATEGORIES`."""
        return self.change if self.change in CATEGORIES else "changed"


CATEGORIES = ("removed", "changed", "deprecated", "undeprecated", "added")


@dataclass(frozen=True, slots=True)
class Finding:
    """A difference between two declarations of one name, as C sees it."""

    rule: Rule
    detail: str = ""
    binary: bool = False
    source: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    rule: Rule
    symbol: str
    breaks: tuple[Break, ...]
    family: str
    enum: str | None  # that an enumerator belongs to
    python: str | None
    detail: str
    old: str | None  # C text
    new: str | None
    advice: Advice | None  # for all that is removed or deprecated


@dataclass(frozen=True, slots=True)
class Diff:
    old: Version
    new: Version
    changes: tuple[Change, ...]  # breaking ones first, then by family

    @property
    def breaking(self) -> tuple[Change, ...]:
        return tuple(each for each in self.changes if each.breaks)
