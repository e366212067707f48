"""Dropout, and its gradient.

cuDNN's own keeps a generator's state, whose seeding is a kernel of its own, and saves the mask.
Ours computes each element's fate from the seed and its place, so it saves only the seed.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._core import checks
from .._core.arguments import Array
from .._core.dtypes import INT32
from .._core.gradient import Backward, Gradient
from .._core.layout import Layout, Shape, dense
from .._core.operation import Operation, Outcome, Problem
from .._core.routes import only
from .._core.scalars import Number
from .._lowering import elementwise
from .._lowering.builder import Builder
from .._runtime.dispatch import dispatch
from .._runtime.plan import Call, plannable
from .integers import INTEGERS, SEED, draw_seed, require_seed, seed_number, split_seed
from .saved import Saved, checked, y_of


class DropoutParameters(NamedTuple):
    p: float
    seed: Number | None = None


class GradientParameters(NamedTuple):
    p: float
    x_shape: Shape


@dataclass(frozen=True, kw_only=True)
class DropoutProblem(Problem):
    p: float
    seed: Number | None = None


class DropoutSaved(Saved):
    """What `dropout_backward` needs of a call: its seed, and none of its arrays.

    Examples:
        >>> saved = cg.dropout(np.ones(4), 0.5, seed=1).saved
    """

    __module__ = "cudnn_gen"
    __slots__ = ()
    _record = GradientParameters


class DropoutResult(NamedTuple):
    """What `dropout` returns.

    Attributes:
        y: The elements that were kept, scaled up, and zeros.
        saved: For `dropout_backward`.

    Examples:
        >>> y, saved = cg.dropout(np.ones(4), 0.5, seed=1)
    """

    y: Array
    saved: DropoutSaved


DropoutResult.__module__ = "cudnn_gen"


def _infer(x: Layout, seed: Layout | None, p: DropoutParameters) -> DropoutProblem:
    require_seed(seed)
    results = (dense(x.shape, x.dtype, x.order), SEED)
    return DropoutProblem(results=results, p=checks.fraction(p.p, "p"), seed=p.seed)


def _infer_backward(dy: Layout, seed: Layout, p: GradientParameters) -> DropoutProblem:
    checks.require_shape(dy, p.x_shape, "dy", "the forward call's x had")
    return DropoutProblem(results=(dense(dy.shape, dy.dtype, dy.order),), p=p.p)


def _lower(
    problem: DropoutProblem, b: Builder, x: Layout, given: Layout | None, out: Layout, seed: Layout
) -> None:
    draw_seed(b, seed, problem.seed, given)
    _drop(problem, b, x, seed, out)


def _drop(problem: DropoutProblem, b: Builder, x: Layout, seed: Layout, out: Layout) -> None:
    sources = (x, elementwise.Uniform(seed), 1 / (1 - problem.p) if problem.p < 1 else 0.0)
    elementwise.apply(b, out, elementwise.Function.DROP, *sources, coefficient=problem.p)


def _gradient(call: Backward, dy: Array) -> dict[str, Array]:
    parameters = GradientParameters(call.parameters.p, tuple(call.shapes["x"]))
    return {"x": call.run(DROPOUT_BACKWARD, parameters, dy, call.saved["used seed"])}


DROPOUT = Operation(
    name="dropout",
    parameters=DropoutParameters,
    inputs=("x", "seed array"),
    outputs=("out", "used seed"),
    optional=("seed array",),
    dtypes={"seed array": INTEGERS},
    scalars={"seed": seed_number},
    plans_zero_and_one=False,
    in_place={"out": ("x",)},
    kernel_works_in_place=True,
    infer_problem=_infer,
    routes=only(_lower),
    gradient=Gradient(lambda parameters: ("used seed",), _gradient),
)
DROPOUT_BACKWARD = Operation(
    name="dropout_backward",
    parameters=GradientParameters,
    inputs=("dy", "used seed"),
    dtypes={"used seed": (INT32,)},
    in_place={"out": ("dy",)},
    kernel_works_in_place=True,
    infer_problem=_infer_backward,
    routes=only(_drop),
)


def _call(given: Mapping[str, Any]) -> Call:
    number, array = split_seed(given["seed"])
    arrays = (given["x"], array, y_of(given["out"]), None)
    return Call(DropoutParameters(given["p"], number), arrays)


def _backward_call(given: Mapping[str, Any]) -> Call:
    saved = checked(given["saved"], DropoutSaved, "dropout")
    return Call(saved._parameters, (given["dy"], *saved._arrays, given["out"]))


def _result(outcome: Outcome) -> DropoutResult:
    y, seed = outcome.results
    parameters = GradientParameters(outcome.trace.parameters.p, tuple(y.shape))
    return DropoutResult(y, DropoutSaved((seed,), parameters))


@plannable(DROPOUT, _call, _result)
def dropout(
    x: Array, p: float, *, seed: Any = None, out: Array | None = None, stream: object = None
) -> DropoutResult:
    """Set each element to zero with the probability p, and divide the others by `1 - p`.

    Args:
        x: Floats of any shape. `out` may be this same array.
        p: The probability, from 0 to 1.
        seed: An int, or an array on the GPU that holds one. The same seed drops the same elements
            of a shape, whatever the dtype and the strides. With None each call drops others, and so
            does each replay of a CUDA graph.
        out, stream: As in every operation.

    Returns:
        y, and `saved` for `dropout_backward`.

    Raises:
        TypeError: If x is no array of floats, or the seed is no integer.
        ValueError: If p is out of range, or `out` does not fit the result.

    Examples:
        >>> y, saved = cg.dropout(np.ones(1000), 0.75, seed=7)
        >>> np.unique(y)
        array([0., 4.])
    """
    number, array = split_seed(seed)
    return _result(dispatch(DROPOUT, (p, number), (x, array, y_of(out), None), stream))


@plannable(DROPOUT_BACKWARD, _backward_call)
def dropout_backward(
    dy: Array, saved: DropoutSaved, *, out: Array | None = None, stream: object = None
) -> Array:
    """Compute the gradient of `dropout` with respect to x.

    Args:
        dy: The gradient of the forward call's y. `out` may be this same array.
        saved: From the forward call. It can be used any number of times.
        out, stream: As in every operation.

    Returns:
        dx, which is dy with the same elements dropped and the others scaled.

    Raises:
        TypeError: If dy is no array of floats, or `saved` is not from `dropout`.
        ValueError: If dy or `out` has not the forward call's shape.

    Examples:
        >>> y, saved = cg.dropout(np.ones(1000), 0.75, seed=7)
        >>> np.array_equal(cg.dropout_backward(np.ones(1000), saved), y)
        True
    """
    saved = checked(saved, DropoutSaved, "dropout")
    return dispatch(DROPOUT_BACKWARD, saved._parameters, (dy, *saved._arrays, out), stream)
