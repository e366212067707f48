"""Gives each parameter its role: from the overlay, or by a rule where a rule is safe."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from .._model import CType, Function
from .._overlay.schema import ROLE_KEYS, ParameterRule, Role
from .ctypes import NUMBERS, Kind, Resolved
from .scope import Scope, UnboundError, parameter_rules

LIBRARY_HANDLE = "cudnnHandle_t"
_MAY_BE_MANY = re.compile(r"(?<!Bytes)(?<=s)$|(A|Array|List|Buffer)$")
_FREES = re.compile(r"Destroy|Free|Release|Delete")


@dataclass(frozen=True, slots=True)
class Classified:
    c_name: str
    c_type: CType
    kind: Resolved
    role: Role
    rule: ParameterRule
    inferred: bool  # a pointer that no overlay entry classifies


def classify(scope: Scope, function: Function) -> list[Classified]:
    """Raises UnboundError, with the YAML to add, if any pointer is left without a role."""
    if function.signature.variadic:
        raise UnboundError("it takes a variable number of arguments")
    types: dict[str, CType] = {}
    for index, each in enumerate(function.signature.parameters):
        types[each.name if each.name and each.name not in types else f"arg{index}"] = each.type
    kinds = {name: scope.types.resolve(c_type) for name, c_type in types.items()}
    rules = parameter_rules(scope.overlay.functions, function.name, types)
    classified, proposals = [], []
    for name, kind in kinds.items():
        rule = rules[name]
        role = rule.role or _infer(scope, function, name, types[name], kinds)
        if role is None:
            proposals.append((name, _proposal(types[name], kind, kinds)))
            continue
        for key in ROLE_KEYS.get(role, ((), ()))[0]:
            if getattr(rule, key) is None:
                raise UnboundError(f"{name} has the role `{role}`, so it needs `{key}`", rule.where)
        if role is Role.VALUE and not rule.retained_by:
            rule = replace(rule, retained_by=_likely_retainer(function, name, kinds))
        inferred = rule.role is None and kind.depth > 0
        classified.append(Classified(name, types[name], kind, role, rule, inferred))
    if proposals:
        names = ", ".join(name for name, _ in proposals)
        raise UnboundError(f"nothing classifies {names}", None, tuple(proposals))
    return classified


def _infer(
    scope: Scope, function: Function, name: str, c_type: CType, kinds: dict[str, Resolved]
) -> Role | None:
    kind = kinds[name]
    if kind.depth == 0:
        if kind.kind is Kind.HANDLE and _FREES.search(function.name):
            return Role.DESTROYED if len(kinds) == 1 and "Destroy" in function.name else None
        return None if kind.kind is Kind.CALLBACK else Role.VALUE
    # Any integer beside a pointer may be the length of an array, which one cell would overflow.
    if kind.depth > 1 or kind.const or c_type.array or _lengths(kinds):
        return None
    if kind.kind is Kind.HANDLE:
        destroy = function.name.replace("Create", "Destroy")
        paired = destroy != function.name and any(f.name == destroy for f in scope.api.functions)
        return Role.CREATED if paired else None
    is_value = kind.kind in (*NUMBERS, Kind.ENUM, Kind.CUDA_OBJECT) and kind.name != "char"
    if is_value and "Get" in function.name and not _MAY_BE_MANY.search(name):
        return Role.OUT
    return None


def _lengths(kinds: dict[str, Resolved]) -> list[str]:
    return [name for name, kind in kinds.items() if kind.kind is Kind.INTEGER and not kind.depth]


def _likely_retainer(function: Function, name: str, kinds: dict[str, Resolved]) -> str | None:
    """A setter may keep the descriptors that it is given, and keeping them alive does no harm."""
    first, first_kind = next(iter(kinds.items()))
    descriptors = all(
        kind.kind is Kind.HANDLE and not kind.depth and kind.name != LIBRARY_HANDLE
        for kind in (first_kind, kinds[name])
    )
    return first if descriptors and name != first and "Set" in function.name else None


def _proposal(c_type: CType, kind: Resolved, kinds: dict[str, Resolved]) -> str:
    """The likeliest entry, for a person to check against NVIDIA's reference."""
    length = next(iter(_lengths(kinds)), None)
    if kind.depth == 0:
        return "callback" if kind.kind is Kind.CALLBACK else "value  # or destroyed"
    if kind.kind is Kind.OPAQUE:
        return "{role: device, nullable: true}  # any address, passed as it is"
    if kind.kind is Kind.VOID:
        return "device  # or scale, element, host" if kind.depth == 1 else "out"
    if kind.const and kind.kind is Kind.RECORD:
        return "struct"
    if kind.const:
        return f"{{role: array, length: {length}}}  # or device" if length else "array  # or device"
    if c_type.array and length:
        return f"{{role: out_array, capacity: {length}}}  # or device"
    if kind.kind is Kind.HANDLE:
        return "created  # or borrowed"
    return "device  # or out_array" if c_type.array else "out  # or device, out_array"
