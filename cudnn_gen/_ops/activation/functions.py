"""The activation's operations, gradient rule and public functions."""

from functools import partial

from ..._core.arguments import Array
from ..._core.checks import BLEND_FACTORS
from ..._core.gradient import Backward, Gradient
from ..._core.operation import Operation
from ..._runtime.dispatch import dispatch
from ..._runtime.plan import plannable
from .infer import NEED_ONLY_Y, ActivationParameters, infer_backward, infer_forward
from .lowering import lower_backward, lower_forward, routes


def _gradient(call: Backward, dy: Array) -> dict[str, Array]:
    x, y = call.saved.get("x"), call.saved.get("out")
    return {"x": call.run(ACTIVATION_BACKWARD, call.parameters, dy, x, y)}


ACTIVATION = Operation(
    name="activation",
    parameters=ActivationParameters,
    inputs=("x",),
    scalars=BLEND_FACTORS,
    in_place={"out": ("x",)},
    kernel_works_in_place=True,
    infer_problem=infer_forward,
    routes=partial(routes, lower_forward),
    gradient=Gradient(lambda p: ("out",) if p.kind in NEED_ONLY_Y else ("x",), _gradient),
)
ACTIVATION_BACKWARD = Operation(
    name="activation_backward",
    parameters=ActivationParameters,
    inputs=("dy", "x", "y"),
    optional=("x", "y"),
    scalars=BLEND_FACTORS,
    in_place={"out": ("dy", "x", "y")},
    infer_problem=infer_backward,
    routes=partial(routes, lower_backward),
)


@plannable(ACTIVATION)
def activation(
    x: Array,
    kind: str,
    *,
    coefficient: float | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Apply an activation function to each element.

    Args:
        x: Floats of any shape. `out` may be this same array.
        kind: One of "relu", "sigmoid", "tanh", "elu", "clipped_relu", "swish", "gelu", which is
            the exact GELU, and "gelu_tanh", which is its approximation by tanh.
        coefficient: The alpha of "elu" (by default 1), the ceiling of "clipped_relu" (6), or the
            beta of "swish" (1). The other kinds take none.
        alpha, beta, out, stream: As in every operation.

    Returns:
        An array with the shape and dtype of x.

    Raises:
        TypeError: If x is no array of floats.
        ValueError: If the kind is unknown or takes no coefficient, or `out` does not fit.

    Examples:
        >>> cg.activation(np.array([-1.0, 2.0, 9.0]), "clipped_relu", coefficient=4)
        array([0., 2., 4.])
    """
    parameters = (kind, coefficient, alpha, beta)
    return dispatch(ACTIVATION, parameters, (x, out), stream)


@plannable(ACTIVATION_BACKWARD)
def activation_backward(
    dy: Array,
    kind: str,
    *,
    x: Array | None = None,
    y: Array | None = None,
    coefficient: float | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Compute the gradient of `activation` with respect to x.

    Args:
        dy: The gradient of the forward call's result. `out` may be this same array.
        kind, coefficient: As in `activation`.
        x: The forward call's input, which is enough for every kind.
        y: The forward call's result. For "relu", "sigmoid" and "tanh" it can stand in for x, as
            after a fused convolution. For "elu" and "clipped_relu" it saves computing it again.
        alpha, beta, out, stream: As in every operation.

    Returns:
        dx, with the shape and dtype of dy.

    Raises:
        TypeError: If the kind needs x or y and lacks it, or an array holds no floats.
        ValueError: If the arrays differ in shape or dtype, or the kind is unknown.

    Examples:
        >>> cg.activation_backward(np.ones(2), "relu", x=np.array([-1.0, 2.0]))
        array([0., 1.])
    """
    parameters = (kind, coefficient, alpha, beta)
    return dispatch(ACTIVATION_BACKWARD, parameters, (dy, x, y, out), stream)
