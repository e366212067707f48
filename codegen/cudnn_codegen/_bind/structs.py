"""Binds structs as frozen dataclasses."""

from __future__ import annotations

from dataclasses import replace

from .._model import Field, Record
from .._overlay.schema import ParameterRule, Role
from .ctypes import NUMBERS, Kind
from .model import BoundField, BoundStruct, Gap, Variable
from .names import Namespace
from .scope import Scope, UnboundError, parameter_rules


def bind_structs(scope: Scope) -> tuple[list[BoundStruct], list[Gap]]:
    structs, gaps = [], []
    for record in scope.api.records:
        try:
            structs.append(_struct(scope, record))
            scope.structs.add(record.name)
        except UnboundError as error:
            scope.blame(error)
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
    rules = parameter_rules(scope.overlay.structs, record.name, (each.name for each in fields))
    if unclassified := [e.name for e in fields if e.type.pointers and not rules[e.name].role]:
        proposals = tuple((name, "device") for name in unclassified)
        raise UnboundError(f"nothing classifies {', '.join(unclassified)}", None, proposals)
    names = Namespace()
    bound = tuple(_field(scope, each, rules[each.name], names) for each in fields)
    return BoundStruct(scope.classes[record.name], record.name, bound)


def _field(scope: Scope, field: Field, rule: ParameterRule, names: Namespace) -> BoundField:
    if not field.name:
        raise UnboundError("it has a nameless member")
    name = names.claim(rule.name or scope.speller.snake(field.name))
    kind = scope.types.resolve(field.type)
    c_value, value = f"c.{field.name}", f"self.{name}"
    if name.endswith("_"):  # the C name may be a Python keyword
        c_value = f'getattr(c, "{field.name}")'

    def bound(annotation: str, from_c: str, to_c: str, default: str | None = None) -> BoundField:
        return BoundField(Variable(name, annotation, default), field.name, from_c, to_c)

    if rule.role is Role.DEVICE and field.type.pointers == 1 and not field.type.array:
        options = ", written=True" * (not kind.const) + ", nullable=True" * bool(rule.nullable)
        return bound(
            "DevicePointer | None" if rule.nullable else "DevicePointer",
            f"_out.address({c_value})",
            f'_arg.device({value}, "{name}"{options})',
            "None" if rule.nullable else None,
        )
    if rule.role not in (None, Role.VALUE):
        raise UnboundError(f"the role `{rule.role}` does not fit {field.name}", rule.where)
    if isinstance(union := field.type.inline, Record) and scope.types.is_enum_union(field.type):
        first = union.fields[0].name
        views = tuple(
            (
                names.claim(scope.speller.snake(each.name)),
                scope.classes[scope.types.resolve(each.type).name],
            )
            for each in union.fields
        )
        return replace(bound("int", f"{c_value}.{first}", f'{{"{first}": {value}}}'), views=views)
    if kind.kind in NUMBERS and kind.depth == 1 and field.type.array:
        item, _ = scope.read(replace(kind, depth=0), c_value)
        return bound(f"tuple[{item}, ...]", f"tuple({c_value})", f"list({value})")
    if kind.kind in (Kind.HANDLE, Kind.CUDA_OBJECT) and not kind.depth:
        return bound("int", f"_out.address({c_value})", f'_arg.cuda_object({value}, "{name}")')
    if kind.depth:
        raise UnboundError(f"Python has no type for {field.type.declare(field.name)}")
    annotation, from_c = scope.read(kind, c_value)
    if kind.kind is Kind.ENUM:
        value = f'_arg.enum({value}, {annotation}, "{name}")'
    elif kind.kind is Kind.RECORD:
        value = f'_arg.instance({value}, {annotation}, "{name}")._to_c()[0]'
    return bound(annotation, from_c, value)
