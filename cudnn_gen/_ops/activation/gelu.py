"""Lowers both forms of GELU, which the classic calls lack."""

from __future__ import annotations

from cudnn_bindings.v9 import PointwiseMode

from ..._core.layout import Layout
from ..._core.scalars import Blend
from ..._lowering import elementwise
from ..._lowering.builder import Builder
from ..._lowering.elementwise import Function
from ..._lowering.graph import Graph
from .infer import GELU_MODES, ActivationProblem

_ROW = 4096


def apply(b: Builder, kind: str, target: Layout, blend: Blend, *sources: Layout) -> None:
    """On our own kernel. The sources are x, and for the gradient dy."""
    function = Function[kind.upper() + "_BACKWARD" * (len(sources) > 1)]
    elementwise.apply(b, target, function, *sources, blend=blend)


def lower_compiled(problem: ActivationProblem, b: Builder, *layouts: Layout | None) -> None:
    """As rows and a remainder, since the engine fails to launch on one very long axis."""
    *given, out = layouts
    assert out is not None
    kind, order, rows = problem.activation.kind, out.order, out.size // _ROW
    sources = [b.take(each, order).reshaped(out.size) for each in reversed(given[:2]) if each]

    def whole_rows(layout: Layout) -> Layout:
        return layout.reshaped(1, rows, _ROW)

    with b.blending(out, order, problem.blends[0]) as target:
        graph = Graph(out.dtype, multiplies=False)
        x, *dy = (graph.input(whole_rows(each)) for each in sources)
        mode = PointwiseMode[GELU_MODES[kind] + ("_BWD" if dy else "_FWD")]
        result = graph.pointwise_backward(mode, dy[0], x) if dy else graph.pointwise(mode, x)
        graph.output(result, whole_rows(target))
        b.execute(graph)
        rest = [e.reshaped(out.size).sliced(0, rows * _ROW, out.size) for e in (target, *sources)]
        apply(b, kind, rest[0], Blend(), *rest[1:])
