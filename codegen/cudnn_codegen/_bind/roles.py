"""Gives each parameter its role: from the overlay, or by a rule where a rule is safe."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from .._model import CType, Function
from .._overlay.expression import Name
from .._overlay.names import parameter_keys
from .._overlay.schema import ROLE_KEYS, ParameterRule, Role, keys_of
from .ctypes import NUMBERS, STATUS, Kind, Resolved
from .proposals import proposal
from .scope import Scope, UnboundError, parameter_rules

LIBRARY_HANDLE = "cudnnHandle_t"
_MAY_BE_MANY = re.compile(r"(?<!Bytes)(?<=s)$|(A|Array|List|Buffer)$")
_FREES = re.compile(r"Destroy|Free|Release|Delete")
_BYTE = re.compile(r".*char|u?int8_t")


@dataclass(frozen=True, slots=True)
class Classified:
    c_name: str
    c_type: CType
    kind: Resolved
    role: Role
    rule: ParameterRule
    inferred: bool  # a pointer that no overlay entry classifies

    @property
    def is_written(self) -> bool:
        """Of memory. The overlay corrects a header whose `const` is wrong or missing."""
        return not self.kind.const if self.rule.written is None else self.rule.written


def classify(scope: Scope, function: Function) -> list[Classified]:
    """Raises UnboundError, with the YAML to add, if any pointer is left without a role."""
    signature = function.signature
    if signature.variadic:
        raise UnboundError("it takes a variable number of arguments")
    if keyword.iskeyword(function.name) or function.name.startswith("__"):
        raise UnboundError("Python can reach its name only with `getattr`")
    types = dict(
        zip(parameter_keys(signature), (p.type for p in signature.parameters), strict=True)
    )
    kinds = {name: scope.types.resolve(c_type) for name, c_type in types.items()}
    rules = parameter_rules(scope.function_rules[function.name], types)
    classified, unclassified = [], []
    for name, kind in kinds.items():
        rule = rules[name]
        if role := rule.role or _infer(scope, function, name, types[name], kinds):
            inferred = rule.role is None and kind.depth > 0
            classified.append(Classified(name, types[name], kind, role, rule, inferred))
        else:
            unclassified.append(name)
    if errors := [error for each in classified for error in _key_errors(function, each)]:
        for error in errors:
            scope.blame(error.where, error.reason)
        raise errors[0]
    if unclassified:
        _require_plain_types(scope, function, classified)
        lengths = [e.c_name for e in classified if e.role is Role.VALUE and _is_count(e.kind)]
        proposals = tuple((name, proposal(scope, types[name], lengths)) for name in unclassified)
        raise UnboundError(f"nothing classifies {', '.join(unclassified)}", None, proposals)
    _require_plain_destructor(scope, function, classified)
    return [_with_likely_retainer(function, each, classified[0]) for each in classified]


def _key_errors(function: Function, p: Classified) -> Iterator[UnboundError]:
    subject = f"{p.c_name} of {function.name} has the role `{p.role}`"
    for key in ROLE_KEYS.get(p.role, ((), ()))[0]:
        if getattr(p.rule, key) is None:
            yield UnboundError(f"{subject}, so it needs `{key}`", p.rule.where)
    for key in p.rule.stated():
        if key not in keys_of(p.role):
            yield UnboundError(f"{subject}, which takes no `{key}`", p.rule.where)


def _require_plain_types(scope: Scope, function: Function, classified: list[Classified]) -> None:
    """Refuse what no entry can mend, so that none is proposed in vain."""
    result = scope.types.resolve(function.signature.result)
    plain = [e.kind for e in classified if e.role is Role.VALUE and e.kind.kind is not Kind.HANDLE]
    for kind in [*plain, *[result] * ((result.kind, result.depth) != (Kind.VOID, 0))]:
        if kind.depth or kind.name not in scope.proposed_structs:
            scope.read(kind, "")


def _require_plain_destructor(scope: Scope, function: Function, all_: list[Classified]) -> None:
    """A descriptor calls its destructor with itself, or with an array and its length."""
    result = scope.types.resolve(function.signature.result)
    for each in (each for each in all_ if each.role is Role.DESTROYED):
        others = [Name(other.c_name) for other in all_[1:]]
        fits = each is all_[0] and others == [each.rule.length] * (each.rule.length is not None)
        if not fits or result.depth or result.name not in (STATUS, "void"):
            raise UnboundError(
                f"{each.c_name} of {function.name} has the role `destroyed`, but a destructor "
                "takes only that, or that and its `length`, and returns a status",
                each.rule.where,
            )


def _infer(
    scope: Scope, function: Function, name: str, c_type: CType, kinds: dict[str, Resolved]
) -> Role | None:
    kind = kinds[name]
    if kind.depth == 0:
        if kind.kind is Kind.HANDLE and _FREES.search(function.name):
            return Role.DESTROYED if len(kinds) == 1 and "Destroy" in function.name else None
        return None if kind.kind is Kind.CALLBACK else Role.VALUE
    # Any integer beside a pointer may be the length of an array, which one cell would overflow.
    if kind.depth > 1 or kind.const or c_type.array or any(map(_is_integer, kinds.values())):
        return None
    if kind.kind is Kind.HANDLE:
        destroy = function.name.replace("Create", "Destroy")
        paired = destroy != function.name and destroy in scope.function_rules
        return Role.CREATED if paired else None
    is_value = kind.kind in (*NUMBERS, Kind.ENUM, Kind.CUDA_OBJECT) and not _BYTE.fullmatch(
        kind.name
    )
    if is_value and "Get" in function.name and not _MAY_BE_MANY.search(name):
        return Role.OUT
    return None


def _is_integer(kind: Resolved) -> bool:
    return kind.kind is Kind.INTEGER and not kind.depth


def _is_count(kind: Resolved) -> bool:
    return _is_integer(kind) and kind.name not in ("_Bool", "bool")


def _with_likely_retainer(function: Function, p: Classified, first: Classified) -> Classified:
    """A setter may keep the descriptors that it is given, and keeping them alive does no harm."""
    descriptors = all(
        (each.role, each.kind.kind) == (Role.VALUE, Kind.HANDLE)
        and each.kind.name != LIBRARY_HANDLE
        for each in (first, p)
    )
    is_open = p is not first and not p.rule.retained_by and not first.rule.nullable
    if descriptors and is_open and "Set" in function.name:
        return replace(p, rule=replace(p.rule, retained_by=first.c_name))
    return p
