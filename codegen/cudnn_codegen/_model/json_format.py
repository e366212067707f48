"""The model as JSON, which `cudnn-gen model` prints and every command takes as a source.

A type is its C text, such as `const void *`, or an object if it is a struct, union or function
written in place. Keys that hold their default are left out. Files of every earlier format must
stay readable. Format 1 has no `headers`.
"""

import json
import re

from voluptuous import Invalid, Required, Schema

from .._errors import CodegenError
from .._shapes import describe, only, scalar
from .api import Api, Version
from .json_decode import KINDS, MAX_NESTING, distinct
from .json_encode import encode_declaration

FORMAT = 2
MAX_BYTES = 32 * 2**20

_WIDTH = 100
_VERSION = re.compile(r"[0-9]{1,20}(\.[0-9]{1,20}){2}")


def to_json(api: Api) -> str:
    document: dict[str, object] = {"format": FORMAT, "version": str(api.version)}
    for kind in KINDS:
        document[kind] = [encode_declaration(each) for each in getattr(api, kind)]
    return _lay_out(document, "") + "\n"


def from_json(text: str, origin: str) -> Api:
    """The model in `text`. `origin` names the file in errors."""
    try:
        return _api(json.loads(text, object_pairs_hook=_without_repeats), origin)
    except Invalid as error:
        problem = f"{origin}: {describe(error).rstrip('.')}"
    except json.JSONDecodeError as error:
        problem = f"{origin}:{error.lineno}: this is not valid JSON: {error.msg}"
    except RecursionError:
        problem = f"{origin}: this JSON nests too deeply (types may have {MAX_NESTING} levels)"
    except ValueError:
        problem = f"{origin}: a number in this JSON has too many digits"
    stop = "" if problem.endswith("?") else "."
    raise CodegenError(f"{problem}{stop} Mend it, or make the model again with `cudnn-gen model`.")


def _api(document: object, origin: str) -> Api:
    number = document.get("format") if isinstance(document, dict) else None
    if type(number) is not int or number < 1:
        raise CodegenError(
            f'{origin}: this is not an API model: it has no "format" number. '
            "Make one with `cudnn-gen model`."
        )
    if number > FORMAT:
        raise CodegenError(
            f"{origin}: this model has format {number}, and this cudnn-gen reads up to {FORMAT}. "
            "Upgrade cudnn-gen, or make the model again from the headers."
        )
    kinds = {kind: [each] for kind, each in KINDS.items() if number > 1 or kind != "headers"}
    version = scalar(str, 'a version such as "9.1.0"', _VERSION.fullmatch)
    keys = {"format": int, "version": version, **kinds}
    found = Schema(only({Required(key): each for key, each in keys.items()}))(document)
    api = Api(
        version=Version(*map(int, found["version"].split("."))),
        **{kind: tuple(found[kind]) for kind in kinds},
    )
    distinct(each.name for each in api.macros)
    declared = [each for kind in kinds if kind != "macros" for each in found[kind]]
    declared += [each for enum in api.enums for each in enum.enumerators]
    distinct(each.name for each in declared)
    return api


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(members := dict(pairs)) < len(pairs):
        distinct(f"the key {key[:80]!r}" for key, _ in pairs)
    return members


def _lay_out(value: object, indent: str) -> str:
    """Indented JSON, in which whatever is short or flat keeps to one line."""
    flat = json.dumps(value)
    if not isinstance(value, dict | list) or (indent and len(indent + flat) <= _WIDTH):
        return flat
    inner = indent + "  "
    if isinstance(value, list):
        lines = [_lay_out(each, inner) for each in value]
    elif any(isinstance(each, dict | list) for each in value.values()):
        lines = [f'"{key}": {_lay_out(each, inner)}' for key, each in value.items()]
    else:
        return flat
    body = ",\n".join(inner + line for line in lines)
    return f"{flat[0]}\n{body}\n{indent}{flat[-1]}"
