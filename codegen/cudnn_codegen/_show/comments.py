"""Finds the comment on a declaration in a header's text, and turns its Doxygen into prose.

The parser drops comments so that none can reach a model, and it takes longer than all of `show`.
"""

import re
from collections.abc import Iterator

from .._model.symbols import Symbol, Tag
from .._text import printable

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*(?:\n[ \t]*//[^\n]*)*", re.DOTALL)
_DOXYGEN = re.compile(r"/\*[*!]\s")
_MARGIN = re.compile(r"^[ \t]*(?:/\*[*!]*<?|//[/!]*<?|\*+(?!/))|\*+/$", re.MULTILINE)
_DECLARATIONS = {
    "function": r"\b{}\s*\(",
    "macro": r"#[ \t]*define[ \t]+{}\b",
    "enumerator": r"[{{,]\s*({})\b",
}
_TYPEDEF = r"\b{0}(?:\s+CUDNN_DEPRECATED\w*)?\s*[;{{]|\(\s*\*\s*{0}\s*\)"
_FORWARD = re.compile(r"(struct|union) \w+;")
# What may stand between a name and the comment that trails it.
_TRAILING = {
    "enumerator": re.compile(r"[^,}/]*,?(?:\s*(?=/\*[*!]<)|[ \t]*)"),
    "macro": re.compile(r"[^\n]*?(?=/[*/])"),
}
_COMMANDS = (
    (r"[@\\]since (cuDNN )?\S+|[@\\]file \S+|[@\\]brief\b|[@\\][pc] ", ""),
    (r"[@\\]param\[([a-z, ]+)\] (\w+)", r"\2 (\1):"),
    (r"[@\\]param (\w+)", r"\1:"),
    (r"[@\\]retval (\w+) ", r"Returns \1: "),
    (r"[@\\](retval|returns?)\b", "Returns:"),
    (r"[@\\]deprecated\b", "Deprecated:"),
    (r"[@\\]note\b", "Note:"),
    (r"[@\\]see\b", "See:"),
)
_STARTS_ITEM = re.compile(r"[@\\](?![pc] )|[-*|+]|\d+\. |\w+:[ (]")


def description_in(header: str, symbol: Symbol) -> list[str]:
    """Its paragraphs and list items. Empty if `header` lacks the symbol, or a comment on it."""
    comments = _COMMENT.finditer(header)
    if symbol.kind == "header":
        return _prose(next((each[0] for each in comments if "@file" in each[0]), ""))
    declared = symbol.declaration
    name = (declared.owner if isinstance(declared, Tag) else declared).name
    if name not in header:
        return []
    by_start = {each.start(): each[0] for each in comments}
    code = _COMMENT.sub(lambda each: " " * len(each[0]), header)
    found = re.search(_DECLARATIONS.get(symbol.kind, _TYPEDEF).format(name), code)
    if found is None:
        return []
    position = found.start(found.lastindex or 0)
    gap = _TRAILING[symbol.kind].match(header, position) if symbol.kind in _TRAILING else None
    if gap and gap.end() in by_start:
        return _prose(by_start[gap.end()])
    start = position if symbol.kind in _TRAILING else _start(code, position, symbol.kind)
    return _prose(_comment_above(header, by_start, start))


def _start(code: str, position: int, kind: str) -> int:
    """Where the declaration of the name at `position` starts, with a `struct tag;` just above."""
    if kind != "function" and not code.startswith(("struct ", "union ", "enum "), position):
        position = max(code.rfind("typedef", 0, position), 0)
    start = code.rfind("\n", 0, position) + 1
    while start:
        above = code.rfind("\n", 0, start - 1) + 1
        line = code[above:start].strip()
        if not (re.fullmatch(r"[\w *]+", line) or _FORWARD.fullmatch(line)):
            break
        start = above
    return len(code) - len(code[start:].lstrip())


def _comment_above(header: str, comments: dict[int, str], position: int) -> str:
    """The nearest Doxygen comment, or else a plain one that no blank line makes a heading."""
    plain = ""
    end = position
    for start in sorted((each for each in comments if each < position), reverse=True):
        comment = comments[start]
        before = header[header.rfind("\n", 0, start) + 1 : start]
        between = header[start + len(comment) : end]
        # One that follows code belongs to that code.
        if before.strip() or between.strip() or comment[3:4] == "<" or "@file" in comment:
            break
        if _DOXYGEN.match(comment):
            return comment
        if end == position and between.count("\n") <= 1:
            plain = comment
        end = start
    return plain


def _prose(comment: str) -> list[str]:
    items = []
    for item in _items(_MARGIN.sub("", comment)):
        for command, words in _COMMANDS:
            item = re.sub(command, words, item)
        if text := " ".join(item.split()):
            items.append(printable(text))
    return items


def _items(text: str) -> Iterator[str]:
    words: list[str] = []
    for line in map(str.strip, text.split("\n")):
        if not line or _STARTS_ITEM.match(line):
            yield " ".join(words)
            words = []
        words += line.split()
    yield " ".join(words)
