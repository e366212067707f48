"""The CTC loss's parameters and checks, and the launches of ctc.cu."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ..._core import checks
from ..._core.dtypes import FLOAT64, INT32
from ..._core.layout import Layout, c_order, dense
from ..._core.operation import Problem
from ..._lowering.builder import Builder
from ..._lowering.kernels import WARP, Kernel, arithmetic, parts, typed

_THREADS, _MAX_THREADS = 256, 1024


class CtcParameters(NamedTuple):
    blank: int = 0
    zero_infinity: bool = False


@dataclass(frozen=True, kw_only=True)
class CtcProblem(Problem):
    blank: int
    zero_infinity: bool


def infer(
    logits: Layout, labels: Layout, lengths: Layout, label_lengths: Layout, p: CtcParameters
) -> CtcProblem:
    if logits.ndim != 3:
        raise ValueError(f"logits has the shape {logits.shape}, but needs steps, batch and classes")
    _, batch, classes = logits.shape
    if labels.ndim != 1 and (labels.ndim != 2 or labels.shape[0] != batch):
        raise ValueError(
            f"labels has the shape {labels.shape}, but needs a row for each of the {batch} "
            "samples, or one axis with all their labels. The logits' batch is their second axis"
        )
    for name, layout in (("lengths", lengths), ("label_lengths", label_lengths)):
        checks.require_shape(layout, (batch,), name, "the logits' batch needs")
    if checks.integer(p.blank, "blank", 0) >= classes:
        raise ValueError(f"blank is {p.blank}, but the logits have only {classes} classes")
    checks.choice(p.zero_infinity, (False, True), "zero_infinity")
    return CtcProblem(
        results=(dense([batch], logits.dtype.compute), dense(logits.shape, logits.dtype)),
        blank=int(p.blank),
        zero_infinity=bool(p.zero_infinity),
    )


def lower(problem: CtcProblem, b: Builder, *layouts: Layout) -> None:
    logits, labels, lengths, label_lengths = map(b.vector, layouts[:4])
    steps, batch, classes = logits.shape
    # More labels than steps cannot be aligned, and so need no threads.
    most_labels = labels.shape[1] if labels.ndim == 2 else min(labels.size, steps)
    states, suffix = 2 * most_labels + 1, arithmetic(logits.dtype)
    shapes = ((steps, batch), (2, 2 * labels.size + batch, steps), (2, batch))
    scratch = [b.temporary(shape, FLOAT64) for shape in shapes]
    scratch += [b.temporary(shape, INT32) for shape in ((2, labels.size), (batch,))]
    with b.writing(layouts[4], (0,)) as losses, b.writing(layouts[5], c_order(3)) as dlogits:
        fields = (
            *map(typed, (logits, dlogits, labels, lengths, label_lengths, losses)),
            *(steps, batch, classes, problem.blank, problem.zero_infinity),
            *(most_labels, labels.size, labels.ndim == 1, *scratch),
        )
        for name, grid, threads, targets in (
            (f"normalize_{suffix}", [steps * batch], _threads(classes, _THREADS), scratch),
            ("read_labels", [batch], _THREADS, scratch),
            ("follow_paths", [batch, 2], _threads(states, _MAX_THREADS), scratch),
            (
                f"differentiate_{suffix}",
                [(steps + 1) * batch],
                _threads(max(classes, most_labels + 1), _THREADS),
                [losses, dlogits],
            ),
        ):
            b.launch(Kernel(__package__, "ctc", name), grid, [threads], *fields, targets=targets)


def _threads(items: int, most: int) -> int:
    return min(parts(items, WARP) * WARP, most)
