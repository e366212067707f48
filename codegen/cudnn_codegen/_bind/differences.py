"""Which releases of a major lack a symbol, or have it in a form that the bindings cannot use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from .._model import Api
from .abi import Abi
from .ctypes import LIBRARY_PROPERTY
from .model import Difference

_MISSING = None
_SAME = ""


def find_differences(
    bound: Api, declared: Api, retired: frozenset[str], history: Sequence[Api]
) -> tuple[tuple[str, tuple[Difference, ...]], ...]:
    """Compare what is bound with each known release of its major. Gaps follow the one before."""
    releases = {e.version: e for e in history if e.version.major == declared.version.major}
    releases[declared.version] = declared
    layouts: dict[Hashable, int] = {}
    ours = Abi(bound, layouts)
    spans: dict[str, list[Difference]] = defaultdict(list)
    open_spans: dict[str, Difference] = {}
    known: dict[tuple[str, int], bool] = {}
    for index, (version, api) in enumerate(sorted(releases.items())):
        found = dict(_compare(ours, bound, retired, Abi(api, layouts), known))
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
    ours: Abi,
    bound: Api,
    retired: frozenset[str],
    theirs: Abi,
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
