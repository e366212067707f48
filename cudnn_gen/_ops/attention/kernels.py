"""Adds the kernels of attention.cu to a builder."""

from __future__ import annotations

import math
from enum import IntEnum
from typing import Any

from ..._core.dtypes import FLOAT32, FLOAT64, INT32
from ..._core.layout import MAX_ELEMENTS, Layout
from ..._lowering.builder import Builder
from ..._lowering.descriptors import require_indexable
from ..._lowering.kernels import GROUP, Kernel, arithmetic, parts, real, threads_for_rows, typed
from .infer import AttentionProblem

Content = IntEnum("Content", "INPUT RESULT MASK STATISTICS", start=0)
_THREADS = 256


class Kernels:
    """For one problem, with the lengths that the user gave."""

    def __init__(self, problem: AttentionProblem, b: Builder, *lengths: Layout | None) -> None:
        self._problem, self._b, sizes = problem, b, problem.sizes
        given = [typed(each and b.vector(each)) for each in lengths]
        self._lengths = [given, sizes.batch, sizes.queries, sizes.keys]

    def clamped_lengths(self, batch: int) -> tuple[Layout, Layout]:
        """For cuDNN, whose batch may be padded."""
        queries, keys = (self._b.temporary((batch, 1, 1, 1), INT32) for _ in range(2))
        fields, grid = (queries, keys, batch, self._lengths), [parts(batch, _THREADS)]
        self._b.launch(_kernel("clamp_lengths"), grid, [_THREADS], *fields, targets=[queries, keys])
        return queries, keys

    def move(
        self,
        target: Layout,
        source: Layout | None,
        content: Content,
        *,
        are_keys: bool = False,
        margin: int = MAX_ELEMENTS,
        lengths: list[Any] | None = None,
    ) -> None:
        """Copy, with zeros in place of the padding. With no source, it only writes those."""
        require_indexable(target)
        groups = math.prod(target.shape[:3]) * parts(target.shape[3], GROUP)
        compute = FLOAT64 if target.dtype is FLOAT64 else FLOAT32
        self._b.launch(
            _kernel(f"move_steps_{arithmetic(compute)}"),
            [parts(groups, _THREADS)],
            [_THREADS],
            *(_side(target), _side(source), lengths or self._lengths),
            *(are_keys, content, groups, margin),
            targets=[target],
        )

    def move_bias(self, target: Layout, bias: Layout) -> None:
        """A bias may serve several samples, and so no sample's lengths apply to it."""
        content = Content.INPUT if bias.dtype.is_float else Content.MASK
        whole = [typed(None), typed(None), bias.shape[0], *bias.shape[2:]]
        self.move(target, bias, content, lengths=whole)

    def softmax(
        self,
        first_row: int,
        products: Layout,
        gradients: Layout | None,
        statistics: Layout | None,
        bias: Layout | None,
        seed: Layout | None,
    ) -> None:
        """On a tile of the scores, whose rows count through batch, heads and queries."""
        problem, rows = self._problem, math.prod(products.shape[:2])
        self._b.launch(
            _kernel(f"softmax_{arithmetic(products.dtype)}"),
            *threads_for_rows(rows, parts(problem.sizes.keys, 2)),
            *(products, gradients, statistics),
            *(_side(bias and bias.broadcast(problem.sizes.scores)), self._lengths),
            *(problem.sizes.heads, first_row, rows, problem.is_causal, problem.is_bottom_right),
            *(problem.window or 0, seed, real(problem.scale), real(problem.dropout)),
            targets=[products, gradients, statistics],
        )


def _kernel(name: str) -> Kernel:
    return Kernel(__package__, "attention", name)


def _side(layout: Layout | None) -> list[Any]:
    return [typed(layout), *((*layout.shape, *layout.element_strides) if layout else [0] * 8)]
