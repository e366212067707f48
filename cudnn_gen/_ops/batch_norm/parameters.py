"""Brings parameters of 16 bits to the float32 that cuDNN takes, and back, in one launch each way.

cuDNN's own copies would be nine launches in a training step, which is 3% of ResNet-50's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cudnn_bindings import NotSupportedError

from ..._core.dtypes import FLOAT32
from ..._core.layout import Layout, c_order
from ..._lowering.builder import Builder
from ..._lowering.kernels import Kernel, parts, typed

_THREADS, _VECTORS = 256, 4
Vectors = Sequence[Layout | None]


@contextmanager
def widened(b: Builder, inputs: Vectors, outputs: Vectors, *, reads: object) -> Iterator[Vectors]:
    """The inputs and then the outputs, with a stand-in for each that is narrow and dense.

    `reads` is true if the outputs' old values matter.
    """
    every = (*inputs, *outputs)
    wide = {at: (_stand_in(b, v), v) for at, v in enumerate(every) if v and _can_widen(v)}
    _convert(b, [pair for at, pair in wide.items() if reads or at < len(inputs)])
    yield [wide[at][0] if at in wide else each for at, each in enumerate(every)]
    _convert(b, [(given, own) for at, (own, given) in wide.items() if at >= len(inputs)])


def _can_widen(vector: Layout) -> bool:
    return vector.dtype.size == 2 and vector.is_dense(c_order(vector.ndim))


def _stand_in(b: Builder, vector: Layout) -> Layout:
    b.note_copy(vector, f"the kernel runs in {FLOAT32}")
    return b.temporary(vector.shape, FLOAT32)


def _convert(b: Builder, pairs: list[tuple[Layout, Layout]]) -> None:
    """Each pair is a target and its source."""
    if not pairs:
        return
    length, unused = pairs[0][0].size, [(None, None)] * (_VECTORS - len(pairs))
    try:
        b.launch(
            Kernel(__package__, "parameters", "convert"),
            [parts(length, _THREADS), len(pairs)],
            [_THREADS],
            length,
            [typed(each) for pair in (*pairs, *unused) for each in pair],
            targets=[target for target, _ in pairs],
        )
    except NotSupportedError:  # the driver cannot compile PTX
        for pair in pairs:
            b.copy(*pair)
