"""Binds enums, flags and numeric macros."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from .._model import Enumerator
from .._overlay.schema import EnumRule
from .model import BoundEnum, Constant, Member
from .names import capitalized, member_name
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
                bound.constants.append(
                    Constant(scope.constants[each.name], each.name, str(each.value))
                )
            else:
                listed.append(each)
        if enum.name:
            name = scope.classes[enum.name]
            members = _members(scope, listed, rule)
            scope.members |= {each.c_name: f"{name}.{each.name}" for each in members}
            current = tuple(each for each in members if each.c_name not in retired)
            gone = tuple(each for each in members if each.c_name in retired)
            bound.enums.append(BoundEnum(name, enum.name, current, gone))

    named = {each.name for enum in scope.api.enums for each in enum.enumerators}
    for name, rule in scope.overlay.flags.items():
        macros = [macro for macro in scope.macros if rule.macros and rule.macros.matches(macro)]
        bits = []
        for macro in macros:
            if isinstance(value := scope.macros[macro], int) and value >= 0 and macro not in named:
                bits.append(Enumerator(name=macro, value=value))
            else:
                scope.blame(rule.where, f"{macro} is no mask, or is in another class; leave it out")
        if bits and name in scope.names:
            scope.names.report_clash(name, rule.where)
        elif bits and scope.claim(name, name, rule.where) == name:
            scope.flags.add(name)
            named |= {each.name for each in bits}
            bound.flags.append(BoundEnum(name, "", _members(scope, bits, rule)))

    scope.enum_classes |= {each.name for each in (*bound.enums, *bound.flags)}
    bound.constants += [
        Constant(scope.constants[macro], macro, repr(value))
        for macro, value in scope.macros.items()
        if value is not None and abs(value) < math.inf and macro not in named
    ]
    return bound


def _members(
    scope: Scope, enumerators: Iterable[Enumerator], rule: EnumRule | None
) -> tuple[Member, ...]:
    enumerators = list(enumerators)
    taken, names = scope.namespace(), {}
    for each in scope.oldest_first(enumerators, lambda each: each.name):
        stated = [(key, n) for key, n in (rule.members if rule else ()) if key.matches(each.name)]
        name = stated[-1][1] if stated else member_name(each.name, rule.prefixes if rule else ())
        where = stated[-1][0].where if stated else None
        names[each.name] = taken.claim(name, capitalized(each.name), where)
    # Of two names for one value, Python prints the first. That should be the current one.
    current = {each.value for each in enumerators if not each.deprecated}
    enumerators.sort(key=lambda each: each.deprecated and each.value in current)
    return tuple(
        Member(names[e.name], e.name, scope.constants[e.name], e.value, e.deprecated)
        for e in enumerators
    )
