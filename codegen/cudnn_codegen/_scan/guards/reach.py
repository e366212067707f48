"""Which releases reach a branch, given what the project's macros may mean there.

A name means what its own file last defined it as, and otherwise what any of the project's headers
does. A macro that the build may set has an unknown value. So has an on-off switch whose header the
file does not include, since that header may belong to another program.
"""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ..catalogue import EVERY, Releases, catalogue
from ..project import Project
from ..reading.branches import (
    HAS,
    UNDECIDED,
    UNRELATED,
    Branch,
    names_a_version,
    set_by_build,
    tokens_of,
)
from ..reading.directives import MacroDefinition
from ..reading.includes import HAS_HEADER
from ..reading.languages import Language
from ..reading.source import Source
from .expansion import MAX_TOKENS, Meaning, Meanings, decide
from .expressions import Verdict

MAX_DEFINITIONS = 64  # of one macro, that may be in force at one place
MAX_DEPTH = 32  # of macros that are defined under conditions on other macros
_SWITCH_VALUES = (None, "", "0", "1", "(0)", "(1)", "false", "true")


@dataclass(frozen=True, slots=True)
class Reach:
    possible: Releases = EVERY  # some build gets here
    sure: Releases = EVERY  # every build does
    doubt: Releases = 0  # a version guard on the way could not be evaluated
    is_versioned: bool = False

    def __and__(self, other: "Reach") -> "Reach":
        if self is ALWAYS or other is ALWAYS:
            return other if self is ALWAYS else self
        return Reach(
            self.possible & other.possible,
            self.sure & other.sure,
            self.doubt | other.doubt,
            self.is_versioned or other.is_versioned,
        )

    @property
    def exposed(self) -> Releases:
        """The releases that no version guard keeps away, or may keep away."""
        return self.possible & ~self.doubt


ALWAYS = Reach()
_ELSE = Verdict(true=EVERY)
IN_DOUBT = Reach(sure=0, doubt=EVERY, is_versioned=True)


class Guards:
    def __init__(
        self, project: Project, defines: Mapping[str, Meaning], *, keeps_defaults: bool = False
    ) -> None:
        self._project, self._defines, self._keeps_defaults = project, defines, keeps_defaults
        self._inside: dict[Branch, Reach] = {}
        # By the conditions of a branch's own `if` alone: itself, and the arms that follow it.
        self._arm: dict[Branch, Reach] = {}
        self._past: dict[Branch, Reach] = {}
        self._following: dict[tuple[str | None, Source], bool] = {}
        self._deciding: set[Branch] = set()
        self._switches: set[str] = set()  # whose meaning depends on what a file includes
        # Verdicts that hold in any file which defines none of the macros that they rest on.
        self._shared: dict[tuple[Language, str], tuple[Verdict, set[str]]] = {}

    def reach(self, branch: Branch | None) -> Reach:
        if branch is None:
            return ALWAYS
        if reach := self._inside.get(branch):
            return reach
        pending = []
        step: Branch | None = branch
        while step and step not in self._inside:  # a loop, since nesting has no limit
            if step in self._deciding:  # headers whose macros depend on one another
                return Reach(sure=0)
            pending.append(step)
            step = step.previous or step.parent
        if pending and len(self._deciding) >= MAX_DEPTH:
            return IN_DOUBT
        for each in reversed(pending):
            if each not in self._inside:
                self._decide(each)
        return self._inside[branch]

    @cached_property
    def by_default(self) -> "Guards":
        """For the build that overrides no `#ifndef` default."""
        return Guards(self._project, self._defines, keeps_defaults=True)

    def arm(self, branch: Branch) -> Reach:
        """Which releases take the branch, once they have reached its `if`."""
        self.reach(branch)
        return self._arm[branch]

    def _decide(self, branch: Branch) -> None:
        earlier = self._past[branch.previous] if branch.previous else ALWAYS
        verdict = _ELSE if branch.condition is None else self._verdict(branch, branch.condition)
        sure = ~verdict.false & ~verdict.doubt_if if branch.enables_cudnn else verdict.true
        is_versioned = verdict.is_versioned
        # A build that sets the macro itself passes its default by.
        passing = EVERY if branch.is_default and not is_versioned else ~verdict.true
        self._arm[branch] = earlier & Reach(~verdict.false, sure, verdict.doubt_if, is_versioned)
        self._past[branch] = earlier & Reach(
            passing, verdict.false, verdict.doubt_else, is_versioned
        )
        self._inside[branch] = self.reach(branch.parent) & self._arm[branch]

    def _verdict(self, branch: Branch, condition: str) -> Verdict:
        own = self._project.macros_in(branch.source).keys()
        key = (branch.source.language, condition)
        if (shared := self._shared.get(key)) and own.isdisjoint(shared[1]):
            return shared[0]
        names = set()

        def look_up(name: str, release: Releases) -> tuple[Meanings, Releases]:
            names.add(name)
            return self._look_up(branch, name, release)

        self._deciding.add(branch)
        verdict = decide(condition, look_up)
        self._deciding.remove(branch)
        if own.isdisjoint(names) and self._switches.isdisjoint(names):
            self._shared[key] = verdict, names
        return verdict

    def _look_up(self, branch: Branch, name: str, release: Releases) -> tuple[Meanings, Releases]:
        known = catalogue()
        having = known.having_macro.get(name, 0)
        if having & release:  # cuDNN's own, whatever a stub of the project's says
            return (Meaning(name, is_versioned=True),), having
        if name in self._defines:
            return (self._defines[name],), ~having
        unknown = UNDECIDED if names_a_version(name) else UNRELATED
        if branch.source.language is not Language.C:
            return (Meaning() if having else unknown,), ~having
        if name.startswith(HAS_HEADER):
            header = name.removeprefix(HAS_HEADER)
            is_own = self._project.has_header(header, branch.source)
            return (UNRELATED if is_own else Meaning(HAS + header),), EVERY
        if name == "__has_include":  # every compiler that cuDNN supports has it
            return (Meaning(set_by_build("header"), ("header",)),), EVERY
        search = _Search(self, release, ~having)
        own = self._project.macros_in(branch.source).get(name, [])
        before = bisect_left(own, branch.start, key=lambda macro: macro.offset)
        is_whole = search.add(own, before, branch)
        if not search.is_settled:
            headers = self._project.headers_defining(name)
            is_whole &= len(headers) <= MAX_DEFINITIONS
            for macros in headers if is_whole else ():
                # A default gives way to a real definition, but not to another default.
                yields = branch.is_default and macros[0].branch and macros[0].branch.is_default
                if macros is not own and not yields:
                    is_whole &= search.add(macros, len(macros), branch)
            if search.is_settled and unknown == UNRELATED and name not in known.having:
                search.is_settled = search.is_versioned or self._is_in_force(search.sure, branch)
        if not is_whole:
            return (unknown,), ~having
        is_versioned = search.is_versioned or name in known.having
        meanings = [self._meaning(each, branch, is_versioned, unknown) for each in search.found]
        if search.is_in_doubt:
            meanings.append(UNDECIDED)
        elif not meanings and (is_versioned or branch.is_default):
            meanings.append(Meaning(is_versioned=is_versioned))
        elif not search.is_settled and not any(self._is_needed(e, branch) for e in search.found):
            meanings.append(Meaning() if branch.is_default else unknown)
        return tuple(dict.fromkeys(meanings)), search.alike

    def _is_in_force(self, macros: list[MacroDefinition], tester: Branch) -> bool:
        """Whether one of these definitions from other files can be relied on."""
        if any(each.parameters is not None or each.body not in _SWITCH_VALUES for each in macros):
            return True
        self._switches.add(macros[0].name)
        return any(self._project.includes.sees(tester.source.path, each.path) for each in macros)

    def _meaning(
        self, macro: MacroDefinition, tester: Branch, is_versioned: bool, unknown: str
    ) -> Meaning | str:
        if macro.is_configured:
            return unknown
        meaning = Meaning(macro.body, macro.parameters, is_versioned)
        # What the project works out from cuDNN's version is no option for a build to set.
        may_be_set = macro.is_default and not self._keeps_defaults
        if may_be_set and not is_versioned and not self._is_needed(macro, tester):
            return replace(meaning, body=set_by_build(macro.name))
        return meaning

    def _is_needed(self, macro: MacroDefinition, tester: Branch) -> bool:
        """Whether code that tests it makes no sense without it, as with a version helper."""
        return self._follows_version(macro, tester) or _computes(macro)

    def _follows_version(self, macro: MacroDefinition, tester: Branch) -> bool:
        """Whether its value comes from one of cuDNN's macros, perhaps through the project's."""
        key = (macro.body, tester.source)
        if key not in self._following:
            self._following[key] = self._leads_to_cudnn(macro, tester.source)
        return self._following[key]

    def _leads_to_cudnn(self, macro: MacroDefinition, source: Source) -> bool:
        own = self._project.macros_in(source)
        pending, seen = [macro], {macro.name}
        for _ in range(MAX_DEFINITIONS):
            if not pending:
                break
            for name in tokens_of((pending.pop().body or "")[:MAX_TOKENS]):
                if name in catalogue().having_macro or name.startswith(HAS_HEADER):
                    return True
                if name not in seen:
                    seen.add(name)
                    for macros in (own.get(name, []), *self._project.headers_defining(name)):
                        pending += macros[-MAX_DEFINITIONS:]
        return False


def _computes(macro: MacroDefinition) -> bool:
    return not set(macro.parameters or ()).isdisjoint(tokens_of((macro.body or "")[:MAX_TOKENS]))


class _Search:
    """Collects the definitions of one macro that may be in force in one release."""

    def __init__(self, guards: Guards, release: Releases, alike: Releases) -> None:
        self._guards, self._release = guards, release
        self.alike = alike
        self.found: list[MacroDefinition] = []
        self.sure: list[MacroDefinition] = []  # those that hold in every build of their file
        self.is_settled = self.is_versioned = self.is_in_doubt = False

    def add(self, macros: list[MacroDefinition], count: int, tester: Branch) -> bool:
        """Goes back from the last of a file's first `count`. False if there are too many."""
        for macro in reversed(macros[max(count - MAX_DEFINITIONS, 0) : count]):
            reach = self._guards.reach(macro.branch)
            self.is_versioned |= reach.is_versioned
            if not self._holds(reach.possible):
                continue
            self.found.append(macro)
            home = macro.branch
            encloses = (
                home and home.source is tester.source and home.start < tester.start <= home.end
            )
            if encloses or self._holds(reach.sure):
                self.is_settled = True
                self.sure.append(macro)
                return True
            self.is_in_doubt |= self._holds(reach.doubt)
        return count <= MAX_DEFINITIONS

    def _holds(self, releases: Releases) -> bool:
        holds = bool(releases & self._release)
        self.alike &= releases if holds else ~releases
        return holds
