"""cuDNN's classic activation calls, which are deprecated but take every layout and type."""

from __future__ import annotations

from cudnn_bindings import v9 as cudnn

from ..._core.layout import Layout
from ..._core.scalars import OVERWRITE, Blend
from ..._lowering.builder import Builder
from ..._lowering.deprecated import KEEP_NAN, blended
from .infer import Activation


def descriptor_of(activation: Activation) -> cudnn.ActivationDescriptor:
    descriptor = cudnn.ActivationDescriptor()
    descriptor.set(cudnn.ActivationMode[activation.kind.upper()], KEEP_NAN, activation.coefficient)
    if activation.kind == "swish":
        descriptor.set_swish_beta(activation.coefficient)
    return descriptor


def forward(
    b: Builder, activation: Activation, x: Layout, y: Layout, blend: Blend = OVERWRITE
) -> None:
    blended(b, "cudnnActivationForward", [descriptor_of(activation)], [x], y, blend)


def backward(
    b: Builder, activation: Activation, dy: Layout, x: Layout, y: Layout, dx: Layout, blend: Blend
) -> None:
    blended(b, "cudnnActivationBackward", [descriptor_of(activation)], [y, dy, x], dx, blend)
