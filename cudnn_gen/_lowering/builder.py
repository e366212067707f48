"""Collects the steps of one way to run a problem, with the copies that it needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cudnn_bindings import v9 as cudnn

from .._core.dtypes import INT8, UINT8, DType
from .._core.layout import Layout, Order, c_order, dense
from .._core.options import Options
from .._core.routes import Form
from .._core.scalars import OVERWRITE, Blend, Number
from . import copying, deprecated, kernels, trust
from .graph import Graph
from .steps import RESERVE_SLOT, SCRATCH_SLOT, Call, Routine, Step
from .trust import DENSE, Kernel

_TEMPORARY_ALIGNMENT = 256
_MAX_DIRECT_FILL = 64


class Builder:
    def __init__(self, handle: cudnn.Handle, device: int, options: Options, form: Form) -> None:
        self.handle = handle
        self.device = device
        self.options = options
        self.form = form
        self.steps: list[Step | Graph] = []  # a graph's engine is still to be chosen
        self.copies: dict[int, str] = {}  # by slot, why an array of the call is copied
        # For `explain`: some steps, why they end there, and how many graphs there are by then.
        self.remarks: list[tuple[str, str | None, int]] = []
        self.temporary_bytes = 0
        self._gaps: list[tuple[int, int]] = []  # ranges of those bytes that are free again
        self.workspace_bytes = 0
        self.reserve: Layout | None = None
        self.notes: set[cudnn.BackendNumericalNote] = set()  # of steps that are no graph

    def call(self, name: str, *arguments: Any, target: Layout | None = None) -> None:
        """`target` is all that the call writes. Without it, that may be any of its arrays."""
        self.steps.append(Call(name, arguments, target))

    def run(
        self, function: Callable[..., None], *arguments: Any, targets: Sequence[Layout | None]
    ) -> None:
        self.steps.append(Routine(function, arguments, [each for each in targets if each]))

    def launch(
        self,
        kernel: kernels.Kernel,
        grid: Sequence[int],
        block: Sequence[int],
        *fields: Any,
        targets: Sequence[Layout | None],
    ) -> None:
        """One of our own kernels, unless its grid is empty."""
        if all(grid):
            written = [each for each in targets if each]
            self.steps.append(kernels.Launch(kernel, self.device, grid, block, [*fields], written))

    def execute(self, graph: Graph) -> None:
        self.steps.append(graph)

    @property
    def graphs(self) -> list[Graph]:
        return [step for step in self.steps if isinstance(step, Graph)]

    def note_copy(self, layout: Layout, reason: str) -> None:
        """For the log."""
        if layout.slot >= 0:
            self.copies.setdefault(layout.slot, reason)

    def remark(self, steps: str, reason: str | None) -> None:
        self.remarks.append((steps, reason, len(self.graphs)))

    @contextmanager
    def undoing(self, *errors: type[Exception]) -> Iterator[None]:
        """If the block raises one of the errors, what it has added is taken back."""
        count, copies, size = len(self.steps), dict(self.copies), self.temporary_bytes
        gaps = list(self._gaps)
        try:
            yield
        except errors:
            self.steps[count:], self.copies, self.temporary_bytes = [], copies, size
            self._gaps = gaps
            raise

    def need_workspace(self, size: int) -> None:
        self.workspace_bytes = max(self.workspace_bytes, size)

    def need_reserve(self, size: int) -> Layout | None:
        """Memory that outlives the call. It is bytes, so that nothing takes it for numbers."""
        if size:
            self.reserve = dense([size], UINT8)._replace(slot=RESERVE_SLOT)
        return self.reserve

    def temporary(self, shape: Sequence[int], dtype: DType, order: Order | None = None) -> Layout:
        layout = dense(shape, dtype, order)._replace(slot=SCRATCH_SLOT, offset=self.temporary_bytes)
        size = _room_for(layout)
        for place, (start, stop) in enumerate(self._gaps):
            if start + size <= stop:
                self._gaps[place] = start + size, stop
                return layout._replace(offset=start)
        self.temporary_bytes += size
        return layout

    @contextmanager
    def reusing(self) -> Iterator[None]:
        """Later steps may overwrite the temporaries that the block makes."""
        gaps, start = list(self._gaps), self.temporary_bytes
        yield
        self._gaps = gaps + [(start, self.temporary_bytes)] * (self.temporary_bytes > start)

    def free_temporaries(self, start: int, kept: Iterable[Layout]) -> None:
        """Later steps may overwrite all from the offset `start` on, but for these dense arrays."""
        self._gaps = []
        own = [each for each in kept if each.slot == SCRATCH_SLOT and each.offset >= start]
        for offset, size in sorted((each.offset, _room_for(each)) for each in own):
            self._gaps.append((start, offset))
            start = max(start, offset + size)
        self._gaps.append((start, self.temporary_bytes))

    def constant(self, shape: Sequence[int], dtype: DType, value: float) -> Layout:
        self.fill(layout := self.temporary(shape, dtype), value)
        return layout

    def copy(self, target: Layout, source: Layout, blend: Blend = OVERWRITE) -> None:
        if not target.size:
            return
        target, source = target.as_real(), source.as_real()
        if not target.dtype.is_float and target.dtype is not INT8:
            assert source.dtype is target.dtype and blend == OVERWRITE
            self.copy(copying.as_bytes(target), copying.as_bytes(source))
        elif not copying.broadcast_axes(source):
            for piece in copying.pieces(target, source):
                adds = trust.copies_by_adding(*piece)
                (deprecated.broadcast if adds else deprecated.transform)(self, *piece, blend)
        elif blend == OVERWRITE and source.span == 1 and self._can_spread(target):
            one = source._replace(shape=(1,), strides=(source.dtype.size,))
            self._spread(target, self.copied(one, (0,), target.dtype))
        elif blend == OVERWRITE:
            for part in copying.broadcast_copies(target, source):
                self.copy(*part)
        else:
            self.note_copy(source, "it is broadcast")
            self.copy(target, self.copied(source, target.order), blend)

    def copied(self, source: Layout, order: Order, dtype: DType | None = None) -> Layout:
        self.copy(layout := self.temporary(source.shape, dtype or source.dtype, order), source)
        return layout

    def fill(self, target: Layout, value: float) -> None:
        """cuDNN's own fill takes up to 6 ms for a million elements, so it does only a few."""
        if not target.dtype.is_float:
            self._fill_bytes(target, value)
        elif target.size <= _MAX_DIRECT_FILL:
            for piece, _ in copying.pieces(target, target):
                deprecated.fill(self, piece, value)
        elif self._can_spread(target):
            self._spread(target, self.constant([1], target.dtype, value))
        else:
            self.copy(target, self.constant(target.shape, target.dtype, value))

    def scale(self, target: Layout, beta: Number) -> None:
        """Blend in a result that is all zeros."""
        if beta == 0:
            self.fill(target, 0)
        elif beta != 1:
            self.copy(target, self.copied(target, target.order), Blend(beta, 0.0))

    def take(
        self, source: Layout, order: Order, reader: Kernel = DENSE, dtype: DType | None = None
    ) -> Layout:
        """An input as a kernel can read it: itself where that and the form allow, else a copy."""
        dtype = dtype or self.kernel_dtype(source)
        if self._fits(source, order, reader, dtype):
            return source.tidied(order)
        return self.copied(source, order, dtype)

    def vector(self, source: Layout, dtype: DType | None = None) -> Layout:
        return self.take(source, c_order(source.ndim), DENSE, dtype)

    @contextmanager
    def writing(
        self,
        target: Layout,
        order: Order,
        *,
        reads: object = False,
        dtype: DType | None = None,
    ) -> Iterator[Layout]:
        """An output as a kernel can write it. `reads` is true if its old values matter."""
        dtype = dtype or self.kernel_dtype(target)
        if self._fits(target, order, DENSE, dtype):
            yield target.tidied(order)
            return
        stand_in = self.temporary(target.shape, dtype, order)
        if reads:
            self.copy(stand_in, target)
        yield stand_in
        self.copy(target, stand_in)

    @contextmanager
    def blending(self, target: Layout, order: Order, blend: Blend) -> Iterator[Layout]:
        """A dense output for a kernel that can only overwrite."""
        if blend == OVERWRITE:
            with self.writing(target, order) as layout:
                yield layout
        else:
            self.note_copy(target, "the kernel has no alpha or beta")
            yield (layout := self.temporary(target.shape, self.kernel_dtype(target), order))
            self.copy(target, layout, blend)

    def kernel_dtype(self, layout: Layout) -> DType:
        return layout.dtype.compute if self.form.widens else layout.dtype

    def _can_spread(self, target: Layout) -> bool:
        return target.dtype.is_float and not trust.why_not_taken(DENSE, target, target.order)

    def _spread(self, target: Layout, one: Layout) -> None:
        """Write one element all over the target."""
        for (piece,) in copying.chunks(target):
            deprecated.broadcast(self, piece, one, OVERWRITE)

    def _fill_bytes(self, target: Layout, value: float) -> None:
        """cuDNN fills no integer type but int8. So one element is set byte by byte, and copied."""
        one = self.temporary([1], target.dtype)
        for place, byte in enumerate(target.dtype.numpy().type(value).reshape(1).view("int8")):
            deprecated.fill(self, copying.as_bytes(one).sliced(1, place, place + 1), int(byte))
        self.copy(target, one._replace(shape=target.shape, strides=(0,) * target.ndim))

    def _fits(self, layout: Layout, order: Order, kernel: Kernel, dtype: DType) -> bool:
        if layout.dtype is not dtype:
            reason: str | None = f"the kernel runs in {dtype}"
        else:
            reason = trust.why_not_taken(DENSE if self.form.packs else kernel, layout, order)
        if reason:
            self.note_copy(layout, reason)
        return not reason


def _room_for(layout: Layout) -> int:
    return (
        kernels.parts(layout.size * layout.dtype.size, _TEMPORARY_ALIGNMENT) * _TEMPORARY_ALIGNMENT
    )
