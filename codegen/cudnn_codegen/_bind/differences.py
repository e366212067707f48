"""Which releases of a major lack a symbol, or have it in a form that the bindings cannot use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from .._model import Api, CType, Record, Signature
from .ctypes import LIBRARY_PROPERTY, Kind, Types
from .model import Difference


class _Abi:
    """The binary interface of one release, with names and spellings left out."""

    def __init__(self, api: Api, layouts: dict[Hashable, int]) -> None:
        """Releases that share `layouts` give equal layouts one number, however deep they nest."""
        self.types = Types(api)
        self.functions = {each.name: each.signature for each in api.functions}
        self.values = {each.name: each.value for enum in api.enums for each in enum.enumerators}
        self.layouts: dict[str, int] = {}
        for record in api.records:  # C defines a struct before any that holds it
            self.layouts[record.name] = layouts.setdefault(self._fields(record), len(layouts))

    @cached_property
    def structs_taken(self) -> dict[str, set[str]]:
        return {name: self._structs_in(each) for name, each in self.functions.items()}

    def signature(self, signature: Signature) -> Hashable:
        types = (signature.result, *(each.type for each in signature.parameters))
        return tuple(self._type(each) for each in types)

    def _structs_in(self, signature: Signature) -> set[str]:
        seen: set[str] = set()
        pending = list(signature.parameters)
        while pending:
            name = self.types.resolve(pending.pop().type).name
            if name not in seen and name in self.types.callbacks:
                pending += self.types.callbacks[name].signature.parameters
            seen.add(name)
        return seen & self.layouts.keys()

    def _type(self, c_type: CType) -> Hashable:
        kind = self.types.resolve(c_type)
        return _SAME_TYPES.get(kind.name, kind.name), kind.depth

    def _fields(self, record: Record) -> Hashable:
        return tuple(
            (self._member(each.type), each.type.array, each.bits) for each in record.fields
        )

    def _member(self, c_type: CType) -> Hashable:
        if isinstance(c_type.inline, Record):
            return self._fields(c_type.inline)
        kind = self.types.resolve(c_type)
        by_value = kind.kind is Kind.RECORD and not c_type.pointers
        return self.layouts.get(kind.name) if by_value else self._type(c_type)


_SAME_TYPES = {"int32_t": "int", "uint32_t": "unsigned int"}
_MISSING = None
_SAME = ""


def find_differences(
    bound: Api, declared: Api, retired: frozenset[str], history: Sequence[Api]
) -> tuple[tuple[str, tuple[Difference, ...]], ...]:
    """Compare what is bound with each known release of its major. Gaps follow the one before."""
    releases = {e.version: e for e in history if e.version.major == declared.version.major}
    releases[declared.version] = declared
    layouts: dict[Hashable, int] = {}
    ours = _Abi(bound, layouts)
    spans: dict[str, list[Difference]] = defaultdict(list)
    open_spans: dict[str, Difference] = {}
    known: dict[tuple[str, int], bool] = {}
    for index, (version, api) in enumerate(sorted(releases.items())):
        found = dict(_compare(ours, bound, retired, _Abi(api, layouts), known))
        for symbol, span in list(open_spans.items()):
            if found.get(symbol, _SAME) != span.how:
                spans[symbol].append(Difference(span.first, version, span.how))
                del open_spans[symbol]
        first = version._replace(minor=0, patch=0) if index == 0 else version
        for symbol, how in found.items():
            open_spans.setdefault(symbol, Difference(first, None, how))
    for symbol, span in open_spans.items():
        spans[symbol].append(span)
    return tuple((symbol, tuple(each)) for symbol, each in sorted(spans.items()))


def _compare(
    ours: _Abi,
    bound: Api,
    retired: frozenset[str],
    theirs: _Abi,
    known: dict[tuple[str, int], bool],
) -> Iterator[tuple[str, str | None]]:
    changed = {name for name, layout in ours.layouts.items() if layout != theirs.layouts.get(name)}
    for name, signature in ours.functions.items():
        if (other := theirs.functions.get(name)) is None:
            yield name, _MISSING
            continue
        key = (name, id(other))  # releases share most of their declarations
        if key not in known:
            known[key] = ours.signature(signature) == theirs.signature(other)
        if not known[key]:
            yield name, "has another signature"
        elif structs := changed & ours.structs_taken[name]:
            yield name, f"takes a {min(structs)} of another layout"
    for enum in bound.enums:
        # Aliases are one Python object, which is usable if any of its names is.
        usable = {e.value for e in enum.enumerators if theirs.values.get(e.name) == e.value}
        for each in enum.enumerators:
            moved_away = each.name in retired and each.name not in theirs.values
            if enum is not LIBRARY_PROPERTY and (each.value not in usable or moved_away):
                value = theirs.values.get(each.name)
                yield each.name, _MISSING if value is None else f"has the value {value}"
