"""Compares the parameters of functions, and the fields of structs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._model import Field, Parameter, Record, Signature
from .model import Finding, Rule
from .types import Pair

Members = Sequence[Parameter | Field]


def compare_functions(old: Signature, new: Signature, pair: Pair) -> Iterator[Finding]:
    if old == new:
        return
    results = Parameter("", old.result), Parameter("", new.result)
    if old.variadic != new.variadic or not is_aligned(old.parameters, new.parameters):
        details = [f"result {_arrow(*results)}"] if old.result != new.result else []
        details += _details(old.parameters, new.parameters)
        if old.variadic != new.variadic:
            details.append(f"{'gains' if new.variadic else 'loses'} variable arguments")
        yield Finding(Rule.FUNCTION_SIGNATURE_CHANGED, "; ".join(details), binary=True, source=True)
        return
    if renamed := _renamed(old.parameters, new.parameters):
        yield Finding(Rule.FUNCTION_PARAMETER_RENAMED, renamed)
    retyped = [
        Finding(
            Rule.FUNCTION_RESPELLED,
            f"{'result ' * (index == 0)}{_arrow(before, after)}",
            binary=not pair.has_same_bits(before.type, after.type),
            source=not pair.still_compiles(before.type, after.type, is_result=index == 0),
        )
        for index, (before, after) in enumerate(
            [results, *zip(old.parameters, new.parameters, strict=True)]
        )
        if before.type != after.type
    ]
    breaking = [each for each in retyped if each.binary or each.source]
    if shown := breaking or retyped:
        yield Finding(
            Rule.FUNCTION_SIGNATURE_CHANGED if breaking else Rule.FUNCTION_RESPELLED,
            "; ".join(each.detail for each in shown),
            binary=any(each.binary for each in shown),
            source=any(each.source for each in shown),
        )


def compare_structs(old: Record, new: Record, pair: Pair) -> Iterator[Finding]:
    details = _details(old.fields, new.fields)
    if old.is_union != new.is_union:
        details.insert(0, f"becomes a {'union' if new.is_union else 'struct'}")
    # An unchanged struct still moves its fields when a type that it holds grows.
    same_layout = pair.old_abi.layouts[old.name] == pair.new_abi.layouts[new.name]
    aligned = is_aligned(old.fields, new.fields)
    if aligned and old.is_union == new.is_union and not same_layout:
        same_layout = bool(details) and all(
            _has_same_bits(a, b, pair) for a, b in zip(old.fields, new.fields, strict=True)
        )
    now = {each.name: each.type for each in new.fields}
    source = any(
        each.name not in now or not pair.still_compiles(each.type, now[each.name])
        for each in old.fields
        if not each.name.startswith("reserved")
    )
    if not (same_layout and aligned):
        detail = "; ".join(details) or "a type that it holds has changed"
        yield Finding(Rule.STRUCT_LAYOUT_CHANGED, detail, binary=True, source=source)
    elif renamed := _renamed(old.fields, new.fields):
        yield Finding(Rule.STRUCT_FIELD_RENAMED, "; ".join([renamed, *details]), source=source)
    elif details:
        yield Finding(Rule.STRUCT_RESPELLED, "; ".join(details), source=source)


def _has_same_bits(old: Field, new: Field, pair: Pair) -> bool:
    name = pair.old_abi.type(old.type)[0]
    return (
        (old.bits, old.type.array) == (new.bits, new.type.array)
        and pair.has_same_bits(old.type, new.type)
        and (
            old.type.pointers > 0
            or pair.old_abi.layouts.get(name) == pair.new_abi.layouts.get(name)
        )
    )


def is_aligned(old: Members, new: Members) -> bool:
    """Whether they pair up by position: there are as many, and no name has moved."""
    places = {each.name: index for index, each in enumerate(new) if each.name}
    return len(old) == len(new) and all(places.get(e.name, i) == i for i, e in enumerate(old))


def _renamed(old: Members, new: Members) -> str:
    names = [(a.name or "no name", b.name or "no name") for a, b in zip(old, new, strict=True)]
    return "; ".join(f"{before} -> {after}" for before, after in names if before != after)


def _details(old: Members, new: Members) -> list[str]:
    """What differs, but for the names of members that pair up."""
    if is_aligned(old, new):
        pairs = list(zip(old, new, strict=True))
        details = []
    else:
        before = {each.name or _text(each): each for each in old}
        after = {each.name or _text(each): each for each in new}
        pairs = [(each, after[name]) for name, each in before.items() if name in after]
        details = [f"loses {_text(each)}" for name, each in before.items() if name not in after]
        details += [f"gains {_text(each)}" for name, each in after.items() if name not in before]
        if [name for name in before if name in after] != [name for name in after if name in before]:
            details.append(f"new order: {', '.join(after)}")
        elif not details:
            details.append(f"{len(old)} -> {len(new)} members")
    return details + [_arrow(a, b) for a, b in pairs if _text(a, "") != _text(b, "")]


def _arrow(old: Parameter | Field, new: Parameter | Field) -> str:
    return f"{_text(old)} -> {_text(new)}"


def _text(member: Parameter | Field, name: str | None = None) -> str:
    text = member.type.declare(member.name if name is None else name)
    return f"{text} : {member.bits}" if isinstance(member, Field) and member.bits else text
