"""Which steps of a traced function may share a graph, whatever cuDNN would accept."""

from __future__ import annotations

from collections.abc import Sequence

from ..._core.dtypes import BOOL, FLOAT64
from ..._core.layout import Shape
from ..._core.operation import Problem
from ..._core.options import Options
from ..._lowering import trust
from ..._lowering.elementwise import Function
from .. import matmul
from ..conv.infer import ConvProblem
from ..conv.operations import CONV
from ..norm.infer import NormProblem
from ..norm.operations import LAYER, RMS
from .nodes import Applied, Pointwise, Reduction, Value

_NORMS = (LAYER.infer, RMS.infer)


def why_alone(step: Value, problem: Problem | None, options: Options) -> str | None:
    """Why no graph may hold this step together with others."""
    dtypes = {each.dtype for each in (step, *step.sources)}
    if FLOAT64 in dtypes:
        return "cuDNN fuses nothing in float64"
    if not all(each.is_float or each is BOOL for each in dtypes):
        return "cuDNN would round the integers to float32"
    if any(0 in each.shape for each in (step, *step.sources)):
        return "an array is empty"
    if isinstance(step, Pointwise) and step.function in (Function.SIN, Function.COS, Function.TAN):
        return f"cuDNN's {step.name} loses digits as its argument grows"
    if isinstance(step, Pointwise) and step.function is Function.SOFTPLUS:
        return "cuDNN's softplus loses the digits of small results"
    if isinstance(step, Reduction) and (step.is_max or options.deterministic):
        return "cuDNN's max drops NaN" if step.is_max else "cuDNN's sums are not deterministic"
    if isinstance(step, Reduction) and step.terms > trust.MAX_ATOMIC_TERMS:
        return f"cuDNN's sums of more than {trust.MAX_ATOMIC_TERMS:,} terms lose digits"
    if not isinstance(step, Applied):
        return None
    if step.operation is matmul.MATMUL:
        return "a factor is a vector" if min(len(s.shape) for s in step.sources) < 2 else None
    if step.operation is CONV and isinstance(problem, ConvProblem):
        is_usual = problem.channels_innermost and problem.blends[0].alpha == 1
        return None if is_usual else "a convolution fuses only with channels last, and no alpha"
    if step.operation in _NORMS and isinstance(problem, NormProblem):
        return None
    return f"cuDNN fuses nothing with {step.name}"


def why_not_after(run: Sequence[Value], step: Value) -> str | None:
    """Why a step cannot join the run of steps before it."""
    last, heads = run[-1], [each for each in run if isinstance(each, Applied)]
    if isinstance(last, Reduction):
        return "a reduction ends a graph"
    if domain(step) != domain(last):
        return f"{step.name} works on another shape"
    inner = [each for each in step.sources if each.base in run]
    if any(each.base is not each for each in inner):
        return f"{step.name} reads a view of a value, which must be in memory for that"
    if any(isinstance(each, Pointwise) and each.rounds for each in inner):
        return "a cast to 16 bits rounds only when it is stored"
    if isinstance(step, Reduction) and any(each.operation is not matmul.MATMUL for each in heads):
        return f"a reduction is not fused with {heads[0].name}"
    if heads and heads[0].operation in _NORMS:
        return "cuDNN's norms can fault with functions after them"
    if any(map(_is_power, (*run, step))) and (heads or isinstance(step, Applied)):
        return "beside a product, cuDNN's pow gives NaN for a negative base"
    if not isinstance(step, Applied):
        return None
    if heads:  # the engine for two products can take nine times as long as two graphs
        return f"{step.name} runs faster in a graph of its own"
    if step.operation in _NORMS:
        is_sum = (
            len(run) == 1
            and last.name == "add"
            and [s.shape for s in last.sources] == [step.shape] * 2
        )
        takes_it = is_sum and inner == [last] and step.operands[0] is last
        return None if takes_it else "a norm is fused only with a sum of two arrays before it"
    return f"{step.name} reads its operands from memory" if inner else None


def _is_power(step: Value) -> bool:
    return isinstance(step, Pointwise) and step.function is Function.POW


def domain(step: Value) -> Shape:
    """The shape that it runs over."""
    return next(step.sources).shape if isinstance(step, Reduction) else step.shape


def is_connected(run: Sequence[Value]) -> bool:
    parts: list[set[Value]] = []
    for step in run:
        joined = [each for each in parts if each & set(step.sources)]
        parts = [each for each in parts if each not in joined] + [{step}.union(*joined)]
    return len(parts) == 1
