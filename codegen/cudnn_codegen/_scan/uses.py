"""Each place where a project depends on cuDNN, with the releases in which it does."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from .catalogue import Releases, catalogue
from .fallbacks import Fallbacks
from .guards.reach import IN_DOUBT, Guards, Reach
from .project import Project
from .quoting import is_only_quoted
from .reading.languages import Language
from .reading.names import Mention, Role
from .reading.source import Source
from .reading.unit import Unit
from .reading.versions import old_arithmetic


class Kind(Enum):
    NAME = auto()  # the code needs the symbol, to build or, in Python and Julia, to run
    LOOKUP = auto()  # a compiled program asks for it by name as it runs
    COPY = auto()  # the project has its own constant, with a number from cuDNN's header
    ARITHMETIC = auto()  # it takes the version for major x 1000
    REFUSAL = auto()  # an `#error` under a version test


@dataclass(slots=True)
class Use:
    kind: Kind
    symbol: str
    source: Source
    offset: int
    possible: Releases
    doubt: Releases
    value: int | None = None  # of a COPY


def uses_in(project: Project, guards: Guards) -> Iterator[Use]:
    fallbacks = Fallbacks(project.units, guards)
    for unit in project.units:
        for use in (*_names(project, unit, guards, fallbacks), *_version_tests(unit, guards)):
            if use.possible and not unit.source.is_silenced(use.offset):
                yield use


def _names(project: Project, unit: Unit, guards: Guards, fallbacks: Fallbacks) -> Iterator[Use]:
    source = unit.source
    is_interpreted = source.language in (Language.PYTHON, Language.JULIA)
    for mention in unit.mentions:
        if mention.role is not Role.DEFINITION:
            kind = Kind.LOOKUP if _is_looked_up(project, unit, mention) else Kind.NAME
            covered = fallbacks.cover(unit, mention)
        elif mention.value is not None and source.language is not Language.C:
            kind, covered = Kind.COPY, 0
        else:
            continue
        # A test at run time comes too late for a name that the compiler needs.
        is_late = is_interpreted or kind is Kind.LOOKUP
        reach = _reach(unit, mention.offset, guards, at_run_time=is_late)
        possible = reach.possible & ~covered
        yield Use(
            kind, mention.symbol, source, mention.offset, possible, reach.doubt, mention.value
        )


def _is_looked_up(project: Project, unit: Unit, mention: Mention) -> bool:
    if mention.role is Role.LOOKUP:
        return True
    known = catalogue()
    may_break = unit.directives is not None and known.having[mention.symbol] != known.all
    return may_break and is_only_quoted(project, unit, mention.offset)


def _version_tests(unit: Unit, guards: Guards) -> Iterator[Use]:
    source = unit.source
    for offset in old_arithmetic(source, unit.version_reads):
        reach = _reach(unit, offset, guards, at_run_time=False)
        possible = reach.possible & guards.reach(unit.run_branches.at(offset)).possible
        yield Use(Kind.ARITHMETIC, "CUDNN_VERSION", source, offset, possible, reach.doubt)
    for offset in unit.directives.errors if unit.directives else ():
        reach = _reach(unit, offset, guards, at_run_time=False)
        if reach.is_versioned and (branch := unit.build_branches.at(offset)):
            # A switch around the version test may be on, as it may be around any other use.
            arm = guards.arm(branch)
            refused = arm.sure & reach.exposed if arm.is_versioned else reach.sure
            yield Use(Kind.REFUSAL, "CUDNN_VERSION", source, offset, refused, reach.doubt)


def _reach(unit: Unit, offset: int, guards: Guards, *, at_run_time: bool) -> Reach:
    reach = guards.reach(unit.build_branches.at(offset))
    if at_run_time and (branch := unit.run_branches.at(offset)):
        reach &= guards.reach(branch)
    return reach & IN_DOUBT if unit.is_tagged else reach
