"""Failures that the user can mend. The command line prints them with no traceback."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, order=True, slots=True)
class Location:
    """A line of a header or an overlay."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class CodegenError(Exception):
    """Bad input or a failed step. The message names the cause and the cure."""


class Problems:
    """Collects errors, so that one run shows them all."""

    def __init__(self) -> None:
        self._found: set[tuple[Location, str]] = set()

    def add(self, where: Location | None, message: str) -> None:
        self._found.add((where or Location("", 0), message))

    def raise_if_any(self) -> None:
        lines = [f"{where}: {text}" if where.file else text for where, text in sorted(self._found)]
        if len(lines) > 1:
            lines.insert(0, f"{len(lines)} problems:")
        if lines:
            raise CodegenError("\n".join(lines))


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about a misspelt name, or nothing."""
    from difflib import get_close_matches

    near = get_close_matches(name, sorted(set(known)), n=3)
    return f" Did you mean {' or '.join(near)}?" if near else ""
