"""Plain matrix products, by cuDNN's cuBLAS engine or by products.cu.

Each operand has the axes batch, rows and columns.
"""

from __future__ import annotations

from typing import Any

from .._core.dtypes import FLOAT32
from .._core.layout import Layout, Order
from .._core.routes import Form
from . import elementwise, trust
from .builder import Builder
from .graph import Graph
from .kernels import Kernel, arithmetic, parts, power_of_two, typed

GENERAL = Form("general")  # in which every product runs on our own kernels
_CUBLAS = 0  # the engine that passes a product on
ROW_MAJOR, COLUMN_MAJOR = (0, 1, 2), (0, 2, 1)
_TILE_BYTES, _TILE_THREADS, _DOT_THREADS = 512, 256, 1024
# Tiles would be mostly empty for a result with so few rows or columns, or so few elements.
_MAX_NARROW, _MAX_SMALL = 4, 2**10
_BUSY_BLOCKS, _SPAN_UNIT = 256, 32
_MAX_IN_A_ROW = 1024  # the terms that one thread of `dots` adds up


def order_of(matrices: Layout) -> Order:
    _, rows, columns = matrices.shape
    is_transposed = rows > 1 and columns > 1 and abs(matrices.strides[1]) < abs(matrices.strides[2])
    return COLUMN_MAJOR if is_transposed else ROW_MAJOR


def multiply(
    b: Builder, target: Layout, left: Layout, right: Layout, *, may_round: bool = False
) -> None:
    """Into a dense target of the factors' type. With `may_round`, TF32 is allowed in any case."""
    is_exact = left.dtype is FLOAT32 and not (b.options.tf32 or may_round)
    if b.form is GENERAL or not trust.takes_plain_product(right, is_exact=is_exact):
        return _launch(b, target, left, right)
    graph = Graph(left.dtype, trust.why_not_plain, takes_fallback=False, usual_engine=_CUBLAS)
    if right.strides[0] and not left.strides[0] and not b.form.packs:
        left = left.sliced(0, 0, 1)  # else its one matrix is copied for each of the others
    inputs = (graph.input(b.take(each, order_of(each), trust.STRIDED)) for each in (left, right))
    graph.output(graph.matmul(*inputs), target.tidied(ROW_MAJOR))
    return b.execute(graph)


def _launch(b: Builder, target: Layout, left: Layout, right: Layout) -> None:
    (batch, rows, columns), terms = target.shape, left.shape[2]
    if min(rows, columns) <= _MAX_NARROW or rows * columns <= _MAX_SMALL:
        # Enough neighbours share a step of the sum to use up each 32 bytes that are read.
        large = left.transposed(COLUMN_MAJOR) if columns == 1 else right
        results = 2 if order_of(large) == COLUMN_MAJOR else 16
        lanes = min(power_of_two(parts(terms, 16)), _DOT_THREADS // results)
        results = max(results, _TILE_THREADS // lanes)
        name, blocks, threads = "dots", parts(target.size, results), [results, lanes]
        span = lanes * _MAX_IN_A_ROW
    else:
        side = _TILE_BYTES // target.dtype.compute.size
        blocks = batch * parts(rows, side) * parts(columns, side)
        # Too few tiles to fill the GPU are split along their sums.
        span = parts(terms, _SPAN_UNIT * max(_BUSY_BLOCKS // blocks, 1)) * _SPAN_UNIT
        name, threads = "tiles", [_TILE_THREADS]
    grid = [blocks, parts(terms, span)]
    sums = b.temporary((grid[1], *target.shape), target.dtype.compute) if grid[1] > 1 else target
    kernel = Kernel(__package__, "products", f"{name}_{arithmetic(target.dtype)}")
    factors = _factor(left), _factor(right.transposed(COLUMN_MAJOR))
    b.launch(kernel, grid, threads, typed(sums), *factors, batch, terms, span, targets=[sums])
    if sums is not target:
        elementwise.reduce(b, target.with_axes(4), sums)


def _factor(lines: Layout) -> list[Any]:
    return [typed(lines), lines.shape[1], *lines.element_strides]
