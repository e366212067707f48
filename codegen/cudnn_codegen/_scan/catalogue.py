"""Which releases have each of cuDNN's names. A set of releases is an int, with a bit for each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from .. import _history
from .._model.api import Api, Declaration, Function, Macro
from .._model.headers import versioned_name
from .._model.symbols import tags_of

Releases = int
EVERY: Releases = -1
VERSION_MACROS = ("CUDNN_VERSION", "CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL")


@dataclass(frozen=True)
class Catalogue:
    apis: tuple[Api, ...]  # oldest first; bit `i` stands for `apis[i]`
    having: Mapping[str, Releases]
    functions: frozenset[str]
    having_macro: Mapping[str, Releases]
    macro_values: tuple[Mapping[str, int], ...]
    tags: Mapping[str, str]  # `cudnnContext` gives `struct cudnnContext`

    @cached_property
    def all(self) -> Releases:
        return (1 << len(self.apis)) - 1

    def of_major(self, major: int) -> Releases:
        return sum(1 << index for index, api in enumerate(self.apis) if api.version.major == major)


@cache
def catalogue() -> Catalogue:
    apis = _history.all_apis()
    having: dict[str, Releases] = defaultdict(int)
    having_macro: dict[str, Releases] = defaultdict(int)
    functions = set()
    for index, api in enumerate(apis):
        bit = 1 << index
        for each in _declarations(api):
            having[each.name] |= bit
            if isinstance(each, Macro):
                having_macro[each.name] |= bit
            elif isinstance(each, Function):
                functions.add(each.name)
        for header in api.headers:
            having[versioned_name(header.name, api.version.major)] |= bit
    tags = {name.split()[1]: name for name in having if " " in name}
    values = tuple(
        {each.name: each.value for each in api.macros if isinstance(each.value, int)}
        for api in apis
    )
    return Catalogue(apis, dict(having), frozenset(functions), dict(having_macro), values, tags)


def oldest(releases: Releases) -> int:
    """The index of the first release of a set that is not empty."""
    return (releases & -releases).bit_length() - 1


def _declarations(api: Api) -> Iterator[Declaration]:
    yield from (*api.functions, *api.enums, *api.records, *api.handles)
    yield from (*api.callbacks, *api.typedefs, *api.macros, *api.headers, *tags_of(api).values())
    for enum in api.enums:
        yield from enum.enumerators
