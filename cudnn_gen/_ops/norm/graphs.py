"""Lowers the norms to cuDNN's engines, which compile a kernel for the shape."""

from __future__ import annotations

from contextlib import ExitStack
from typing import NamedTuple

from cudnn_bindings.v9 import BackendNormFwdPhase, BackendNormMode, backend

from ..._core.dtypes import DType
from ..._core.layout import Layout, Order, Shape, c_order, channel_order, dense
from ..._lowering import elementwise, trust
from ..._lowering.builder import Builder
from ..._lowering.descriptors import unsupported
from ..._lowering.graph import Graph, Node
from .infer import NormProblem
from .kernels import written


class Images(NamedTuple):
    """How cuDNN is told of a problem's arrays, each of which is dense."""

    order: Order  # that x must have
    data: Shape
    statistics: Shape
    parameters: Shape
    memory: Order

    @classmethod
    def of(cls, problem: NormProblem) -> Images:
        rows, features, last = problem.rows, problem.features, channel_order(4, True)
        parameters = (1, features, 1, 1)
        if not problem.groups:
            return cls(problem.order, (rows, features, 1, 1), (rows, 1, 1, 1), parameters, last)
        batch, memory = rows // features, last if problem.channels_last else c_order(4)
        shapes = (batch, features, problem.length, 1), (batch, features, 1, 1), parameters
        return cls(problem.channels_last or problem.order, *shapes, memory)

    def view(self, layout: Layout, shape: Shape) -> Layout:
        return layout._replace(shape=shape, strides=dense(shape, layout.dtype, self.memory).strides)


def why_refused(
    problem: NormProblem, x: Layout, scale: Layout | None, bias: Layout | None
) -> str | None:
    if problem.length < 2 or not x.size:
        return "the rows are too short for cuDNN's norms"
    if bias and (not scale or scale.dtype is not bias.dtype):
        return "cuDNN's norms take a bias only with a scale of the same type"
    return None


def node(
    graph: Graph,
    problem: NormProblem,
    x: Node,
    scale: Layout | None,
    bias: Layout | None,
    **statistics: Node | None,
) -> Node:
    """The forward norm within a graph. The parameters are dense."""
    images = Images.of(problem)
    parameters = {
        name: each and graph.input(images.view(each, images.parameters))
        for name, each in (("scale", scale), ("bias", bias))
    }
    return graph.add(
        backend.OperationNormForward,
        "y",
        dense(images.data, graph.dtype.compute, images.memory),
        mode=_mode(problem),
        phase=BackendNormFwdPhase["TRAINING" if any(statistics.values()) else "INFERENCE"],
        x=x,
        epsilon=graph.scalar(problem.eps, 4),
        **parameters,
        **statistics,
    )


def lower_forward(problem: NormProblem, b: Builder, *layouts: Layout | None) -> None:
    x, scale, bias, out, mean, inv_std = (*layouts, None, None)[:6]
    assert x and out
    if reason := why_refused(problem, x, scale, bias):
        raise unsupported(reason)
    images, graph = Images.of(problem), Graph(x.dtype, takes_fallback=False, multiplies=False)
    if problem.groups:
        scale = scale or _filled(b, problem, x.dtype, 1)
        bias = bias or _filled(b, problem, scale.dtype, 0)
    source = graph.input(images.view(b.take(x, images.order), images.data))
    scale, bias = scale and b.vector(scale), bias and b.vector(bias)
    with ExitStack() as stack:
        target = stack.enter_context(b.writing(out, images.order))
        statistics = {}
        for name, each in (("mean", mean), ("inv_variance", inv_std)):
            if each := written(stack, b, each, problem.statistics_order):
                statistics[name] = graph.target(images.view(each, images.statistics))
        y = node(graph, problem, source, scale, bias, **statistics)
        graph.output(y, images.view(target, images.data))
        b.execute(graph)


def lower_backward(problem: NormProblem, b: Builder, *layouts: Layout | None) -> None:
    dy, x, scale, bias, mean, inv_std, dx, dscale, dbias = layouts
    assert dy and x and dx
    if reason := why_refused(problem, x, scale, bias):
        raise unsupported(reason)
    graph = Graph(x.dtype, trust.why_not_norm_gradient, takes_fallback=False, multiplies=False)
    images, scale = Images.of(problem), scale or _filled(b, problem, x.dtype, 1)

    def source(layout: Layout | None, order: Order, shape: Shape) -> Node | None:
        return layout and graph.input(images.view(b.take(layout, order), shape))

    inputs = {
        "x": source(x, images.order, images.data),
        "dy": source(dy, images.order, images.data),
        "scale": source(scale, c_order(scale.ndim), images.parameters),
        "mean": source(mean, problem.statistics_order, images.statistics),
        "inv_variance": source(inv_std, problem.statistics_order, images.statistics),
    }
    with ExitStack() as stack:
        target = images.view(stack.enter_context(b.writing(dx, images.order)), images.data)
        for name, each in (("dscale", dscale), ("dbias", dbias)):
            if each or name == "dscale" or problem.groups:
                each = written(stack, b, each) or b.temporary([problem.features], scale.dtype)
                inputs[name] = graph.target(images.view(each, images.parameters))
        kind = backend.OperationNormBackward
        graph.output(graph.add(kind, "dx", target, mode=_mode(problem), **inputs), target)
        b.execute(graph)


def _mode(problem: NormProblem) -> BackendNormMode:
    return BackendNormMode[f"{problem.kind.upper()}_NORM"]


def _filled(b: Builder, problem: NormProblem, dtype: DType, value: float) -> Layout:
    elementwise.copy(b, layout := b.temporary([problem.features], dtype), value)
    return layout
