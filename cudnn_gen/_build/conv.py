"""Builds convolutions as backend graphs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from cudnn_bindings.v9 import ConvolutionMode, PointwiseMode, ReduceTensorOp, backend

from .._checks.conv import Axis, BiasProblem, ConvProblem, Role
from .._dtypes import DType
from .._layout import Layout, Order, channel_order, dense
from .._operation import ACCUMULATE, OVERWRITE, Blend
from .._options import Options
from . import activation, deprecated, trust
from .builder import AS_IS, PACKED, WIDENED, Builder, Form, Route
from .graph import Graph

# The last resorts do all padding by copying, which leaves cuDNN the plainest convolution.
PLAIN = Form("padded and flipped by copies", packs=True)
_UNIT_AXIS = Axis(x=1, w=1, y=1, stride=1, dilation=1, before=0)


def routes(problem: ConvProblem, options: Options) -> Iterator[Route]:
    fusable = (problem.has_addend or problem.activation) and not problem.blends[0].beta
    for form in (AS_IS, PACKED):
        if fusable and problem.roles[2] == "y":
            yield Route(f"fused, {form.name}", form, form, partial(_build, problem, True))
        yield Route(form.name, form, form, partial(_build, problem, False))
    assert problem.results[0] is not None
    for form in (PLAIN, WIDENED) if problem.results[0].dtype.size == 2 else (PLAIN,):
        yield Route(form.name, form, form, partial(_build, problem, False))


def _build(problem: ConvProblem, fused: bool, b: Builder, *layouts: Layout | None) -> None:
    first, second, *addends, out = layouts
    bias, residual = (*addends, None, None)[:2]
    assert first and second and out
    first, second, out = (_canonical(problem, each) for each in (first, second, out))
    order, blend = channel_order(out.ndim, problem.channels_innermost), problem.blends[0]
    residual = residual and _canonical(problem, residual)
    bias = bias and _per_channel(b.vector(bias), order)
    tensors = dict(zip(problem.roles, (first, second, out), strict=True))
    if problem.flip:  # so engines only ever cross-correlate
        tensors["w"] = tensors["w"].flipped(range(2, out.ndim))

    computed = problem.roles[2]
    with b.writing(tensors[computed], order, reads=blend.beta) as target:
        tensors[computed] = target
        if not first.size or not second.size:
            b.scale(target, blend.beta)
        elif fused:
            axes = _take_inputs(problem, b, tensors, order)
            residual = residual and b.take(residual, order)
            return b.execute(fused_graph(problem, tensors, axes, residual, bias))
        else:
            _convolve(problem, b, tensors, order, blend)
        if bias and target.size > trust.MAX_LAUNCH:
            strides = (0, bias.dtype.size, *[0] * (target.ndim - 2))
            b.copy(target, bias._replace(shape=target.shape, strides=strides), ACCUMULATE)
        elif bias:
            deprecated.broadcast(b, target, bias, ACCUMULATE)
        if residual:
            b.copy(target, residual, ACCUMULATE)
        if problem.activation:
            activation.apply(b, problem.activation, target, target, OVERWRITE)
    return None


def _canonical(problem: ConvProblem | BiasProblem, layout: Layout) -> Layout:
    """N, C, spatial, with at least the two spatial axes that cuDNN wants."""
    layout = problem.channels.first(layout)
    return layout.with_unit_axis(2) if layout.ndim == 3 else layout


def _axes(problem: ConvProblem) -> tuple[Axis, ...]:
    return (_UNIT_AXIS, *problem.axes) if len(problem.axes) == 1 else problem.axes


def _per_channel(vector: Layout, order: Order) -> Layout:
    return vector.reshaped(1, vector.size, *[1] * (len(order) - 2)).tidied(order)


def _take_inputs(
    problem: ConvProblem, b: Builder, tensors: dict[Role, Layout], order: Order
) -> tuple[Axis, ...]:
    """Bring the inputs to what an engine may be given, and return the axes that are left to it.

    Where padding is done by copying, x becomes a padded temporary, even if it is the result.
    """
    axes, computed = _axes(problem), problem.roles[2]
    if b.form in (PLAIN, WIDENED) or not trust.takes_padding(computed, axes):
        x = tensors["x"]
        shape = (*x.shape[:2], *(axis.reach for axis in axes))
        tensors["x"] = padded = b.temporary(shape, tensors[computed].dtype, order)
        if computed != "x":
            b.fill(padded, 0)
            b.copy(*_shared_parts(padded, x, axes))
        axes = tuple(axis._replace(x=axis.reach, before=0) for axis in axes)
    for role in problem.roles[:2]:
        tensors[role] = b.take(tensors[role], order)
    return axes


def _shared_parts(padded: Layout, x: Layout, axes: Sequence[Axis]) -> tuple[Layout, Layout]:
    """The elements of x that windows reach: in its padded copy, and in itself."""
    for index, axis in enumerate(axes, 2):
        length = min(axis.x, axis.reach - axis.before)
        padded = padded.sliced(index, axis.before, axis.before + length)
        x = x.sliced(index, 0, length)
    return padded, x


def _convolve(
    problem: ConvProblem, b: Builder, tensors: dict[Role, Layout], order: Order, blend: Blend
) -> None:
    computed = problem.roles[2]
    target = tensors[computed]
    axes = _take_inputs(problem, b, tensors, order)
    if tensors[computed] is target:
        return b.execute(convolution_graph(computed, tensors, axes, order, blend))
    b.execute(convolution_graph("x", tensors, axes, order, OVERWRITE))
    inside, covered = _shared_parts(tensors["x"], target, _axes(problem))
    if covered.shape != target.shape:
        b.scale(target, blend.beta)
        blend = Blend(blend.alpha, 1.0)
    return b.copy(covered, inside, blend)


def convolution_graph(
    computed: Role, tensors: dict[Role, Layout], axes: Sequence[Axis], order: Order, blend: Blend
) -> Graph:
    graph = Graph(
        tensors["x"].dtype, trust.Convolution(computed, tensors, axes, order, blend).trusts
    )
    x, w, y = (graph.tensor(tensors[role]) for role in ("x", "w", "y"))
    conv, (alpha, beta) = _convolution(graph.dtype, axes), blend
    operation: backend.Operation
    if computed == "y":
        operation = backend.OperationConvolutionForward(
            conv=conv, x=x, w=w, y=y, alpha=alpha, beta=beta
        )
    elif computed == "x":
        operation = backend.OperationConvolutionBackwardData(
            conv=conv, dx=x, w=w, dy=y, alpha=alpha, beta=beta
        )
    else:
        operation = backend.OperationConvolutionBackwardFilter(
            conv=conv, x=x, dw=w, dy=y, alpha=alpha, beta=beta
        )
    graph.operations.append(operation)
    return graph


def fused_graph(
    problem: ConvProblem,
    tensors: dict[Role, Layout],
    axes: Sequence[Axis],
    residual: Layout | None,
    bias: Layout | None,
) -> Graph:
    """Residual, bias, activation: the order that cuDNN's precompiled engines look for."""
    y, blend = tensors["y"], problem.blends[0]
    order = channel_order(y.ndim, problem.channels_innermost)
    trusts = trust.Convolution("y", tensors, axes, order, blend).trusts
    # A fused engine of last resort can be a hundred times slower than separate kernels.
    graph = Graph(y.dtype, trusts, takes_fallback=False)
    nodes = [({"mode": PointwiseMode.ADD}, each) for each in (residual, bias) if each]
    last = [(activation.pointwise_settings(problem.activation), None)] if problem.activation else []
    like = dense(y.shape, y.dtype, order)
    value = graph.virtual(like)
    graph.operations.append(
        backend.OperationConvolutionForward(
            conv=_convolution(y.dtype, axes),
            x=graph.tensor(tensors["x"]),
            w=graph.tensor(tensors["w"]),
            y=value,
            alpha=blend.alpha,
            beta=0.0,
        )
    )
    for index, (settings, addend) in enumerate((*nodes, *last), 1):
        result = graph.tensor(y) if index == len(nodes) + len(last) else graph.virtual(like)
        graph.pointwise(
            settings, x=value, y=result, **({"b": graph.tensor(addend)} if addend else {})
        )
        value = result
    return graph


def _convolution(dtype: DType, axes: Sequence[Axis]) -> backend.Convolution:
    return backend.Convolution(
        comp_type=dtype.compute.cudnn,
        conv_mode=ConvolutionMode.CROSS_CORRELATION,
        spatial_dims=len(axes),
        dilations=[axis.dilation for axis in axes],
        filter_strides=[axis.stride for axis in axes],
        pre_paddings=[axis.before for axis in axes],
        post_paddings=[axis.after or 0 for axis in axes],
    )


def build_backward_bias(problem: BiasProblem, b: Builder, dy: Layout, out: Layout) -> None:
    blend = problem.blends[0]
    if not dy.size:
        return b.scale(out, blend.beta)
    dy = _canonical(problem, dy)
    order = channel_order(dy.ndim, problem.channels_innermost)
    dy = b.take(dy, order, dtype=trust.bias_gradient_dtype(b.kernel_dtype(dy)))
    with b.writing(out, (0,), reads=blend.beta, dtype=dy.dtype) as target:
        sums = _per_channel(target, order)
        if trust.sums_serially(dy):
            return deprecated.sum_per_channel(b, sums, dy, blend)
        return deprecated.reduce(b, ReduceTensorOp.ADD, sums, dy, blend)
