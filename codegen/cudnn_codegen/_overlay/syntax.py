"""The keys and values that an overlay may have, as a voluptuous schema."""

import re
from collections.abc import Callable, Mapping
from itertools import accumulate
from operator import getitem
from typing import Any

from voluptuous import All, Invalid, MultipleInvalid, Schema

from .._errors import Problems, did_you_mean
from .._model.names import is_word
from .._shapes import Check, only
from .._text import CONTROL
from .document import NOT_PAIRS, Pairs, Text
from .expression import Expression, parse_expression
from .names import is_reserved
from .schema import Access, AttributeType, Role

DELEGATES = ("create", "finalize", "get", "set")
COMPANIONS = ("cuBLAS",)  # what cuDNN opens late, and aborts the process without


def checked(document: Pairs, problems: Problems) -> Pairs:
    """The document's converted values. Each faulty key is reported, and taken out.

    What is left goes on to the later stages, so that one run shows their errors too.
    """
    while True:
        try:
            return dict(_OVERLAY(document))
        except MultipleInvalid as invalid:
            faulty = []
            for error in invalid.errors:
                keys = [each for each in error.path if isinstance(each, Text)]
                *parents, value = accumulate(keys, getitem, initial=document)
                item = value[error.path[-1]] if isinstance(error.path[-1], int) else None
                problems.add(getattr(item, "where", keys[-1].where), error.msg)
                faulty.append(list(zip(parents, keys, strict=True)))
            for steps in faulty:
                for pairs, key in reversed(steps):
                    pairs.pop(key, None)
                    if pairs:  # else it goes too, since an empty entry is a rule of its own
                        break


def _text(value: object, message: str = "expected a single value here") -> str:
    if not isinstance(value, str):
        raise Invalid(message)
    return value


def _matching(regex: str, message: str) -> Check:
    def check(value: str) -> str:
        if not re.fullmatch(regex, _text(value), re.ASCII):
            raise Invalid(message.format(value))
        return value

    return check


def _one_of(choices: Mapping[str, object]) -> Check:
    def check(value: str) -> object:
        if _text(value) not in choices:
            cure = did_you_mean(value, choices) or f" Use one of {', '.join(choices)}."
            raise Invalid(f"{value!r} is not allowed here.{cure}")
        return choices[value]

    return check


def name(value: str) -> str:
    if not is_word(_text(value)):
        raise Invalid(f"{value!r} is no name; use letters, digits and _")
    return value


def _public_name(has_case: Callable[[str], bool], case: str) -> Check:
    def check(value: str) -> str:
        if is_reserved(name(value)):
            raise Invalid(f"Python or the bindings need the name {value}; change it")
        if not has_case(value[0]):
            raise Invalid(f"the name {value} must start with {case} letter")
        return value

    return check


def _doc(value: object) -> str:
    text = _text(value, "a `doc` is text; quote one that starts with { or [")
    if control := CONTROL.search(text):
        raise Invalid(
            f"this `doc` has the control character {control[0]!r}. For a backslash, write the "
            "text in single quotes."
        )
    return text.strip()


def _expression(value: object) -> Expression:
    try:
        return parse_expression(_text(value))
    except ValueError as error:
        raise Invalid(str(error)) from error


def _attribute_types(value: str) -> tuple[AttributeType, ...]:
    parts = [] if _TYPES(value) == "unknown" else value.split("|")
    return tuple(AttributeType(part.removesuffix("[]"), part.endswith("[]")) for part in parts)


def _pairs(value: object) -> object:
    if value != "" and not isinstance(value, dict):
        raise Invalid(NOT_PAIRS)
    return value or {}


def _entries(key: Any, value: Any) -> All:
    return All(_pairs, {key: value})


def _record(first: str | None = None, /, **keys: Any) -> All:
    """Where `first` is `role`, `x: device` is short for `x: {role: device}`."""
    expand = (lambda each: each if isinstance(each, dict) else {first: each}) if first else _pairs
    return All(expand, only(keys))


def _list(item: Check) -> Check:
    """One item needs no brackets."""
    items = Schema([item])
    return lambda each: tuple(items(each)) if isinstance(each, list) else (item(each),)


# The case keeps a class or member apart from parameters and `int`'s methods.
upper_name = _public_name(str.isupper, "an upper-case")
_LOWER_NAME = _public_name(str.islower, "a lower-case")
_NAMES = _list(name)
_PATTERN = _matching(r"\s*[\w*][\w*\s]*", "{!r} is no pattern; use names, spaces and *")
_PATTERN_VALUE = All(_list(_text), " ".join, _PATTERN)
_TYPES = _matching(r"\w+(\[\])?(\|\w+(\[\])?)*", "{!r} is no type; write it like INT64[]|Tensor")
_WORDS = _matching(
    r"[a-z0-9]+(_[a-z0-9]+)*", "write words in lower case, like `work_space: workspace`"
)
_BOOLEAN = _one_of({"true": True, "false": False, "True": True, "False": False})
_NEEDS = _one_of({each: each for each in COMPANIONS})

_PARAMETER = _record(
    "role",
    role=_one_of({each.value: each for each in Role}),
    name=_LOWER_NAME,
    cases=_entries(_PATTERN, name),
    **dict.fromkeys(("nullable", "probe", "written"), _BOOLEAN),
    **dict.fromkeys(("retained_by", "flags", "kind", "label", "copy", "owner"), name),
    **dict.fromkeys(("default", "value", "data_type"), _expression),
    **dict.fromkeys(("length", "at_least", "at_most", "capacity"), _expression),
    doc=_doc,
)
_FUNCTION = _record(
    name=_LOWER_NAME,
    method=_LOWER_NAME,
    delegate=_one_of({each: each for each in DELEGATES}),
    needs=_NEEDS,
    parameters=_entries(_PATTERN, _PARAMETER),
    doc=_doc,
)
_STRUCT = _record(name=upper_name, fields=_entries(_PATTERN, _PARAMETER), doc=_doc)
_ENUM = _record(
    name=upper_name,
    prefixes=_NAMES,
    sentinels=_PATTERN_VALUE,
    members=_entries(_PATTERN, upper_name),
    doc=_doc,
)
_ATTRIBUTE = _record(
    "type",
    type=_attribute_types,
    v8=_attribute_types,
    name=_LOWER_NAME,
    access=_one_of({each.value: each for each in Access}),
    **dict.fromkeys(("binary", "host", "tensors", "required"), _BOOLEAN),
    doc=_doc,
)
_DESCRIPTOR = _record(
    name=upper_name,
    prefixes=_NAMES,
    needs=_NEEDS,
    needs_one_of=_NAMES,
    attributes=_entries(str, _ATTRIBUTE),
    doc=_doc,
)
_SECTIONS = _record(
    format=object,
    words=_entries(_WORDS, _WORDS),
    functions=_entries(_PATTERN, _FUNCTION),
    structs=_entries(_PATTERN, _STRUCT),
    enums=_entries(str, _ENUM),
    flags=_entries(str, _record(prefixes=_NAMES, macros=_PATTERN_VALUE, doc=_doc)),
    handles=_entries(str, _record(name=upper_name, getter=name, doc=_doc)),
    backend=_entries(str, _DESCRIPTOR),
    backend_types=_entries(name, name),
    replacements=_entries(_PATTERN, _record("use", use=_NAMES, note=_text)),
)
_OVERLAY = Schema(_SECTIONS)
