"""Remembers what tuning has found."""

from __future__ import annotations

from typing import Any

from .._arrays.base import Session

_MAX_REMEMBERED = 4096
_remembered: dict[str, Any] = {}


def key(session: Session, *problem: object) -> str:
    """Each part must have a `repr` that says all about it."""
    return repr((session.device, *problem))


def recall(key: str) -> Any:
    return _remembered.get(key)


def remember(key: str, choice: object) -> None:
    if len(_remembered) >= _MAX_REMEMBERED:
        _remembered.clear()
    _remembered[key] = choice


def forget() -> None:
    _remembered.clear()
