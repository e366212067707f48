"""Lowers max pooling to the kernels of indexed.cu where it has dilation or indices."""

from __future__ import annotations

from typing import Any

from ..._core.dtypes import INT64
from ..._core.layout import Layout, Shape
from ..._lowering.builder import Builder
from ..._lowering.kernels import Kernel, arithmetic, parts, real, typed
from . import lowering
from .infer import PoolProblem

_THREADS = 256


def lower_forward(
    problem: PoolProblem, b: Builder, x: Layout, out: Layout, indices: Layout | None = None
) -> None:
    if indices is None and max(problem.dilation) == 1:
        return lowering.lower_forward(problem, b, x, out)
    return _launch(problem, b, "forward", x, out, indices, out.shape)


def lower_backward(
    problem: PoolProblem,
    b: Builder,
    dy: Layout,
    x: Layout,
    y: Layout | None,
    indices: Layout | None,
    out: Layout,
) -> None:
    if indices is None and max(problem.dilation) == 1:
        return lowering.lower_backward(problem, b, dy, x, y, out)
    if indices is None:
        indices = b.temporary(dy.shape, INT64, dy.order)
        _launch(problem, b, "forward", x, None, indices, dy.shape)
    return _launch(problem, b, "backward", out, dy, indices, dy.shape)


def _launch(
    problem: PoolProblem,
    b: Builder,
    name: str,
    x: Layout,
    y: Layout | None,
    indices: Layout | None,
    pooled: Shape,
) -> None:
    first, missing = problem.channels.first, 5 - x.ndim

    def spatial(values: Shape, filler: int = 1) -> list[int]:
        return [*[filler] * missing, *values]

    def image(layout: Layout | None) -> list[Any]:
        strides = first(layout).element_strides if layout else (0,) * x.ndim
        return [typed(layout), *strides[:2], spatial(strides[2:], 0)]

    targets, outputs = [x] if name == "backward" else [y, indices], first(x._replace(shape=pooled))
    b.launch(
        Kernel(__package__, "indexed", f"{name}_{arithmetic(x.dtype)}"),
        [parts(x.size if name == "backward" else outputs.size, _THREADS)],
        [_THREADS],
        *map(image, (x, y, indices)),
        *(*outputs.shape[:2], spatial(first(x).shape[2:]), spatial(outputs.shape[2:])),
        *(spatial(problem.window), spatial(problem.stride), spatial(problem.padding, 0)),
        *(spatial(problem.dilation), problem.channels_innermost, *map(real, problem.blends[0])),
        targets=targets,
    )
