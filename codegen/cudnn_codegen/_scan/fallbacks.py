"""The releases for which a project defines one of cuDNN's names itself."""

import re
from collections import defaultdict
from pathlib import Path

from .catalogue import EVERY, Releases, catalogue
from .guards.reach import Guards
from .project import Project
from .reading.branches import Branch
from .reading.languages import Language, is_header
from .reading.names import Mention, Role
from .reading.scopes import head
from .reading.unit import Unit

# A file that defines one of these stands in for cuDNN in builds without it.
_CORE = frozenset({"cudnnHandle_t", "cudnnStatus_t", "cudnnCreate", "CUDNN_STATUS_SUCCESS"})
_ALSO_SEES = {
    Language.GO: (Language.C,),
    Language.CYTHON: (Language.C, Language.PYTHON),
    Language.PYTHON: (Language.CYTHON,),
}
_MAX_HOMES = 16
_NOT_EXPORTED = re.compile(r"\b(?:static|inline)\b")


class Fallbacks:
    def __init__(self, project: Project, guards: Guards) -> None:
        self._project = project
        # Under a version guard, a definition is meant to take the place of cuDNN's.
        self._versioned: dict[tuple[Language, str], Releases] = defaultdict(int)
        self._shared: dict[tuple[Language, str], Releases] = defaultdict(int)
        self._local: dict[tuple[Path, str], Releases] = defaultdict(int)
        # Branches of unknown fate. A definition in one serves the uses in it, at least.
        self._homes: dict[tuple[Unit, str], list[Branch]] = defaultdict(list)
        # What C files give to other files, for each name.
        self._offers: dict[str, dict[Path, Releases]] = defaultdict(lambda: defaultdict(int))
        # The functions that a linker can take from one C file for another.
        self._exported: set[tuple[Path, str]] = set()
        # The classes and namespaces that each name is defined in; None is the global one.
        self._scopes: dict[str, set[str | None]] = defaultdict(set)
        self._defined: set[str] = set()
        for unit in project.units:
            self._add(unit, guards)

    def defines(self, name: str) -> bool:
        return name in self._defined

    def sure_cover(self, unit: Unit, use: Mention) -> Releases:
        """Without the definitions that seem out of the use's sight, as only `-include` or a
        `using` in some header could bring them in.
        """
        source, known = unit.source, catalogue()
        if source.language is not Language.C or known.having.get(use.symbol) == known.all:
            return EVERY
        scopes = self._scopes[use.symbol]
        if not any(each is None or unit.scopes.opens(each, use.offset) for each in scopes):
            return 0
        covered = self._own_cover(unit, use)
        for path, releases in self._offers[use.symbol].items():
            is_linked = path == source.path or (path, use.symbol) in self._exported
            if releases & ~covered and (
                is_linked or self._project.includes.sees(source.path, path)
            ):
                covered |= releases
        return covered

    def cover(self, unit: Unit, use: Mention) -> Releases:
        source, name = unit.source, use.symbol
        if name not in self._defined:
            return 0
        languages = (source.language, *_ALSO_SEES.get(source.language, ()))
        covered = 0
        for language in languages if use.role is not Role.LOOKUP else ():
            covered |= self._versioned.get((language, name), 0)
            if use.role is Role.USE:
                covered |= self._shared.get((language, name), 0)
        return covered | self._own_cover(unit, use)

    def _own_cover(self, unit: Unit, use: Mention) -> Releases:
        if use.role is not Role.USE:
            return 0
        homes = self._homes.get((unit, use.symbol), ())[:_MAX_HOMES]
        if any(home.start <= use.offset < home.end for home in homes):
            return EVERY
        return self._local.get((unit.source.path, use.symbol), 0)

    def _add(self, unit: Unit, guards: Guards) -> None:
        source = unit.source
        definitions = [each for each in unit.mentions if each.role is Role.DEFINITION]
        self._defined.update(each.symbol for each in definitions)
        is_stand_in = any(each.symbol in _CORE for each in definitions)
        is_shared = not is_stand_in and (is_header(source.path) or source.path.suffix == ".go")
        for definition in definitions:
            name, branch = definition.symbol, unit.build_branches.at(definition.offset)
            reach = guards.reach(branch)
            if source.language is not Language.C:
                self._shared[source.language, name] |= reach.possible
                continue
            before = head(source.code, definition.offset)
            is_macro = before.rpartition("\n")[2].lstrip().startswith("#")
            self._scopes[name].add(None if is_macro else unit.scopes.name_at(definition.offset))
            is_local = is_macro or is_header(source.path) or _NOT_EXPORTED.search(before)
            if name in catalogue().functions and not is_local:
                self._exported.add((source.path, name))
            if branch:
                self._homes[unit, name].append(branch)
            self._local[source.path, name] |= reach.sure
            if reach.is_versioned:
                offered = reach.sure if is_stand_in else reach.exposed
                self._versioned[Language.C, name] |= offered
                self._offers[name][source.path] |= offered
            elif is_shared:
                self._shared[Language.C, name] |= reach.sure
                self._offers[name][source.path] |= reach.sure
