"""Bases of the generated enums."""

from __future__ import annotations

import enum
from typing import Any, Self


class Enum(enum.IntEnum):
    """A C enum."""

    # Why the loaded library cannot take this member. The loading library sets it.
    _refusal: str | None

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self._name_}"

    __str__ = __repr__

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        if self._name_ in type(self).__members__:
            return getattr, (type(self), self._name_)
        return self._unlisted, (self._name_, int(self))

    @classmethod
    def _from_c(cls, value: int) -> Self:
        """The member that the loaded library means by `value`, or an unlisted one."""
        member: Any = cls._value2member_map_.get(value)
        if member is None or member._refusal is not None:
            return cls._unlisted(f"UNKNOWN_{value}", value)
        return member  # type: ignore[no-any-return]

    @classmethod
    def _unlisted(cls, name: str, value: int) -> Self:
        """An instance that is no member: a value of a newer or an older release."""
        instance = int.__new__(cls, value)
        instance._name_ = name
        instance._value_ = value
        return instance


class Flag(enum.IntFlag):
    """A mask that C spells as macros."""

    _refusal: str | None

    @classmethod
    def _from_c(cls, value: int) -> Self:
        return cls(value)


# Assigned in the class body, these would become members.
Enum._refusal = Flag._refusal = None
