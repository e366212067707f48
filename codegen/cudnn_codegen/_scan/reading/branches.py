"""The stretches of a file that stand under a condition."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field

from .source import Source

UNRELATED = "?"  # in a condition: a value that is not known, and has nothing to do with cuDNN
UNDECIDED = "??"  # a value that is not known, and may depend on cuDNN's version
HAS = "$"  # before a name: whether the release has that symbol

_TOKEN = re.compile(r"\$?[\w.]+(?:'\w+)*|&&|\|\||<<|>>|[<>=!]=|\?\?|\S")
_NAMES_A_VERSION = re.compile(
    r"cudnn[-_]?(?:v[-_]?)?0?[2-9]|version|major|minor|patch|legacy|at_?least"
    r"|(?<![a-z0-9])(?:v[0-9]+|ver|old|new|min|max|ge|gt|le|lt)(?![a-z])",
    re.IGNORECASE,
)


@dataclass(eq=False, slots=True)
class Branch:
    """One arm of an `if`. Compared by identity, and complete once its file has been read."""

    source: Source
    parent: "Branch | None"
    previous: "Branch | None"  # the arm before it
    condition: str | None  # in the notation of `#if`; None for an `else`
    start: int
    end: int
    is_default: bool = False  # an `#ifndef X` that goes on to define X
    enables_cudnn: bool = False  # the build takes it whenever it uses cuDNN at all


@dataclass
class Branches:
    """A file's branches, entered and left in the order of the text."""

    source: Source
    current: Branch | None = None
    _offsets: list[int] = field(default_factory=lambda: [0])
    _innermost: list[Branch | None] = field(default_factory=lambda: [None])

    def enter(self, start: int, condition: str | None, previous: Branch | None = None) -> Branch:
        branch = Branch(
            self.source, self.current, previous, condition, start, len(self.source.code)
        )
        self._switch(start, branch)
        return branch

    def leave(self, end: int) -> Branch | None:
        if left := self.current:
            left.end = end
            self._switch(end, left.parent)
        return left

    def at(self, offset: int) -> Branch | None:
        return self._innermost[bisect_right(self._offsets, offset) - 1]

    def _switch(self, offset: int, branch: Branch | None) -> None:
        self.current = branch
        self._offsets.append(offset)
        self._innermost.append(branch)


def tokens_of(condition: str) -> list[str]:
    return _TOKEN.findall(condition)


def set_by_build(name: str) -> str:
    """Stands for the value that a build gives to `name`: a macro that nothing defines."""
    return f"__build_{name}"


def names_a_version(name: str) -> bool:
    """Whether a name such as `HAVE_CUDNN_V8` or `cudnn-08009` seems to stand for some releases."""
    return "cudnn" in name.lower() and bool(_NAMES_A_VERSION.search(name))
