"""Batch normalization's operations, and their gradient rules."""

from ..._core.arguments import Array
from ..._core.checks import BLEND_FACTORS, fraction, number
from ..._core.dtypes import FLOAT32, UINT8
from ..._core.gradient import Backward, Gradient
from ..._core.operation import Operation
from ..._core.routes import in_each_form
from ..activation.functions import ACTIVATION_BACKWARD
from ..activation.infer import ActivationParameters
from . import infer, lowering
from .infer import SHARED_FIELDS, GradientParameters, NormParameters
from .results import BatchNormGradients

_GRADIENT_FACTORS = BLEND_FACTORS | {"param_alpha": number, "param_beta": number}


def _training_saves(p: NormParameters) -> tuple[str, ...]:
    return ("x", "scale", "statistics", "reserve", *(("out", "bias") if p.activation else ()))


def _training_gradients(call: Backward, dy: Array) -> dict[str, Array]:
    shared, has_residual = call.parameters[:SHARED_FIELDS], "residual" in call.shapes
    p = GradientParameters(*shared, has_residual=has_residual, forward_route=call.route)  # type: ignore[misc]
    saved = map(call.saved.get, ("x", "out", "scale", "bias", "statistics", "reserve"))
    return _by_input(call, *call.run(BACKWARD, p, dy, *saved))


def _inference_saves(p: NormParameters) -> tuple[str, ...]:
    return ("x", "scale", "mean", "var", *(("out",) if p.activation else ()))


def _inference_gradients(call: Backward, dy: Array) -> dict[str, Array]:
    """The statistics count as constants."""
    p, saved = call.parameters, call.saved
    if p.activation:
        dy = call.run(ACTIVATION_BACKWARD, ActivationParameters("relu"), dy, None, saved["out"])
    parameters = GradientParameters(p.eps, p.mode, None, p.channel_axis)
    arrays = (saved[name] for name in INFER_BACKWARD.inputs[1:])
    dx, dscale, dbias, _ = call.run(INFER_BACKWARD, parameters, dy, *arrays)
    return _by_input(call, dx, dscale, dbias, dy)


def _by_input(
    call: Backward, dx: Array, dscale: Array, dbias: Array, dresidual: Array
) -> dict[str, Array]:
    if "bias" in call.needs:
        dbias = dbias.reshape(call.shapes["bias"])
    return {"x": dx, "scale": dscale, "bias": dbias, "residual": dresidual}


TRAIN = Operation(
    name="batch_norm_train",
    parameters=NormParameters,
    inputs=("x", "scale", "bias", "running_mean", "running_var", "residual"),
    outputs=("out", "statistics", "new running_mean", "new running_var"),
    optional=("scale", "bias", "running_mean", "running_var", "residual"),
    updated=("running_mean", "running_var"),
    scalars=BLEND_FACTORS | {"momentum": fraction},
    in_place={"out": ("residual",)},
    infer_problem=infer.infer_training,
    routes=lowering.training_routes,
    gradient=Gradient(_training_saves, _training_gradients),
)
INFER = Operation(
    name="batch_norm_infer",
    parameters=NormParameters,
    inputs=("x", "scale", "bias", "mean", "var", "residual"),
    optional=("scale", "bias", "residual"),
    scalars=BLEND_FACTORS,
    in_place={"out": ("x", "residual")},
    infer_problem=infer.infer_inference,
    routes=in_each_form(lowering.lower_inference),
    gradient=Gradient(_inference_saves, _inference_gradients),
)
BACKWARD = Operation(
    name="batch_norm_backward",
    parameters=GradientParameters,
    inputs=("dy", "x", "y", "scale", "bias", "statistics", "reserve"),
    outputs=BatchNormGradients._fields,
    optional=("y", "scale", "bias", "reserve"),
    dtypes={"reserve": (UINT8, FLOAT32)},  # a pickle of format 1 holds it as float32
    scalars=_GRADIENT_FACTORS,
    in_place={"dx": ("dy",)},
    infer_problem=infer.infer_training_backward,
    routes=lowering.backward_routes,
)
INFER_BACKWARD = Operation(
    name="batch_norm_infer_backward",
    parameters=GradientParameters,
    inputs=("dy", "x", "scale", "mean", "var"),
    outputs=BatchNormGradients._fields,
    optional=("scale",),
    scalars=_GRADIENT_FACTORS,
    in_place={"dx": ("dy",)},
    infer_problem=infer.infer_inference_backward,
    routes=in_each_form(lowering.lower_inference_backward),
)
