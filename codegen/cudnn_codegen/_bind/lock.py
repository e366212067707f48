"""The name lock: every public name that has been promised, and the C symbol behind it.

A line is a public name, then a tab and its C symbol where the two differ. A function's line has
its keywords and result fields, and the names that its C parameters had when it was locked.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from .._errors import CodegenError
from .model import Bindings

PATH = Path(__file__).parents[1] / "names.lock"
_HEADER = "# Public names that must keep working. Written by `make generate`.\nformat 1\n"


@dataclass(frozen=True)
class MajorLock:
    entries: Mapping[str, str] = field(default_factory=dict)
    symbols: frozenset[str] = frozenset()
    c_parameters: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    owners: Mapping[str, str] = field(default_factory=dict)  # the symbol behind a package's name

    @classmethod
    def of(cls, entries: Mapping[str, str]) -> MajorLock:
        symbols, c_parameters, owners = set(), {}, {}
        for public, c_text in entries.items():
            symbol, is_function, parameters = (c_text or public).partition("(")
            symbols.add(symbol)
            for name in public.split(" -> "):
                owners[name.partition("(")[0]] = symbol
            if is_function:
                c_parameters[symbol] = tuple(filter(None, parameters[:-1].split(", ")))
        return cls(entries, frozenset(symbols), c_parameters, owners)


@cache
def read_lock(path: Path = PATH) -> dict[int, MajorLock]:
    sections: dict[int, dict[str, str]] = {}
    text = path.read_text(encoding="utf-8") if path.exists() else _HEADER
    if not text.startswith(f"{_HEADER}\n[v") and text != _HEADER:
        raise CodegenError(f"{path} is no name lock of format 1. Restore it, or reinstall.")
    for line in text.removeprefix(_HEADER).splitlines():
        if line.startswith("[v"):
            entries = sections[int(line[2:-1])] = {}
        elif line:
            public, _, c_text = line.partition("\t")
            entries[public] = c_text
    return {major: MajorLock.of(entries) for major, entries in sections.items()}


def lock_text(locks: Mapping[int, MajorLock]) -> str:
    lines = []
    for major, lock in sorted(locks.items()):
        lines += ["", f"[v{major}]"]
        lines += [f"{public}\t{c_text}".rstrip() for public, c_text in sorted(lock.entries.items())]
    return _HEADER + "\n".join(lines) + "\n"


def public_names(bindings: Bindings) -> dict[str, str]:
    """The lock's entries for what `bindings` offers."""
    return dict(_entries(bindings))


def _entries(bindings: Bindings) -> Iterator[tuple[str, str]]:
    for enum in (*bindings.enums, *bindings.flags):
        yield enum.name, enum.c_name
        for member in (*enum.members, *enum.retired):
            yield f"{enum.name}.{member.name}", member.c_name
    for constant in bindings.constants:
        yield constant.name, "" if constant.name == constant.c_name else constant.c_name
    for struct in bindings.structs:
        yield struct.name, struct.c_name
        for each in struct.fields:
            for name in (each.variable.name, *(view for view, _ in each.views)):
                yield f"{struct.name}.{name}", struct.c_name
    for handle in bindings.handles:
        yield handle.name, handle.c_name
        for method, _ in handle.methods:
            yield f"{handle.name}.{method}", handle.c_name
    for function in bindings.functions:
        public = f"{function.name}({', '.join(each.name for each in function.inputs)})"
        if function.result_class:
            fields = ", ".join(each.name for each in function.outputs)
            public += f" -> {function.result_class}({fields})"
        yield public, f"{function.c_name}({', '.join(function.c_parameters)})"
    for descriptor in bindings.backend.classes if bindings.backend else ():
        yield f"backend.{descriptor.name}", descriptor.c_name
        for attribute in descriptor.attributes:
            yield f"backend.{descriptor.name}.{attribute.name}", attribute.c_name
