"""One symbol's page: its signatures, its history and its replacement."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator
from itertools import pairwise, takewhile

from .. import _history
from .._diff.c_text import c_text
from .._diff.declarations import findings
from .._diff.python_api import Package
from .._diff.types import Pair
from .._model import Api, Enum
from .._model.symbols import Symbol, Tag, symbols_of
from .._replacements import replacement_for
from .description import describe_from_headers
from .lookup import Found, look_up
from .python_text import purpose_of, python_lines

__all__ = ["describe"]

_WIDTH = 100


def describe(name: str) -> str:
    found = look_up(name)
    major = found.api.version.major
    python = list(python_lines(found))
    parts = {f"Python (cudnn_bindings.v{major})": python} if python else {"Python": ["no name"]}
    description = None
    if symbol := symbols_of(found.api).get(found.symbol):
        kind = symbol.kind + (f" of {symbol.enum.name}" if symbol.enum and symbol.enum.name else "")
        heading = f"{found.symbol}: {kind}, {_state(found.symbol)}"
        parts = {f"C ({found.api.version})": list(_c_lines(symbol)), **parts}
        parts["History"] = list(_events(found.symbol))
        parts["Replacement"] = list(_replacement(found))
        description = describe_from_headers(symbol, major if found.is_pinned else None)
    else:
        heading = f"{found.symbol}: not declared by cuDNN's own headers"
    lines = [heading, *_wrapped_prose(purpose_of(found))]
    for title, texts in parts.items():
        lines += ["", title] if texts else []
        lines += [line for text in texts for line in _wrapped(text)]
    if description:
        lines += ["", f"NVIDIA's description ({description.origin})"]
        lines += [line for text in description.paragraphs for line in _wrapped_prose(text)]
    return "\n".join(lines) + "\n"


def _wrapped(text: str) -> list[str]:
    """Breaks after commas and semicolons where it can, which keeps a type beside its name."""
    parts = text.replace(", ", ",\n").replace("; ", ";\n").split("\n")
    if max(map(len, parts)) < _WIDTH - 10:
        text = " ".join(part.replace(" ", "\0") for part in parts)
    return [line.replace("\0", " ") for line in _wrapped_prose(text)]


def _wrapped_prose(text: str) -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent="  ",
        subsequent_indent="      ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _state(name: str) -> str:
    """What is true of it in the newest release, and since when."""
    apis = _history.all_apis()

    def since(holds: Callable[[Symbol | None], object]) -> str:
        *_, first = takewhile(lambda api: holds(symbols_of(api).get(name)), reversed(apis))
        return f"{first.version}{' or earlier' if first is apis[0] else ''}"

    if (symbol := symbols_of(apis[-1]).get(name)) is None:
        return f"removed in {since(lambda each: each is None)}"
    if symbol.deprecated:
        return f"deprecated since {since(lambda each: each and each.deprecated)}"
    return f"available since {since(lambda each: each is not None)}"


def _c_lines(symbol: Symbol) -> Iterator[str]:
    yield c_text(symbol.declaration)
    if isinstance(symbol.declaration, Tag):
        yield c_text(symbol.declaration.owner)
    if isinstance(symbol.declaration, Enum):
        for each in symbol.declaration.enumerators:
            yield f"  {c_text(each)}{' (deprecated)' * each.deprecated}"


def _events(name: str) -> Iterator[str]:
    apis = _history.all_apis()
    if name in symbols_of(apis[0]):
        yield f"{apis[0].version!s:<8}present, in the oldest known release"
    for old, new in pairwise(apis):
        for each in findings(name, Pair(old, new)):
            yield f"{new.version!s:<8}{each.rule.change}{f': {each.detail}' if each.detail else ''}"
        before, after = _members(old, name), _members(new, name)
        if before and after:
            for verb, these, those in (("gains", after, before), ("loses", before, after)):
                if names := [each for each in these if each not in those]:
                    yield f"{new.version!s:<8}{verb} {', '.join(names)}"
            if moved := [e for e, value in after.items() if before.get(e, value) != value]:
                yield f"{new.version!s:<8}renumbers {', '.join(moved)}"


def _members(api: Api, name: str) -> dict[str, int]:
    return {e.name: e.value for enum in api.enums if enum.name == name for e in enum.enumerators}


def _replacement(found: Found) -> Iterator[str]:
    """For the release on show if that deprecates the symbol, and else for the newest."""
    newest = _history.all_apis()[-1]
    is_asked_for = found.is_pinned and symbols_of(found.api)[found.symbol].deprecated
    target = found.api if is_asked_for else newest
    there = symbols_of(target).get(found.symbol)
    if there and not there.deprecated:
        return
    advice = replacement_for(found.symbol, target)
    package = Package(target)
    for each in advice.use if advice else ():
        python = package.name(each)
        yield f"{each} ({python})" if python and python != each else each
    if not (advice and advice.use):
        yield "none"
    if advice and advice.note:
        yield advice.note
