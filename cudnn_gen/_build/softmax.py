"""Builds softmax and log-softmax."""

from __future__ import annotations

from cudnn_bindings.v9 import SoftmaxAlgorithm, SoftmaxMode

from .._checks.softmax import SoftmaxProblem
from .._layout import Layout, Order, coalesced
from . import trust
from .builder import Builder
from .descriptors import described, factor, unsupported
from .trust import DENSE, STRIDED


def build_forward(problem: SoftmaxProblem, b: Builder, x: Layout, out: Layout) -> None:
    _build("cudnnSoftmaxForward", problem, b, [x], out)


def build_backward(problem: SoftmaxProblem, b: Builder, dy: Layout, y: Layout, out: Layout) -> None:
    _build("cudnnSoftmaxBackward", problem, b, [y, dy], out)


def _build(
    name: str, problem: SoftmaxProblem, b: Builder, sources: list[Layout], out: Layout
) -> None:
    order, (alpha, beta) = _order(problem.axes, out), problem.blends[0]
    algorithm = problem.algorithm
    if algorithm == "fast" and not trust.takes_fast_softmax(out.dtype):
        algorithm = "accurate"
    # The other kernels ignore strides.
    reader = STRIDED if len(sources) == 1 and algorithm == "accurate" else DENSE
    sources = [b.take(each, order, reader) for each in sources]
    with b.writing(out, order, reads=beta) as target:
        target, *sources = channel_views(problem.axes, target, *sources)
        # Where both modes apply, this one is as fast or up to four times faster.
        per_instance = all(
            each.shape[2:] == (1, 1) and each.is_dense((0, 1, 2, 3)) for each in sources
        )
        b.call(
            name,
            SoftmaxAlgorithm[algorithm.upper()],
            SoftmaxMode.INSTANCE if per_instance else SoftmaxMode.CHANNEL,
            factor(alpha, target.dtype),
            *(part for each in sources for part in described(each)),
            factor(beta, target.dtype),
            *described(target),
        )


def _order(axes: tuple[int, ...], out: Layout) -> Order:
    """The output's own order if the axes are neighbours in it, and else with them innermost."""
    order = out.order
    long = [axis for axis in order if out.shape[axis] > 1]
    places = [place for place, axis in enumerate(long) if axis in axes]
    if not places or places[-1] - places[0] == len(places) - 1:
        return order
    return tuple(sorted(order, key=lambda axis: axis in axes))


def channel_views(axes: tuple[int, ...], *layouts: Layout) -> list[Layout]:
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
