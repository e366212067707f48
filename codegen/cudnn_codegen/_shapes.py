"""Parts of voluptuous schemas, worded for the person who has to mend the file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from voluptuous import ALLOW_EXTRA, Invalid, MultipleInvalid, RequiredFieldInvalid, Schema

from ._errors import CodegenError, did_you_mean
from ._text import printable

Check = Callable[[Any], Any]


def scalar(kind: type, what: str, is_valid: Callable[[Any], object] = lambda _: True) -> Check:
    """A JSON value of exactly this type, so that `true` is no integer."""

    def check(value: object) -> object:
        if type(value) is not kind or not is_valid(value):
            raise Invalid(f"must be {what}, not {value!r:.80}")
        return value

    return check


def only(keys: dict[Any, Any]) -> dict[Any, Any]:
    """The schema of a mapping, in which any other key is an error with a hint."""

    def refuse(key: str) -> NoReturn:
        known = list(map(str, keys))
        cure = did_you_mean(key[:80], known) or f" The keys here are {', '.join(known)}."
        raise Invalid(f"unknown key {key[:80]!r}.{cure}")

    return {**keys, refuse: object}


def require_format(document: object, known: int, path: Path) -> None:
    """Comes before the rest of the schema, which another format need not fit."""
    number = Schema({"format": object}, required=True, extra=ALLOW_EXTRA)(document)["format"]
    if number != known:
        raise CodegenError(
            f"{path} has format {number}, but this cudnn-gen reads {known}: upgrade."
        )


def describe(error: Exception) -> str:
    """A fault in a JSON document, after its place: `functions[0].name: must be ...`."""
    if not isinstance(error, Invalid):
        return str(error)
    if isinstance(error, MultipleInvalid):  # missing keys come in no fixed order
        error = min(error.errors, key=lambda e: (isinstance(e, RequiredFieldInvalid), str(e.path)))
    path = "".join(f"[{e}]" if isinstance(e, int) else f".{e!s:.80}" for e in error.path)
    return printable(f"{path[1:]}: {error.msg}" if path else error.msg)
