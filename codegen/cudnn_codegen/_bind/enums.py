"""Binds enums, flags and numeric macros."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from .._model import Enumerator
from .._overlay.schema import EnumRule
from .model import BoundEnum, Constant, Member
from .names import Namespace, member_name
from .scope import Scope


@dataclass
class BoundValues:
    enums: list[BoundEnum] = field(default_factory=list)
    flags: list[BoundEnum] = field(default_factory=list)
    constants: list[Constant] = field(default_factory=list)


def bind_values(scope: Scope, retired: frozenset[str]) -> BoundValues:
    bound = BoundValues()
    for enum in scope.api.enums:
        rule = scope.overlay.enums.get(enum.name)
        sentinels = rule.sentinels if rule else None
        listed = []
        for each in enum.enumerators:
            if not enum.name or (sentinels and sentinels.matches(each.name)):
                bound.constants.append(Constant(each.name, str(each.value)))
            else:
                listed.append(each)
        if enum.name:
            name = scope.classes[enum.name]
            members = _members(scope, listed, rule)
            scope.members |= {each.c_name: f"{name}.{each.name}" for each in members}
            current = tuple(each for each in members if each.c_name not in retired)
            gone = tuple(each for each in members if each.c_name in retired)
            bound.enums.append(BoundEnum(name, enum.name, current, gone))

    for name, rule in scope.overlay.flags.items():
        bits = [
            Enumerator(name=macro, value=value)
            for macro, value in scope.macros.items()
            if isinstance(value, int) and value >= 0 and rule.macros and rule.macros.matches(macro)
        ]
        if bits and name not in scope.names:
            scope.flags.add(scope.names.claim(name))
            bound.flags.append(BoundEnum(name, "", _members(scope, bits, rule)))

    named = {each.c_name for enum in (*bound.enums, *bound.flags) for each in enum.members}
    named |= {each.name for each in bound.constants}
    bound.constants += [
        Constant(macro, repr(value))
        for macro, value in scope.macros.items()
        if value is not None and abs(value) < math.inf and macro not in named
    ]
    return bound


def _members(
    scope: Scope, enumerators: Iterable[Enumerator], rule: EnumRule | None
) -> tuple[Member, ...]:
    enumerators = list(enumerators)
    taken, names = Namespace(), {}
    for each in scope.oldest_first(enumerators, lambda each: each.name):
        stated = [name for key, name in (rule.members if rule else ()) if key.matches(each.name)]
        name = stated[-1] if stated else member_name(each.name, rule.prefixes if rule else ())
        names[each.name] = taken.claim(name, each.name)
    # Of two names for one value, Python prints the first. That should be the current one.
    current = {each.value for each in enumerators if not each.deprecated}
    enumerators.sort(key=lambda each: each.deprecated and each.value in current)
    return tuple(Member(names[e.name], e.name, e.value, e.deprecated) for e in enumerators)
