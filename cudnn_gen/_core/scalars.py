"""Numbers that are bound at the launch, so that a new value needs no new plan."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Scalar:
    """Stands for a number. As a factor it is neither 0 nor 1, which change the steps needed."""

    index: int  # among the call's scalars


Number = float | Scalar
Scalars = tuple[float, ...]


class Blend(NamedTuple):
    """`out = alpha * result + beta * out`"""

    alpha: Number = 1.0
    beta: Number = 0.0


OVERWRITE = Blend()
ACCUMULATE = Blend(1.0, 1.0)
