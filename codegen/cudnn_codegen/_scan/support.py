"""Which releases the code can be said to support."""

from collections.abc import Iterable
from functools import cache, reduce
from itertools import groupby
from operator import and_
from typing import NamedTuple

from .catalogue import EVERY, Releases, catalogue
from .compiled.libraries import major_of
from .findings import Runs
from .uses import Kind, Use

_CERTAIN = (Kind.NAME, Kind.DELAYED, Kind.REFUSAL, Kind.ASSERTION, Kind.LINK, Kind.MAJOR)


class Support(NamedTuple):
    possible: Releases  # nothing is sure to fail in them
    sure: Releases  # nothing may


def support_of(uses: Iterable[Use]) -> Support:
    possible = sure = catalogue().all
    alike = {(use.kind, use.symbol, use.possible, use.doubt, use.value): use for use in uses}
    for use in alike.values():
        if failing := use.possible & ~serving(use) & possible:
            sure &= ~failing
            if use.kind in _CERTAIN:
                possible &= ~failing | use.doubt
    return Support(possible, sure)


def serving(use: Use) -> Releases:
    """The releases that are known to have what the use needs."""
    known = catalogue()
    match use.kind:
        case Kind.NAME | Kind.DELAYED | Kind.LOOKUP | Kind.STRING | Kind.WEAK | Kind.UNTRACED:
            return known.having[use.symbol]
        case Kind.LISTED:
            return known.having[use.symbol]
        case Kind.LINK:
            return known.of_major(major) if (major := major_of(use.symbol)) else EVERY
        case Kind.MAJOR | Kind.LIBRARY:
            return use.value or 0
        case Kind.COPY | Kind.ARITHMETIC:
            return EVERY
        case Kind.PASTED:
            return _having_all(use.symbol)
        case Kind.REFUSAL | Kind.ASSERTION | Kind.UNDECLARED | Kind.UNKNOWN | Kind.HIDDEN:
            return 0


@cache
def _having_all(prefix: str) -> Releases:
    known = catalogue()
    return reduce(and_, (known.having[e] for e in known.functions if e.startswith(prefix)), EVERY)


def runs_of(releases: Releases) -> Runs:
    apis = catalogue().apis
    groups = groupby(range(len(apis)), lambda index: releases >> index & 1)
    runs = (list(run) for is_in, run in groups if is_in)
    return tuple((apis[run[0]].version, apis[run[-1]].version) for run in runs)
