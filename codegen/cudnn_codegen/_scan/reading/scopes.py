"""The classes and namespaces of C++, as far as braces show them."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

_MAX_DEPTH = 32
_MAX_HEAD = 300
_NAMED = re.compile(
    r"(?<!inline )\b(?:namespace|class|struct)\s+(?:\w+(?:::|\s+))*?(\w+)"
    r"\s*(?:final\s*)?(?::(?!:)[^()]*)?\Z"
)


def head(code: str, offset: int) -> str:
    """The statement that `offset` is in, up to there."""
    return re.split(r"[;{}]", code[max(offset - _MAX_HEAD, 0) : offset])[-1]


class Scopes:
    def __init__(self, code: str) -> None:
        self._code = code

    def name_at(self, offset: int) -> str | None:
        """The class or namespace that a definition there belongs to."""
        named = _NAMED.search(next(self._heads(offset), ""))
        return named[1] if named else None

    def opens(self, name: str, offset: int) -> bool:
        """Whether a name at `offset` may be looked up in that class or namespace."""
        if name in self._used or head(self._code, offset).rstrip().endswith("::"):
            return True
        heads = islice(self._heads(offset), _MAX_DEPTH)
        return any(name in re.findall(r"\w+", each) for each in heads)

    @cached_property
    def _used(self) -> set[str]:
        paths = re.findall(r"\busing\s+(?:namespace\s+)?([\w:]+)\s*;", self._code)
        return {name for path in paths for name in path.split("::")}

    @cached_property
    def _braces(self) -> tuple[list[int], dict[int, int | None]]:
        """Each brace's offset, and for each offset up to a brace, the `{` that is open there."""
        ends, open_at = [], {}
        stack: list[int] = []
        for brace in re.finditer(r"[{}]|\Z", self._code):
            ends.append(brace.start())
            open_at[brace.start()] = stack[-1] if stack else None
            if brace[0] == "{":
                stack.append(brace.start())
            elif stack:
                stack.pop()
        return ends, open_at

    def _heads(self, offset: int) -> Iterator[str]:
        """What stands before each `{` around the offset, from the innermost out."""
        ends, open_at = self._braces
        brace = open_at[ends[bisect_right(ends, offset)]]
        while brace is not None:
            yield head(self._code, brace)
            brace = open_at[brace]
