"""Whether Python code that uses the bindings survives a move from one release to another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

from .. import _history
from .._bind import bind
from .._bind.abi import Abi
from .._bind.ctypes import STATUS
from .._bind.lock import MajorLock, public_names, read_lock
from .._errors import Problems
from .._model import Api, Callback, Enumerator, Function, Macro, Record, Typedef
from .._model.symbols import Symbol, symbols_of
from .._overlay import read_overlays
from .members import Members, is_aligned


class Package:
    """A `v<major>`: the shipped one, or where that does not know a source, one made from it."""

    def __init__(self, api: Api) -> None:
        known = [each for each in _history.all_apis() if each.version.major == api.version.major]
        self._is_shipped = api.version.major in read_lock() and any(
            # The bindings are the same whether or not a model knows its headers.
            each is api
            or (each.version == api.version and replace(each, headers=api.headers) == api)
            for each in known
        )
        self.generated_from = known[-1] if self._is_shipped else api
        self._layouts: dict[Hashable, int] = {}
        self._abis: dict[int, Abi] = {}

    @cached_property
    def _lock(self) -> MajorLock:
        api, problems = self.generated_from, Problems()
        if self._is_shipped:
            return read_lock()[api.version.major]
        if STATUS not in symbols_of(api):  # no bindings can be made of it
            return MajorLock()
        bindings = bind(api, read_overlays((), problems), _history.all_apis(), problems)
        return MajorLock.of(public_names(bindings))

    @cached_property
    def _entries(self) -> dict[str, list[str]]:
        """The lines of the name lock, by C symbol."""
        entries = defaultdict(list)
        for public, c_text in self._lock.entries.items():
            entries[(c_text or public).partition("(")[0]].append(public)
        return dict(entries)

    def name(self, symbol: str) -> str | None:
        names = [each.partition("(")[0] for each in self._entries.get(symbol, ())]
        return min(
            names, key=lambda each: (not each.startswith("backend."), len(each)), default=None
        )

    def promises(self, symbol: str) -> set[str]:
        """Its names, keywords and fields. A handle's methods come and go with their functions."""
        entries = self._entries.get(symbol, ())
        declared = symbols_of(self.generated_from).get(symbol)
        is_handle = declared and declared.kind == "typedef"
        return {each for each in entries if not (is_handle and "." in each)}

    def offers(self, promises: set[str]) -> bool:
        """Whatever C symbol is behind them: an enum can turn into a class of flags."""
        return promises <= self._lock.entries.keys()

    def works_on(self, api: Api, symbol: str) -> bool:
        """Whether the library `api` has the symbol as these bindings expect it."""
        ours = symbols_of(self.generated_from).get(symbol)
        if ours is None:
            return False
        # Constants and classes stay, whatever the library lacks.
        if symbol not in symbols_of(api):
            return ours.kind not in ("function", "enumerator")
        same_form = self._form(self.generated_from, symbol) == self._form(api, symbol)
        return same_form and is_aligned(_members(ours), _members(symbols_of(api)[symbol]))

    def _form(self, api: Api, symbol: str) -> Hashable:
        if id(api) not in self._abis:
            self._abis[id(api)] = Abi(api, self._layouts)
        abi, declared = self._abis[id(api)], symbols_of(api)[symbol].declaration
        match declared:
            case Function() | Callback():
                return abi.signature(declared.signature)
            case Enumerator() | Macro():
                return declared.value
            case Typedef():
                return abi.type(declared.type)
        return abi.layouts.get(symbol)


def _members(symbol: Symbol) -> Members:
    if isinstance(declared := symbol.declaration, Function | Callback):
        return declared.signature.parameters
    return declared.fields if isinstance(declared, Record) else ()


class Move:
    """A program keeps its package within a major, and takes the new one's across majors."""

    def __init__(self, old: Api, new: Api) -> None:
        self._old, self._new = old, new
        self._before = Package(old)
        self._after = self._before if old.version.major == new.version.major else Package(new)

    def name(self, symbol: str) -> str | None:
        return self._after.name(symbol) or self._before.name(symbol)

    def breaks(self, symbol: str) -> bool:
        before, after = self._before, self._after
        if not before.works_on(self._old, symbol):
            return False
        if before is after:
            is_used = before.promises(symbol) or symbols_of(self._old)[symbol].kind == "typedef"
            return bool(is_used) and not after.works_on(self._new, symbol)
        promised = before.promises(symbol)
        is_refused = symbol in symbols_of(after.generated_from) and not after.works_on(
            self._new, symbol
        )
        return bool(promised) and (is_refused or not after.offers(promised))
