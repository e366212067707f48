"""Lowers the norms to the kernels of norm.cu, which take every type and compile for no shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from ..._core.layout import Layout, Order, c_order
from ..._lowering import elementwise
from ..._lowering.builder import Builder
from ..._lowering.kernels import GROUP, Kernel, arithmetic, parts, real, threads_for_rows, typed
from .infer import NormProblem

_COLUMN_LANES, _ROW_LANES = 8, 32
_BUSY_BLOCKS, _MIN_ROWS_OF_A_THREAD = 1024, 16
_ARRAYS = ("x", "dy", "target", "scale", "bias", "mean", "inv_std", "dscale", "dbias")


def written(
    stack: ExitStack, b: Builder, target: Layout | None, order: Order | None = None
) -> Layout | None:
    """`Builder.writing`, for a result that may be absent."""
    return target and stack.enter_context(b.writing(target, order or c_order(target.ndim)))


def lower_forward(problem: NormProblem, b: Builder, *layouts: Layout | None) -> None:
    x, scale, bias, out, mean, inv_std = (*layouts, None, None)[:6]
    assert x and out
    if not x.size:
        for each in filter(None, (mean, inv_std)):
            elementwise.copy(b, each, math.nan)
        return
    with ExitStack() as stack:
        arrays = {
            "x": b.take(x, problem.order),
            "scale": scale and b.vector(scale),
            "bias": bias and b.vector(bias),
            "target": written(stack, b, out, problem.order),
            "mean": written(stack, b, mean, problem.statistics_order),
            "inv_std": written(stack, b, inv_std, problem.statistics_order),
        }
        shape = threads_for_rows(problem.rows, problem.segments * parts(problem.length, GROUP))
        _launch(problem, b, "forward", shape, arrays, ["target", "mean", "inv_std"])


def lower_backward(problem: NormProblem, b: Builder, *layouts: Layout | None) -> None:
    dy, x, scale, _, mean, inv_std, dx, dscale, dbias = layouts
    assert dy and x and inv_std
    if not x.size:
        for each in filter(None, (dscale, dbias)):
            elementwise.copy(b, each, 0.0)
        return
    with ExitStack() as stack:
        arrays = {
            "x": b.take(x, problem.order),
            "dy": b.take(dy, problem.order),
            "scale": scale and b.vector(scale),
            "mean": mean and b.take(mean, problem.statistics_order),
            "inv_std": b.take(inv_std, problem.statistics_order),
        }
        if dscale or dbias:  # first, since dx may be dy
            gradients = {"dscale": written(stack, b, dscale), "dbias": written(stack, b, dbias)}
            _sum_gradients(problem, b, arrays, {k: v for k, v in gradients.items() if v})
        arrays["target"] = written(stack, b, dx, problem.order)
        shape = threads_for_rows(problem.rows, problem.segments * parts(problem.length, GROUP))
        _launch(problem, b, "backward", shape, arrays, ["target"])


def _sum_gradients(
    problem: NormProblem, b: Builder, arrays: dict[str, Any], gradients: dict[str, Layout]
) -> None:
    if problem.groups:
        name, splits = "sum_segments", problem.rows // problem.groups
        shape = threads_for_rows(problem.rows * problem.segments, parts(problem.length, GROUP))
    else:
        name, blocks = "sum_columns", parts(problem.length, _COLUMN_LANES * GROUP)
        splits = parts(problem.rows, _ROW_LANES * _MIN_ROWS_OF_A_THREAD)
        splits = min(splits, parts(_BUSY_BLOCKS, blocks))
        shape = [blocks, splits], [_COLUMN_LANES, _ROW_LANES]
    if splits == 1:
        return _launch(problem, b, name, shape, arrays | gradients, [*gradients])
    partial = {
        k: b.temporary((splits, problem.features), arrays["inv_std"].dtype) for k in gradients
    }
    _launch(problem, b, name, shape, arrays | partial, [*partial])
    for key, gradient in gradients.items():
        elementwise.reduce(b, gradient.reshaped(1, problem.features), partial[key])
    return None


def _launch(
    problem: NormProblem,
    b: Builder,
    name: str,
    shape: tuple[Sequence[int], Sequence[int]],
    arrays: dict[str, Any],
    targets: list[str],
) -> None:
    b.launch(
        Kernel(__package__, "norm", f"{name}_{arithmetic(arrays['x'].dtype)}"),
        *shape,
        [typed(arrays.get(each)) for each in _ARRAYS],
        *(problem.rows, problem.segments, problem.length, problem.groups, problem.kind != "rms"),
        real(problem.eps),
        targets=[arrays[each] for each in targets],
    )
