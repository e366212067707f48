"""Lays a docstring out in Google's style, which `help()` and the reference site both show."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

from .._bind.model import Docstring
from .._text import CONTROL
from .layout import INDENT, WIDTH

_SENTENCE_END = re.compile(r"(?<=[.!?]) +(?=[A-Z`]|cuDNN)")
_QUOTE_THAT_COULD_CLOSE = re.compile(r'"(?="|\Z)|(?<=")"|\A"')


def docstring(doc: Docstring, depth: int = 1) -> str:
    """The string literal. Whatever the text is, it stays inside."""
    indent = INDENT * depth
    text = "\n\n".join(filter(None, _paragraphs(doc, WIDTH - len(indent))))
    text = CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)  # a `note` may hold them
    text = _QUOTE_THAT_COULD_CLOSE.sub(r'\\"', text.replace("\\", "\\\\"))
    first, *rest = text.split("\n")
    lines = [f'{indent}"""{first}', *(line and indent + line for line in rest)]
    return "\n".join(lines) + (f'\n{indent}"""' if rest else '"""')


def _paragraphs(doc: Docstring, width: int) -> Iterator[str]:
    yield _purpose(doc.purpose, width)
    in_c = doc.in_c and _declaration(doc.in_c, width)
    if not doc.purpose:  # the first line should at least say what this is
        yield in_c
    yield from (_filled(each, width) for each in doc.notes)
    sections = {
        "Args": [f"{name}: {text}" for name, text in doc.args],
        "Attributes": [f"{name}: {text}" for name, text in doc.attributes],
        "Returns": [doc.returns] * bool(doc.returns),
        "Raises": [f"{name}: {text}" for name, text in doc.raises],
    }
    for title, items in sections.items():
        if items:
            lines = (_filled(" ".join(each.split()), width, INDENT, INDENT * 2) for each in items)
            yield "\n".join([f"{title}:", *lines])
    if doc.purpose:
        yield in_c


def _purpose(text: str, width: int) -> str:
    """The author's lines, wrapped where too long. The first stays whole, as the summary."""
    first, *rest = text.split("\n")
    if len(f'"""{first}') > width:
        first, *more = _SENTENCE_END.split(first, maxsplit=1)
        rest = ["", *more, *rest] if more else rest
    return "\n".join([first, *(_filled(e, width) if len(e) > width else e.rstrip() for e in rest)])


def _declaration(c_text: str, width: int) -> str:
    """Breaks only after commas, which keeps each parameter on one line."""
    words = f"In C: `{c_text}`".replace(" ", "\0").replace(",\0", ", ")
    return _filled(words, width).replace("\0", " ")


def _filled(text: str, width: int, first: str = "", later: str = "") -> str:
    if len(first + text) <= width:
        return first + text
    return textwrap.fill(
        text,
        width,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )
