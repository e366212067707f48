"""A whole operation in one file, as an example and to test what no shipped one needs yet.

It has an integer input, a by-value scalar, a backend graph and a gradient rule.
"""

from dataclasses import dataclass
from typing import NamedTuple

from cudnn_bindings.v9 import PointwiseMode
from cudnn_gen._core import checks
from cudnn_gen._core.dtypes import BOOL, INT32
from cudnn_gen._core.gradient import Gradient
from cudnn_gen._core.layout import c_order, dense
from cudnn_gen._core.operation import Operation, Problem
from cudnn_gen._core.routes import in_each_form
from cudnn_gen._core.scalars import Number
from cudnn_gen._lowering.graph import Graph
from cudnn_gen._runtime.dispatch import dispatch
from cudnn_gen._runtime.plan import plannable


class MaskedScaleParameters(NamedTuple):
    gain: Number


@dataclass(frozen=True, kw_only=True)
class MaskedScaleProblem(Problem):
    gain: Number


def _infer(x, keep, p):
    checks.require_shape(keep, x.shape, "keep", "x has")
    return MaskedScaleProblem(results=(dense(x.shape, x.dtype),), gain=p.gain)


def _lower(problem, b, x, keep, out):
    order, flat = c_order(x.ndim), (1, 1, x.size)
    graph = Graph(b.kernel_dtype(x), multiplies=False)
    x, keep = (graph.input(b.take(each, order).reshaped(*flat)) for each in (x, keep))
    scaled = graph.pointwise(PointwiseMode.MUL, x, graph.scalar(problem.gain, len(flat)))
    with b.writing(out, order) as target:
        graph.output(graph.pointwise(PointwiseMode.MUL, scaled, keep), target.reshaped(*flat))
        b.execute(graph)


def _gradient(call, dy):
    return {"x": call.run(MASKED_SCALE, call.parameters, dy, call.saved["keep"])}


MASKED_SCALE = Operation(
    name="masked_scale",
    parameters=MaskedScaleParameters,
    inputs=("x", "keep"),
    dtypes={"keep": (BOOL, INT32)},
    scalars={"gain": checks.number},
    infer_problem=_infer,
    routes=in_each_form(_lower),
    gradient=Gradient(lambda parameters: ("keep",), _gradient),
)


@plannable(MASKED_SCALE)
def masked_scale(x, keep, gain, *, out=None, stream=None):
    """`x * gain * keep`"""
    return dispatch(MASKED_SCALE, MaskedScaleParameters(gain), (x, keep, out), stream)
