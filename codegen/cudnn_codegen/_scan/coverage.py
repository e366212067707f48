"""What a scan did not check, so that its report claims nothing about that."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

Warn = Callable[[str], None]


class LeftOut(StrEnum):
    """What is left out on purpose, and only counted. The values are keys of the JSON report."""

    OTHER_FILES = "other_files"
    EXCLUDED = "excluded"
    ENVIRONMENTS = "environments"
    CUDNN_COPIES = "cudnn_copies"
    GENERATED = "generated"
    SILENCED = "silenced"
    SWITCHED_OFF = "switched_off"


class Gap(NamedTuple):
    """A file or a line that may hide a break."""

    path: str
    line: int  # 0 for a whole file
    reason: str


@dataclass
class Coverage:
    warn: Warn = field(compare=False)
    skipped: list[Gap] = field(default_factory=list)
    unjudged: list[Gap] = field(default_factory=list)
    left_out: Counter[LeftOut] = field(default_factory=Counter, compare=False)

    @property
    def has_gaps(self) -> bool:
        return bool(self.skipped or self.unjudged)

    def skip(self, path: Path, reason: str) -> None:
        self.skipped.append(Gap(str(path), 0, reason))
        self.warn(f"skipped {path}: {reason}")

    def cannot_judge(self, path: Path, line: int, reason: str) -> None:
        self.unjudged.append(Gap(str(path), line, reason))
        self.warn(f"cannot judge {place(str(path), line)}: {reason}")

    def leave_out(self, kind: LeftOut) -> None:
        self.left_out[kind] += 1


def place(path: str, line: int) -> str:
    return f"{path}:{line}" if line else path
