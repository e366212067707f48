"""What a parameter's role says about it, in sentences for the docstring."""

from __future__ import annotations

from collections.abc import Iterator

from .._overlay import expression as tree
from .._overlay.schema import Role
from .body import Body
from .ctypes import Kind
from .roles import Classified

_OF_ROLE = {
    Role.SCALE: "A host number.",
    Role.ELEMENT: "A host number.",
    Role.CONTEXT: "It is passed on to the callback.",
    Role.GIVEN: "cuDNN keeps a copy of it.",
    Role.DESTROYED: "It cannot be used afterwards.",
    Role.CREATED: "You own the new object.",
    Role.FILLED: "The descriptor is new, and you own it.",
}


def memory_fact(place: str, *, written: bool) -> str:
    return f"{place} memory that is {'written' if written else 'read'}."


def describe(body: Body, p: Classified) -> str:
    """The parameter's `doc`, and then the facts."""
    # A descriptor's name says what it is, whereas `beta` or `dim` may mean anything in a new call.
    is_object = p.kind.kind in (Kind.HANDLE, Kind.CUDA_OBJECT)
    doc = body.scope.docs.part("functions", body.function.name, p.c_name, may_guess=is_object)
    return " ".join(filter(None, (doc, *_facts(body, p))))


def _facts(body: Body, p: Classified) -> Iterator[str]:
    rule = p.rule
    yield _OF_ROLE.get(p.role, "")
    if p.role in (Role.DEVICE, Role.HOST):
        yield memory_fact(p.role.capitalize(), written=p.is_written)
    elif p.role is Role.ARRAY:
        yield _array_fact(body, p)
    elif p.role in (Role.LABELLED, Role.OUT_LABELLED):
        yield f"Its type depends on `{body.names[rule.label or '']}`."
    elif p.role is Role.BORROWED:
        owner = body.names[rule.owner or ""]
        yield f"A view of what `{owner}` holds{', or None' * bool(rule.nullable)}."
    elif (p.role, p.kind.name) == (Role.VALUE, "cudaStream_t"):
        yield "A framework's CUDA stream or its address, or None for the default stream."
    elif (p.role, p.kind.kind) == (Role.VALUE, Kind.CUDA_OBJECT):
        yield "A framework's CUDA graph or its address."
    if rule.kind and (descriptor := body.scope.overlay.backend.get(rule.kind)) and descriptor.name:
        yield f"A finalized `backend.{descriptor.name}`."
    if rule.nullable and p.role is not Role.BORROWED:
        yield "Optional: it may be None."
    if rule.default is not None:
        yield f"Optional: None means `{_spelled(body, rule.default)}`."
    if rule.retained_by:
        yield f"`{body.names[rule.retained_by]}` keeps it alive."


def _array_fact(body: Body, p: Classified) -> str:
    limits = []
    if isinstance(p.rule.length, tree.Name):
        arrays = body.measured_by(body.parameters[p.rule.length.name])
        if others := [f"`{body.names[each.c_name]}`" for each in arrays if each is not p]:
            limits.append(f"as many items as {' and '.join(others)}")
    bounds = {
        "least": p.rule.at_least or next(iter(p.c_type.array), None),
        "most": p.rule.at_most,
    }
    limits += [f"at {k} `{_spelled(body, e)}` items" for k, e in bounds.items() if e is not None]
    return "A host sequence" + f" with {', and '.join(limits)}" * bool(limits) + "."


def _spelled(body: Body, expression: tree.Expression) -> str:
    """An expression that has been checked already, as the wrapper's caller would write it."""
    match expression:
        case tree.Name(name):
            return body.names.get(name) or body.scope.constants[name]
        case tree.Member(parameter, output):
            getter = body.scope.overlay.handles[body.parameters[parameter].kind.name].getter or ""
            field = body.functions.result_field(getter, output)
            assert field
            return f"{body.functions.wrapper(getter).name}({body.names[parameter]}).{field.name}"
        case tree.Item(sequence, index):
            return f"{_spelled(body, sequence)}[{index}]"
        case tree.Minus(left, right):
            return f"{_spelled(body, left)} - {right}"
        case tree.Call(function, arguments):
            name = function if function in tree.BUILTINS else body.functions.wrapper(function).name
            return f"{name}({', '.join(_spelled(body, each) for each in arguments)})"
    return str(expression)
