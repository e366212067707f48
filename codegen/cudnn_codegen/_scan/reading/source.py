"""A file's code with its comments and strings blanked out, every offset staying where it was."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from .languages import NESTED, PROSE, Language

_SILENCER = re.compile(r"cudnn-gen: *ignore\b")
_QUOTED_NAME = re.compile(r"""r?#*["']((?:cudnn|CUDNN_)\w+)(?:\\0|\\x00)?["']#*""")
_INTERPOLATED = {
    Language.PYTHON: re.compile(r"\{\{|\{([^{}\n'\"]*)"),
    Language.JULIA: re.compile(r'\\.|\$\(([^"$\n()]*)'),
}
_F_PREFIX = re.compile(r"(?<!\w)(?:fr?|rf)\Z", re.IGNORECASE)
_IMPORT_C = re.compile(r'^[ \t]*(?:import[ \t]+)?"C"', re.MULTILINE)


class Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    language: Language
    text: str  # in C, without its line continuations
    code: str  # a comment is all spaces, and a string is spaces after its first character
    comments: tuple[Span, ...]
    quoted_names: tuple[tuple[Span, str], ...]  # strings that hold a name like cuDNN's, alone
    continuations: tuple[int, ...]

    def line(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset) + 1

    def code_on(self, line: int) -> str:
        starts = self._line_starts
        end = starts[line - 1] if line <= len(starts) else None
        return self.code[starts[line - 2] if line > 1 else 0 : end]

    def is_silenced(self, offset: int) -> bool:
        return bool(self._silenced) and self.line(offset) in self._silenced

    @cached_property
    def _line_starts(self) -> list[int]:
        lengths = [len(line) + 1 for line in self.text.split("\n")[:-1]]
        return sorted([*accumulate(lengths), *self.continuations])

    @cached_property
    def _silenced(self) -> set[int]:
        """A silencing comment covers its own line, or the next one if it stands alone."""
        lines = set()
        starts = [0, *self._line_starts]
        for comment in self.comments if "cudnn-gen:" in self.text else ():
            if found := _SILENCER.search(self.text, comment.start, comment.end):
                line = self.line(found.start())
                if line not in lines:
                    end = starts[line] if line < len(starts) else None
                    lines.add(line)
                    if not self.code[starts[line - 1] : end].strip():
                        lines.add(self.line(comment.end) + 1)
        return lines


def matches_in(code: str, patterns: Iterable[re.Pattern[str]]) -> list[re.Match[str]]:
    """In the order of the text. Patterns that start with literals are faster apart than joined."""
    return sorted((found for each in patterns for found in each.finditer(code)), key=re.Match.start)


def sources_in(path: Path, language: Language, text: str) -> Iterator[Source]:
    """The file itself, and for cgo the C in the comments before `import "C"`."""
    source = _lex(path, language, text)
    yield source
    if language is Language.GO and (preamble := _preamble(source)):
        yield _lex(path, Language.C, preamble)


def _lex(path: Path, language: Language, text: str) -> Source:
    continuations: tuple[int, ...] = ()
    if language is Language.C and "\\" in text:
        parts = re.split(r"\\[ \t]*\n", text)
        text, continuations = "".join(parts), tuple(accumulate(map(len, parts[:-1])))
    search = PROSE[language].search
    opening, brackets = NESTED.get(language, (None, None))
    interpolated = _INTERPOLATED.get(language)
    pieces, comments, quoted_names = [], [], []
    position = 0
    while found := search(text, position):
        start, end = found.span()
        prose = found[0]
        pieces.append(text[position:start])
        if prose[0] in "/#":
            if brackets and prose == opening:
                end = _end_of_nested(text, start, brackets)
            comments.append(Span(start, end))
            pieces.append(" " * (end - start))
        elif "cudnn" not in prose and "CUDNN_" not in prose:
            pieces.append('"'.ljust(end - start))
        elif name := _QUOTED_NAME.fullmatch(prose):
            quoted_names.append((Span(start, end), name[1]))
            pieces.append('"'.ljust(end - start))
        elif interpolated and (
            language is Language.JULIA or _F_PREFIX.search(text, max(start - 2, 0), start)
        ):
            pieces.append(_only_expressions(prose, interpolated))
        else:
            pieces.append('"'.ljust(end - start))
        position = end
    code = "".join([*pieces, text[position:]])
    return Source(path, language, text, code, tuple(comments), tuple(quoted_names), continuations)


def _only_expressions(string: str, interpolated: re.Pattern[str]) -> str:
    """Blanks a string but for the names that it interpolates."""
    kept = ['"', *" " * (len(string) - 1)]
    for found in interpolated.finditer(string):
        if found[1]:
            kept[found.start(1) : found.end(1)] = re.sub(r"[^\w.]", " ", found[1])
    return "".join(kept)


def _end_of_nested(text: str, start: int, brackets: re.Pattern[str]) -> int:
    depth = 0
    for found in brackets.finditer(text, start):
        depth += 1 if found[0] == text[start : start + 2] else -1
        if not depth:
            return found.end()
    return len(text)


def _preamble(go: Source) -> str:
    """The text of the C, on the lines where it stands in the Go file."""
    text = go.text
    imports = {
        each.start() for each in _IMPORT_C.finditer(text) if '"' in go.code[slice(*each.span())]
    }
    kept: list[Span] = []
    following = -1
    for comment in reversed(go.comments if imports else ()):
        gap = re.compile(r"[ \t]*(\n?)[ \t]*").match(text, comment.end)
        assert gap, "the pattern matches the empty string"
        if gap.end() == following or gap.end(1) in imports:
            kept.append(comment)
            following = comment.start
    pieces, position = [], 0
    for comment in reversed(kept):
        body = text[comment.start : comment.end]
        pieces.append("\n" * text.count("\n", position, comment.start))
        pieces.append(body[2:].removesuffix("*/") if body[1] == "*" else body[2:])
        position = comment.end
    return "".join(pieces)
