"""Each place where a project depends on cuDNN, with the releases in which it does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import chain

from .catalogue import EVERY, Releases, catalogue
from .compiled.model import Binary
from .coverage import Coverage, LeftOut
from .fallbacks import Fallbacks
from .guards.reach import IN_DOUBT, Guards, Reach
from .project import Project
from .quoting import is_only_quoted
from .reading.branches import Branch
from .reading.includes import includes_in
from .reading.languages import Language
from .reading.library_names import loadable
from .reading.names import Mention, Role
from .reading.source import Source
from .reading.unit import Unit
from .reading.versions import assertions, old_arithmetic

# By `##` itself, or by a macro with a name like `CONCAT`.
_PASTED = re.compile(r"(cudnn(?<!\wcudnn)(?:[A-Z]\w{0,100})?)[ \t]*(?:##|(?=,))")
_PASTER = re.compile(r"(?:CAT|CAT[E_]\w{0,9}|PASTE|JOIN|GLUE)\d?\s*\(\s*\Z")


class Kind(IntEnum):  # a plain Enum is slow to hash, and a scan may have 100,000 uses
    NAME = auto()  # the code needs the symbol, to build or, in Python and Julia, to run
    LOOKUP = auto()  # a compiled program asks for it by name as it runs
    COPY = auto()  # the project has its own constant, with a number from cuDNN's header
    ARITHMETIC = auto()  # it takes the version for major x 1000
    REFUSAL = auto()  # an `#error` under a version test
    ASSERTION = auto()  # a `static_assert` on the version that fails
    UNDECLARED = auto()  # a function with a suffix such as `_v3` that no known release has
    PASTED = auto()  # the start of a name that `##` completes
    UNTRACED = auto()  # a Python name that may or may not be that of the bindings
    MAJOR = auto()  # the project imports the bindings of some majors only
    LIBRARY = auto()  # a source names the libraries of some majors only
    LISTED = auto()  # a function's name in a table of strings, in a file that looks names up
    # In binaries, where a NAME is an import:
    LINK = auto()  # a library that must be there
    WEAK = auto()
    DELAYED = auto()
    STRING = auto()  # a function's name among the constants
    UNKNOWN = auto()  # an import from cuDNN that no known release declares
    HIDDEN = auto()  # the binary uses cuDNN, but not by imports


@dataclass(slots=True)
class Use:
    kind: Kind
    symbol: str
    source: Source | Binary
    offset: int
    possible: Releases
    doubt: Releases
    value: int | None = None  # of a COPY; for a MAJOR or a LIBRARY, the releases it can load
    is_switched_off: bool = False  # a condition that is not about the version rules it out

    @property
    def line(self) -> int:
        return 0 if isinstance(self.source, Binary) else self.source.line(self.offset)


def uses_in(project: Project, guards: Guards, coverage: Coverage) -> Iterator[Use]:
    fallbacks = Fallbacks(project, guards)
    known = catalogue().all
    for unit in project.units:
        for use in chain(
            _names(project, unit, guards, fallbacks),
            _headers(project, unit, guards),
            _version_tests(unit, guards),
            _assertions(unit, guards),
            _pasted(unit, guards),
            _libraries(unit, guards),
        ):
            if not use.possible & known:
                coverage.left_out[LeftOut.SWITCHED_OFF] += use.is_switched_off
            elif unit.source.is_silenced(use.offset):
                coverage.leave_out(LeftOut.SILENCED)
            else:
                yield use
    yield from _majors(project)


def _names(project: Project, unit: Unit, guards: Guards, fallbacks: Fallbacks) -> Iterator[Use]:
    source = unit.source
    is_interpreted = source.language in (Language.PYTHON, Language.JULIA)
    for mention in unit.mentions:
        if mention.role is Role.UNTRACED:
            kind, covered = Kind.UNTRACED, 0
        elif mention.role is Role.LISTED:
            kind, covered = Kind.LISTED, 0
        elif mention.role is not Role.DEFINITION:
            kind = _kind_of(project, unit, mention)
            if kind is Kind.UNDECLARED and fallbacks.defines(mention.symbol):
                continue
            covered = fallbacks.cover(unit, mention)
        elif mention.value is not None and source.language is not Language.C:
            kind, covered = Kind.COPY, 0
        else:
            continue
        # A test at run time comes too late for a name that the compiler needs.
        is_late = is_interpreted or kind is Kind.LOOKUP
        reach = _reach(unit, mention.offset, guards, at_run_time=is_late)
        possible = reach.possible & ~covered
        doubt = EVERY if mention.role is Role.METHOD else reach.doubt
        if covered and (unsure := covered & ~fallbacks.sure_cover(unit, mention)):
            possible |= reach.possible & unsure
            doubt |= unsure
        is_off = not reach.is_versioned and not reach.possible & catalogue().all
        yield Use(
            kind, mention.symbol, source, mention.offset, possible, doubt, mention.value, is_off
        )


def _headers(project: Project, unit: Unit, guards: Guards) -> Iterator[Use]:
    for offset, spelled, header in includes_in(unit.source):
        if not project.has_header(spelled, unit.source):
            reach = _reach(unit, offset, guards, at_run_time=False)
            yield Use(Kind.NAME, header, unit.source, offset, reach.possible, reach.doubt)


def _pasted(unit: Unit, guards: Guards) -> Iterator[Use]:
    source = unit.source
    for found in _PASTED.finditer(source.code) if unit.directives else ():
        start = found.start()
        if found[0].endswith("##") or _PASTER.search(source.code, max(start - 40, 0), start):
            possible = _reach(unit, start, guards, at_run_time=False).possible
            yield Use(Kind.PASTED, found[1], source, start, possible, EVERY)


def _libraries(unit: Unit, guards: Guards) -> Iterator[Use]:
    if named := loadable(unit.source):
        offset, name, releases = named
        possible = _reach(unit, offset, guards, at_run_time=True).possible
        yield Use(Kind.LIBRARY, name, unit.source, offset, possible, EVERY, releases)


def _majors(project: Project) -> Iterator[Use]:
    """The bindings of one major load no other, whichever of their names are used."""
    named = [
        (major, unit.source, offset)
        for unit in project.units
        for major, offset in (unit.bindings.majors.items() if unit.bindings else ())
    ]
    majors = {major for major, _, _ in named}
    if named and None not in majors:
        _, source, offset = named[0]
        releases = sum(catalogue().of_major(each) for each in majors if each is not None)
        symbol = " and ".join(f"v{each}" for each in sorted(filter(None, majors)))
        if not source.is_silenced(offset):
            yield Use(Kind.MAJOR, symbol, source, offset, EVERY, 0, releases)


def _kind_of(project: Project, unit: Unit, mention: Mention) -> Kind:
    if mention.role is Role.LOOKUP:
        return Kind.LOOKUP
    known = catalogue()
    if not (having := known.having.get(mention.symbol)):
        return Kind.UNDECLARED
    may_break = unit.directives is not None and having != known.all
    return Kind.LOOKUP if may_break and is_only_quoted(project, unit, mention.offset) else Kind.NAME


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
            refused |= guards.by_default.reach(branch).sure & reach.exposed
            yield Use(Kind.REFUSAL, "CUDNN_VERSION", source, offset, refused, reach.doubt)


def _assertions(unit: Unit, guards: Guards) -> Iterator[Use]:
    source = unit.source
    for offset, condition in assertions(source) if unit.directives else ():
        holds = guards.arm(Branch(source, None, None, condition, offset, offset))
        if failing := ~holds.possible & catalogue().all:
            reach = _reach(unit, offset, guards, at_run_time=False)
            refused = failing & reach.possible
            yield Use(Kind.ASSERTION, "CUDNN_VERSION", source, offset, refused, reach.doubt)


def _reach(unit: Unit, offset: int, guards: Guards, *, at_run_time: bool) -> Reach:
    reach = guards.reach(unit.build_branches.at(offset))
    if at_run_time and (branch := unit.run_branches.at(offset)):
        reach &= guards.reach(branch)
    return reach & IN_DOUBT if unit.is_tagged else reach
