"""Builds activations."""

from __future__ import annotations

from typing import Any

from cudnn_bindings.v9 import NanPropagation, PointwiseMode

from .._checks.activation import NEED_ONLY_X, Activation, ActivationProblem
from .._layout import Layout, coalesced
from .._operation import OVERWRITE, Blend
from . import deprecated, gelu
from .builder import STRIDED, Builder, unsupported


def pointwise_settings(activation: Activation) -> dict[str, Any]:
    """The activation as a node of a backend graph."""
    kind, coefficient = activation
    if kind in ("relu", "clipped_relu"):
        settings = {"mode": PointwiseMode.RELU_FWD, "nan_propagation": NanPropagation.PROPAGATE_NAN}
        return settings | ({"relu_upper_clip": coefficient} if kind == "clipped_relu" else {})
    extra = {"elu": {"elu_alpha": coefficient}, "swish": {"swish_beta": coefficient}}
    return {"mode": PointwiseMode[f"{kind.upper()}_FWD"], **extra.get(kind, {})}


def apply(b: Builder, activation: Activation, x: Layout, y: Layout, blend: Blend) -> None:
    if activation.kind == "gelu":
        return gelu.forward(b, x, y, blend)
    order = y.order
    x = b.take(x, order, STRIDED)
    with b.writing(y, order, reads=blend.beta) as target:
        target, x = _few_axes(target, x)
        return deprecated.activation_forward(b, activation, x, target, blend)


def differentiate(
    b: Builder,
    activation: Activation,
    dy: Layout,
    x: Layout | None,
    y: Layout | None,
    dx: Layout,
    blend: Blend,
) -> None:
    if activation.kind == "gelu":
        assert x is not None
        return gelu.backward(b, dy, x, dx, blend)
    order = dx.order
    dy = b.take(dy, order)
    x, y = (each and b.take(each, order) for each in (x, y))
    if x and not y and activation.kind not in (*NEED_ONLY_X, "relu"):
        y = b.temporary(x.shape, x.dtype, order)
        apply(b, activation, x, y, OVERWRITE)
    # cuDNN wants both, but where one is missing here, the other tells it all that it needs.
    x, y = x or y, y or x
    assert x is not None and y is not None
    with b.writing(dx, order, reads=blend.beta) as target:
        target, dy, x, y = _few_axes(target, dy, x, y)
        return deprecated.activation_backward(b, activation, dy, x, y, target, blend)


def build_forward(problem: ActivationProblem, b: Builder, x: Layout, out: Layout) -> None:
    apply(b, problem.activation, x, out, problem.blends[0])


def build_backward(
    problem: ActivationProblem,
    b: Builder,
    dy: Layout,
    x: Layout | None,
    y: Layout | None,
    out: Layout,
) -> None:
    differentiate(b, problem.activation, dy, x, y, out, problem.blends[0])


def _few_axes(*layouts: Layout) -> list[Layout]:
    merged = coalesced(*layouts)
    if merged[0].ndim > 4:
        raise unsupported("an activation takes at most four strided axes")
    return merged
