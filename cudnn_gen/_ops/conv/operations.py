"""The convolution's operations, and their gradient rules."""

from dataclasses import replace
from functools import partial

from ..._core.arguments import Array
from ..._core.checks import BLEND_FACTORS
from ..._core.dtypes import COMPLEX, FLOATS
from ..._core.gradient import Backward, Gradient
from ..._core.operation import Operation
from ..._core.routes import in_each_form
from ..activation.functions import ACTIVATION_BACKWARD
from ..activation.infer import NEED_ONLY_Y, ActivationParameters
from . import complex_numbers, infer
from .infer import BiasParameters, ConvParameters

_DTYPES = dict.fromkeys(("x", "w", "bias", "residual", "dy"), (*FLOATS, *COMPLEX))


def split_activation(p: ConvParameters) -> tuple[ConvParameters, ActivationParameters | None]:
    """For training: the convolution, and an activation that must run apart from it.

    Most activations need their input for the gradient, which a fused call never stores.
    """
    if p.activation is None or p.activation in NEED_ONLY_Y:
        return p, None
    return p._replace(activation=None), ActivationParameters(p.activation)


def _saves(p: ConvParameters) -> tuple[str, ...]:
    return ("x", "w", "out") if p.activation else ("x", "w")


def _gradients(data: Operation, filters: Operation, call: Backward, dy: Array) -> dict[str, Array]:
    p, saved, shapes = call.parameters, call.saved, call.shapes
    if p.activation:
        dy = call.run(
            ACTIVATION_BACKWARD, ActivationParameters(p.activation), dy, None, saved["out"]
        )
    p = p._replace(activation=None, x_shape=shapes["x"], w_shape=shapes["w"])
    found = {"residual": dy}
    if "x" in call.needs:
        found["x"] = call.run(data, p, dy, saved["w"])
    if "w" in call.needs:
        found["w"] = call.run(filters, p, dy, saved["x"])
    if "bias" in call.needs:
        sums = call.run(BACKWARD_BIAS, BiasParameters(p.channel_axis), dy)
        found["bias"] = sums.reshape(shapes["bias"])
    return found


BACKWARD_DATA = Operation(
    name="conv_backward_data",
    parameters=ConvParameters,
    inputs=("dy", "w"),
    dtypes=_DTYPES,
    infer_problem=infer.infer_backward_data,
    routes=complex_numbers.routes,
)
BACKWARD_FILTER = Operation(
    name="conv_backward_filter",
    parameters=ConvParameters,
    inputs=("dy", "x"),
    dtypes=_DTYPES,
    infer_problem=infer.infer_backward_filter,
    routes=complex_numbers.routes,
)
BACKWARD_BIAS = Operation(
    name="conv_backward_bias",
    parameters=BiasParameters,
    inputs=("dy",),
    scalars=BLEND_FACTORS,
    dtypes=_DTYPES,
    infer_problem=infer.infer_backward_bias,
    routes=in_each_form(complex_numbers.lower_backward_bias),
)
CONV = Operation(
    name="conv",
    parameters=ConvParameters,
    inputs=("x", "w", "bias", "residual"),
    optional=("bias", "residual"),
    in_place={"out": ("residual",)},
    dtypes=_DTYPES,
    infer_problem=infer.infer_forward,
    routes=complex_numbers.routes,
    gradient=Gradient(_saves, partial(_gradients, BACKWARD_DATA, BACKWARD_FILTER)),
)
_TRANSPOSED_DATA = replace(
    BACKWARD_DATA,
    name="conv_transpose_backward_data",
    infer_problem=partial(infer.infer_backward_data, transposed=True),
)
_TRANSPOSED_FILTER = replace(
    BACKWARD_FILTER,
    name="conv_transpose_backward_filter",
    infer_problem=partial(infer.infer_backward_filter, transposed=True),
)
TRANSPOSED = Operation(
    name="conv_transpose",
    parameters=ConvParameters,
    inputs=("x", "w", "bias"),
    optional=("bias",),
    dtypes=_DTYPES,
    infer_problem=infer.infer_transposed,
    routes=complex_numbers.routes,
    gradient=Gradient(_saves, partial(_gradients, _TRANSPOSED_DATA, _TRANSPOSED_FILTER)),
)
