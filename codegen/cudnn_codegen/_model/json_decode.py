"""Turns JSON's lists and objects into declarations.

Names and types end up in generated code, so no text gets through that is not one of them.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

from .._errors import CodegenError, Location, did_you_mean
from .api import (
    Callback,
    CType,
    Enum,
    Enumerator,
    Field,
    Function,
    Handle,
    Header,
    Macro,
    Parameter,
    Record,
    Signature,
    Typedef,
)
from .headers import plain_name
from .names import is_identifier, is_type_name, is_word
from .type_text import read_declaration

KINDS = ("functions", "enums", "records", "handles", "callbacks", "typedefs", "macros", "headers")
LOCATION = re.compile(r"([\w.+-]{1,255}):([0-9]{1,9})", re.ASCII)

_MAX_NESTING = 64  # of types written in place
_MAX_POINTERS = 32
_COMMON_KEYS = ("name", "deprecated", "location")
_SIGNATURE_KEYS = ("result", "parameters", "variadic")
_RECORD_KEYS = ("union", "tag", "fields")


@dataclass(slots=True)
class Value:
    """A part of a JSON document, which can say where it is. A missing key holds None."""

    data: object
    origin: str
    path: str

    def __getitem__(self, key: str) -> Value:
        return Value(self._members().get(key), self.origin, f"{self.path}.{key}".lstrip("."))

    def allow(self, *keys: str) -> None:
        for key in self._members():
            if key not in keys:
                self.fail(f"has the unknown key {key[:80]!r}", did_you_mean(key[:80], keys))

    def items(self) -> list[Value]:
        if not isinstance(self.data, list):
            self.expected("a list")
        return [Value(each, self.origin, f"{self.path}[{i}]") for i, each in enumerate(self.data)]

    def text(self, is_valid: Callable[[str], object], what: str) -> str:
        if not isinstance(self.data, str) or not is_valid(self.data):
            self.expected(what)
        return self.data

    def integer(self, lowest: int = -(2**63), highest: int = 2**64 - 1) -> int:
        if type(self.data) is not int or not lowest <= self.data <= highest:
            self.expected(f"an integer from {lowest} to {highest}")
        return self.data

    def size(self) -> int | None:
        return None if self.data is None else self.integer(0)

    def flag(self) -> bool:
        if not isinstance(self.data, bool | None):
            self.expected("true or false")
        return bool(self.data)

    def distinct(self, names: Iterable[str]) -> None:
        seen = set()
        for name in filter(None, names):
            if name in seen:
                self.fail(f"has {name} twice")
            seen.add(name)

    def expected(self, what: str) -> NoReturn:
        if self.data is None:
            self.fail(f"is missing: it must be {what}")
        if isinstance(self.data, dict | list):
            self.fail(f"must be {what}")
        self.fail(f"must be {what}, not {self.data!r:.80}")

    def fail(self, problem: str, hint: str = "") -> NoReturn:
        raise CodegenError(
            f"{self.origin}: {self.path or 'the model'} {problem}."
            f"{hint or ' Mend it, or make the model again with `cudnn-gen model`.'}"
        )

    def _members(self) -> dict[str, object]:
        if not isinstance(self.data, dict):
            self.expected("an object")
        return self.data


def decode_declaration(kind: str, value: Value) -> Any:
    """A declaration of one of `KINDS`, or of the kind `enumerators`."""
    match kind:
        case "functions":
            return Function(**_common(value, *_SIGNATURE_KEYS), signature=_signature(value, 0))
        case "callbacks":
            return Callback(**_common(value, *_SIGNATURE_KEYS), signature=_signature(value, 0))
        case "enumerators":
            return Enumerator(**_common(value, "value"), value=value["value"].integer())
        case "enums":
            tag = _tag(value)
            common = _common(value, "tag", "enumerators", unnamed=f"enum {tag}" if tag else "")
            members = [decode_declaration("enumerators", e) for e in value["enumerators"].items()]
            if not members:
                value["enumerators"].fail("is empty")
            return Enum(**common, enumerators=tuple(members), tag=tag)
        case "records":
            tag = _tag(value)
            keyword = "union" if value["union"].flag() else "struct"
            common = _common(value, *_RECORD_KEYS, unnamed=tag and f"{keyword} {tag}")
            return _record(value, 0, **common)
        case "handles":
            target = value["target"].text(_is_opaque, '"void" or "struct tag"')
            return Handle(**_common(value, "target"), target=target)
        case "typedefs":
            return Typedef(**_common(value, "type"), type=_type(value["type"], 0))
        case "headers":
            value.allow("name")
            what = "a header's plain name, such as cudnn_ops.h"
            return Header(name=value["name"].text(lambda text: plain_name(text) == text, what))
        case _:
            return _macro(value)


def _common(
    value: Value,
    *keys: str,
    unnamed: str | None = None,
    is_name: Callable[[str], bool] = is_identifier,
) -> dict[str, Any]:
    """What every declaration has. `unnamed` is its name if it has no typedef."""
    value.allow(*_COMMON_KEYS, *keys)
    location = None
    if value["location"].data is not None:
        file, line = value["location"].text(LOCATION.fullmatch, '"file.h:line"').split(":")
        location = Location(file, int(line))
    name = value["name"].text(lambda text: text == unnamed or is_name(text), "a C identifier")
    return {"name": name, "deprecated": value["deprecated"].flag(), "location": location}


def _macro(value: Value) -> Macro:
    common = _common(value, "value", "parameters", is_name=is_word)
    number = value["value"].data
    if not (number is None or (isinstance(number, float) and math.isfinite(number))):
        number = value["value"].integer()
    parameters = None
    if value["parameters"].data is not None:
        if number is not None:
            value.fail("has both a value and parameters")
        parameters = tuple(e.text(is_word, "a C identifier") for e in value["parameters"].items())
        value["parameters"].distinct(parameters)
    return Macro(**common, value=number, parameters=parameters)


def _signature(value: Value, depth: int) -> Signature:
    parameters = []
    for each in value["parameters"].items():
        each.allow("name", "type")
        parameters.append(Parameter(_member_name(each), _type(each["type"], depth)))
    value["parameters"].distinct(each.name for each in parameters)
    return Signature(_type(value["result"], depth), tuple(parameters), value["variadic"].flag())


def _record(value: Value, depth: int, **common: Any) -> Record:
    fields = []
    for each in value["fields"].items():
        each.allow("name", "type", "bits")
        fields.append(Field(_member_name(each), _type(each["type"], depth), each["bits"].size()))
    value["fields"].distinct(each.name for each in fields)
    return Record(**common, fields=tuple(fields), is_union=value["union"].flag(), tag=_tag(value))


def _type(value: Value, depth: int) -> CType:
    if not isinstance(value.data, dict):
        declared = read_declaration(value.data) if isinstance(value.data, str) else None
        if declared is None or declared.name:
            value.expected('a C type such as "const int *"')
        return declared.type
    if depth >= _MAX_NESTING:
        value.fail(f"nests deeper than the limit of {_MAX_NESTING}")
    inline: Record | Signature
    if "function" in value.data:
        value.allow("function", "pointers", "array")
        value["function"].allow(*_SIGNATURE_KEYS)
        inline = _signature(value["function"], depth + 1)
    else:
        value.allow("record", "const", "pointers", "array")
        value["record"].allow(*_RECORD_KEYS)
        inline = _record(value["record"], depth + 1, name="")
    pointers = 0 if value["pointers"].data is None else value["pointers"].integer(0, _MAX_POINTERS)
    sizes = [] if value["array"].data is None else value["array"].items()
    return CType("", value["const"].flag(), pointers, tuple(each.size() for each in sizes), inline)


def _member_name(value: Value) -> str:
    return value["name"].text(lambda text: not text or is_identifier(text), "a C identifier")


def _tag(value: Value) -> str | None:
    tag = value["tag"]
    return None if tag.data is None else tag.text(is_identifier, "a C identifier")


def _is_opaque(text: str) -> bool:
    return text == "void" or (text.startswith(("struct ", "union ")) and is_type_name(text))
