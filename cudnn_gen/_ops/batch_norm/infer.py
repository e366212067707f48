"""Batch normalization's parameters, and the checks on them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._core import checks
from ..._core.axes import Channels
from ..._core.dtypes import DType
from ..._core.layout import Layout, Shape, dense
from ..._core.operation import Problem
from ..._core.scalars import OVERWRITE, Number


class NormParameters(NamedTuple):
    eps: float = 1e-5
    mode: str = "spatial"
    activation: str | None = None
    channel_axis: int = 1
    alpha: Number = 1.0
    beta: Number = 0.0
    momentum: Number = 0.1  # only for training


class GradientParameters(NamedTuple):
    eps: float = 1e-5
    mode: str = "spatial"
    activation: str | None = None
    channel_axis: int = 1
    alpha: Number = 1.0
    beta: Number = 0.0
    param_alpha: Number = 1.0
    param_beta: Number = 0.0
    # Of a training call:
    has_residual: bool = False
    forward_route: str = ""


SHARED_FIELDS = 4  # how many of the first fields the two records have in common


@dataclass(frozen=True, kw_only=True)
class NormProblem(Problem):
    eps: float
    per_activation: bool
    relu: bool
    has_residual: bool
    parameter_shape: Shape
    values_per_feature: int
    dtype: DType
    channels: Channels
    channels_innermost: bool
    momentum: Number = 0.0
    forward_route: str = ""


def infer_training(
    x: Layout,
    scale: Layout | None,
    bias: Layout | None,
    running_mean: Layout | None,
    running_var: Layout | None,
    residual: Layout | None,
    p: NormParameters,
) -> NormProblem:
    parameters = {"running_mean": running_mean, "running_var": running_var}
    problem = _check(x, residual, p, scale=scale, bias=bias, **parameters)
    if (running_mean is None) != (running_var is None):
        raise ValueError("pass both running_mean and running_var, or neither")
    if problem.values_per_feature == 1 and x.size:
        raise ValueError(
            f"x has the shape {x.shape}, so each feature has one value and no variance; "
            "train on a larger batch, or use batch_norm_infer"
        )
    statistics = dense((2, *problem.parameter_shape), x.dtype.compute)
    renewed = (
        None if each is None or each.writable else dense(each.shape, each.dtype)
        for each in parameters.values()
    )
    return replace(problem, results=(*problem.results, statistics, *renewed), momentum=p.momentum)


def infer_inference(
    x: Layout,
    scale: Layout | None,
    bias: Layout | None,
    mean: Layout,
    var: Layout,
    residual: Layout | None,
    p: NormParameters,
) -> NormProblem:
    return _check(x, residual, p, scale=scale, bias=bias, mean=mean, var=var)


def infer_training_backward(
    dy: Layout,
    x: Layout,
    y: Layout | None,
    scale: Layout | None,
    bias: Layout | None,
    statistics: Layout,
    reserve: Layout | None,
    p: GradientParameters,
) -> NormProblem:
    return replace(_check_gradients(dy, x, scale, p), forward_route=p.forward_route)


def infer_inference_backward(
    dy: Layout,
    x: Layout,
    scale: Layout | None,
    mean: Layout,
    var: Layout,
    p: GradientParameters,
) -> NormProblem:
    return _check_gradients(dy, x, scale, p, mean=mean, var=var)


def _check_gradients(
    dy: Layout,
    x: Layout,
    scale: Layout | None,
    p: GradientParameters,
    **others: Layout,
) -> NormProblem:
    checks.same_dtype(dy=dy, x=x)
    checks.require_shape(dy, x.shape, "dy", "x has")
    problem = _check(
        x, None, NormParameters(p.eps, p.mode, p.activation, p.channel_axis), scale=scale, **others
    )
    data = checks.blend(p.alpha, p.beta)
    parameter = checks.blend(p.param_alpha, p.param_beta, prefix="param_")
    like = scale or dense(problem.parameter_shape, x.dtype.compute)
    dx, dscale = problem.results[0], dense(like.shape, like.dtype)
    return replace(
        problem,
        results=(dx, dscale, dscale, dx if p.has_residual else None),
        blends=(data, parameter, parameter, data if p.has_residual else OVERWRITE),
        has_residual=p.has_residual,
    )


def _check(
    x: Layout,
    residual: Layout | None,
    p: NormParameters,
    **parameters: Layout | None,
) -> NormProblem:
    checks.require_rank(x, range(2, 6), "x", "batch, channels, and up to 3 spatial ones")
    checks.choice(p.mode, ("spatial", "per_activation"), "mode")
    checks.choice(p.activation, (None, "relu"), "activation")
    checks.same_dtype(x=x, residual=residual)
    checks.require_shape(residual, x.shape, "residual", "x has")
    if checks.number(p.eps, "eps") < 0:
        raise ValueError(f"eps cannot be negative, but is {p.eps}")
    channels = Channels(p.channel_axis, x.ndim)
    shape = channels.first(x).shape
    per_activation = p.mode == "per_activation"
    parameter_shape = x.shape[1:] if per_activation else shape[1:2]
    what = f"one value for each {'element of a sample' if per_activation else 'channel'}"
    for name, layout in parameters.items():
        checks.require_vector(layout, parameter_shape, name, what)
        if layout is not None and layout.dtype not in (x.dtype, x.dtype.compute):
            raise ValueError(f"{name} is {layout.dtype}, but {x.dtype} x needs {x.dtype.compute}")
    innermost = channels.are_last if per_activation else channels.are_innermost(x)
    return NormProblem(
        results=(channels.result(shape, x.dtype, innermost),),
        blends=(checks.blend(p.alpha, p.beta, p.activation),),
        eps=float(p.eps),
        per_activation=per_activation,
        relu=p.activation is not None,
        has_residual=residual is not None,
        parameter_shape=parameter_shape,
        values_per_feature=shape[0] * (1 if per_activation else math.prod(shape[2:])),
        dtype=x.dtype,
        channels=channels,
        channels_innermost=innermost,
    )
