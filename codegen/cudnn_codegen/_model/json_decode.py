"""Schemas that turn JSON's lists and objects into declarations.

Names and types end up in generated code, so no text gets through that is not one of them.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import voluptuous as v

from .._errors import Location
from .._shapes import only, scalar
from . import api
from .headers import plain_name
from .names import is_identifier, is_type_name, is_word
from .type_text import read_declaration

LOCATION = re.compile(r"([\w.+-]{1,255}):([0-9]{1,9})", re.ASCII)
MAX_NESTING = 64  # of types written in place


def distinct(names: Iterable[str]) -> None:
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise v.Invalid(f"has {name} twice")


def _keys(required: dict[str, Any], **optional: Any) -> dict[Any, Any]:
    """An optional key may be null, which means the same as leaving it out."""
    keys: dict[Any, Any] = {v.Required(key): each for key, each in required.items()}
    return only(keys | {key: v.Any(each, None) for key, each in optional.items()})


def _object(build: Callable[..., object], required: dict[str, Any], **optional: Any) -> v.All:
    return v.All(_keys(required, **optional), lambda values: build(**_given(values)))


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: each for key, each in values.items() if each is not None}


def _integer(lowest: int = -(2**63), highest: int = 2**64 - 1) -> Any:
    return scalar(int, f"an integer from {lowest} to {highest}", lambda n: lowest <= n <= highest)


def _location(text: object) -> Location:
    if not (match := isinstance(text, str) and LOCATION.fullmatch(text)):
        raise v.Invalid(f'must be "file.h:line", not {text!r:.80}')
    return Location(match[1], int(match[2]))


def _type(value: object) -> api.CType:
    if not isinstance(value, dict):
        if not (declared := isinstance(value, str) and read_declaration(value)) or declared.name:
            raise v.Invalid(f'must be a C type such as "const int *", not {value!r:.80}')
        return declared.type
    inline: api.Signature | api.Record
    if "function" in value:
        values = _given(_INLINE_FUNCTION(value))
        inline = _signature(**_given(values.pop("function")))
    else:
        values = _given(_INLINE_RECORD(value))
        inline = _record(name="", **_given(values.pop("record")))
    type_ = api.CType("", array=tuple(values.pop("array", ())), inline=inline, **values)
    if _nesting(type_) > MAX_NESTING:
        raise v.Invalid(f"nests deeper than the limit of {MAX_NESTING}")
    return type_


def _nesting(type_: api.CType) -> int:
    if isinstance(inline := type_.inline, api.Signature):
        return 1 + max(map(_nesting, (inline.result, *(e.type for e in inline.parameters))))
    return 1 + max((_nesting(each.type) for each in inline.fields), default=0) if inline else 0


def _signature(result: api.CType, parameters: list[Any], variadic: bool = False) -> api.Signature:
    distinct(each.name for each in parameters)
    return api.Signature(result, tuple(parameters), variadic)


def _callable(kind: type[api.Function | api.Callback]) -> v.All:
    def build(result: Any, parameters: Any, variadic: bool = False, **common: Any) -> object:
        return kind(signature=_signature(result, parameters, variadic), **common)

    return _object(build, {"name": _NAME, **_SIGNATURE}, variadic=_FLAG, **_COMMON)


def _record(fields: list[Any], union: bool = False, **common: Any) -> api.Record:
    distinct(each.name for each in fields)
    return api.Record(fields=tuple(fields), is_union=union, **common)


def _declared_record(name: str, **rest: Any) -> api.Record:
    keyword = "union" if rest.get("union") else "struct"
    is_unnamed = "tag" in rest and name == f"{keyword} {rest['tag']}"
    return _record(name=name if is_unnamed else _NAME(name), **rest)


def _enum(name: str, **rest: Any) -> api.Enum:
    is_unnamed = name == (f"enum {rest['tag']}" if "tag" in rest else "")
    return api.Enum(name=name if is_unnamed else _NAME(name), **rest)


def _macro(value: Any = None, parameters: Any = None, **common: Any) -> api.Macro:
    if value is not None and parameters is not None:
        raise v.Invalid("has both a value and parameters")
    distinct(parameters or ())
    return api.Macro(value=value, parameters=parameters, **common)


def _is_opaque(text: str) -> bool:
    return text == "void" or (text.startswith(("struct ", "union ")) and is_type_name(text))


_FLAG = scalar(bool, "true or false")
_WORD = scalar(str, "a C identifier", is_word)
_WORDS = v.All([_WORD], v.Coerce(tuple))
_NAME = scalar(str, "a C identifier", is_identifier)
_TARGET = scalar(str, '"void" or "struct tag"', _is_opaque)
_HEADER = scalar(str, "a plain name, such as cudnn_ops.h", lambda text: plain_name(text) == text)
_NUMBER = v.Any(_integer(), scalar(float, "finite", math.isfinite))
_COMMON = {"deprecated": _FLAG, "location": _location}

_MEMBER = {"name": v.Any(_NAME, ""), "type": _type}
_SIGNATURE = {"result": _type, "parameters": [_object(api.Parameter, _MEMBER)]}
_FIELDS = {"fields": [_object(api.Field, _MEMBER, bits=_integer(0))]}
_BODY = {"union": _FLAG, "tag": _NAME}
_ENUMERATOR = _object(api.Enumerator, {"name": _NAME, "value": _integer()}, **_COMMON)
_ENUMERATORS = {
    "enumerators": v.All([_ENUMERATOR], v.Length(min=1, msg="is empty"), v.Coerce(tuple))
}

_DECLARATOR = {"pointers": _integer(0, 32), "array": [v.Any(_integer(0), None)]}
_INLINE_FUNCTION = v.Schema(_keys({"function": _keys(_SIGNATURE, variadic=_FLAG)}, **_DECLARATOR))
_INLINE_RECORD = v.Schema(_keys({"record": _keys(_FIELDS, **_BODY)}, const=_FLAG, **_DECLARATOR))

_DECLARATIONS = {
    "functions": _callable(api.Function),
    "enums": _object(_enum, {"name": str, **_ENUMERATORS}, tag=_NAME, **_COMMON),
    "records": _object(_declared_record, {"name": str, **_FIELDS}, **_BODY, **_COMMON),
    "handles": _object(api.Handle, {"name": _NAME, "target": _TARGET}, **_COMMON),
    "callbacks": _callable(api.Callback),
    "typedefs": _object(api.Typedef, {"name": _NAME, "type": _type}, **_COMMON),
    "macros": _object(_macro, {"name": _WORD}, value=_NUMBER, parameters=_WORDS, **_COMMON),
    "headers": _object(api.Header, {"name": _HEADER}),
}
# The schema of each kind of declaration, under its name in `Api` and in the JSON.
KINDS = {kind: v.Schema(each) for kind, each in _DECLARATIONS.items()}
