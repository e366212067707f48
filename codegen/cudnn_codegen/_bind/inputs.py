"""Turns each role that the caller supplies into Python."""

from __future__ import annotations

from dataclasses import replace

from .._overlay import expression as tree
from .._overlay.schema import Role
from .body import Body, Lowered
from .ctypes import BACKEND_HANDLE, NUMBERS, Kind
from .expressions import data_type, integer
from .model import Call, LabelTable, Variable
from .names import class_name
from .proposals import is_adaptable
from .roles import Classified

# The C types for which each key of the role `value` means something.
_VALUE_KEYS = {
    "nullable": (Kind.HANDLE, Kind.CUDA_OBJECT),
    "retained_by": (Kind.HANDLE, Kind.CUDA_OBJECT),
    "kind": (Kind.HANDLE,),
    "default": (Kind.INTEGER,),
}


def require(body: Body, p: Classified, kinds: tuple[Kind, ...] | None, depth: int) -> None:
    """Refuse a role that does not fit the parameter's C type."""
    if p.kind.depth != depth or (kinds is not None and p.kind.kind not in kinds):
        body.refuse(p, f"is `{p.c_type.declare()}`, which the role `{p.role}` does not fit")


def flags_class(body: Body, p: Classified) -> str | None:
    """None also where this release has no such macros, or has an enum in their place."""
    enum_names = (body.scope.classes.get(p.kind.name), class_name(p.kind.name or "_"))
    if p.rule.flags and (p.kind.kind is not Kind.ENUM or p.rule.flags not in enum_names):
        require(body, p, (Kind.INTEGER,), int(p.role is Role.OUT))
        return p.rule.flags if p.rule.flags in body.scope.flags else None
    return None


def label_table(body: Body, p: Classified) -> tuple[str, str]:
    """The module-level table of a labelled pointer, and the Python name of its label."""
    label = body.parameters.get(p.rule.label or "")
    if not label or (label.role, label.kind.kind) != (Role.VALUE, Kind.ENUM):
        body.refuse(p, f"has the label {p.rule.label}, which is no input enum")
    scope, kinds = body.scope, []
    for enumerator in scope.types.enums[label.kind.name].enumerators:
        cases = [kind for key, kind in p.rule.cases or () if key.matches(enumerator.name)]
        if not cases or enumerator.name not in scope.members:
            continue
        if cases[-1] in scope.types.enums or cases[-1] in scope.types.handles:
            kinds.append((scope.members[enumerator.name], scope.classes[cases[-1]]))
        elif cases[-1] == "device" or scope.types.is_number(cases[-1]):
            kinds.append((scope.members[enumerator.name], f'"{cases[-1]}"'))
        else:
            body.refuse(p, f"has the case {cases[-1]}: use a handle, enum or number, or `device`")
    enum_class = scope.classes[label.kind.name]
    if (key := (enum_class, tuple(kinds))) not in scope.tables:
        scope.tables[key] = scope.names.fresh(f"_{scope.speller.snake(enum_class).upper()}_KINDS")
    table = LabelTable(scope.tables[key], tuple(kinds))
    body.tables.append(table)
    name = body.names[label.c_name]
    return table.name, body.shared("label", f'_arg.enum({name}, {enum_class}, "{name}")')


def _input(body: Body, p: Classified, annotation: str, argument: str) -> Lowered:
    name = body.names[p.c_name]
    return Lowered(argument, name, Variable(name, annotation + " | None" * bool(p.rule.nullable)))


def _retain(body: Body, p: Classified, slot: str | None = None) -> None:
    if p.rule.retained_by:
        owner, name = body.owner_parameter(p, p.rule.retained_by), body.names[p.c_name]
        body.after.append(Call(f"{owner}._retain", (slot or f'"{name}"', name)))


def value(body: Body, p: Classified) -> Lowered:
    require(body, p, None, 0)
    name, scope = body.names[p.c_name], body.scope
    arrays, probed, flags = body.measured_by(p), body.probed_by(p), flags_class(body, p)
    for key, kinds in _VALUE_KEYS.items():
        if getattr(p.rule, key) and p.kind.kind not in kinds:
            body.refuse(p, f"is `{p.c_type.declare()}`, which takes no `{key}`")
    if (arrays or probed) and (p.rule.default is not None or flags):
        body.refuse(p, "is worked out from its array, so it takes no `default` or `flags`")
    if flags and p.rule.default is not None:
        body.refuse(p, "has `flags`, so it takes no `default`")
    if arrays:
        return _length(body, p, arrays)
    if probed:
        return Lowered(f"len({body.names[probed.c_name]})", probe_argument="0")
    if p.kind.kind is Kind.HANDLE:
        kind = scope.classes[p.kind.name]
        _retain(body, p)
        if p.rule.kind:
            if p.kind.name != BACKEND_HANDLE or p.rule.nullable:
                body.refuse(p, "has a `kind`, which is for backend descriptors that are not None")
            if not scope.members.get(p.rule.kind, "").startswith("BackendDescriptorType."):
                body.refuse(p, f"has the kind {p.rule.kind}, which is no descriptor type here")
            kind_name = body.shared(f"{name}_type", scope.members[p.rule.kind])
            check = f'{kind}._finalized_pointer({name}, {kind_name}, "{name}")'
            return _input(body, p, kind, check)
        method = "optional_descriptor" if p.rule.nullable else "descriptor"
        return _input(body, p, kind, f'_arg.{method}({name}, {kind}, "{name}")')
    if p.kind.kind is Kind.CUDA_OBJECT:
        _retain(body, p)
        return _input(body, p, "CudaObject", f'_arg.cuda_object({name}, "{name}")')
    annotation = flags or scope.read(p.kind, name)[0]
    if p.kind.kind is Kind.RECORD:
        struct = f'_arg.instance({name}, {annotation}, "{name}")._to_c()'
        if scope.types.as_integer(p.c_type):
            struct = f'ffi.cast("int *", {body.shared(f"c_{name}", struct)})'
        return _input(body, p, annotation, f"{struct}[0]")
    if annotation not in ("int", "float"):
        checked = f'_arg.enum({name}, {annotation}, "{name}")'
        return replace(
            _input(body, p, annotation, checked), value=f"{annotation}._from_c({checked})"
        )
    as_int = f'_arg.integer({name}, "{name}")'
    # The test for a plain int is inline, as a call for each would slow a wrapper by a fifth.
    whole = f"{name} if {name}.__class__ is int else {as_int}"
    if annotation != "int":
        return _input(body, p, annotation, name)
    if p.rule.default is None:
        return replace(_input(body, p, annotation, whole), value=as_int)
    default = integer(body, p, p.rule.default)
    body.setup += [f"if {name} is None:", f"    {name} = {default}"]
    return Lowered(whole, as_int, Variable(name, f"{annotation} | None", "None"))


def _length(body: Body, p: Classified, arrays: list[Classified]) -> Lowered:
    require(body, p, (Kind.INTEGER,), 0)
    values = {body.names[each.c_name]: body.lowered(each.c_name).value for each in arrays}
    if len(values) == 1:
        length = f"len({next(iter(values.values()))})"
        return Lowered(length, length)
    name = body.names[p.c_name]
    keywords = tuple(f"{array}={c_array}" for array, c_array in values.items())
    body.setup.append(Call("_arg.common_length", keywords, f"{name} = "))
    return Lowered(name, name)


def computed(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.INTEGER,), 0)
    name = body.names[p.c_name]
    body.setup.append(f"{name} = {integer(body, p, p.rule.value)}")
    return Lowered(name, name)


def null(body: Body, p: Classified) -> Lowered:
    if not p.kind.depth:
        require(body, p, (Kind.HANDLE, Kind.CUDA_OBJECT, Kind.CALLBACK), 0)
    return Lowered("ffi.NULL")


def device(body: Body, p: Classified) -> Lowered:
    require(body, p, None, max(p.kind.depth, 1))
    name = body.names[p.c_name]
    options = ", written=True" * p.is_written + ", nullable=True" * bool(p.rule.nullable)
    _retain(body, p)
    return _input(body, p, "DevicePointer", f'_arg.device({name}, "{name}"{options})')


def _require_length_parameter(body: Body, p: Classified) -> None:
    length = p.rule.length
    named = body.parameters.get(length.name) if isinstance(length, tree.Name) else None
    is_input = named and (named.role, named.kind.kind) == (Role.VALUE, Kind.INTEGER)
    if length is not None and (not is_input or p.rule.nullable):
        body.refuse(p, "needs a `length` that is an integer input, and cannot then be nullable")


def host(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.VOID,), 1)
    _require_length_parameter(body, p)
    name = body.names[p.c_name]
    written = ", written=True" * p.is_written
    c_name = body.shared(f"c_{name}", f'_arg.host_buffer({name}, "{name}"{written})')
    return replace(_input(body, p, "HostBuffer", c_name), value=c_name)


def array(body: Body, p: Classified) -> Lowered:
    require(body, p, (*NUMBERS, Kind.ENUM, Kind.HANDLE), 1)
    _require_length_parameter(body, p)
    name, item = body.names[p.c_name], replace(p.kind, depth=0)
    if item.kind is Kind.HANDLE:
        annotation = body.scope.classes[item.name]
        callee, types = "_arg.descriptor_array", [annotation]
    else:
        annotation = body.scope.read(item, name)[0]
        callee, types = "_arg.array", [f'"{item.name}"']
        if item.kind is Kind.ENUM:
            callee, types = "_arg.enum_array", [*types, annotation]
    arguments = [name, *types, f'"{name}"']
    at_least = p.rule.at_least or next(iter(p.c_type.array), None)
    if at_least is not None:
        arguments.append(f"at_least={integer(body, p, at_least)}")
    if p.rule.at_most is not None:
        arguments.append(f"at_most={integer(body, p, p.rule.at_most)}")
    c_name = body.local(f"c_{name}")
    if p.rule.nullable:
        body.setup += [f"{c_name}: Any = ffi.NULL", f"if {name} is not None:"]
    body.setup.append(
        Call(callee, tuple(arguments), f"{'    ' * bool(p.rule.nullable)}{c_name} = ")
    )
    return replace(_input(body, p, f"Sequence[{annotation}]", c_name), value=c_name)


def struct(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.RECORD,), 1)
    name = body.names[p.c_name]
    annotation = body.scope.read(replace(p.kind, depth=0), name)[0]
    return _input(body, p, annotation, f'_arg.instance({name}, {annotation}, "{name}")._to_c()')


def scalar(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.VOID,), 1)
    name = body.names[p.c_name]
    scalar_type = data_type(body, p)
    nullable = ", nullable=True" * bool(p.rule.nullable and p.role is Role.ELEMENT)
    return _input(body, p, "float", f'_arg.{p.role}({name}, {scalar_type}, "{name}"{nullable})')


def labelled(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.VOID,), 1)
    name = body.names[p.c_name]
    table, label = label_table(body, p)
    _retain(body, p, slot=label)
    return _input(body, p, "object", f'{table}.argument({label}, {name}, "{name}")')


def callback(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.CALLBACK,), 0)
    signature = body.scope.types.callbacks[p.kind.name].signature
    if not is_adaptable(body.scope, signature):
        body.refuse(p, "is a callback with a result, or with arguments that Python has no type for")
    names, annotations, values = [], [], []
    for index, each in enumerate(signature.parameters):
        names.append(body.local(body.scope.speller.snake(each.name or f"arg{index}")))
        kind = body.scope.types.resolve(each.type)
        if (kind.kind, kind.depth) == (Kind.VOID, 1):
            annotation, converted = "Any", f"_callbacks.lookup({names[-1]})"
        elif (kind.name, kind.depth) == ("char", 1):
            annotation, converted = "str", f"_callbacks.lines({names[-1]})"
        elif (kind.kind, kind.depth) == (Kind.RECORD, 1):
            annotation, converted = body.scope.read(replace(kind, depth=0), names[-1])
        else:
            annotation, converted = body.scope.read(kind, names[-1])
        annotations.append(annotation)
        values.append(converted)
    adapt, name = body.local("adapt"), body.names[p.c_name]
    body.setup += [
        "",
        f"def {adapt}({', '.join(f'{each}: Any' for each in names)}) -> tuple[Any, ...]:",
        "    return (",
        *(f"        {each}," for each in values),
        "    )",
        "",
    ]
    return _input(
        body,
        p,
        f"Callable[[{', '.join(annotations)}], object] | None",
        f'_callbacks.function({name}, "{p.kind.name}", {adapt}, "{body.function.name}", "{name}")',
    )


def context(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.VOID,), 1)
    return _input(body, p, "object", f"_callbacks.context({body.names[p.c_name]})")


def given(body: Body, p: Classified) -> Lowered:
    require(body, p, (Kind.HANDLE,), 0)
    name, kind = body.names[p.c_name], body.scope.classes[p.kind.name]
    copier = body.callee(p, p.rule.copy or "", [kind])
    if copier.returns != kind:
        body.refuse(p, f"needs a `copy` that returns a new {kind}")
    copy = body.shared(f"{name}_copy", f'{copier.name}(_arg.checked({name}, {kind}, "{name}"))')
    body.after.append(f"{copy}._disown()")
    return _input(body, p, kind, f"{copy}._ptr")


def destroyed(body: Body, p: Classified) -> Lowered:
    """The descriptor's own destructor makes the C call, once nothing retains it."""
    require(body, p, (Kind.HANDLE,), int(p.rule.length is not None))
    _require_length_parameter(body, p)
    name, kind = body.names[p.c_name], body.scope.classes[p.kind.name]
    if p.rule.length is None:
        body.after.append(f'_arg.checked({name}, {kind}, "{name}").close()')
        return _input(body, p, kind, "")
    each = body.local("each")
    body.after += [f"for {each} in {name}:", f'    _arg.checked({each}, {kind}, "{name}").close()']
    return _input(body, p, f"Sequence[{kind}]", "")


def attribute(body: Body, p: Classified) -> Lowered:
    return _input(body, p, "object", "")


LOWERINGS = {
    Role.VALUE: value,
    Role.COMPUTED: computed,
    Role.NULL: null,
    Role.DEVICE: device,
    Role.HOST: host,
    Role.ARRAY: array,
    Role.STRUCT: struct,
    Role.SCALE: scalar,
    Role.ELEMENT: scalar,
    Role.LABELLED: labelled,
    Role.CALLBACK: callback,
    Role.CONTEXT: context,
    Role.GIVEN: given,
    Role.DESTROYED: destroyed,
    Role.ATTRIBUTE: attribute,
}
