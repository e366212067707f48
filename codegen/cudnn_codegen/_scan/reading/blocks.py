"""`if` statements that test cuDNN's version, and Cython's `IF`.

A block is told by its indentation. In languages with braces that is only a habit, but there these
guards never decide whether a finding is breaking.
"""

import re
from bisect import bisect_left
from dataclasses import dataclass

from ..catalogue import catalogue
from .branches import HAS, UNDECIDED, Branch, Branches, names_a_version
from .languages import Language
from .source import Source, Span

_RUN_TIME = re.compile(r"(?:\}\s*|@static\s+)?(if|elif|elseif|else\s+if|else|try|except|catch)\b")
_COMPILE_TIME = re.compile(r"(IF|ELIF|ELSE)\b")
_HINT = re.compile(r"(?i:version|major|cudnn_?v?[0-9]|cudnn_)|hasattr|isdefined|AttributeError")
_HEADER_PART = re.compile(r"[(\[\])]|:(?![:=\w])|:(?=\w)(?<![(, ]:)|\{|(?<!\\)\n")
_LEAVES = re.compile(r"\s*(?:return|raise|continue|break|throw|error\(|sys\.exit\()(?!\w)")
_PROBE = re.compile(r"""(?:hasattr|isdefined)\([\w. ]+,\s*[:"']([\w.]+)["']?\s*\)""")
_CHAINED = re.compile(r"\b([0-9]+\s*[<>]=?\s*CUDNN_VERSION)(?=\s*[<>])")
_SOME_VERSION = re.compile(
    r"(?i:version)\w{0,40}[()\s]{0,8}(?:[<>]=?|[=!]=)\s*(?:[5-9][0-9]{3,4}\b)"
)
_INLINE_TEST = re.compile(r" (?:if|and|or) |&&|\|\||\?")
_CATCHES = re.compile(r"except\b[^\n:]{0,200}\b(?:AttributeError|ImportError|VersionError)\b")
_WORDS = {"and": "&&", "or": "||", "//": "/", "True": "1", "False": "0"}
_ANY_TEST = "unrelated"  # a name that nothing defines
_MAX_CONDITION = 1000


@dataclass(slots=True)
class _Block:
    indent: int
    branch: Branch
    leaves: bool = False  # it ends in `return` or the like, so what follows is its `else`
    body_indent: int | None = None
    is_rest: bool = False  # the rest of a block, after an `if` that leaves it


def read_blocks(source: Source, reads: list[Span], *, compile_time: bool = False) -> Branches:
    reader = _Reader(source, reads, _COMPILE_TIME if compile_time else _RUN_TIME)
    if compile_time or reads or _HINT.search(source.code):
        reader.read()
    return reader.branches


class _Reader:
    def __init__(self, source: Source, reads: list[Span], keywords: re.Pattern[str]) -> None:
        self.branches = Branches(source)
        self._source, self._reads, self._keywords = source, reads, keywords
        self._read_starts = [read.start for read in reads]
        probes = (found.start() for found in _PROBE.finditer(source.text))
        self._test_starts = sorted([*self._read_starts, *probes])
        self._open: list[_Block] = []
        self._tries: dict[Branch | None, Branch] = {}  # each arm of a `try`, and its first
        self._is_python = source.language in (Language.PYTHON, Language.CYTHON)

    def read(self) -> None:
        code, position, end = self._source.code, 0, -1
        for line in code.split("\n"):
            end += len(line) + 1
            statement = line.lstrip()
            start = end - len(statement)
            if not statement or start < position or statement[0] == "#":
                continue
            if statement.rstrip() in ("{", "}"):
                continue
            indent = len(line[: -len(statement)].expandtabs())
            keyword = self._keywords.match(code, start)
            if not keyword:
                if self._open and indent <= self._open[-1].indent:
                    self._close(indent, start, is_continued=False)
                self._statement(indent, start, end)
                continue
            word = keyword[1].lower()
            continues = word.startswith(("el", "except", "catch"))
            previous = self._close(indent, start, is_continued=continues)
            if word in ("try", "except", "catch") or (word == "else" and previous in self._tries):
                self._enter_try(word, indent, start, previous)
            else:
                position = self._enter(keyword, indent, previous)

    def _close(self, indent: int, offset: int, *, is_continued: bool) -> Branch | None:
        """Ends the blocks that a line at `indent` is outside of. Gives the arm just before it."""
        while self._open and indent < self._open[-1].indent + (not self._open[-1].is_rest):
            block = self._open.pop()
            self.branches.leave(offset)
            if block.indent == indent and not block.is_rest:
                if block.leaves and not is_continued and block.branch.previous is None:
                    rest = self.branches.enter(offset, None, block.branch)
                    self._open.append(_Block(indent, rest, is_rest=True))
                return block.branch if is_continued else None
        return None

    def _enter(self, keyword: re.Match[str], indent: int, previous: Branch | None) -> int:
        """Opens an arm, and gives the offset at which to read on."""
        word, start = keyword[1].lower(), keyword.end()
        end = start
        condition = None
        if word != "else":
            end = self._end_of_condition(start)
            condition = self._condition(start, end)
            self._guard_own_operands(condition, start, end, previous)
        block = _Block(indent, self.branches.enter(end, condition, previous))
        block.leaves = bool(
            _LEAVES.match(self._source.code[end : end + 40].lstrip(": ").split("\n")[0])
        )
        self._open.append(block)
        return end

    def _enter_try(self, word: str, indent: int, start: int, previous: Branch | None) -> None:
        """A `try` becomes a guard once a handler turns out to expect a missing name."""
        arm = self.branches.enter(start, "1")
        self._open.append(_Block(indent, arm))
        attempt = self._tries[arm] = arm if word == "try" else self._tries.get(previous, arm)
        if attempt is not arm and _CATCHES.match(self._source.code, start):
            attempt.condition = UNDECIDED

    def _guard_own_operands(
        self, condition: str, start: int, end: int, previous: Branch | None
    ) -> None:
        """In `if version < 9000 and old_call():` the call is guarded too."""
        is_guard = any(mark in condition for mark in ("CUDNN_VERSION", HAS, UNDECIDED))
        if is_guard or previous:
            self.branches.enter(start, UNDECIDED if is_guard else "1", previous)
            self.branches.leave(end)

    def _statement(self, indent: int, start: int, end: int) -> None:
        code = self._source.code
        if self._open:
            block = self._open[-1]
            block.body_indent = block.body_indent or indent
            if indent == block.body_indent and not block.is_rest and _LEAVES.match(code, start):
                block.leaves = self._keywords is _RUN_TIME and block.branch not in self._tries
        if self._keywords is _RUN_TIME and self._has_inline_guard(start, end):
            self.branches.enter(start, UNDECIDED)
            self.branches.leave(end)

    def _has_inline_guard(self, start: int, end: int) -> bool:
        starts = self._test_starts
        is_tested = (index := bisect_left(starts, start)) < len(starts) and starts[index] < end
        return is_tested and bool(_INLINE_TEST.search(self._source.code, start, end))

    def _end_of_condition(self, start: int) -> int:
        code = self._source.code
        limit = min(start + _MAX_CONDITION, len(code))
        depth = 0
        for part in _HEADER_PART.finditer(code, start, limit):
            mark = part[0]
            depth += (mark in "([") - (mark in ")]")
            if depth > 0:
                continue
            if mark == ")" and self._source.language is Language.C:
                return part.end()
            if mark == "\n" or mark == (":" if self._is_python else "{"):
                return part.start()
        return limit

    def _reads_in(self, start: int, end: int) -> list[Span]:
        starts = self._read_starts
        return self._reads[bisect_left(starts, start) : bisect_left(starts, end)]

    def _condition(self, start: int, end: int) -> str:
        """The condition in the notation of `#if`."""
        code, text = self._source.code, self._source.text
        if self._keywords is _RUN_TIME and not self._may_test_cudnn(start, end):
            return _ANY_TEST
        edits = [(read.start, read.end, "CUDNN_VERSION") for read in self._reads_in(start, end)]
        for probe in _PROBE.finditer(text, start, end):
            is_known = probe[1] in catalogue().having
            if is_known or "cudnn" in probe[0].lower():
                edits.append((*probe.span(), HAS + probe[1] if is_known else UNDECIDED))
        pieces, position = [], start
        for first, last, replacement in sorted(edits):
            pieces += [code[position:first], f" {replacement} "]
            position = last
        condition = "".join([*pieces, code[position:end]]).replace("\\", " ")
        if not edits and self._seems_a_guard(condition):
            return UNDECIDED
        condition = re.sub(r"\b(?:and|or|True|False)\b|//", lambda word: _WORDS[word[0]], condition)
        condition = re.sub(r"(?<![\w.])[\w.]+\.(?=CUDNN_M)", "", condition)
        return _CHAINED.sub(r"\1 && CUDNN_VERSION", condition)

    def _may_test_cudnn(self, start: int, end: int) -> bool:
        return bool(_HINT.search(self._source.code, start, end) or self._reads_in(start, end))

    def _seems_a_guard(self, condition: str) -> bool:
        """Whether it tests a version that cannot be traced to where it was read."""
        if self._source.language is Language.C or "CUDNN_M" in condition:
            return False
        return bool(_SOME_VERSION.search(condition)) or any(
            names_a_version(name) and name not in catalogue().having
            for name in re.findall(r"[\w.]+", condition)
            if not name.isupper()  # which -D may define
        )
