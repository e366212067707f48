"""Matrix products as backend graphs. Each operand has the axes batch, rows and columns."""

from __future__ import annotations

from .._core.layout import FULL_ALIGNMENT, Layout, Order
from .._core.routes import Form
from .builder import Builder
from .engines import EngineOption
from .graph import Graph
from .trust import DENSE, STRIDED

# The last resort, for a cuDNN that does not pass the product on to cuBLAS.
COMPILING = Form("on any engine", packs=True)
ROW_MAJOR, COLUMN_MAJOR = (0, 1, 2), (0, 2, 1)


def order_of(matrices: Layout) -> Order:
    _, rows, columns = matrices.shape
    is_transposed = rows > 1 and columns > 1 and abs(matrices.strides[1]) < abs(matrices.strides[2])
    return COLUMN_MAJOR if is_transposed else ROW_MAJOR


def operand(b: Builder, matrices: Layout, *, compiles: bool = False) -> Layout:
    """As an engine may be given it. Only cuBLAS is trusted with gaps."""
    return b.take(matrices, order_of(matrices), DENSE if compiles else STRIDED)


def why_not_fused(left: Layout, right: Layout) -> str | None:
    if any(n * left.dtype.size % FULL_ALIGNMENT for n in right.shape[1:]) or (
        order_of(left) == COLUMN_MAJOR and left.shape[1] * left.dtype.size % FULL_ALIGNMENT
    ):
        return f"compiled products need rows that are multiples of {FULL_ALIGNMENT} bytes"
    return None


def multiply(b: Builder, target: Layout, left: Layout, right: Layout) -> None:
    """On operands of one type that an engine can take, with a row-major target."""

    def why_distrusted(engine: EngineOption) -> str | None:
        if not engine.compiles:
            return None
        if b.form is not COMPILING:
            return "it would compile a kernel for a plain product"
        is_dense = all(each.is_dense(order_of(each)) for each in (left, right))
        return why_not_fused(left, right) if is_dense else "an operand has gaps"

    graph = Graph(left.dtype, why_distrusted)
    inputs = (graph.input(each.tidied(order_of(each))) for each in (left, right))
    graph.output(graph.matmul(*inputs), target.tidied(ROW_MAJOR))
    b.execute(graph)
