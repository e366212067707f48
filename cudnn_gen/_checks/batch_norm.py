"""Checks batch normalization."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from .._dtypes import DType
from .._layout import Layout, Shape, dense
from .._operation import OVERWRITE, Problem
from . import common
from .common import Channels


@dataclass(frozen=True, kw_only=True)
class NormProblem(Problem):
    settings: tuple[Any, ...]  # eps, mode, activation and channel_axis, for the backward call
    eps: float
    per_activation: bool
    relu: bool
    has_residual: bool
    parameter_shape: Shape
    values_per_feature: int
    dtype: DType
    channels: Channels
    channels_innermost: bool
    forward_route: str = ""


def check_train(
    x: Layout,
    scale: Layout | None,
    bias: Layout | None,
    running_mean: Layout | None,
    running_var: Layout | None,
    residual: Layout | None,
    alpha: Any,
    beta: Any,
    *settings: Any,
) -> NormProblem:
    parameters = {"running_mean": running_mean, "running_var": running_var}
    problem = _check(x, residual, settings, alpha, beta, scale=scale, bias=bias, **parameters)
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
    return replace(problem, results=(*problem.results, statistics, *renewed))


def check_infer(
    x: Layout,
    scale: Layout | None,
    bias: Layout | None,
    mean: Layout,
    var: Layout,
    residual: Layout | None,
    alpha: Any,
    beta: Any,
    *settings: Any,
) -> NormProblem:
    return _check(x, residual, settings, alpha, beta, scale=scale, bias=bias, mean=mean, var=var)


def check_backward(
    dy: Layout,
    x: Layout,
    y: Layout | None,
    scale: Layout | None,
    bias: Layout | None,
    statistics: Layout,
    reserve: Layout | None,
    has_residual: bool,
    forward_route: str,
    factors: tuple[Any, ...],
    *settings: Any,
) -> NormProblem:
    problem = _check_gradients(dy, x, scale, has_residual, factors, settings)
    return replace(problem, forward_route=forward_route)


def check_infer_backward(
    dy: Layout,
    x: Layout,
    scale: Layout | None,
    mean: Layout,
    var: Layout,
    factors: tuple[Any, ...],
    *settings: Any,
) -> NormProblem:
    return _check_gradients(dy, x, scale, False, factors, settings, mean=mean, var=var)


def _check_gradients(
    dy: Layout,
    x: Layout,
    scale: Layout | None,
    has_residual: bool,
    factors: tuple[Any, ...],
    settings: tuple[Any, ...],
    **others: Layout,
) -> NormProblem:
    common.same_dtype(dy=dy, x=x)
    common.require_shape(dy, x.shape, "dy", "x has")
    problem = _check(x, None, settings, 1.0, 0.0, scale=scale, **others)
    data = common.blend(*factors[:2])
    parameter = common.blend(factors[2], factors[3], prefix="param_")
    like = scale or dense(problem.parameter_shape, x.dtype.compute)
    dx, dscale = problem.results[0], dense(like.shape, like.dtype)
    return replace(
        problem,
        results=(dx, dscale, dscale, dx if has_residual else None),
        blends=(data, parameter, parameter, data if has_residual else OVERWRITE),
        has_residual=has_residual,
    )


def _check(
    x: Layout,
    residual: Layout | None,
    settings: tuple[Any, ...],
    alpha: Any,
    beta: Any,
    **parameters: Layout | None,
) -> NormProblem:
    eps, mode, activation, channel_axis = settings
    common.require_rank(x, range(2, 6), "x", "batch, channels, and up to 3 spatial ones")
    common.choice(mode, ("spatial", "per_activation"), "mode")
    common.choice(activation, (None, "relu"), "activation")
    common.same_dtype(x=x, residual=residual)
    common.require_shape(residual, x.shape, "residual", "x has")
    if common.number(eps, "eps") < 0:
        raise ValueError(f"eps cannot be negative, but is {eps}")
    channels = Channels(channel_axis, x.ndim)
    shape = channels.first(x).shape
    per_activation = mode == "per_activation"
    parameter_shape = x.shape[1:] if per_activation else shape[1:2]
    what = f"one value for each {'element of a sample' if per_activation else 'channel'}"
    for name, layout in parameters.items():
        common.require_vector(layout, parameter_shape, name, what)
        if layout is not None and layout.dtype not in (x.dtype, x.dtype.compute):
            raise ValueError(f"{name} is {layout.dtype}, but {x.dtype} x needs {x.dtype.compute}")
    innermost = channels.are_last if per_activation else channels.are_innermost(x)
    return NormProblem(
        results=(channels.result(shape, x.dtype, innermost),),
        blends=(common.blend(alpha, beta, activation),),
        settings=settings,
        eps=float(eps),
        per_activation=per_activation,
        relu=activation is not None,
        has_residual=residual is not None,
        parameter_shape=parameter_shape,
        values_per_feature=shape[0] * (1 if per_activation else math.prod(shape[2:])),
        dtype=x.dtype,
        channels=channels,
        channels_innermost=innermost,
    )
