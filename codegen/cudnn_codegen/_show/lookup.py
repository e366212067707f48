"""Finds the C symbol that a C or Python name stands for, or suggests near names."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache

from .. import _history
from .._bind import Bindings, bind
from .._bind.lock import read_lock
from .._errors import CodegenError, Problems
from .._model import Api
from .._model.symbols import symbols_of
from .._overlay import read_overlays

_NAME = re.compile(
    r"(?:(?:cudnn_bindings|cudnn)\.(?!h$))?(?:v([0-9]{1,4})\.)?(?:lib\.)?(.*?)(?:\(\))?", re.DOTALL
)
_MAX_SUGGESTIONS = 4
_MAX_LENGTH = 200


@dataclass(frozen=True, slots=True)
class Found:
    symbol: str  # the C name; the Python one for a class of flags, which C has no name for
    api: Api  # the newest release that has it
    is_pinned: bool  # to a major, by a `v8.` in the name


def look_up(text: str) -> Found:
    match = _NAME.fullmatch(text.strip())
    assert match, "every part is optional"
    name, locks = " ".join(match[2].split()), read_lock()
    majors = [int(match[1])] if match[1] else sorted(locks, reverse=True)
    if majors[0] not in locks:
        known = ", ".join(f"v{each}" for each in locks)
        raise CodegenError(f"there is no v{majors[0]}. Use one of {known}, or no prefix.")
    for major in majors:
        apis = [each for each in reversed(_history.all_apis()) if each.version.major == major]
        owners = locks[major].owners
        symbol = owners.get(name) or owners.get(f"backend.{name}") or _spelled_in(apis, name)
        api = next((each for each in apis if symbol in symbols_of(each)), None)
        if api and "." in name and symbols_of(api)[symbol].kind == "typedef":
            symbol = _function_of_method(name, bindings_of(api))
        if api or symbol in locks[major].symbols:
            return Found(symbol, api or apis[0], bool(match[1]))
    raise CodegenError(_not_found(name, majors))


def _spelled_in(apis: list[Api], name: str) -> str:
    """A tag may be given without its keyword, unless a typedef has that name."""
    spellings = (f"{keyword}{name}" for keyword in ("", "struct ", "union ", "enum "))
    return next((each for each in spellings if any(each in symbols_of(e) for e in apis)), name)


def bindings_of(api: Api) -> Bindings:
    return _bindings(next(e for e in _history.releases() if _history.api(e) is api))


@cache
def _bindings(release: str) -> Bindings:
    problems, api = Problems(), _history.api(release)
    # Only names and types are wanted, and comparing with the whole history takes as long again.
    return bind(api, read_overlays((), problems), [api], problems)


def _function_of_method(name: str, bindings: Bindings) -> str:
    methods = {f"{e.name}.{method}": to for e in bindings.handles for method, to in e.methods}
    return next(each.c_name for each in bindings.functions if each.name == methods[name])


def _not_found(name: str, majors: list[int]) -> str:
    names = {major: _names(major) for major in read_lock()}
    where = f"cuDNN {majors[0]}" if len(majors) == 1 else "any known release"
    near = [f"v{major}.{name}" for major, known in names.items() if name in known]
    near = near or _near(name[:_MAX_LENGTH], set().union(*(names[major] for major in majors)))
    cure = (
        f"Did you mean {' or '.join(near)}?"
        if near
        else "Give a C name such as cudnnRNNForward, or a Python name such as rnn_forward."
    )
    return f"{name[:_MAX_LENGTH]!r} is not in {where}. {cure}"


def _names(major: int) -> set[str]:
    apis = (each for each in _history.all_apis() if each.version.major == major)
    return set(read_lock()[major].owners).union(*map(symbols_of, apis))


def _near(name: str, known: Iterable[str]) -> list[str]:
    """Names that are spelled almost alike, that end in `name`, or that hold it."""
    if not (wanted := _plain(name)):
        return []
    plain = {each: _plain(each) for each in sorted(known, key=lambda each: (len(each), each))}
    ends = [each for each in plain if wanted in (plain[each], _plain(each.rpartition(".")[2]))]
    holds = [each for each in plain if wanted in plain[each]]
    alike = [] if ends else get_close_matches(name, plain, n=_MAX_SUGGESTIONS, cutoff=0.75)
    return list(dict.fromkeys(ends or [*alike, *holds]))[:_MAX_SUGGESTIONS]


def _plain(name: str) -> str:
    return name.lower().replace("_", "").removeprefix("cudnn")
