"""The form of a gradient rule, from which each framework's autograd is derived."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from .arguments import Array
from .layout import Shape


class Backward(NamedTuple):
    """What a rule is told. Arrays go by the names that the operation gives them."""

    parameters: Any  # of the forward call
    route: str  # that the forward call took; empty if the operation has one output
    saved: Mapping[str, Array]
    shapes: Mapping[str, Shape]  # of the inputs that were given
    needs: Collection[str]  # the inputs whose gradients are wanted
    keeps_saved: bool  # whether another backward pass may follow
    # Takes an operation, its parameters and its inputs. Gives its result, or a tuple of several.
    run: Callable[..., Any]


class Gradient(NamedTuple):
    """How to differentiate a call whose `alpha` is 1 and whose `beta` is 0.

    A rule uses only `run` and the arrays' `reshape`, so it also works on arrays that are traced.
    """

    # Takes the parameters. Names the inputs, outputs and "reserve" that `backward` reads.
    saves: Callable[[Any], Collection[str]]
    # Takes a Backward and the outputs' gradients. Gives at least the gradients that are needed.
    backward: Callable[..., Mapping[str, Array]]
    outputs: int = 1  # how many of the first outputs have a gradient
    # Takes the parameters. Whether `backward` needs the forward call's route to be right.
    needs_route: Callable[[Any], bool] = lambda parameters: False
