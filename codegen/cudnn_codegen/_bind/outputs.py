"""Turns each role that cuDNN fills into Python."""

from __future__ import annotations

from dataclasses import replace

from .._overlay import expression as tree
from .._overlay.schema import Role
from .body import Body, Lowered
from .ctypes import NUMBERS, STATUS, Kind
from .expressions import data_type, integer
from .inputs import flags_class, label_table, require
from .model import Call, Variable
from .roles import Classified


def _output(body: Body, p: Classified, annotation: str, result: str, argument: str = "") -> Lowered:
    name = body.names[p.c_name]
    return Lowered(argument or name, result, output=Variable(name, annotation), result=result)


def _require_writable(body: Body, p: Classified) -> None:
    if p.kind.const or not p.kind.depth:
        body.refuse(p, f"is `{p.c_type.declare()}`, which cuDNN cannot write through")


def _new_descriptor(body: Body, p: Classified) -> str:
    kind = body.scope.classes[p.kind.name]
    if not body.functions.needs_no_arguments(p.kind.name):
        body.refuse(p, f"is to be filled, but `{kind}()` cannot make one")
    return f"{kind}()"


def _cell(body: Body, p: Classified) -> str:
    """Make room for one value, and return Python that reads it."""
    _require_writable(body, p)
    if any(size not in (None, 1) for size in p.c_type.array):
        body.refuse(p, f"is `{p.c_type.declare()}`, which is more than one value")
    name = body.names[p.c_name]
    body.setup.append(f'{name} = ffi.new("{p.kind.name} {"*" * p.kind.depth}")')
    return f"{name}[0]"


def _room(body: Body, p: Classified, c_type: str) -> Call:
    """Make room for `capacity` items. A capacity that the caller chose is checked."""
    _require_writable(body, p)
    name, capacity = body.names[p.c_name], integer(body, p, p.rule.capacity)
    if chosen := _chosen_capacity(body, p):
        return Call("_arg.room", (f'"{c_type}"', chosen, f'"{chosen}"'), f"{name} = ")
    return Call("ffi.new", (f'"{c_type}[]"', capacity), f"{name} = ")


def _chosen_capacity(body: Body, p: Classified) -> str | None:
    """The parameter by which the caller chooses the capacity, which could be any number."""
    source = p.rule.capacity.name if isinstance(p.rule.capacity, tree.Name) else ""
    return body.names[source] if source in body.parameters and body.lowered(source).input else None


def out(body: Body, p: Classified) -> Lowered:
    if p.kind.kind is Kind.HANDLE:
        body.refuse(p, "is a descriptor, so say who owns it: `created`, `borrowed` or `filled`")
    cell = _cell(body, p)
    if flags := flags_class(body, p):
        return _output(body, p, flags, f"{flags}._from_c({cell})")
    lowered = _output(body, p, *body.scope.read(replace(p.kind, depth=p.kind.depth - 1), cell))
    return replace(lowered, output=None) if body.is_reported_length(p) else lowered


def out_array(body: Body, p: Classified) -> Lowered:
    require(body, p, (*NUMBERS, Kind.ENUM, Kind.RECORD, Kind.HANDLE), 1)
    if p.kind.kind is Kind.HANDLE:
        return _filled_array(body, p)
    name = body.names[p.c_name]
    if p.rule.probe:
        _require_writable(body, p)
        _require_probe_parameters(body, p)
        length = _length(body, p)
        body.after_probe.append(Call("ffi.new", (f'"{p.kind.name}[]"', length), f"{name} = "))
    else:
        body.setup.append(_room(body, p, p.kind.name))
    items = f"list({name})"
    if p.rule.length is not None:
        items = f"_out.items({name}, {_length(body, p)})"
    annotation, item = body.scope.read(replace(p.kind, depth=0), "each")
    result = items if item == "each" else f"[{item} for each in {items}]"
    lowered = _output(body, p, f"list[{annotation}]", result)
    return replace(lowered, probe_argument="ffi.NULL" if p.rule.probe else None)


def _length(body: Body, p: Classified) -> str:
    return integer(body, p, p.rule.length, after_call=True)


def _require_probe_parameters(body: Body, p: Classified) -> None:
    def is_integer(expression: tree.Expression | None, role: Role) -> bool:
        named = body.parameters.get(expression.name) if isinstance(expression, tree.Name) else None
        return named is not None and (named.role, named.kind.kind) == (role, Kind.INTEGER)

    result = body.scope.types.resolve(body.function.signature.result)
    if not is_integer(p.rule.capacity, Role.VALUE) or not is_integer(p.rule.length, Role.OUT):
        body.refuse(p, "is probed, so its `capacity` must be an input and its `length` an output")
    if (result.name, result.depth) != (STATUS, 0):
        body.refuse(p, "is probed, which needs a function that returns a status")


def _filled_array(body: Body, p: Classified) -> Lowered:
    """Descriptors that the wrapper creates. They come back as records, if they have a getter."""
    if p.rule.probe:
        body.refuse(p, "holds descriptors, which cannot be probed")
    name, kind = body.names[p.c_name], body.scope.classes[p.kind.name]
    capacity = integer(body, p, p.rule.capacity)
    if chosen := _chosen_capacity(body, p):
        capacity = body.shared("capacity", f'_arg.capacity({chosen}, "{chosen}")')
    body.setup.append(f"{name} = [{_new_descriptor(body, p)} for _ in range({capacity})]")
    result = name if p.rule.length is None else f"_out.items({name}, {_length(body, p)})"
    if (rule := body.scope.overlay.handles.get(p.kind.name)) and rule.getter:
        getter = body.callee(p, rule.getter, [kind])
        result, kind = f"[{getter.name}(each) for each in {result}]", getter.returns
    return _output(body, p, f"list[{kind}]", result, f"[each._ptr for each in {name}]")


def out_text(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.INTEGER,) if p.kind.name == "char" else (), 1)
    body.setup.append(_room(body, p, "char"))
    return _output(body, p, "str", f"_out.text({body.names[p.c_name]})")


def out_element(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.VOID,), 1)
    name = body.names[p.c_name]
    body.setup.append(f"{name} = _out.element_room()")
    return _output(body, p, "float", f"_out.element({name}, {data_type(body, p, after_call=True)})")


def out_labelled(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.VOID,), 1)
    name = body.names[p.c_name]
    table, label = label_table(body, p)
    body.setup.append(f"{name} = {table}.room({label})")
    return _output(body, p, "Any", f"{table}.result({label}, {name})", f"{table}.pointer({name})")


def out_context(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.VOID, Kind.CALLBACK), 2 if p.kind.kind is Kind.VOID else 1)
    return _output(body, p, "Any", f"_callbacks.lookup({_cell(body, p)})")


def created(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.HANDLE,), 1)
    name, kind = body.names[p.c_name], body.scope.classes[p.kind.name]
    if not body.functions.destroyer(p.kind.name):
        body.refuse(p, f"is created, but no function destroys a {p.kind.name}")
    if p.rule.capacity is None:
        return _output(body, p, kind, f"{kind}._own({_cell(body, p)})")
    body.setup.append(_room(body, p, p.kind.name))
    return _output(body, p, f"list[{kind}]", f"[{kind}._own(each) for each in {name}]")


def filled(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.HANDLE,), 0)
    name, kind = body.names[p.c_name], body.scope.classes[p.kind.name]
    body.setup.append(f"{name} = {_new_descriptor(body, p)}")
    return _output(body, p, kind, name, f"{name}._ptr")


def borrowed(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.HANDLE,), 1)
    kind, cell = body.scope.classes[p.kind.name], _cell(body, p)
    view = f"{kind}._borrow_from({body.owner_parameter(p, p.rule.owner)}, {cell})"
    if p.rule.nullable:
        return _output(body, p, f"{kind} | None", f"{view} if {cell} else None")
    return _output(body, p, kind, view)


def out_attribute(body: Body, p: Classified) -> Lowered:
    return _output(body, p, "list[Any]", "")


LOWERINGS = {
    Role.OUT: out,
    Role.OUT_ARRAY: out_array,
    Role.OUT_TEXT: out_text,
    Role.OUT_ELEMENT: out_element,
    Role.OUT_LABELLED: out_labelled,
    Role.OUT_CONTEXT: out_context,
    Role.CREATED: created,
    Role.FILLED: filled,
    Role.BORROWED: borrowed,
    Role.OUT_ATTRIBUTE: out_attribute,
}
