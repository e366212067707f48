"""Picks the macros that users may name, and works out their values."""

import re
from contextlib import suppress

from .._errors import CodegenError, Location
from .._model import Macro
from .constants import NotConstantError, Scope, evaluate
from .preprocess import Preprocessor
from .split import is_decoration
from .syntax import parse_expression
from .tokens import SPACE

_GUARD = re.compile(r".*_(H|INCLUDED)_*")


def public_macros(preprocessor: Preprocessor, scope: Scope) -> tuple[Macro, ...]:
    macros = []
    for name, definition in preprocessor.macros.items():
        if not definition.source:  # one of our stubs
            continue
        is_plain = definition.arglist is None
        body = [token for token in definition.value if token.type != SPACE]
        if is_plain:
            body = preprocessor.expansion(name)
        is_guard = name in preprocessor.possible_guards and (not body or _GUARD.fullmatch(name))
        is_blank = not body and (name in preprocessor.used_in_code or name == "CUDNNWINAPI")
        if is_guard or is_blank or is_decoration(body) or (not body and _GUARD.fullmatch(name)):
            continue
        location = Location(definition.source, definition.lineno)
        value = parameters = None
        if is_plain:
            with suppress(NotConstantError):
                value = evaluate(parse_expression(body, scope.type_names), scope)
        else:
            parameters = tuple(definition.arglist)
            if len(set(parameters)) != len(parameters):
                raise CodegenError(f"{location}: {name} has two parameters of one name.")
        macros.append(Macro(name=name, value=value, parameters=parameters, location=location))
    return tuple(macros)
