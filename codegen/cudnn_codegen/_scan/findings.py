"""What a scan gives."""

from dataclasses import dataclass
from typing import NamedTuple

from .._model import Version
from .._replacements import Advice


class Finding(NamedTuple):
    path: str
    line: int
    symbol: str
    rule: str
    message: str  # says what happened to the symbol, as in "was removed in 9.0.0"
    breaking: bool
    guarded: bool
    advice: Advice | None


@dataclass(frozen=True, slots=True)
class Scan:
    start: Version  # the release that changes are counted from
    target: Version
    files: int
    findings: tuple[Finding, ...]  # by path and line
    supported: tuple[tuple[Version, Version], ...]  # runs of known releases, with both ends

    @property
    def is_breaking(self) -> bool:
        return any(each.breaking for each in self.findings)
