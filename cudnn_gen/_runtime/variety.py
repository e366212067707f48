"""Notices when a program's shapes keep changing, so that it stops compiling for each.

A compiled kernel saves microseconds at a call and costs about a second, which pays only for shapes
that recur. The rule looks at shapes alone, so a program makes the same choices in every run.
"""

from __future__ import annotations

import threading
from collections.abc import Hashable

from .._core.cache import Cache
from .._core.layout import Shape
from .._core.operation import Variant

# Of one family. Shapes whose lengths are all powers of two are few, and do not count.
_MAX_COMPILED, _MAX_SEEN = 12, 64
_MAX_SIMILAR = 2  # so a sequence that grows compiles for its first two lengths
# Of one shape. A form is its strides and constants, which change if it is a window on a growing
# array, or if a fused function takes a growing slice of it.
_MAX_FORMS = 4


class _History:
    def __init__(self, *, clearable: bool) -> None:
        self.answers: Cache[dict[Shape, bool]] = Cache(1024, clearable=clearable)  # by family
        self.forms: Cache[list[Hashable]] = Cache(16384, clearable=clearable)  # by shape too


# A program may clear the caches between a forward call and its recomputation.
_usual, _lasting = _History(clearable=True), _History(clearable=False)
_lock = threading.RLock()


def is_worth_compiling(variant: Variant, strides: Hashable, device: int) -> bool:
    """A call always gets the same answer, since dropout's masks depend on the route."""
    history = _lasting if variant.keeps_route else _usual
    with _lock:
        answers = history.answers.get_or_make((variant.family, device), dict)
        if not _recurs(variant.lengths, answers):
            return False
        known = history.forms.get_or_make((variant.family, variant.lengths, device), list)
        if (form := (strides, variant.constants)) not in known and len(known) < _MAX_FORMS:
            known.append(form)
        return form in known


def _recurs(lengths: Shape, answers: dict[Shape, bool]) -> bool:
    if lengths not in answers:
        compiled = [each for each, answer in answers.items() if answer and not _is_round(each)]
        is_full = len(compiled) >= _MAX_COMPILED or len(answers) >= _MAX_SEEN
        if is_full and not _is_round(lengths):
            return False
        answers[lengths] = sum(_are_similar(lengths, each) for each in answers) < _MAX_SIMILAR
    return answers[lengths]


def _is_round(lengths: Shape) -> bool:
    return all(each & (each - 1) == 0 for each in lengths)


def _are_similar(a: Shape, b: Shape) -> bool:
    return all(abs(m - n) <= max(m // 4, n // 4, 2) for m, n in zip(a, b, strict=True))
