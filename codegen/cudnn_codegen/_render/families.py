"""Divides the functions and descriptor classes among modules, one for each family."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from .._bind.model import Bindings, BoundFunction, BoundHandle, LabelTable
from .._bind.roles import LIBRARY_HANDLE
from .._diff.families import family_of
from .._model.symbols import symbols_of
from .imports import names_in


@dataclass(frozen=True, slots=True, eq=False)
class Family:
    titles: tuple[str, ...]  # several where families were merged
    functions: tuple[BoundFunction, ...]
    handles: tuple[BoundHandle, ...]

    @property
    def module(self) -> str:
        return "_" + self.titles[0].lower().replace(" ", "_")

    @property
    def names(self) -> list[str]:
        results = [each.result_class for each in self.functions if each.result_class]
        return [*(each.name for each in self.functions), *(e.name for e in self.handles), *results]

    @property
    def tables(self) -> list[LabelTable]:
        return list({t.name: t for each in self.functions for t in each.tables}.values())


def render_families(bindings: Bindings, render: Callable[[Family], str]) -> dict[Family, str]:
    """Each family's code. Families that would import each other share a module instead."""
    code = {family: render(family) for family in _families(bindings)}
    while cycle := _import_cycle(code):
        merged = Family(
            tuple(title for each in cycle for title in each.titles),
            tuple(function for each in cycle for function in each.functions),
            tuple(handle for each in cycle for handle in each.handles),
        )
        code = {each: text for each, text in code.items() if each not in cycle}
        code[merged] = render(merged)
    return dict(sorted(code.items(), key=lambda item: item[0].module))


def _families(bindings: Bindings) -> list[Family]:
    symbols = symbols_of(bindings.api)
    declared: list[BoundFunction | BoundHandle] = [*bindings.functions, *bindings.handles]
    titles = {each.name: family_of(symbols[each.c_name]) for each in declared}
    for handle in bindings.handles:
        # Every family needs the handle, whereas Core takes in new functions, which may need any.
        if handle.c_name == LIBRARY_HANDLE:
            titles[handle.name] = "Handle"
        # A class is built from these functions, so they stand beside it.
        parts = [handle.create.name if handle.create else None, handle.getter]
        for name in filter(None, [*parts, *(function for _, function in handle.methods)]):
            titles[name] = titles[handle.name]
    return [
        Family(
            (title,),
            tuple(each for each in bindings.functions if titles[each.name] == title),
            tuple(each for each in bindings.handles if titles[each.name] == title),
        )
        for title in sorted(set(titles.values()))
    ]


def _import_cycle(code: Mapping[Family, str]) -> list[Family]:
    used = {family.module: names_in(text) for family, text in code.items()}
    imports = {
        module: [e.module for e in code if e.module != module and not names.isdisjoint(e.names)]
        for module, names in used.items()
    }
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return [each for each in code if each.module in error.args[1]]
    return []
