"""Marks deprecated calls for type checkers, at no cost to importing or calling."""

from typing import TYPE_CHECKING

__all__ = ["deprecated"]

if TYPE_CHECKING:
    from typing_extensions import deprecated
else:

    def deprecated(message):
        def mark(target):
            target.__deprecated__ = message
            return target

        return mark
