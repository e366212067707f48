"""Lowers batch normalization."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from cudnn_bindings.v9 import BatchNormMode

from ..._core.layout import Layout, c_order, channel_order
from ..._core.options import Options
from ..._core.routes import AS_IS, PACKED, Route
from ..._core.scalars import ACCUMULATE, OVERWRITE, Blend
from ..._lowering import trust
from ..._lowering.builder import Builder
from ..._lowering.tiling import boxes, part
from ..._lowering.trust import DENSE, STRIDED, Kernel
from ..activation import lowering as activation
from ..activation.infer import Activation
from . import kernels
from .infer import NormProblem
from .parameters import widened

FUSED, PERSISTENT = "fused", "persistent"
_RELU = Activation("relu")
_MAX_PER_ACTIVATION_BATCH = 4096  # that kernel loops over the batch


def training_routes(problem: NormProblem, options: Options) -> Iterator[Route]:
    return _routes(problem, partial(_lower_training, problem), problem.relu)


def backward_routes(problem: NormProblem, options: Options) -> Iterator[Route]:
    return _routes(
        problem, partial(_lower_training_backward, problem), problem.forward_route == FUSED
    )


def _routes(problem: NormProblem, lower: partial[None], may_fuse: bool) -> Iterator[Route]:
    """For channels-last data the persistent kernels are twenty times faster. Only they fuse."""
    assert problem.results[0] is not None
    features = math.prod(problem.parameter_shape)
    is_flat = problem.results[0].size == problem.results[0].shape[0] * features
    if problem.channels_innermost or is_flat:
        if may_fuse and features % 4 == 0 and set(problem.blends) == {OVERWRITE}:
            yield Route(FUSED, FUSED, PACKED, partial(lower, FUSED))
        yield Route(PERSISTENT, PERSISTENT, PACKED, partial(lower, PERSISTENT))
    for form in (AS_IS, PACKED):
        yield Route(form.name, form, form, partial(lower, ""))


class _Norm:
    """Brings one call's arrays to the N, C, spatial views that cuDNN takes."""

    def __init__(self, problem: NormProblem, b: Builder, x: Layout, kernel: str = "") -> None:
        self.problem, self.b, self.kernel = problem, b, kernel
        self.features = math.prod(problem.parameter_shape)
        self.parameter_dtype = problem.dtype.compute
        self.is_flat = x.size == x.shape[0] * self.features
        self.ndim = 4 if self.is_flat else max(x.ndim, 4)
        self.order = channel_order(
            self.ndim, bool(kernel) or (problem.channels_innermost and not self.is_flat)
        )
        self.mode = BatchNormMode.SPATIAL_PERSISTENT if kernel else BatchNormMode.SPATIAL
        if self.is_flat and not kernel and x.shape[0] <= _MAX_PER_ACTIVATION_BATCH:
            self.mode = BatchNormMode.PER_ACTIVATION
        self.exits = ExitStack()

    def read(self, layout: Layout, reader: Kernel = DENSE) -> Layout:
        if self.is_flat:
            return self._flat(self.b.take(layout, c_order(layout.ndim)))
        return self.b.take(self._spatial(layout), self.order, reader)

    def write(self, layout: Layout, blend: Blend) -> Layout:
        if self.is_flat:
            writing = self.b.writing(layout, c_order(layout.ndim), reads=blend.beta)
            return self._flat(self.exits.enter_context(writing))
        writing = self.b.writing(self._spatial(layout), self.order, reads=blend.beta)
        return self.exits.enter_context(writing)

    def parameter(self, layout: Layout | None, default: float = 0.0) -> Layout:
        if layout is None:
            return self.per_feature(self.b.constant([self.features], self.parameter_dtype, default))
        return self.per_feature(self.b.vector(layout, self.parameter_dtype))

    def written_parameter(self, layout: Layout, *, reads: object) -> Layout:
        order, dtype = c_order(layout.ndim), self.parameter_dtype
        writing = self.b.writing(layout, order, reads=reads, dtype=dtype)
        return self.per_feature(self.exits.enter_context(writing))

    def per_feature(self, vector: Layout) -> Layout:
        return vector.reshaped(1, self.features, *[1] * (self.ndim - 2))

    def halves(self, statistics: Layout) -> tuple[Layout, Layout]:
        """The batch's mean and inverse deviation, which share one array to save an allocation."""
        both = statistics.reshaped(2, self.features)
        return self.per_feature(both.sliced(0, 0, 1)), self.per_feature(both.sliced(0, 1, 2))

    def settings(self, scale: Layout | None, bias: Layout | None) -> kernels.Norm:
        parameters = self.parameter(scale, 1.0), self.parameter(bias)
        return kernels.Norm(self.mode, self.kernel == FUSED, self.problem.eps, *parameters)

    def epilogue(self, y: Layout, residual: Layout | None) -> None:
        if residual:
            self.b.copy(y, self.read(residual, STRIDED), ACCUMULATE)
        if self.problem.relu:
            activation.apply(self.b, _RELU, y, y, OVERWRITE)

    def normalize(
        self, norm: kernels.Norm, x: Layout, y: Layout, mean: Layout, var: Layout, blend: Blend
    ) -> None:
        b, tile = self.b, trust.inference_tile(x.shape, self.order)
        for box in boxes(x.shape, tile):
            assert norm.bias is not None
            scale, bias, own_mean, own_var = (
                b.vector(each.sliced(1, *box[1]), each.dtype)
                for each in (norm.scale, norm.bias, mean, var)
            )
            source = b.take(part(x, box), self.order, STRIDED, x.dtype)
            with b.writing(part(y, box), self.order, reads=blend.beta, dtype=y.dtype) as target:
                own = norm._replace(scale=scale, bias=bias)
                kernels.inference(b, own, source, target, own_mean, own_var, blend)

    def _flat(self, layout: Layout) -> Layout:
        return layout.reshaped(layout.shape[0], self.features, 1, 1).tidied(self.order)

    def _spatial(self, layout: Layout) -> Layout:
        layout = self.problem.channels.first(layout)
        return layout.with_unit_axis(3) if layout.ndim == 3 else layout


def _lower_training(
    problem: NormProblem,
    kernel: str,
    b: Builder,
    x: Layout,
    scale: Layout | None,
    bias: Layout | None,
    running_mean: Layout | None,
    running_var: Layout | None,
    residual: Layout | None,
    out: Layout,
    statistics: Layout,
    new_mean: Layout | None,
    new_var: Layout | None,
) -> None:
    for new, old in ((new_mean, running_mean), (new_var, running_var)):
        if new and old:
            b.copy(new, old)
    if not x.size:
        return b.fill(statistics, 0)
    view, blend = _Norm(problem, b, x, kernel), problem.blends[0]
    with view.exits:
        updated = (new_mean or running_mean, new_var or running_var)
        scale, bias, *wide = view.exits.enter_context(
            widened(b, (scale, bias), updated, reads=True)
        )
        mean, var = (each and view.written_parameter(each, reads=True) for each in wide)
        fused_residual = view.read(residual) if residual and kernel == FUSED else None
        x, y, norm = view.read(x), view.write(out, blend), view.settings(scale, bias)
        running = (problem.momentum, mean, var)
        kernels.training(b, norm, x, fused_residual, y, running, view.halves(statistics), blend)
        if kernel != FUSED:
            view.epilogue(y, residual)
    return None


def lower_inference(
    problem: NormProblem,
    b: Builder,
    x: Layout,
    scale: Layout | None,
    bias: Layout | None,
    mean: Layout,
    var: Layout,
    residual: Layout | None,
    out: Layout,
) -> None:
    view, blend = _Norm(problem, b, x), problem.blends[0]
    with view.exits:
        x, y = view.read(x, STRIDED), view.write(out, blend)
        view.normalize(
            view.settings(scale, bias), x, y, view.parameter(mean), view.parameter(var), blend
        )
        view.epilogue(y, residual)


def _lower_training_backward(
    problem: NormProblem,
    kernel: str,
    b: Builder,
    dy: Layout,
    x: Layout,
    y: Layout | None,
    scale: Layout | None,
    bias: Layout | None,
    statistics: Layout,
    reserve: Layout | None,
    dx: Layout,
    dscale: Layout,
    dbias: Layout,
    dresidual: Layout | None,
) -> None:
    data, parameter = problem.blends[:2]
    if not x.size:
        return _zero_gradients(b, parameter, dscale, dbias)
    view = _Norm(problem, b, x, kernel)
    with view.exits:
        dy, x, y = view.read(dy), view.read(x), y and view.read(y)
        dz = dresidual and view.write(dresidual, data)
        if y and kernel != FUSED:
            masked = b.temporary(dy.shape, dy.dtype, view.order)
            activation.differentiate(b, _RELU, dy, None, y, masked, OVERWRITE)
            dy = masked
        fused_y, fused_reserve, fused_dz = (
            (y, reserve and b.vector(reserve, reserve.dtype), dz)
            if kernel == FUSED
            else (None,) * 3
        )
        given = (scale, bias if kernel == FUSED else None)
        vectors = widened(b, given, (dscale, dbias), reads=parameter.beta)
        scale, bias, *wide = view.exits.enter_context(vectors)
        dscale, dbias = (view.written_parameter(e, reads=parameter.beta) for e in wide if e)
        kernels.backward(
            b,
            view.settings(scale, bias) if kernel == FUSED else _without_bias(view, scale),
            (x, fused_y, fused_reserve),
            view.halves(statistics),
            dy,
            (view.write(dx, data), dscale, dbias, fused_dz),
            (data, parameter),
        )
        if dz and kernel != FUSED:
            b.copy(dz, dy, data)
    return None


def lower_inference_backward(
    problem: NormProblem,
    b: Builder,
    dy: Layout,
    x: Layout,
    scale: Layout | None,
    mean: Layout,
    var: Layout,
    dx: Layout,
    dscale: Layout,
    dbias: Layout,
    dresidual: None,
) -> None:
    """The training kernel gives the parameters' gradients, and inference on dy gives dx."""
    data, parameter = problem.blends[:2]
    if not x.size:
        return _zero_gradients(b, parameter, dscale, dbias)
    view = _Norm(problem, b, x)
    with view.exits:
        dy, x, var = view.read(dy), view.read(x), view.parameter(var)
        norm, ones = view.settings(scale, None), view.parameter(None, 1.0)
        zeros, inverse_deviation = view.parameter(None), view.parameter(None)
        view.normalize(norm._replace(scale=ones), ones, inverse_deviation, zeros, var, OVERWRITE)
        dscale, dbias = (view.written_parameter(e, reads=parameter.beta) for e in (dscale, dbias))
        unused = b.temporary(x.shape, x.dtype, view.order)
        kernels.backward(
            b,
            norm,
            (x, None, None),
            (view.parameter(mean), inverse_deviation),
            dy,
            (unused, dscale, dbias, None),
            (OVERWRITE, parameter),
        )
        return view.normalize(norm, dy, view.write(dx, data), zeros, var, data)


def _without_bias(view: _Norm, scale: Layout | None) -> kernels.Norm:
    return kernels.Norm(view.mode, False, view.problem.eps, view.parameter(scale, 1.0), None)


def _zero_gradients(b: Builder, blend: Blend, *gradients: Layout) -> None:
    for gradient in gradients:
        b.scale(gradient, blend.beta)
