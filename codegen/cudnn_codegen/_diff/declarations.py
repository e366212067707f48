"""Compares the declarations that one name has in two releases, as C sees them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from .._bind.ctypes import Kind
from .._errors import Problems
from .._model import Callback, CType, Enum, Enumerator, Function, Handle, Macro, Record, Typedef
from .._model.api import Declaration
from .._model.symbols import Symbol, Tag, symbols_of
from .._overlay import read_overlays
from .._overlay.schema import EnumRule
from .members import compare_functions, compare_structs
from .model import Finding, Rule
from .types import Pair

_ENUMS = Path(__file__).parents[1] / "overlays" / "enums.yaml"
_RELEASE_NUMBER = re.compile(r"CUDNN_(\w+_)?(MAJOR|MINOR|PATCH|PATCHLEVEL)|CUDNN_VERSION")
_NEWEST_GPU = re.compile(r"CUDNN_MAX_(SM_\w+_NUMBER|DEVICE_VERSION)")


def findings(name: str, pair: Pair) -> Iterator[Finding]:
    old, new = symbols_of(pair.old).get(name), symbols_of(pair.new).get(name)
    if (symbol := old or new) and symbol.kind == "header" and not pair.knows_headers:
        return
    if old and new:
        old, new = _bodies(old, new)
        yield from _differences(old, new, pair)
        if old.deprecated != new.deprecated:
            yield Finding(Rule(f"{new.kind}-{'' if new.deprecated else 'un'}deprecated"))
    elif old:
        yield Finding(Rule(f"{old.kind}-removed"), binary=_is_missed(old, pair), source=True)
    elif new:
        yield Finding(Rule(f"{new.kind}-added"), "already deprecated" if new.deprecated else "")


def _bodies(old: Symbol, new: Symbol) -> tuple[Symbol, Symbol]:
    """A bare `struct tag` that gains or loses a typedef is still compared by its body."""
    if old.kind == new.kind:
        return old, new

    def body(symbol: Symbol) -> Symbol:
        tag = symbol.declaration
        if isinstance(tag, Tag) and isinstance(tag.owner, Record | Enum):
            return Symbol("enum" if isinstance(tag.owner, Enum) else "struct", tag.owner)
        return symbol

    return body(old), body(new)


def _is_missed(old: Symbol, pair: Pair) -> bool:
    """Whether compiled programs notice its removal: a value that is only renamed still works."""
    if not (old.enum and isinstance(old.declaration, Enumerator)):
        return old.kind == "function"
    before = {each.name: each.value for each in old.enum.enumerators}
    value = old.declaration.value
    return not any(
        each.value == value and before.get(each.name, value) == value
        for enum in pair.new.enums
        if enum.name == old.enum.name
        for each in enum.enumerators
    )


def _differences(old: Symbol, new: Symbol, pair: Pair) -> Iterator[Finding]:
    if old.kind != new.kind:
        yield _other_kind(old, new, pair)
        return
    match old.declaration, new.declaration:
        case Function() as before, Function() as after:
            yield from compare_functions(before.signature, after.signature, pair)
        case Record() as before, Record() as after:
            yield from compare_structs(before, after, pair)
            yield from _tags(Rule.STRUCT_TAG_CHANGED, before.tag, after.tag)
        case Enum() as before, Enum() as after:
            yield from _tags(Rule.ENUM_TAG_CHANGED, before.tag, after.tag)
        case Enumerator() as before, Enumerator() as after:
            assert old.enum and new.enum
            yield from _enumerators(before, after, old.enum, new.enum)
        case Macro() as before, Macro() as after:
            yield from _macros(before, after, pair)
        case before, after if old.kind == "typedef":
            yield from _typedefs(before, after, pair)


def _tags(rule: Rule, old: str | None, new: str | None) -> Iterator[Finding]:
    if old != new:
        yield Finding(rule, f"{old or 'no tag'} -> {new or 'no tag'}", source=old is not None)


def _enumerators(old: Enumerator, new: Enumerator, was_in: Enum, is_in: Enum) -> Iterator[Finding]:
    if was_in.name != is_in.name:
        detail = f"{was_in.name or 'no enum'} -> {is_in.name or 'no enum'}"
        yield Finding(Rule.ENUMERATOR_MOVED, detail, source=bool(was_in.name))
    if old.value != new.value:
        detail = f"{old.value} -> {new.value}"
        if _is_sentinel(old, was_in) and _is_sentinel(new, is_in):
            yield Finding(Rule.ENUMERATOR_COUNT_CHANGED, detail)
        else:
            yield Finding(Rule.ENUMERATOR_VALUE_CHANGED, detail, binary=True)


def _is_sentinel(enumerator: Enumerator, enum: Enum) -> bool:
    """The overlay says so, or it is named as a count and follows values that run from zero."""
    rule = _enum_rules().get(enum.name)
    if rule and rule.sentinels:
        return rule.sentinels.matches(enumerator.name)
    others = sorted({each.value for each in enum.enumerators if each is not enumerator})
    counts_them = enumerator.value == len(others) and others == list(range(len(others)))
    return counts_them and enumerator.name.endswith(("_COUNT", "_COUNTS"))


@cache
def _enum_rules() -> Mapping[str, EnumRule]:
    problems = Problems()
    overlay = read_overlays((), problems, built_in=[_ENUMS])
    problems.raise_if_any()
    return overlay.enums


def _macros(old: Macro, new: Macro, pair: Pair) -> Iterator[Finding]:
    if old.name == "CUDNN_VERSION":
        before, after = (10000 if e.version.major >= 9 else 1000 for e in (pair.old, pair.new))
        if before != after:
            detail = f"major * {before} -> major * {after}, also in cudnnGetVersion()"
            yield Finding(Rule.MACRO_ENCODING_CHANGED, detail)
    counts = [None if each.parameters is None else len(each.parameters) for each in (old, new)]
    if counts[0] != counts[1]:
        texts = ("no parentheses" if each is None else f"{each} parameters" for each in counts)
        yield Finding(Rule.MACRO_PARAMETERS_CHANGED, " -> ".join(texts), source=True)
    elif old.value != new.value and not _RELEASE_NUMBER.fullmatch(old.name):
        texts = ("no number" if each.value is None else str(each.value) for each in (old, new))
        is_limit = _NEWEST_GPU.fullmatch(old.name)
        yield Finding(Rule.MACRO_VALUE_CHANGED, " -> ".join(texts), binary=not is_limit)


def _typedefs(old: Declaration, new: Declaration, pair: Pair) -> Iterator[Finding]:
    before, after = _aliased(old), _aliased(new)
    if before == after:
        return
    detail = f"{before.declare()} -> {after.declare()}"
    if before.array == after.array and pair.is_same(before, after):
        yield Finding(Rule.TYPEDEF_RESPELLED, detail)
    elif isinstance(old, Handle) and isinstance(new, Handle):
        # One pointer is passed as another, but code may spell the struct or rely on `void *`.
        yield Finding(Rule.TYPEDEF_TYPE_CHANGED, detail, source=True)
    else:
        resized = before.array != after.array
        yield Finding(
            Rule.TYPEDEF_TYPE_CHANGED,
            detail,
            binary=resized or not pair.has_same_bits(before, after),
            source=not pair.still_compiles(before, after),
        )


def _aliased(typedef: Declaration) -> CType:
    if isinstance(typedef, Handle):
        return CType(typedef.target, pointers=1)
    if isinstance(typedef, Callback):
        return CType("", pointers=1, inline=typedef.signature)
    assert isinstance(typedef, Typedef)
    return typedef.type


def _other_kind(old: Symbol, new: Symbol, pair: Pair) -> Finding:
    detail, kinds = f"{old.kind} -> {new.kind}", {old.kind, new.kind}
    binary = source = True
    if kinds == {"enumerator", "macro"}:
        before, after = (getattr(each.declaration, "value", None) for each in (old, new))
        binary, source = before != after, False
        detail += f", {before} -> {after}" if binary else ""
    elif kinds == {"function", "macro"}:
        binary, source = old.kind == "function", False
    elif "tag" in kinds:  # an opaque struct gains a body, or the reverse
        binary, source = False, new.kind == "tag"
    elif kinds == {"enum", "typedef"}:
        named = CType(old.declaration.name)
        binary = not pair.has_same_bits(named, named)
        now = pair.new_abi.types.resolve(named)
        source = now.kind is not Kind.INTEGER or now.depth > 0
    return Finding(Rule.SYMBOL_KIND_CHANGED, detail, binary, source)
