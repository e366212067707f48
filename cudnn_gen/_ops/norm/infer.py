"""The norms' parameters, and the checks on them. Each norm works on the rows of some view of x."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._core import checks
from ..._core.arguments import PerAxis
from ..._core.dtypes import FLOAT64
from ..._core.layout import Layout, Order, Shape, dense
from ..._core.operation import MIN_COMPILED_SIZE, Problem, Variant
from ..._core.scalars import Number, Scalar

KINDS = ("layer", "rms", "instance", "group")


class NormParameters(NamedTuple):
    eps: Number = 1e-5
    axis: PerAxis = -1  # of layer and RMS norm
    channel_axis: int = 1  # of the other two
    groups: int = 1  # of group norm


@dataclass(frozen=True, kw_only=True)
class NormProblem(Problem):
    kind: str
    eps: Number
    order: Order  # in which each row is dense
    statistics_order: Order  # in which they follow the rows
    rows: int
    groups: int  # the rows of a sample; 0 if each element of a row has its own parameters
    segments: int  # the channels of a row
    length: int  # of a segment
    channels_last: Order | None = None  # the order of x, if it is that

    @property
    def features(self) -> int:
        return self.groups * self.segments if self.groups else self.length


def epsilon(value: object, name: str) -> float:
    if (checked := checks.number(value, name)) < 0:
        raise ValueError(f"{name} cannot be negative, but is {value}")
    return checked


def infer_forward(
    x: Layout,
    scale: Layout | None,
    bias: Layout | None,
    p: NormParameters,
    *,
    kind: str,
    trains: bool,
) -> NormProblem:
    problem, statistics, features, what = (_by_axes if kind in KINDS[:2] else _by_channels)(
        x, p, kind
    )
    for name, layout in (("scale", scale), ("bias", bias)):
        checks.require_vector(layout, features, name, what)
        if layout and layout.dtype not in (x.dtype, x.dtype.compute):
            allowed = " or ".join(dict.fromkeys(map(str, (x.dtype, x.dtype.compute))))
            raise ValueError(f"x is {x.dtype} but {name} is {layout.dtype}; make it {allowed}")
    results: tuple[Layout | None, ...] = (dense(x.shape, x.dtype, x.order),)
    if trains:
        each = dense(statistics, x.dtype.compute, problem.statistics_order)
        results += (None if kind == "rms" else each, each)
    variant = None
    if x.size >= MIN_COMPILED_SIZE and x.dtype is not FLOAT64 and kind != "group":
        family = (kind, trains, *(each and each.dtype for each in (x, scale, bias)))
        variant = Variant(family, (problem.rows, problem.length, problem.features))
    return replace(problem, results=results, variant=variant)


def infer_backward(
    dy: Layout,
    x: Layout,
    scale: Layout | None,
    bias: Layout | None,
    mean: Layout | None,
    inv_std: Layout,
    p: NormParameters,
    *,
    kind: str,
) -> NormProblem:
    checks.same_dtype(dy=dy, x=x)
    checks.require_shape(dy, x.shape, "dy", "x has")
    problem = infer_forward(x, scale, bias, p, kind=kind, trains=True)
    dx, _, statistics = problem.results
    assert statistics is not None
    for name, layout in (("mean", mean), ("inv_std", inv_std)):
        checks.require_shape(layout, statistics.shape, name, "x needs")
    gradients = (each and dense(each.shape, each.dtype) for each in (scale, bias))
    variant = problem.variant and problem.variant.of_phase("backward")
    return replace(problem, results=(dx, *gradients), variant=variant)


def _by_axes(x: Layout, p: NormParameters, kind: str) -> tuple[NormProblem, Shape, Shape, str]:
    """The problem, the shapes of the statistics and of the parameters, and what those are."""
    if not x.ndim:
        raise ValueError("x has no axis to normalize over")
    axes = checks.axes_argument(p.axis, x.shape)
    others = [axis for axis in range(x.ndim) if axis not in axes]
    outer = [axis for axis in x.order if axis not in axes]
    features, statistics = x.transposed(axes).shape, x.transposed(others).shape
    problem = NormProblem(
        results=(),
        kind=kind,
        eps=_eps(p),
        order=(*outer, *axes),
        statistics_order=tuple(map(others.index, outer)),
        rows=math.prod(statistics),
        groups=0,
        segments=1,
        length=math.prod(features),
    )
    return problem, statistics, features, "the lengths of the axes that `axis` names"


def _by_channels(x: Layout, p: NormParameters, kind: str) -> tuple[NormProblem, Shape, Shape, str]:
    if x.ndim < (2 if kind == "group" else 3):
        spatial = "any spatial ones" if kind == "group" else "at least one spatial one"
        raise ValueError(f"x has the shape {x.shape}, but needs batch, channels and {spatial}")
    if checks.integer(p.channel_axis, "channel_axis", -1) not in (1, -1, x.ndim - 1):
        raise ValueError(f"channel_axis must be 1 or -1, not {p.channel_axis!r}")
    axis = p.channel_axis % x.ndim
    channels, spatial_axes = x.shape[axis], [each for each in x.order if each not in (0, axis)]
    groups = checks.integer(p.groups, "groups", 1) if kind == "group" else channels
    if groups and channels % groups:
        raise ValueError(f"x has {channels} channels, which do not divide into groups={groups}")
    order, last = (0, axis, *spatial_axes), (0, *spatial_axes, axis)
    problem = NormProblem(
        results=(),
        kind=kind,
        eps=_eps(p),
        order=order,
        statistics_order=(0, 1),
        rows=x.shape[0] * groups,
        groups=groups or 1,
        segments=channels // (groups or 1),
        length=x.transposed(spatial_axes).size,
        channels_last=last if x.is_ordered(last) and not x.is_ordered(order) else None,
    )
    return problem, (x.shape[0], groups), (channels,), "one value for each channel"


def _eps(p: NormParameters) -> Number:
    return p.eps if isinstance(p.eps, Scalar) else epsilon(p.eps, "eps")
