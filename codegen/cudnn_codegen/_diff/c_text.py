"""A declaration as one line of C, made from the model and never from a header's own text."""

from .._model import Callback, Enum, Enumerator, Function, Handle, Header, Macro, Record, Typedef
from .._model.api import Declaration
from .._model.symbols import Tag


def c_text(declared: Declaration) -> str:
    name = declared.name
    match declared:
        case Function():
            return declared.signature.declare(name)
        case Callback():
            return f"typedef {declared.signature.declare(f'(*{name})')}"
        case Enumerator():
            return f"{name} = {declared.value}"
        case Enum():
            return _named(f"enum {f'{declared.tag} ' if declared.tag else ''}{{ ... }}", name)
        case Record():
            return _named(declared.body(), name)
        case Handle():
            return f"typedef {declared.target} *{name}"
        case Typedef():
            return f"typedef {declared.type.declare(name)}"
        case Tag():
            return name
        case Header():
            return f"#include <{name}>"
    assert isinstance(declared, Macro)
    parameters = "" if declared.parameters is None else f"({', '.join(declared.parameters)})"
    return f"#define {name}{parameters} {'...' if declared.value is None else declared.value}"


def _named(body: str, name: str) -> str:
    """A name with a space, such as `struct tag`, is no typedef."""
    return body if " " in name else f"typedef {body} {name}"
