"""Collects the steps of one way to run a problem, with the copies that it needs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from cudnn_bindings import v9 as cudnn

from .._dtypes import UINT8, DType
from .._layout import Layout, Order, c_order, dense
from .._operation import OVERWRITE, Blend
from .._options import Options
from . import copying, deprecated, trust
from .graph import Graph
from .steps import RESERVE_SLOT, SCRATCH_SLOT, Call, Execute, Step
from .trust import DENSE, Kernel

_TEMPORARY_ALIGNMENT = 256
_MAX_DIRECT_FILL = 64


class Form(NamedTuple):
    """How far the arrays are brought to what cuDNN likes best. Later forms copy more."""

    name: str
    packs: bool = False
    widens: bool = False


AS_IS = Form("as is")
PACKED = Form("packed", packs=True)
WIDENED = Form("in float32", packs=True, widens=True)


class Route(NamedTuple):
    """One way to run a problem. Those of one tier compete; a later tier is a fallback."""

    name: str
    tier: object
    form: Form
    build: Callable[..., None]  # takes a Builder, then the layouts of the inputs and outputs


def forms(dtype: DType) -> tuple[Form, ...]:
    return (AS_IS, PACKED, WIDENED) if dtype.size == 2 else (AS_IS, PACKED)


def in_each_form(build: Callable[..., None]) -> Callable[[Any, Options], Iterable[Route]]:
    """The routes of an operation that has one way to run. `build` takes the problem first."""

    def routes(problem: Any, options: Options) -> Iterable[Route]:
        dtype = problem.results[0].dtype
        return [Route(form.name, form, form, partial(build, problem)) for form in forms(dtype)]

    return routes


class Builder:
    def __init__(
        self, handle: cudnn.Handle, device: int, options: Options, form: Form, arrays: int
    ) -> None:
        self.handle = handle
        self.device = device
        self.options = options
        self.form = form
        self.first_value_slot = arrays
        self.steps: list[Step | Graph] = []  # one graph at most: its engine is still to choose
        self.temporary_bytes = 0
        self.workspace_bytes = 0
        self.reserve: Layout | None = None
        self.notes: set[cudnn.BackendNumericalNote] = set()  # of steps that are no graph

    def call(self, name: str, *arguments: Any, target: Layout | None = None) -> None:
        """`target` is all that the call writes. Without it, that may be any of its arrays."""
        self.steps.append(Call(name, arguments, target))

    def execute(self, graph: Graph) -> None:
        """Run a graph. A route's first is open to choice; others take the best guess now."""
        if not any(isinstance(step, Graph) for step in self.steps):
            self.steps.append(graph)
            return
        plan = graph.first_plan(self.handle, self.options)
        self.need_workspace(plan.workspace_size)
        self.steps.append(Execute(plan, graph.operands))

    def need_workspace(self, size: int) -> None:
        self.workspace_bytes = max(self.workspace_bytes, size)

    def need_reserve(self, size: int) -> Layout | None:
        """Memory that outlives the call. It is bytes, so that nothing takes it for numbers."""
        if size:
            self.reserve = dense([size], UINT8)._replace(slot=RESERVE_SLOT)
        return self.reserve

    def temporary(self, shape: Sequence[int], dtype: DType, order: Order | None = None) -> Layout:
        layout = dense(shape, dtype, order)._replace(slot=SCRATCH_SLOT, offset=self.temporary_bytes)
        blocks = -(-layout.size * dtype.size // _TEMPORARY_ALIGNMENT)
        self.temporary_bytes += blocks * _TEMPORARY_ALIGNMENT
        return layout

    def constant(self, shape: Sequence[int], dtype: DType, value: float) -> Layout:
        self.fill(layout := self.temporary(shape, dtype), value)
        return layout

    def copy(self, target: Layout, source: Layout, blend: Blend = OVERWRITE) -> None:
        if not target.size:
            return
        if not copying.broadcast_axes(source):
            for piece in copying.pieces(target, source):
                adds = trust.copies_by_adding(*piece)
                (deprecated.broadcast if adds else deprecated.transform)(self, *piece, blend)
        elif blend == OVERWRITE:
            for part in copying.broadcast_copies(target, source):
                self.copy(*part)
        else:
            self.copy(target, self.copied(source, target.order), blend)

    def copied(self, source: Layout, order: Order, dtype: DType | None = None) -> Layout:
        self.copy(layout := self.temporary(source.shape, dtype or source.dtype, order), source)
        return layout

    def fill(self, target: Layout, value: float) -> None:
        """cuDNN's own fill takes up to 6 ms for a million elements, so it does only a few."""
        if target.size <= _MAX_DIRECT_FILL:
            for piece, _ in copying.pieces(target, target):
                deprecated.fill(self, piece, value)
        elif trust.takes(DENSE, target, target.order):
            for (piece,) in copying.chunks(target):
                deprecated.broadcast(
                    self, piece, self.constant([1], target.dtype, value), OVERWRITE
                )
        else:
            self.copy(target, self.constant(target.shape, target.dtype, value))

    def scale(self, target: Layout, beta: float) -> None:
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
            yield (layout := self.temporary(target.shape, self.kernel_dtype(target), order))
            self.copy(target, layout, blend)

    def kernel_dtype(self, layout: Layout) -> DType:
        return layout.dtype.compute if self.form.widens else layout.dtype

    def _fits(self, layout: Layout, order: Order, kernel: Kernel, dtype: DType) -> bool:
        kernel = DENSE if self.form.packs else kernel
        return layout.dtype is dtype and trust.takes(kernel, layout, order)
