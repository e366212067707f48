"""A route is one way to run a problem: which copies are made, and which steps are fused."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from .options import Options


class Form(NamedTuple):
    """How far the arrays are brought to what cuDNN likes best. Later forms copy more."""

    name: str
    packs: bool = False
    widens: bool = False


AS_IS = Form("as is")
PACKED = Form("packed", packs=True)
WIDENED = Form("in float32", packs=True, widens=True)


class Route(NamedTuple):
    """Routes of one tier compete, and a later tier is a fallback."""

    name: str
    tier: object
    form: Form
    lower: Callable[..., None]  # takes a Builder, then the layouts of the inputs and outputs
    is_specialized: bool = False  # whether it compiles a kernel for this one shape


Routes = Callable[[Any, Options], Iterable[Route]]  # takes the problem; the best comes first


def in_each_form(lower: Callable[..., None]) -> Routes:
    """The routes of an operation that has one way to run. `lower` takes the problem first."""

    def routes(problem: Any, options: Options) -> Iterable[Route]:
        is_narrow = problem.results[0].dtype.size == 2
        forms = (AS_IS, PACKED, WIDENED) if is_narrow else (AS_IS, PACKED)
        return [Route(form.name, form, form, partial(lower, problem)) for form in forms]

    return routes


def only(lower: Callable[..., None]) -> Routes:
    """The one route of an operation whose kernels take any layout."""
    return lambda problem, options: [Route(AS_IS.name, AS_IS, AS_IS, partial(lower, problem))]
