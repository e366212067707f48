"""Rows of results. A problem that fails gets a row too, so that the others are not lost."""

import sys
import traceback
from collections.abc import Callable
from typing import Any

Row = dict[str, Any]
Results = dict[str, list[Row]]  # by section


class WrongResult(Exception):
    """A contender's result differs from the reference."""


def failure() -> Row:
    """The exception that is being handled. It is printed too, in case the run is cut short."""
    text = traceback.format_exc()
    print(text, file=sys.stderr)
    return {"failure": text}


def attempt(label: Row, measure: Callable[..., Row], *arguments: Any) -> Row:
    try:
        return label | measure(*arguments)
    except Exception:
        return label | failure()
