"""Binds structs as frozen dataclasses."""

from __future__ import annotations

import keyword
from dataclasses import replace

from .._model import Field, Record
from .._overlay.schema import ParameterRule, Role
from .ctypes import NUMBERS, Kind
from .facts import memory_fact
from .model import BoundField, BoundStruct, Gap, Variable
from .names import Namespace
from .scope import STRUCTS_MODULE, Scope, UnboundError, parameter_rules


def bind_structs(scope: Scope) -> tuple[list[BoundStruct], list[Gap]]:
    structs, gaps = [], []
    for record in scope.api.records:
        try:
            structs.append(_struct(scope, record))
            scope.structs.add(record.name)
        except UnboundError as error:
            scope.blame(error.where, error.reason)
            if error.proposals:
                scope.proposed_structs.add(record.name)
            gaps.append(
                Gap(
                    c_name=record.name,
                    location=record.location,
                    reason=error.reason,
                    section="structs",
                    proposals=error.proposals,
                )
            )
    return structs, gaps


def _struct(scope: Scope, record: Record) -> BoundStruct:
    if record.is_union:
        raise UnboundError("nothing says which member of this union is in use")
    # Padding for later releases stays zero.
    fields = [each for each in record.fields if not each.name.startswith("reserved")]
    rules = parameter_rules(scope.struct_rules[record.name], (each.name for each in fields))
    pointers = [e.name for e in fields if _is_pointer(e) and not rules[e.name].role]
    names = scope.namespace()
    bound = tuple(
        _described(scope, record, each, _field(scope, each, rules[each.name], names))
        for each in fields
        if each.name not in pointers
    )
    if pointers:
        proposals = tuple((name, "device") for name in pointers)
        raise UnboundError(f"nothing classifies {', '.join(pointers)}", None, proposals)
    return BoundStruct(scope.classes[record.name], record.name, bound)


def _described(scope: Scope, record: Record, field: Field, bound: BoundField) -> BoundField:
    sentences = [scope.docs.part("structs", record.name, field.name)]
    if _is_pointer(field):
        sentences.append(memory_fact("Device", written=not scope.types.resolve(field.type).const))
    if bound.variable.default:
        sentences.append("Optional: it may be None.")
    return replace(bound, variable=replace(bound.variable, about=" ".join(sentences).strip()))


def _is_pointer(field: Field) -> bool:
    return field.type.pointers > 0 and not field.type.array and not field.type.inline


def _member(owner: str, c_name: str) -> str:
    """Python that reads a cffi struct's field, whose name may be a keyword or be mangled."""
    is_plain = not keyword.iskeyword(c_name) and not c_name.startswith("__")
    return f"{owner}.{c_name}" if is_plain else f'getattr({owner}, "{c_name}")'


def _field(scope: Scope, field: Field, rule: ParameterRule, names: Namespace) -> BoundField:
    if not field.name:
        raise UnboundError("it has a nameless member")
    role = Role.DEVICE if _is_pointer(field) else Role.VALUE
    if rule.role not in (None, role):
        raise UnboundError(f"the role `{rule.role}` does not fit {field.name}", rule.where)
    if unfit := rule.stated().keys() - {"role", "name", *["nullable"] * (role is Role.DEVICE)}:
        raise UnboundError(f"the field {field.name} takes no `{min(unfit)}`", rule.where)
    where = rule.where if rule.name else None
    name = names.claim(rule.name or scope.speller.snake(field.name), where=where)
    kind = scope.types.resolve(field.type)
    c_value, value = _member("c", field.name), f"self.{name}"

    def bound(annotation: str, from_c: str, to_c: str, default: str | None = None) -> BoundField:
        return BoundField(Variable(name, annotation, default), field.name, from_c, to_c)

    if role is Role.DEVICE:
        options = ", written=True" * (not kind.const) + ", nullable=True" * bool(rule.nullable)
        return bound(
            "DevicePointer | None" if rule.nullable else "DevicePointer",
            f"_out.address({c_value})",
            f'_arg.device({value}, "{name}"{options})',
            "None" if rule.nullable else None,
        )
    if isinstance(union := field.type.inline, Record) and scope.types.is_enum_union(field.type):
        first = union.fields[0].name
        views = tuple(
            (
                names.claim(scope.speller.snake(each.name)),
                scope.classes[scope.types.resolve(each.type).name],
            )
            for each in union.fields
        )
        to_c = f'{{"{first}": _arg.integer({value}, "{name}")}}'
        return replace(bound("int", _member(c_value, first), to_c), views=views)
    if kind.kind in NUMBERS and kind.depth == 1 and field.type.array and field.type.array[0]:
        item, _ = scope.read(replace(kind, depth=0), c_value)
        whole = f'[_arg.integer(each, "{name}") for each in {value}]'
        items = whole if item == "int" else f"list({value})"
        return bound(f"tuple[{item}, ...]", f"tuple({c_value})", items)
    if kind.kind in (Kind.HANDLE, Kind.CUDA_OBJECT) and not kind.depth:
        return bound("int", f"_out.address({c_value})", f'_arg.cuda_object({value}, "{name}")')
    if kind.depth:
        raise UnboundError(f"Python has no type for {field.type.declare(field.name)}")
    annotation, from_c = (each.removeprefix(STRUCTS_MODULE) for each in scope.read(kind, c_value))
    if kind.kind is Kind.ENUM:
        value = f'_arg.enum({value}, {annotation}, "{name}")'
    elif annotation == "int":
        value = f'_arg.integer({value}, "{name}")'
    elif kind.kind is Kind.RECORD:
        value = f'_arg.instance({value}, {annotation}, "{name}")._to_c()[0]'
    return bound(annotation, from_c, value)
