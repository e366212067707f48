"""The matrix product, with a bias, a residual and an activation."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from cudnn_bindings.v9 import PointwiseMode

from .._core import checks
from .._core.arguments import Array
from .._core.layout import Layout, Shape, c_order, coalesced, dense
from .._core.operation import Operation, Problem, Variant
from .._core.options import Options
from .._core.routes import AS_IS, PACKED, Route
from .._lowering import elementwise, products, trust
from .._lowering.builder import Builder
from .._lowering.descriptors import unsupported
from .._lowering.elementwise import Function
from .._lowering.graph import Graph
from .._runtime.dispatch import dispatch
from .._runtime.plan import plannable
from .activation import lowering as activation
from .activation.infer import Activation, check_kind

# Fusing saves one pass over the result. That is worth compiling for if the result is large, and if
# the sums are short enough for that pass to count.
_MIN_FUSED_SIZE, _MAX_FUSED_TERMS = 2**20, 8192


class MatmulParameters(NamedTuple):
    activation: str | None = None


class Product(NamedTuple):
    """The shape of a product, with the axes that a vector lacks put in."""

    batch: Shape
    rows: int
    columns: int
    terms: int
    folds: bool  # whether b is one matrix, so that the batch can count among the rows

    @property
    def flat(self) -> Shape:
        """The result on three axes."""
        batch = math.prod(self.batch)
        return (1, batch * self.rows, self.columns) if self.folds else (batch, *self[1:3])


@dataclass(frozen=True, kw_only=True)
class MatmulProblem(Problem):
    product: Product
    activation: Activation | None
    has_epilogue: bool


def _infer(
    a: Layout, b: Layout, bias: Layout | None, residual: Layout | None, p: MatmulParameters
) -> MatmulProblem:
    dtype = checks.same_dtype(a=a, b=b, bias=bias, residual=residual)
    if not a.ndim or not b.ndim:
        raise ValueError(f"a has the shape {a.shape} and b {b.shape}, but each needs an axis")
    left, right = _matrices(a, b)
    (rows, terms), (others, columns) = left.shape[-2:], right.shape[-2:]
    if terms != others:
        raise ValueError(
            f"a has the shape {a.shape} and b {b.shape}, so a's {terms} columns meet {others} "
            "rows. If b is a PyTorch weight, pass b.T"
        )
    batch = checks.broadcast(**{"a's batch is": left.shape[:-2], "b's": right.shape[:-2]})
    shape = (*batch, *[rows] * (a.ndim > 1), *[columns] * (b.ndim > 1))
    for name, layout in (("bias", bias), ("residual", residual)):
        checks.require_broadcast(layout, shape, name, "the result's")
    kind = None if p.activation is None else check_kind(p.activation, None, "activation")
    product = Product(batch, rows, columns, terms, math.prod(right.shape[:-2]) == 1)
    has_epilogue = bool(bias or residual or kind)
    pays = has_epilogue and math.prod(shape) >= _MIN_FUSED_SIZE and terms <= _MAX_FUSED_TERMS
    family = ("matmul", dtype, kind, bool(bias), bool(residual))
    return MatmulProblem(
        results=(dense(shape, dtype),),
        variant=Variant(family, (*product.flat, terms)) if pays else None,
        product=product,
        activation=kind,
        has_epilogue=has_epilogue,
    )


def _matrices(a: Layout, b: Layout) -> tuple[Layout, Layout]:
    return a.with_unit_axis(0) if a.ndim == 1 else a, b.with_unit_axis(1) if b.ndim == 1 else b


def _on_three_axes(b: Builder, product: Product, *factors: Layout) -> list[Layout]:
    left, right = _matrices(*factors)
    if product.folds:
        right = right.transposed([-2, -1]).with_unit_axis(0)
        left = _merged(b, left, left.ndim - 1).with_unit_axis(0)
    else:
        batch = product.batch
        wide = (each.broadcast((*batch, *each.shape[-2:])) for each in (left, right))
        left, right = (_merged(b, each, len(batch)) for each in wide)
    return [left, right]


def fused_factors(b: Builder, product: Product, *factors: Layout) -> list[Layout]:
    """As the engines that compile may be given them."""
    left, right = _on_three_axes(b, product, *factors)
    if left.shape[0] > 1 and not left.strides[0]:
        raise unsupported("a compiled product would need a copy of a for each matrix of b")
    taken = [b.take(each, products.order_of(each)) for each in (left, right)]
    if reason := trust.why_not_fused(*taken):
        raise unsupported(reason)
    return taken


def _merged(b: Builder, layout: Layout, count: int) -> Layout:
    """With its first `count` axes as one. That takes a copy unless they are evenly spaced."""
    outer = layout.transposed(range(count))
    (merged,) = coalesced(outer)
    if merged.ndim > 1 or outer.order != c_order(count):
        b.note_copy(layout, "its matrices or rows are not evenly spaced")
        return _merged(b, b.copied(layout, c_order(layout.ndim)), count)
    stride = merged.strides[0] if merged.ndim else layout.dtype.size
    shape, strides = (outer.size, *layout.shape[count:]), (stride, *layout.strides[count:])
    return layout._replace(shape=shape, strides=strides)


def _routes(problem: MatmulProblem, options: Options) -> Iterator[Route]:
    fused = Route("fused", AS_IS, AS_IS, partial(_lower_fused, problem), is_specialized=True)
    if problem.variant:
        yield fused
    yield Route(AS_IS.name, AS_IS, AS_IS, partial(_lower, problem))
    if problem.has_epilogue and not problem.variant:
        yield fused
    for form in (PACKED, products.GENERAL):
        yield Route(form.name, form, form, partial(_lower, problem))


def _lower(problem: MatmulProblem, b: Builder, *layouts: Layout | None) -> None:
    left, right, bias, residual, out = layouts
    assert left and right and out
    with b.writing(out, c_order(out.ndim)) as target:
        if problem.product.terms:
            factors = _on_three_axes(b, problem.product, left, right)
            products.multiply(b, target.reshaped(*problem.product.flat), *factors)
        else:
            elementwise.copy(b, target, 0.0)
        if problem.has_epilogue:
            kind, coefficient = problem.activation or Activation("copy")
            terms = filter(None, (target, bias, residual))
            then = Function[kind.upper()]
            elementwise.apply(b, target, Function.ADD, *terms, then=then, coefficient=coefficient)


def _lower_fused(problem: MatmulProblem, b: Builder, *layouts: Layout | None) -> None:
    left, right, bias, residual, out = layouts
    assert left and right and out
    if not problem.product.terms:
        raise unsupported("the product has no terms")
    factors, flat = fused_factors(b, problem.product, left, right), problem.product.flat
    graph = Graph(out.dtype, trust.why_not_fusing, takes_fallback=False)
    value = graph.matmul(*map(graph.input, factors))
    for addend in filter(None, (bias, residual)):
        if addend.size == addend.shape[-1:].count(flat[2]) * flat[2] and right.ndim > 1:
            addend = b.vector(addend).reshaped(1, 1, flat[2])
        else:
            addend = b.vector(addend.broadcast(out.shape)).reshaped(*flat)
        value = graph.pointwise(PointwiseMode.ADD, value, graph.input(addend))
    if problem.activation:
        value = activation.node(graph, problem.activation, value)
    with b.writing(out, c_order(out.ndim)) as target:
        graph.output(value, target.reshaped(*flat))
        b.execute(graph)


MATMUL = Operation(
    name="matmul",
    parameters=MatmulParameters,
    inputs=("a", "b", "bias", "residual"),
    optional=("bias", "residual"),
    in_place={"out": ("residual",)},
    infer_problem=_infer,
    routes=_routes,
)


@plannable(MATMUL)
def matmul(
    a: Array,
    b: Array,
    bias: Array | None = None,
    *,
    residual: Array | None = None,
    activation: str | None = None,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Compute `activation(a @ b + bias + residual)`.

    Args:
        a: Floats whose last two axes are a matrix, or else one vector. The axes before those are
            a batch, and broadcast against b's as in NumPy.
        b: Likewise. A transposed view, such as that of a PyTorch weight, is not copied. All the
            arrays need one dtype.
        bias: It broadcasts to the result, and is usually one value for each column.
        residual: It broadcasts to the result too. `out` may be this same array.
        activation: A kind that `activation` takes, with its default coefficient.
        out, stream: As in every operation.

    Returns:
        The product, with the shape that `a @ b` has in NumPy.

    Raises:
        TypeError: If an array holds no floats.
        ValueError: If the shapes or dtypes do not fit together, or `out` overlaps an input.

    Examples:
        >>> a, b = np.array([[1.0, 2.0]]), np.array([[1.0, -1.0], [3.0, -2.0]])
        >>> cg.matmul(a, b, np.array([0.5, 0.5]), activation="relu")
        array([[7.5, 0. ]])
    """
    return dispatch(MATMUL, (activation,), (a, b, bias, residual, out), stream)
