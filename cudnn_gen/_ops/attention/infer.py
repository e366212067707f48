"""Attention's parameters, and the checks on them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..._core import checks
from ..._core.dtypes import BOOL, DType
from ..._core.layout import MAX_ELEMENTS, Layout, Shape, dense
from ..._core.operation import Problem, Variant
from ..._core.scalars import Number
from ..integers import SEED, require_seed

BOTTOM_RIGHT = "bottom_right"


class AttentionParameters(NamedTuple):
    scale: float | None = None  # its sign decides the route, but a new value compiles nothing
    causal: bool | str = False
    window: int | None = None
    dropout: float = 0.0  # only for training
    seed: Number | None = None  # likewise


class GradientParameters(NamedTuple):
    scale: float | None = None
    causal: bool | str = False
    window: int | None = None
    dropout: float = 0.0
    forward_route: str = ""  # which decides the mask of dropout; empty without dropout
    bias_gradient: bool = True


class Sizes(NamedTuple):
    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    size: int  # of a query or key
    value_size: int

    @property
    def scores(self) -> Shape:
        return self.batch, self.heads, self.queries, self.keys


@dataclass(frozen=True, kw_only=True)
class AttentionProblem(Problem):
    sizes: Sizes
    dtype: DType
    scale: float
    is_causal: bool
    is_bottom_right: bool
    window: int | None
    has_bias: bool
    has_lengths: bool
    dropout: float
    seed: Number | None = None
    forward_route: str = ""


def infer_forward(
    q: Layout,
    k: Layout,
    v: Layout,
    bias: Layout | None,
    q_lengths: Layout | None,
    kv_lengths: Layout | None,
    p: AttentionParameters,
) -> AttentionProblem:
    dtype, sizes = checks.same_dtype(q=q, k=k, v=v), _sizes(q, k, v)
    checks.require_broadcast(
        bias, sizes.scores, "bias", "batch, heads, queries and keys, which are"
    )
    if bias and bias.dtype not in (BOOL, dtype, dtype.compute):
        raise ValueError(f"q is {dtype} but bias is {bias.dtype}; convert the bias to {dtype}")
    for name, layout in (("q_lengths", q_lengths), ("kv_lengths", kv_lengths)):
        checks.require_shape(layout, (sizes.batch,), name, "the batch needs")
    checks.choice(p.causal, (False, True, BOTTOM_RIGHT), "causal")
    window = None if p.window is None else checks.integer(p.window, "window", 1)
    scale = 1 / math.sqrt(sizes.size) if p.scale is None else checks.number(p.scale, "scale")

    # Masks that hide nothing are dropped, since cuDNN is faster and takes more without them.
    has_lengths, is_causal = bool(q_lengths or kv_lengths), bool(p.causal or window)
    is_bottom_right = p.causal == BOTTOM_RIGHT and (has_lengths or sizes.queries != sizes.keys)
    if window and window >= max(sizes.queries, sizes.keys):
        window = None
    if is_bottom_right and sizes.queries == 1 and not window:
        is_causal = is_bottom_right = False
    dropout = checks.fraction(p.dropout, "dropout")
    masks = (bool(p.causal or p.window), bias and bias.dtype, has_lengths, dropout)
    family = ("attention", dtype, sizes[1:3], sizes[5:], sizes.queries == 1, masks)
    return AttentionProblem(
        results=(_like(q, sizes.value_size),),
        variant=Variant(family, (sizes.batch, sizes.queries, sizes.keys)),
        # The tuner's lengths and masks would be nothing like the user's.
        is_tunable=not (dropout or has_lengths),
        sizes=sizes,
        dtype=dtype,
        scale=scale,
        is_causal=is_causal,
        is_bottom_right=is_bottom_right,
        window=window,
        has_bias=bias is not None,
        has_lengths=has_lengths,
        dropout=dropout,
        seed=p.seed,
    )


def infer_training(*arguments: Any) -> AttentionProblem:
    """It takes the seed's array too, before the parameters."""
    *layouts, seed, p = arguments
    require_seed(seed)
    problem = infer_forward(*layouts, p)  # type: ignore[call-arg]
    repeats_mask = bool(problem.dropout) and (seed is not None or p.seed is not None)
    problem = _trained(problem, "training", keeps_route=repeats_mask)
    statistics = dense(problem.sizes.scores[:3], problem.dtype.compute)
    return replace(problem, results=(*problem.results, statistics, SEED if p.dropout else None))


def infer_backward(dy: Layout, *arguments: Any) -> AttentionProblem:
    q, k, v, bias, q_lengths, kv_lengths, y, statistics, seed, p = arguments
    problem = infer_forward(q, k, v, bias, q_lengths, kv_lengths, AttentionParameters(*p[:4]))
    checks.same_dtype(dy=dy, q=q, y=y)
    for name, layout in (("dy", dy), ("y", y)):
        checks.require_shape(layout, (*q.shape[:3], v.shape[3]), name, "the result has")
    checks.require_shape(statistics, q.shape[:3], "statistics", "q needs")
    checks.choice(p.bias_gradient, (False, True), "bias_gradient")
    if problem.dropout and not seed:
        raise TypeError("the gradient of dropout needs the seed that the forward call used")
    has_gradient = bias and bias.dtype is not BOOL and p.bias_gradient
    dbias = dense(bias.shape, bias.dtype) if has_gradient else None
    if dbias and (count := math.prod(problem.sizes.scores)) > MAX_ELEMENTS:
        raise ValueError(
            f"the bias's gradient takes all {count:,} scores, and cuDNN can index at most "
            f"{MAX_ELEMENTS:,}; pass bias_gradient=False, or split the batch"
        )
    return replace(
        _trained(problem, "backward"),
        results=(*(_like(each, each.shape[3]) for each in (q, k, v)), dbias),
        is_tunable=False,  # the tuner's statistics would not belong to its scores
        forward_route=p.forward_route,
    )


def _trained(problem: AttentionProblem, phase: str, keeps_route: bool = False) -> AttentionProblem:
    assert problem.variant is not None
    variant = problem.variant.of_phase(phase)._replace(keeps_route=keeps_route)
    return replace(problem, variant=variant)


def _sizes(q: Layout, k: Layout, v: Layout) -> Sizes:
    for name, layout in (("q", q), ("k", k), ("v", v)):
        if layout.ndim != 4:
            raise ValueError(
                f"{name} has the shape {layout.shape}, but needs batch, heads, steps and size"
            )
    (batch, heads, queries, size), (_, kv_heads, keys, _) = q.shape, k.shape
    checks.require_shape(k, (batch, kv_heads, keys, size), "k", "q's batch and size need")
    checks.require_shape(v, (*k.shape[:3], v.shape[3]), "v", "k's batch, heads and steps need")
    if not size:
        raise ValueError(f"q has the shape {q.shape}, but its last axis cannot be empty")
    if heads % kv_heads if kv_heads else heads:
        raise ValueError(
            f"q has {heads} heads, which do not divide among the {kv_heads} of k and v. The axes "
            "are batch, heads, steps and size"
        )
    return Sizes(batch, heads, kv_heads, queries, keys, size, v.shape[3])


def _like(layout: Layout, size: int) -> Layout:
    """In its order, so that the heads of a transposed view can be joined again with no copy."""
    order = (*(axis for axis in layout.order if axis != 3), 3)
    return dense((*layout.shape[:3], size), layout.dtype, order)
