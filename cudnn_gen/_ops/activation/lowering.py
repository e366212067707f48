"""Lowers activations, for their own operations and for those that end in one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from cudnn_bindings.v9 import NanPropagation, PointwiseMode

from ..._core.dtypes import FLOAT64, DType
from ..._core.layout import Layout
from ..._core.options import Options
from ..._core.routes import AS_IS, Route, in_each_form
from ..._core.scalars import OVERWRITE, Blend
from ..._lowering import copying, deprecated, trust
from ..._lowering.builder import Builder
from ..._lowering.descriptors import unsupported
from ..._lowering.graph import Graph, Node
from ..._lowering.trust import DENSE, STRIDED
from . import gelu, kernels
from .infer import GELU_MODES, NEED_ONLY_X, Activation, ActivationProblem

_MODES = {"clipped_relu": "RELU", **GELU_MODES}


def node(graph: Graph, activation: Activation, x: Node) -> Node:
    """The activation within a backend graph."""
    kind, coefficient = activation
    relu: dict[str, Any] = {"nan_propagation": NanPropagation.PROPAGATE_NAN}
    settings = {
        "relu": relu,
        "clipped_relu": relu | {"relu_upper_clip": coefficient},
        "elu": {"elu_alpha": coefficient},
        "swish": {"swish_beta": coefficient},
    }
    mode = PointwiseMode[f"{_MODES.get(kind, kind).upper()}_FWD"]
    return graph.pointwise(mode, x, **settings.get(kind, {}))


def apply(b: Builder, activation: Activation, x: Layout, y: Layout, blend: Blend) -> None:
    if activation.kind in GELU_MODES:
        return gelu.apply(b, activation.kind, y, blend, x)
    order = y.order
    x = b.take(x, order, STRIDED if x.size <= trust.MAX_LAUNCH else DENSE)
    with b.writing(y, order, reads=blend.beta) as target:
        for written, read in copying.chunks(target, x):
            if read.ndim > 4:
                raise unsupported("an activation takes at most four strided axes")
            kernels.forward(b, activation, read, written, blend)
    return None


def differentiate(
    b: Builder,
    activation: Activation,
    dy: Layout,
    x: Layout | None,
    y: Layout | None,
    dx: Layout,
    blend: Blend,
) -> None:
    if activation.kind in GELU_MODES:
        assert x is not None
        return gelu.apply(b, activation.kind, dx, blend, x, dy)
    order = dx.order
    dy = b.take(dy, order)
    x, y = (each and b.take(each, order) for each in (x, y))
    if x and not y and activation.kind not in (*NEED_ONLY_X, "relu"):
        y = b.temporary(x.shape, x.dtype, order)
        apply(b, activation, x, y, OVERWRITE)
    if x and activation.kind == "swish" and activation.coefficient:
        x, y = _saturated(b, x, activation.coefficient), None
    if activation.kind == "clipped_relu":  # at the ceiling itself, cuDNN's slope is 1
        activation = Activation("clipped_relu", _just_below(activation.coefficient, dy.dtype))
    # cuDNN wants both, but where one is missing here, the other tells it all that it needs.
    x, y = x or y, y or x
    assert x is not None and y is not None
    with b.writing(dx, order, reads=blend.beta) as target:
        for dy_part, x_part, y_part, dx_part in copying.chunks(dy, x, y, target):
            kernels.backward(b, activation, dy_part, x_part, y_part, dx_part, blend)
    return None


def _just_below(value: float, dtype: DType) -> float:
    import numpy as np

    number = dtype.compute.numpy().type
    return float(np.nextafter(number(value), number(0)))


def _saturated(b: Builder, x: Layout, beta: float) -> Layout:
    """x, cut off where swish's slope is 1 to within rounding. Past that, cuDNN's terms cancel."""
    limit = (40 if x.dtype is FLOAT64 else 20) / beta
    result = b.temporary(x.shape, x.dtype, x.order)
    for target, source in copying.chunks(result, x):
        deprecated.bound(b, target, source, limit, is_upper=beta > 0)
    return result


def routes(
    lower: Callable[..., None], problem: ActivationProblem, options: Options
) -> Iterable[Route]:
    if problem.variant:
        yield Route("compiled", AS_IS, AS_IS, partial(gelu.lower_compiled, problem), True)
    yield from in_each_form(lower)(problem, options)


def lower_forward(problem: ActivationProblem, b: Builder, x: Layout, out: Layout) -> None:
    apply(b, problem.activation, x, out, problem.blends[0])


def lower_backward(
    problem: ActivationProblem,
    b: Builder,
    dy: Layout,
    x: Layout | None,
    y: Layout | None,
    out: Layout,
) -> None:
    differentiate(b, problem.activation, dy, x, y, out, problem.blends[0])
