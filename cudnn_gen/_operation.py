"""What the dispatcher needs to know of an operation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ._layout import Layout
from ._options import Options

if TYPE_CHECKING:
    from ._build.builder import Route


class Blend(NamedTuple):
    """`out = alpha * result + beta * out`"""

    alpha: float = 1.0
    beta: float = 0.0


OVERWRITE = Blend()
ACCUMULATE = Blend(1.0, 1.0)


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What checking the arguments yields. Each family of operations adds its own fields."""

    results: tuple[Layout | None, ...]  # how to allocate each output; None where there is none
    blends: tuple[Blend, ...] = (OVERWRITE,)  # of the first outputs


class Outcome(NamedTuple):
    """A finished call, for an operation that returns more than its first output."""

    inputs: Sequence[Any]
    results: Sequence[Any]
    reserve: Any  # what cuDNN left for the backward call, if anything
    problem: Any
    route: str
    options: Options


@dataclass(frozen=True, eq=False, kw_only=True)
class Operation:
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...] = ("out",)
    optional: tuple[str, ...] = ()  # inputs that may be None
    updated: tuple[str, ...] = ()  # inputs that are also written, unless they are read-only
    # For an output, the inputs that it may be.
    in_place: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    kernel_works_in_place: bool = False  # else such an input is copied first
    check: Callable[..., Problem]  # takes the inputs' layouts, then the parameters
    routes: Callable[[Any, Options], Iterable[Route]]  # takes the problem; the best comes first
    finish: Callable[[Outcome], Any] | None = None

    @property
    def arrays(self) -> tuple[str, ...]:
        return self.inputs + self.outputs
