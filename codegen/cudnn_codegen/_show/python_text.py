"""What a C symbol is in the bindings, as lines of Python."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._bind import Bindings
from .._bind.lock import read_lock
from .._bind.model import BackendClass, BoundAttribute, BoundFunction
from .lookup import Found, bindings_of

_PRIVATE_MODULE = re.compile(r"\b_\w+\.")


def python_lines(found: Found) -> Iterator[str]:
    if found.symbol in read_lock()[found.api.version.major].symbols:
        bindings = bindings_of(found.api)
        for lines in (_functions, _classes, _values, _backend):
            yield from (_PRIVATE_MODULE.sub("", each) for each in lines(found.symbol, bindings))


def purpose_of(found: Found) -> str:
    """The overlays' own sentence on it, or nothing."""
    if found.symbol not in read_lock()[found.api.version.major].symbols:
        return ""
    return bindings_of(found.api).purposes.get(found.symbol, "")


def _functions(symbol: str, bindings: Bindings) -> Iterator[str]:
    for function in (each for each in bindings.functions if each.c_name == symbol):
        yield f"{function.name}({_inputs(function)}) -> {function.returns}"
        if function.result_class:
            yield f"{function.result_class}({', '.join(map(str, function.outputs))})"
        for handle in bindings.handles:
            methods = [method for method, to in handle.methods if to == function.name]
            yield from (f"also the method {handle.name}.{each}" for each in methods)
            if handle.create and handle.create.c_name == symbol:
                yield f"also the constructor of {handle.name}"


def _inputs(function: BoundFunction) -> str:
    return ", ".join(map(str, function.inputs))


def _classes(symbol: str, bindings: Bindings) -> Iterator[str]:
    for struct in (each for each in bindings.structs if each.c_name == symbol):
        yield f"class {struct.name}"
        for field in struct.fields:
            yield f"  {field.variable}"
            yield from (f"  {view}: {annotation}" for view, annotation in field.views)
    for handle in (each for each in bindings.handles if each.c_name == symbol):
        yield f"class {handle.name}"
        yield from (f"  .{method} is {function}" for method, function in handle.methods)


def _values(symbol: str, bindings: Bindings) -> Iterator[str]:
    for enum in (*bindings.enums, *bindings.flags):
        if symbol == (enum.c_name or enum.name):
            yield f"class {enum.name}({'IntEnum' if enum.c_name else 'IntFlag'})"
            names = [e.name if enum.c_name else f"{e.name} = {e.c_name}" for e in enum.members]
            yield f"  {', '.join(names)}"
        members = (*enum.members, *enum.retired)
        yield from (f"{enum.name}.{e.name} = {e.value}" for e in members if e.c_name == symbol)
    yield from (f"{e.name} = {e.value}" for e in bindings.constants if e.c_name == symbol)


def _backend(symbol: str, bindings: Bindings) -> Iterator[str]:
    for descriptor in bindings.backend.classes if bindings.backend else ():
        yield from _backend_class(symbol, descriptor)


def _backend_class(symbol: str, descriptor: BackendClass) -> Iterator[str]:
    if descriptor.c_name == symbol:
        yield f"class backend.{descriptor.name}"
        yield from (f"  {_attribute(each)}" for each in descriptor.attributes)
    for each in descriptor.attributes:
        if each.c_name == symbol:
            yield f"backend.{descriptor.name}.{_attribute(each)}"


def _attribute(attribute: BoundAttribute) -> str:
    if attribute.accepts is None:
        return f"{attribute.name}: {attribute.annotation}  # read only"
    return f"{attribute.name}: {attribute.accepts}"
