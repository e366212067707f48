"""Turns declarations into JSON's lists and objects."""

from .api import (
    Callback,
    CType,
    Declaration,
    Enum,
    Enumerator,
    Function,
    Handle,
    Header,
    Macro,
    Record,
    Signature,
    Typedef,
)
from .json_decode import LOCATION


def encode_declaration(declaration: Declaration) -> dict[str, object]:
    encoded: dict[str, object] = {"name": declaration.name, **encode_body(declaration)}
    if declaration.deprecated:
        encoded["deprecated"] = True
    if LOCATION.fullmatch(location := str(declaration.location)):
        encoded["location"] = location
    return encoded


def encode_body(declaration: Declaration) -> dict[str, object]:
    """What is particular to each kind of declaration."""
    match declaration:
        case Function(signature=signature) | Callback(signature=signature):
            return _signature(signature)
        case Enum(tag=tag, enumerators=enumerators):
            return _given(tag=tag, enumerators=[encode_declaration(each) for each in enumerators])
        case Enumerator(value=number):
            return {"value": number}
        case Record(tag=tag, is_union=is_union, fields=fields):
            members = [_given(name=f.name, type=_type(f.type), bits=f.bits) for f in fields]
            return _given(union=is_union, tag=tag, fields=members)
        case Handle(target=target):
            return {"target": target}
        case Typedef(type=type_):
            return {"type": _type(type_)}
        case Macro(value=value, parameters=parameters):
            return _given(value=value, parameters=None if parameters is None else list(parameters))
        case Header():
            return {}
    raise TypeError(declaration)


def _signature(signature: Signature) -> dict[str, object]:
    return _given(
        result=_type(signature.result),
        parameters=[{"name": each.name, "type": _type(each.type)} for each in signature.parameters],
        variadic=signature.variadic,
    )


def _type(type_: CType) -> object:
    if type_.inline is None:
        return type_.declare()
    return _given(
        function=isinstance(type_.inline, Signature) and _signature(type_.inline),
        record=isinstance(type_.inline, Record) and encode_body(type_.inline),
        const=type_.const,
        pointers=type_.pointers or None,
        array=list(type_.array) or None,
    )


def _given(**members: object) -> dict[str, object]:
    return {key: each for key, each in members.items() if each is not None and each is not False}
