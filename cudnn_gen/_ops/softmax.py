"""Softmax and log-softmax, and their gradients."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from cudnn_bindings.v9 import SoftmaxAlgorithm, SoftmaxMode

from .._core import checks
from .._core.arguments import Array, PerAxis
from .._core.gradient import Backward, Gradient
from .._core.layout import Layout, Order, coalesced, dense
from .._core.operation import Operation, Problem
from .._core.routes import in_each_form
from .._core.scalars import Number
from .._lowering import trust
from .._lowering.builder import Builder
from .._lowering.descriptors import factors, tensor_arguments, unsupported
from .._lowering.trust import DENSE, STRIDED
from .._runtime.dispatch import dispatch
from .._runtime.plan import plannable


class SoftmaxParameters(NamedTuple):
    axis: PerAxis = -1
    alpha: Number = 1.0
    beta: Number = 0.0
    algorithm: str = "accurate"


@dataclass(frozen=True, kw_only=True)
class SoftmaxProblem(Problem):
    axes: tuple[int, ...]
    algorithm: str  # "accurate", "fast" or "log"


def _infer_forward(x: Layout, p: SoftmaxParameters, *, log: bool = False) -> SoftmaxProblem:
    checks.choice(p.algorithm, ("accurate", "fast"), "algorithm")
    return SoftmaxProblem(
        results=(dense(x.shape, x.dtype, x.order),),
        blends=(checks.blend(p.alpha, p.beta),),
        axes=checks.axes_argument(p.axis, x.shape),
        algorithm="log" if log else p.algorithm,
    )


def _infer_backward(
    dy: Layout, y: Layout, p: SoftmaxParameters, *, log: bool = False
) -> SoftmaxProblem:
    checks.same_dtype(dy=dy, y=y)
    checks.require_shape(dy, y.shape, "dy", "y has")
    return _infer_forward(y, p, log=log)


def _lower_forward(problem: SoftmaxProblem, b: Builder, x: Layout, out: Layout) -> None:
    _lower("cudnnSoftmaxForward", problem, b, [x], out)


def _lower_backward(
    problem: SoftmaxProblem, b: Builder, dy: Layout, y: Layout, out: Layout
) -> None:
    _lower("cudnnSoftmaxBackward", problem, b, [y, dy], out)


def _lower(
    name: str, problem: SoftmaxProblem, b: Builder, sources: list[Layout], out: Layout
) -> None:
    order, blend = _order(problem.axes, out), problem.blends[0]
    algorithm = problem.algorithm
    if algorithm == "fast" and not trust.takes_fast_softmax(out.dtype):
        algorithm = "accurate"
    # The other kernels ignore strides.
    reader = STRIDED if len(sources) == 1 and algorithm == "accurate" else DENSE
    sources = [b.take(each, order, reader) for each in sources]
    with b.writing(out, order, reads=blend.beta) as target:
        target, *sources = _channel_views(problem.axes, target, *sources)
        # Where both modes apply, this one is as fast or up to four times faster.
        per_instance = all(
            each.shape[2:] == (1, 1) and each.is_dense((0, 1, 2, 3)) for each in sources
        )
        alpha, beta = factors(blend, target.dtype)
        b.call(
            name,
            SoftmaxAlgorithm[algorithm.upper()],
            SoftmaxMode.INSTANCE if per_instance else SoftmaxMode.CHANNEL,
            *(alpha, *tensor_arguments(*sources), beta, *tensor_arguments(target)),
        )


def _order(axes: tuple[int, ...], out: Layout) -> Order:
    """The output's own order if the axes are neighbours in it, and else with them innermost."""
    order = out.order
    long = [axis for axis in order if out.shape[axis] > 1]
    places = [place for place, axis in enumerate(long) if axis in axes]
    if not places or places[-1] - places[0] == len(places) - 1:
        return order
    return tuple(sorted(order, key=lambda axis: axis in axes))


def _channel_views(axes: tuple[int, ...], *layouts: Layout) -> list[Layout]:
    """The layouts as N, C, H, W, where C holds all the axes to normalize over."""
    others = [axis for axis in range(layouts[0].ndim) if axis not in axes]
    rows = coalesced(*(each.transposed(axes) for each in layouts))
    rests = coalesced(*(each.transposed(others) for each in layouts))
    is_outer = rests[0].ndim and (not rows[0].ndim or rests[0].strides[0] > rows[0].strides[0])
    if rows[0].ndim > 1 or rests[0].ndim > 2 + is_outer:
        raise unsupported("softmax takes at most four strided axes")
    views = []
    for row, rest in zip(rows, rests, strict=True):
        row = row if row.ndim else row.with_unit_axis(0)
        rest = rest if is_outer else rest.with_unit_axis(0)
        while rest.ndim < 3:
            rest = rest.with_unit_axis(rest.ndim)
        shape = (rest.shape[0], *row.shape, *rest.shape[1:])
        strides = (rest.strides[0], *row.strides, *rest.strides[1:])
        views.append(row._replace(shape=shape, strides=strides).tidied((0, 1, 2, 3)))
    return views


def _gradient(backward: Operation) -> Gradient:
    def rule(call: Backward, dy: Array) -> dict[str, Array]:
        parameters = SoftmaxParameters(call.parameters.axis)
        return {"x": call.run(backward, parameters, dy, call.saved["out"])}

    return Gradient(lambda parameters: ("out",), rule)


SOFTMAX_BACKWARD = Operation(
    name="softmax_backward",
    parameters=SoftmaxParameters,
    inputs=("dy", "y"),
    scalars=checks.BLEND_FACTORS,
    in_place={"out": ("dy", "y")},
    infer_problem=_infer_backward,
    routes=in_each_form(_lower_backward),
)
SOFTMAX = Operation(
    name="softmax",
    parameters=SoftmaxParameters,
    inputs=("x",),
    scalars=checks.BLEND_FACTORS,
    in_place={"out": ("x",)},
    kernel_works_in_place=True,
    infer_problem=_infer_forward,
    routes=in_each_form(_lower_forward),
    gradient=_gradient(SOFTMAX_BACKWARD),
)
LOG_SOFTMAX_BACKWARD = replace(
    SOFTMAX_BACKWARD, name="log_softmax_backward", infer_problem=partial(_infer_backward, log=True)
)
LOG_SOFTMAX = replace(
    SOFTMAX,
    name="log_softmax",
    infer_problem=partial(_infer_forward, log=True),
    gradient=_gradient(LOG_SOFTMAX_BACKWARD),
)


@plannable(SOFTMAX)
def softmax(
    x: Array,
    axis: PerAxis = -1,
    *,
    algorithm: str = "accurate",
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Compute `exp(x) / sum(exp(x))` over one axis, or over several axes together.

    Args:
        x: Floats of any shape. `out` may be this same array.
        axis: The axis to normalize over, or a tuple of axes whose elements sum to 1 together.
        algorithm: "accurate", or "fast", which does not subtract the maximum first and so overflows
            on large inputs. In float16 the accurate one always runs.
        alpha, beta, out, stream: As in every operation.

    Returns:
        The probabilities, with the shape and dtype of x.

    Raises:
        TypeError: If x is no array of floats, or an axis is no int.
        ValueError: If an axis is out of range or repeated, or `out` does not fit the result.

    Examples:
        >>> cg.softmax(np.log([[1.0, 3.0], [2.0, 2.0]]))
        array([[0.25, 0.75],
               [0.5 , 0.5 ]])
    """
    return dispatch(SOFTMAX, (axis, alpha, beta, algorithm), (x, out), stream)


@plannable(SOFTMAX_BACKWARD)
def softmax_backward(
    dy: Array,
    y: Array,
    axis: PerAxis = -1,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Compute the gradient of `softmax` with respect to x.

    Args:
        dy: The gradient of the forward call's result. `out` may be this same array.
        y: That result itself.
        axis: The forward call's axis or axes.
        alpha, beta, out, stream: As in every operation.

    Returns:
        dx, with the shape and dtype of y.

    Raises:
        TypeError: If dy or y is no array of floats, or an axis is no int.
        ValueError: If dy, y and `out` differ in shape or dtype, or an axis is out of range.

    Examples:
        >>> y = cg.softmax(np.zeros(2))
        >>> cg.softmax_backward(np.array([1.0, 0.0]), y)
        array([ 0.25, -0.25])
    """
    return dispatch(SOFTMAX_BACKWARD, (axis, alpha, beta), (dy, y, out), stream)


@plannable(LOG_SOFTMAX)
def log_softmax(
    x: Array,
    axis: PerAxis = -1,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Compute the logarithm of `softmax`, without overflow or underflow on the way.

    Args:
        x, axis: As in `softmax`.
        alpha, beta, out, stream: As in every operation.

    Returns:
        The logarithms of the probabilities, with the shape and dtype of x.

    Raises:
        TypeError: If x is no array of floats, or an axis is no int.
        ValueError: If an axis is out of range or repeated, or `out` does not fit the result.

    Examples:
        >>> cg.log_softmax(np.array([0.0, 1000.0]))
        array([-1000.,     0.])
    """
    return dispatch(LOG_SOFTMAX, (axis, alpha, beta), (x, out), stream)


@plannable(LOG_SOFTMAX_BACKWARD)
def log_softmax_backward(
    dy: Array,
    y: Array,
    axis: PerAxis = -1,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Compute the gradient of `log_softmax` with respect to x.

    Args:
        dy, y, axis: As in `softmax_backward`.
        alpha, beta, out, stream: As in every operation.

    Returns:
        dx, with the shape and dtype of y.

    Raises:
        TypeError: If dy or y is no array of floats, or an axis is no int.
        ValueError: If dy, y and `out` differ in shape or dtype, or an axis is out of range.

    Examples:
        >>> y = cg.log_softmax(np.zeros(2))
        >>> cg.log_softmax_backward(np.array([1.0, 0.0]), y)
        array([ 0.5, -0.5])
    """
    parameters = (axis, alpha, beta)
    return dispatch(LOG_SOFTMAX_BACKWARD, parameters, (dy, y, out), stream)
