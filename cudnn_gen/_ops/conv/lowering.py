"""Lowers convolutions to backend graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from cudnn_bindings.v9 import ConvolutionMode, PointwiseMode, ReduceTensorOp, backend

from ..._core.axes import Axis, Role
from ..._core.layout import Layout, Order, channel_order, dense
from ..._core.options import Options
from ..._core.routes import AS_IS, PACKED, WIDENED, Form, Route
from ..._core.scalars import ACCUMULATE, OVERWRITE, Blend
from ..._lowering import deprecated, trust
from ..._lowering.builder import Builder
from ..._lowering.graph import Graph, Node, settings
from ..activation import lowering as activation
from .infer import BiasProblem, ConvProblem

# The last resorts do all padding by copying, which leaves cuDNN the plainest convolution.
PLAIN = Form("padded and flipped by copies", packs=True)
_UNIT_AXIS = Axis(x=1, w=1, y=1, stride=1, dilation=1, before=0)
# By the role that is computed: the backend's operation, and its names for the result and inputs.
_BACKEND: dict[Role, tuple[Callable[..., backend.Operation], str, dict[Role, str]]] = {
    "y": (backend.OperationConvolutionForward, "y", {"x": "x", "w": "w"}),
    "x": (backend.OperationConvolutionBackwardData, "dx", {"w": "w", "y": "dy"}),
    "w": (backend.OperationConvolutionBackwardFilter, "dw", {"x": "x", "y": "dy"}),
}


def routes(problem: ConvProblem, options: Options) -> Iterator[Route]:
    fusable = (problem.has_addend or problem.activation) and not problem.blends[0].beta
    for form in (AS_IS, PACKED):
        if fusable and problem.roles[2] == "y":
            yield Route(f"fused, {form.name}", form, form, partial(_lower, problem, True))
        yield Route(form.name, form, form, partial(_lower, problem, False))
    assert problem.results[0] is not None
    for form in (PLAIN, WIDENED) if problem.results[0].dtype.size == 2 else (PLAIN,):
        yield Route(form.name, form, form, partial(_lower, problem, False))


def _lower(problem: ConvProblem, fused: bool, b: Builder, *layouts: Layout | None) -> None:
    first, second, *addends, out = layouts
    bias, residual = (*addends, None, None)[:2]
    assert first and second and out
    first, second, out = (problem.channels.as_image(each) for each in (first, second, out))
    order, blend = channel_order(out.ndim, problem.channels_innermost), problem.blends[0]
    residual = residual and problem.channels.as_image(residual)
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
            kind = problem.activation.kind if problem.activation else None
            conv = trust.Convolution("y", tensors, axes, order, blend, kind)
            return b.execute(_fused_graph(problem, conv, residual, bias))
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
    takes_padding = b.form not in (PLAIN, WIDENED) and trust.takes_padding(computed, axes)
    if not takes_padding or not trust.takes_strides(computed, axes):
        x, what = tensors["x"], "these strides" if takes_padding else "this padding"
        b.note_copy(x, f"the engine is not trusted with {what}")
        shape = (*x.shape[:2], *(axis.gathered.x for axis in axes))
        tensors["x"] = padded = b.temporary(shape, tensors[computed].dtype, order)
        if computed != "x":
            b.fill(padded, 0)
            b.copy(*_shared_parts(padded, x, axes))
        axes = tuple(axis.gathered for axis in axes)
    for role in problem.roles[:2]:
        tensors[role] = b.take(tensors[role], order)
    return axes


def _shared_parts(padded: Layout, x: Layout, axes: Sequence[Axis]) -> tuple[Layout, Layout]:
    """The elements of x that windows reach: in its padded copy, and in itself."""
    for index, axis in enumerate(axes, 2):
        first = -axis.before % axis.spacing
        x = x.sliced(index, first, min(axis.x, axis.reach - axis.before), axis.spacing)
        start = (axis.before + first) // axis.spacing
        padded = padded.sliced(index, start, start + x.shape[index])
    return padded, x


def _convolve(
    problem: ConvProblem, b: Builder, tensors: dict[Role, Layout], order: Order, blend: Blend
) -> None:
    computed = problem.roles[2]
    target = tensors[computed]
    axes = _take_inputs(problem, b, tensors, order)
    if tensors[computed] is target:
        return b.execute(_plain_graph(computed, tensors, axes, order, blend))
    b.execute(_plain_graph("x", tensors, axes, order, OVERWRITE))
    inside, covered = _shared_parts(tensors["x"], target, _axes(problem))
    if covered.shape != target.shape:
        b.scale(target, blend.beta)
        blend = Blend(blend.alpha, 1.0)
    return b.copy(covered, inside, blend)


def _plain_graph(
    computed: Role, tensors: dict[Role, Layout], axes: Sequence[Axis], order: Order, blend: Blend
) -> Graph:
    conv = trust.Convolution(computed, tensors, axes, order, blend)
    graph = Graph(tensors["x"].dtype, conv.why_distrusted)
    graph.output(_node(graph, conv), tensors[computed])
    return graph


def _fused_graph(
    problem: ConvProblem, conv: trust.Convolution, residual: Layout | None, bias: Layout | None
) -> Graph:
    """Residual, bias, activation: the order that cuDNN's precompiled engines look for."""
    y = conv.tensors["y"]
    # A fused engine of last resort can be a hundred times slower than separate kernels.
    graph = Graph(y.dtype, conv.why_distrusted, takes_fallback=False)
    value = _node(graph, conv)
    for addend in filter(None, (residual, bias)):
        value = graph.pointwise(PointwiseMode.ADD, value, graph.input(addend))
    if problem.activation:
        value = activation.node(graph, problem.activation, value)
    graph.output(value, y)
    return graph


def start_graph(problem: ConvProblem, b: Builder, x: Layout, w: Layout) -> tuple[Graph, Node]:
    """A forward convolution with channels last, which any pointwise functions may follow."""
    assert problem.results[0] is not None
    x, w, y = (problem.channels.as_image(each) for each in (x, w, problem.results[0]))
    tensors: dict[Role, Layout] = {
        "x": x,
        "w": w.flipped(range(2, w.ndim) if problem.flip else ()),
        "y": y,
    }
    axes = _take_inputs(problem, b, tensors, order := channel_order(y.ndim, True))
    conv = trust.Convolution("y", tensors, axes, order, OVERWRITE, "a traced function")
    graph = Graph(y.dtype, conv.why_distrusted, takes_fallback=False)
    return graph, _node(graph, conv)


def _node(graph: Graph, conv: trust.Convolution) -> Node:
    how = settings(
        backend.Convolution,
        comp_type=graph.dtype.compute.cudnn,
        conv_mode=ConvolutionMode.CROSS_CORRELATION,
        spatial_dims=len(conv.axes),
        dilations=tuple(axis.dilation for axis in conv.axes),
        filter_strides=tuple(axis.stride for axis in conv.axes),
        pre_paddings=tuple(axis.before for axis in conv.axes),
        post_paddings=tuple(axis.after or 0 for axis in conv.axes),
    )
    kind, result, names = _BACKEND[conv.computed]
    inputs = {name: graph.input(conv.tensors[role]) for role, name in names.items()}
    like = dense(conv.tensors[conv.computed].shape, graph.dtype.compute, conv.order)
    return graph.add(kind, result, like, conv=how, **inputs, **conv.blend._asdict())


def lower_backward_bias(problem: BiasProblem, b: Builder, dy: Layout, out: Layout) -> None:
    blend = problem.blends[0]
    if not dy.size:
        return b.scale(out, blend.beta)
    dy = problem.channels.as_image(dy)
    order = channel_order(dy.ndim, problem.channels_innermost)
    dy = b.take(dy, order, dtype=trust.bias_gradient_dtype(b.kernel_dtype(dy)))
    with b.writing(out, (0,), reads=blend.beta, dtype=dy.dtype) as target:
        sums = _per_channel(target, order)
        if trust.sums_serially(dy):  # deprecated, but a backend reduction would compile
            return deprecated.sum_by_channel(b, sums, dy, blend)
        return deprecated.reduce(b, ReduceTensorOp.ADD, sums, dy, blend)
