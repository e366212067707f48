"""Builds a network's forward and backward calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import ForwardMode, RNNDataLayout, WgradMode

from .._build import deprecated
from .._build.builder import AS_IS, Builder, Route, unsupported
from .._build.steps import WORKSPACE
from .._layout import Layout, c_order
from .._operation import ACCUMULATE
from .._options import Options
from .checks import RNNProblem
from .descriptors import Variant
from .settings import DYNAMIC, STANDARD
from .weights import parts, weight_count


def routes(build: Callable[..., None]) -> Callable[[RNNProblem, Options], list[Route]]:
    return lambda problem, options: [
        Route(algorithm, algorithm, AS_IS, partial(build, problem, algorithm))
        for algorithm in problem.mode.algorithms
    ]


class _Pass:
    """Brings one call's arrays to what cuDNN takes, for one algorithm.

    Sequences of equal length go time-major and packed, which all algorithms accept. Packed ones go
    longest first, less those of length zero.
    """

    def __init__(self, problem: RNNProblem, algorithm: str, b: Builder) -> None:
        self.b, self.mode, self.algorithm = b, problem.mode, algorithm
        self.settings = self.mode.settings
        self.is_packed, self.exits = problem.is_packed, ExitStack()
        lengths = problem.lengths
        self.steps = max(lengths, default=0)
        self.idle_rows = [row for row, length in enumerate(lengths) if not length]
        self.rows = list(range(len(lengths)))
        if self.is_packed:
            self.rows = sorted(set(self.rows) - set(self.idle_rows), key=lambda r: (-lengths[r], r))
        self.moves_rows = self.rows != list(range(len(lengths)))
        self.lengths = [lengths[row] for row in self.rows]
        self.is_padded = problem.is_ragged and not self.is_packed
        self.is_batch_major = self.is_padded and self.settings.batch_first
        if algorithm != STANDARD and (problem.is_ragged or self.settings.proj_size):
            lacking = "a projection" if self.settings.proj_size else "sequences of unequal length"
            raise unsupported(f'{algorithm} cannot run {lacking}; use "auto" or "standard"')
        # The persistent algorithms insist on both biases, so they get zeros for a missing one.
        self.run_as = self.settings if algorithm == STANDARD else replace(self.settings, bias=True)

    def describe(self) -> None:
        b, s = self.b, self.settings
        variant = Variant(
            self.run_as,
            self.algorithm,
            len(self.rows),
            self.is_padded,
            b.options.tf32,
            self.mode.dropout,
            b.device,
        )
        self.rnn = self.mode.descriptors.get(variant, b.handle)
        self.x_desc = self._sequence_descriptor(s.input_size)
        self.y_desc = self._sequence_descriptor(s.directions * s.state_size)
        self.h_desc, self.c_desc = map(self._state_descriptor, (s.state_size, s.hidden_size))
        self.forward_mode = ForwardMode.TRAINING if self.mode.training else ForwardMode.INFERENCE
        self.workspace_size, self.reserve_size = cudnn.get_rnn_temp_space_sizes(
            b.handle, self.rnn, self.forward_mode, self.x_desc
        )
        self.weight_size = weight_count(self.run_as) * s.dtype.size
        self.workspace: object = WORKSPACE
        if self.algorithm == DYNAMIC:  # it reads parts of its workspace that it has not written
            count = -(-self.workspace_size // s.dtype.size)
            self.workspace = b.constant([count], s.dtype, 0)
        else:
            b.need_workspace(self.workspace_size)

    def read_sequence(self, layout: Layout) -> Layout:
        return self.b.take(self._used(layout), c_order(layout.ndim))

    def write_sequence(self, layout: Layout) -> Layout:
        if not self.is_packed:
            time = int(self.settings.batch_first)
            self.b.fill(layout.sliced(time, self.steps, layout.shape[time]), 0)
        return self.exits.enter_context(self.b.writing(self._used(layout), c_order(layout.ndim)))

    def read_state(self, layout: Layout | None) -> Layout | None:
        if layout is None or not self.moves_rows:
            return layout and self.b.take(layout, c_order(3))
        gathered = self._state_room(layout)
        for place, row, count in _runs(self.rows):
            self.b.copy(
                gathered.sliced(1, place, place + count), layout.sliced(1, row, row + count)
            )
        return gathered

    def write_state(self, layout: Layout | None) -> Layout | None:
        if layout is None:
            return None
        writing = (
            self._scattering(layout) if self.moves_rows else self.b.writing(layout, c_order(3))
        )
        return self.exits.enter_context(writing)

    def pass_through(self, target: Layout | None, source: Layout | None) -> None:
        """A sequence with no steps keeps its state. cuDNN would zero it."""
        for _, row, count in _runs(self.idle_rows) if target else ():
            assert target is not None
            if source is None:
                self.b.fill(target.sliced(1, row, row + count), 0)
            else:
                self.b.copy(target.sliced(1, row, row + count), source.sliced(1, row, row + count))

    def read_weights(self, weights: Layout) -> Layout:
        if self.run_as == self.settings:
            return self.b.vector(weights)
        full = self.b.constant([weight_count(self.run_as)], weights.dtype, 0)
        for theirs, ours in self._shared_parts(full, weights):
            self.b.copy(theirs, ours)
        return full

    @contextmanager
    def adding_to(self, dweights: Layout) -> Iterator[Layout]:
        if self.run_as == self.settings:
            with self.b.writing(dweights, (0,), reads=True) as layout:
                yield layout
        else:
            yield (full := self.b.constant([weight_count(self.run_as)], dweights.dtype, 0))
            for theirs, ours in self._shared_parts(full, dweights):
                self.b.copy(ours, theirs, ACCUMULATE)

    def _shared_parts(self, full: Layout, own: Layout) -> Iterator[tuple[Layout, Layout]]:
        theirs = parts(self.run_as)
        for name, part in parts(self.settings).items():
            yield (
                full.sliced(0, theirs[name].start, theirs[name].stop),
                own.sliced(0, part.start, part.stop),
            )

    def _used(self, layout: Layout) -> Layout:
        """The steps that any sequence has, on the axes that cuDNN is told of."""
        if self.is_packed:
            return layout
        layout = layout.sliced(int(self.settings.batch_first), 0, self.steps)
        swaps = self.settings.batch_first and not self.is_batch_major
        return layout.transposed((1, 0, 2)) if swaps else layout

    def _state_room(self, like: Layout) -> Layout:
        return self.b.temporary((like.shape[0], len(self.rows), like.shape[2]), like.dtype)

    @contextmanager
    def _scattering(self, layout: Layout) -> Iterator[Layout]:
        yield (gathered := self._state_room(layout))
        for place, row, count in _runs(self.rows):
            self.b.copy(
                layout.sliced(1, row, row + count), gathered.sliced(1, place, place + count)
            )

    def _sequence_descriptor(self, features: int) -> cudnn.RNNDataDescriptor:
        layout = RNNDataLayout.SEQ_MAJOR_PACKED
        if self.is_padded:
            layout = (
                RNNDataLayout.BATCH_MAJOR_UNPACKED
                if self.is_batch_major
                else RNNDataLayout.SEQ_MAJOR_UNPACKED
            )
        descriptor = cudnn.RNNDataDescriptor()
        descriptor.set(self.settings.dtype.cudnn, layout, self.steps, features, self.lengths, 0)
        return descriptor

    def _state_descriptor(self, size: int) -> cudnn.TensorDescriptor:
        s, batch, descriptor = self.settings, len(self.rows), cudnn.TensorDescriptor()
        descriptor.set_nd(
            s.dtype.cudnn, [s.num_layers * s.directions, batch, size], [batch * size, size, 1]
        )
        return descriptor


def build_forward(
    problem: RNNProblem,
    algorithm: str,
    b: Builder,
    x: Layout,
    hx: Layout | None,
    cx: Layout | None,
    weights: Layout,
    y: Layout,
    hy: Layout,
    cy: Layout | None,
) -> None:
    p = _Pass(problem, algorithm, b)
    if not p.steps:
        b.fill(y, 0)
    else:
        p.describe()
        with p.exits:
            b.call(
                "cudnnRNNForward",
                *(
                    p.rnn,
                    p.forward_mode,
                    None,
                    p.x_desc,
                    p.read_sequence(x),
                    p.y_desc,
                    p.write_sequence(y),
                ),
                *(p.h_desc, p.read_state(hx), p.write_state(hy)),
                *(p.c_desc, p.read_state(cx), cell_state := p.write_state(cy)),
                *(p.weight_size, p.read_weights(weights), p.workspace_size, p.workspace),
                *(p.reserve_size, b.need_reserve(p.reserve_size)),
            )
            if cell_state and (clip := p.settings.cell_clip):  # cuDNN clips all but the last one
                deprecated.clamp(b, cell_state.reshaped(cell_state.size), *clip)
    p.pass_through(hy, hx)
    p.pass_through(cy, cx)


def build_backward(
    problem: RNNProblem,
    algorithm: str,
    b: Builder,
    x: Layout,
    hx: Layout | None,
    cx: Layout | None,
    weights: Layout,
    y: Layout,
    reserve: Layout | None,
    dy: Layout | None,
    dhy: Layout | None,
    dcy: Layout | None,
    dx: Layout,
    dhx: Layout,
    dcx: Layout | None,
    dweights: Layout | None,
) -> None:
    p = _Pass(problem, algorithm, b)
    if dweights:
        b.scale(dweights, problem.blends[3].beta)
    if not p.steps:
        b.fill(dx, 0)
    else:
        p.describe()
        if reserve and problem.keeps_reserve:  # backward overwrites it
            b.copy_bytes(copy := b.temporary(reserve.shape, reserve.dtype), reserve)
            reserve = copy
        spaces = (p.workspace_size, p.workspace, p.reserve_size, reserve)
        y, hx = p.read_sequence(y), p.read_state(hx)
        dy = p.read_sequence(dy) if dy else b.constant(y.shape, y.dtype, 0)
        with p.exits:
            b.call(
                "cudnnRNNBackwardData_v8",
                *(p.rnn, None, p.y_desc, y, dy, p.x_desc, p.write_sequence(dx)),
                *(p.h_desc, hx, p.read_state(dhy), p.write_state(dhx)),
                *(p.c_desc, p.read_state(cx), p.read_state(dcy), p.write_state(dcx)),
                *(p.weight_size, p.read_weights(weights), *spaces),
            )
        if dweights:
            with p.adding_to(dweights) as total:
                b.call(
                    "cudnnRNNBackwardWeights_v8",
                    *(p.rnn, WgradMode.ADD, None, p.x_desc, p.read_sequence(x), p.h_desc, hx),
                    *(p.y_desc, y, p.weight_size, total, *spaces),
                )
    p.pass_through(dhx, dhy)
    p.pass_through(dcx, dcy)


def _runs(rows: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Each stretch of consecutive rows: its place in the list, its first row, and its length."""
    start = 0
    for place in range(1, len(rows) + 1):
        if place == len(rows) or rows[place] != rows[place - 1] + 1:
            yield start, rows[start], place - start
            start = place
