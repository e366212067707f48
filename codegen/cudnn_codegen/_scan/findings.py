"""What a scan gives."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from .._model import Version
from .._replacements import Advice
from .compiled.model import Binary
from .coverage import Coverage

Runs = tuple[tuple[Version, Version], ...]  # of known releases, each with both its ends


class Grade(StrEnum):
    """The worst comes first."""

    BREAKING = "breaking"
    GUARDED = "guarded"  # it may break, and scan cannot tell
    WARNING = "warning"


class Finding(NamedTuple):
    path: str
    line: int  # 0 in a binary
    symbol: str
    rule: str
    message: str  # says what happened to the symbol, as in "was removed in 9.0.0"
    grade: Grade
    guarded: bool  # true of a warning too, if it stands under a guard that is undecided
    advice: Advice | None
    code: str  # of its line, without comments and strings

    @property
    def breaking(self) -> bool:
        return self.grade is Grade.BREAKING

    @property
    def is_deprecation(self) -> bool:
        return self.rule.endswith("-deprecated")


@dataclass(frozen=True, slots=True)
class Scan:
    start: Version  # the release that changes are counted from
    target: Version
    files: int  # sources and binaries that were read
    findings: tuple[Finding, ...]  # by path and line
    uses_cudnn: bool
    supported: Runs
    undecided: Runs  # nothing rules them out for certain, but something may
    binaries: tuple[Binary, ...]  # those that use cuDNN
    coverage: Coverage
    accepted: int = 0  # findings that a baseline took out
    stale: int = 0  # entries of the baseline that matched no finding

    def fails_on(self, mildest: Grade) -> bool:
        """What could not be checked may break, so it counts as guarded."""
        grades = {each.grade for each in self.findings}
        if self.coverage.has_gaps:
            grades.add(Grade.GUARDED)
        return any(is_as_bad(each, mildest) for each in grades)


def is_as_bad(grade: Grade, other: Grade) -> bool:
    return grade is other or grade is Grade.BREAKING or other is Grade.WARNING
