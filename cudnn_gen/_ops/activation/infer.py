"""An activation's parameters, and the checks on them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._core import checks
from ..._core.layout import Layout, dense
from ..._core.operation import MIN_COMPILED_SIZE, Problem, Variant
from ..._core.scalars import Number

# Each kind's default coefficient, or None where it takes none.
_COEFFICIENTS = {
    "relu": None,
    "sigmoid": None,
    "tanh": None,
    "elu": 1.0,
    "clipped_relu": 6.0,
    "swish": 1.0,
    "gelu": None,
    "gelu_tanh": None,
}
NEED_ONLY_Y = ("relu", "sigmoid", "tanh")
GELU_MODES = {"gelu": "GELU", "gelu_tanh": "GELU_APPROX_TANH"}  # the backend's names
NEED_ONLY_X = ("swish", *GELU_MODES)


class ActivationParameters(NamedTuple):
    kind: str
    coefficient: float | None = None
    alpha: Number = 1.0
    beta: Number = 0.0


class Activation(NamedTuple):
    kind: str
    coefficient: float = 0.0


@dataclass(frozen=True, kw_only=True)
class ActivationProblem(Problem):
    activation: Activation


def check_kind(kind: Any, coefficient: Any, name: str) -> Activation:
    checks.choice(kind, _COEFFICIENTS, name)
    if coefficient is None:
        return Activation(kind, _COEFFICIENTS[kind] or 0.0)
    if _COEFFICIENTS[kind] is None:
        raise ValueError(f"{kind} takes no coefficient; only elu, clipped_relu and swish do")
    if kind == "clipped_relu" and checks.number(coefficient, "coefficient") < 0:
        raise ValueError(f"the ceiling of clipped_relu cannot be negative, but is {coefficient}")
    return Activation(kind, checks.number(coefficient, "coefficient"))


def infer_forward(x: Layout, p: ActivationParameters) -> ActivationProblem:
    activation = check_kind(p.kind, p.coefficient, "kind")
    compiles = activation.kind in GELU_MODES and x.size >= MIN_COMPILED_SIZE and x.dtype.size < 8
    return ActivationProblem(
        results=(dense(x.shape, x.dtype, x.order),),
        variant=Variant((activation.kind, x.dtype), (x.size,)) if compiles else None,
        blends=(checks.blend(p.alpha, p.beta),),
        activation=activation,
    )


def infer_backward(
    dy: Layout, x: Layout | None, y: Layout | None, p: ActivationParameters
) -> ActivationProblem:
    checks.same_dtype(dy=dy, x=x, y=y)
    for name, layout in (("x", x), ("y", y)):
        checks.require_shape(layout, dy.shape, name, "dy has")
    problem = infer_forward(x or y or dy, p)
    kind = problem.activation.kind
    if x is None and (y is None or kind not in NEED_ONLY_Y):
        raise TypeError(f"the gradient of {kind} needs x{' or y' if kind in NEED_ONLY_Y else ''}")
    return problem
