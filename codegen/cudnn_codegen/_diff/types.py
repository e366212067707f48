"""Whether a type of one release can stand for a type of another."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from .._bind.abi import Abi
from .._bind.ctypes import NUMBERS, Kind
from .._model import Api, CType, Record, Signature
from .._model.symbols import symbols_of

# As on 64-bit Linux. An enum is as wide as an int.
_SAME_WIDTH = (
    {"char", "signed char", "unsigned char", "int8_t", "uint8_t"},
    {"short", "unsigned short", "int16_t", "uint16_t"},
    {"int", "unsigned int", "enum"},
    {"long", "unsigned long", "long long", "unsigned long long", "int64_t", "uint64_t", "size_t"},
)


class Pair:
    """Two releases, with what it takes to compare their types."""

    def __init__(self, old: Api, new: Api) -> None:
        self.old, self.new = old, new
        self.knows_headers = bool(old.headers and new.headers)
        self._layouts: dict[Hashable, int] = {}

    @cached_property
    def old_abi(self) -> Abi:
        return Abi(self.old, self._layouts)

    @cached_property
    def new_abi(self) -> Abi:
        return Abi(self.new, self._layouts)

    def is_same(self, old: CType, new: CType) -> bool:
        """Whether they differ at most in spelling."""
        if old.inline or new.inline:
            return self._is_same_inline(old, new)
        before, after = self.old_abi.types.resolve(old), self.new_abi.types.resolve(new)
        same_const = before.const == after.const or not before.depth
        return same_const and self.old_abi.type(old) == self.new_abi.type(new)

    def is_same_signature(self, old: Signature, new: Signature) -> bool:
        return (len(old.parameters), old.variadic) == (len(new.parameters), new.variadic) and all(
            self.is_same(before, after) for before, after in _paired_types(old, new)
        )

    def has_same_bits(self, old: CType, new: CType) -> bool:
        """Whether a program compiled for `old` passes what `new` expects."""
        if old.inline or new.inline:
            return self._is_same_inline(old, new)
        before, after = self.old_abi.types.resolve(old), self.new_abi.types.resolve(new)
        if self.old_abi.type(old) == self.new_abi.type(new):
            return True
        if before.depth and after.depth and Kind.VOID in (before.kind, after.kind):
            return True
        names = {
            "enum" if each.kind is Kind.ENUM else abi.type(c_type)[0]
            for each, abi, c_type in ((before, self.old_abi, old), (after, self.new_abi, new))
        }
        # Two different enums are as wide as each other, but their values mean different things.
        same_width = len(names) == 2 and any(names <= each for each in _SAME_WIDTH)
        return before.depth == after.depth and same_width

    def still_compiles(self, old: CType, new: CType, *, is_result: bool = False) -> bool:
        """Whether code that spells `old` converts to `new`, or from it, by the rules of C++."""
        if old.inline or new.inline:
            return self._is_same_inline(old, new)
        # Source is compiled again, so a type's name takes on its new meaning.
        written = self.new_abi if old.name in symbols_of(self.new) else self.old_abi
        given, taken = written.types.resolve(old), self.new_abi.types.resolve(new)
        if is_result:
            given, taken = taken, given
        if given.depth and given.const and not taken.const:
            return False
        if written.type(old) == self.new_abi.type(new):
            return given.depth < 2 or given.const == taken.const
        if taken.kind is Kind.VOID:
            is_pointer = given.depth > 0 or given.kind is Kind.HANDLE
            return taken.depth == 0 or (taken.depth == 1 and is_pointer)
        by_value = not given.depth and not taken.depth
        return by_value and taken.is_number and given.kind in (*NUMBERS, Kind.ENUM)

    def _is_same_inline(self, old: CType, new: CType) -> bool:
        if (old.pointers, old.array) != (new.pointers, new.array):
            return False
        if isinstance(old.inline, Signature) and isinstance(new.inline, Signature):
            return self.is_same_signature(old.inline, new.inline)
        if isinstance(old.inline, Record) and isinstance(new.inline, Record):
            before, after = old.inline.fields, new.inline.fields
            return (old.inline.is_union, len(before)) == (new.inline.is_union, len(after)) and all(
                (a.name, a.bits, a.type.array) == (b.name, b.bits, b.type.array)
                and self.is_same(a.type, b.type)
                for a, b in zip(before, after, strict=True)
            )
        return False


def _paired_types(old: Signature, new: Signature) -> list[tuple[CType, CType]]:
    """The results, and then the parameters, of signatures of one length."""
    pairs = zip(old.parameters, new.parameters, strict=True)
    return [(old.result, new.result), *((before.type, after.type) for before, after in pairs)]
