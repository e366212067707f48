"""The releases for which a project defines one of cuDNN's names itself."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .catalogue import EVERY, Releases
from .guards.reach import Guards
from .reading.branches import Branch
from .reading.languages import Language, is_header
from .reading.names import Mention, Role
from .reading.unit import Unit

# A file that defines one of these stands in for cuDNN in builds without it.
_CORE = frozenset({"cudnnHandle_t", "cudnnStatus_t", "cudnnCreate", "CUDNN_STATUS_SUCCESS"})
_ALSO_SEES = {
    Language.GO: (Language.C,),
    Language.CYTHON: (Language.C, Language.PYTHON),
    Language.PYTHON: (Language.CYTHON,),
}
_MAX_HOMES = 16


class Fallbacks:
    def __init__(self, units: Iterable[Unit], guards: Guards) -> None:
        # Under a version guard, a definition is meant to take the place of cuDNN's.
        self._versioned: dict[tuple[Language, str], Releases] = defaultdict(int)
        self._shared: dict[tuple[Language, str], Releases] = defaultdict(int)
        self._local: dict[tuple[Path, str], Releases] = defaultdict(int)
        # Branches of unknown fate. A definition in one serves the uses in it, at least.
        self._homes: dict[tuple[Unit, str], list[Branch]] = defaultdict(list)
        self._defined: set[str] = set()
        for unit in units:
            self._add(unit, guards)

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
        if use.role is Role.USE:
            homes = self._homes.get((unit, name), ())[:_MAX_HOMES]
            if any(home.start <= use.offset < home.end for home in homes):
                return EVERY
            covered |= self._local.get((source.path, name), 0)
        return covered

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
            if branch:
                self._homes[unit, name].append(branch)
            self._local[source.path, name] |= reach.sure
            if reach.is_versioned:
                self._versioned[Language.C, name] |= reach.sure if is_stand_in else reach.exposed
            elif is_shared:
                self._shared[Language.C, name] |= reach.sure
