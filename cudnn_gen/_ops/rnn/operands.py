"""Brings the arrays of one forward or backward call to what cuDNN takes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import ForwardMode, RNNDataLayout

from ..._core.layout import Layout, c_order
from ..._core.scalars import ACCUMULATE
from ..._lowering import trust
from ..._lowering.builder import Builder
from ..._lowering.descriptors import unsupported
from ..._lowering.steps import WORKSPACE
from . import descriptors
from .chunks import Sizes, chunk_length
from .descriptors import Variant
from .infer import RNNProblem
from .settings import DYNAMIC, GATES, STANDARD
from .weights import parts, weight_count

States = tuple[Layout | None, Layout | None]  # h and c
_RESERVE_ALIGNMENT = 256


class _Chunk(NamedTuple):
    start: int
    steps: int
    x_desc: cudnn.RNNDataDescriptor
    y_desc: cudnn.RNNDataDescriptor
    sizes: Sizes
    reserve_offset: int


def _rounded_up(size: int) -> int:
    return -(-size // _RESERVE_ALIGNMENT) * _RESERVE_ALIGNMENT


class Operands:
    """Brings one call's arrays to what cuDNN takes, for one algorithm.

    Sequences of equal length go time-major and packed, which all algorithms accept. Packed ones go
    longest first, less those of length zero.
    """

    def __init__(self, problem: RNNProblem, algorithm: str, b: Builder) -> None:
        self.b, self.parameters, self.algorithm = b, problem.parameters, algorithm
        self.settings = self.parameters.settings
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
        self.dtype = trust.recurrent_dtype(self.settings.dtype)
        # The persistent algorithms insist on both biases, so they get zeros for a missing one.
        bias = self.settings.bias if algorithm == STANDARD else True
        self.run_as = replace(self.settings, bias=bias, dtype=self.dtype)

    def describe(self) -> None:
        b, s = self.b, self.run_as
        variant = Variant(
            self.run_as,
            self.algorithm,
            len(self.rows),
            self.is_padded,
            b.options.tf32 or self.dtype is not self.settings.dtype,  # TF32 holds a bfloat16
            self.parameters.dropout,
            b.device,
        )
        self.rnn = descriptors.cached(self.parameters.descriptors, variant, b.handle)
        self.h_desc, self.c_desc = map(self._state_descriptor, (s.state_size, s.hidden_size))
        self.forward_mode = (
            ForwardMode.TRAINING if self.parameters.training else ForwardMode.INFERENCE
        )
        self.weight_size = weight_count(self.run_as) * s.dtype.size
        y_size, length = s.directions * s.state_size, self.steps
        if self.algorithm != STANDARD and not s.bidirectional and not s.cell_clip:
            standard = descriptors.cached(
                self.parameters.descriptors, variant._replace(algorithm=STANDARD), b.handle
            )
            # The results, which count towards the memory that any algorithm needs.
            features = y_size + s.input_size * self.parameters.training
            results = (
                sum(self.lengths) * features * s.dtype.size
                + self.weight_size * self.parameters.training
            )
            sizes = partial(self._sizes, self.rnn)
            length = chunk_length(self.steps, sizes, self._sizes(standard, self.steps), results)

        gate_units = s.directions * len(GATES[s.cell]) * s.hidden_size
        if self.algorithm != STANDARD and not trust.takes_persistent(
            length, len(self.rows), gate_units
        ):
            raise unsupported(
                f'{self.algorithm} cannot run so many steps; use "auto" or "standard"'
            )

        self.chunks: list[_Chunk] = []
        self.reserve_size = 0
        for start in range(0, self.steps, length):
            steps = min(length, self.steps - start)
            x_desc, y_desc = (
                self._sequence_descriptor(size, steps) for size in (s.input_size, y_size)
            )
            sizes_here = self._sizes(self.rnn, steps)
            self.chunks.append(_Chunk(start, steps, x_desc, y_desc, sizes_here, self.reserve_size))
            self.reserve_size += _rounded_up(sizes_here.reserve)
        self._states_offset = self.reserve_size
        if self.parameters.training:  # the states between chunks are kept for backward
            self.reserve_size += 2 * (len(self.chunks) - 1) * self._state_bytes
        self.workspace_size = max(each.sizes.workspace for each in self.chunks)
        self.workspace: object = WORKSPACE
        if self.algorithm == DYNAMIC:  # it reads parts of its workspace that it has not written
            self.workspace = b.constant([-(-self.workspace_size // s.dtype.size)], s.dtype, 0)
        else:
            b.need_workspace(self.workspace_size)

    def during(self, chunk: _Chunk, sequence: Layout) -> Layout:
        """Where a chunk starts in a dense, time-major sequence."""
        return sequence.shifted(
            chunk.start * len(self.rows) * sequence.shape[-1] * sequence.dtype.size
        )

    def spaces(self, chunk: _Chunk, reserve: Layout | None) -> tuple[object, ...]:
        own = reserve.shifted(chunk.reserve_offset) if reserve and chunk.sizes.reserve else None
        return self.workspace_size, self.workspace, chunk.sizes.reserve, own

    def between(self, reserve: Layout | None) -> list[States]:
        """Room for the states at each boundary between chunks: in the reserve, if there is one."""
        s = self.run_as
        boundaries: list[States] = []
        shape = (s.num_layers, len(self.rows), s.hidden_size)
        for boundary in range(len(self.chunks) - 1):
            h, c = (
                reserve.shifted(self._states_offset + (2 * boundary + which) * self._state_bytes)
                if reserve
                else self.b.temporary(shape, s.dtype)
                for which in range(2)
            )
            boundaries.append((h, c if s.cell == "lstm" else None))
        return boundaries

    @property
    def _state_bytes(self) -> int:
        s = self.run_as
        return _rounded_up(s.num_layers * len(self.rows) * s.hidden_size * s.dtype.size)

    def _sizes(self, rnn: cudnn.RNNDescriptor, steps: int) -> Sizes:
        x_desc = self._sequence_descriptor(self.settings.input_size, steps)
        return Sizes(*cudnn.get_rnn_temp_space_sizes(self.b.handle, rnn, self.forward_mode, x_desc))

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
        if self.run_as.bias == self.settings.bias:
            return self.b.vector(weights)
        self.b.note_copy(weights, f"{self.algorithm} needs both biases")
        full = self.b.constant([weight_count(self.run_as)], self.dtype, 0)
        for theirs, ours in self._shared_parts(full, weights):
            self.b.copy(theirs, ours)
        return full

    @contextmanager
    def adding_to(self, dweights: Layout) -> Iterator[Layout]:
        if self.run_as.bias == self.settings.bias:
            with self.b.writing(dweights, (0,), reads=True) as layout:
                yield layout
        else:
            self.b.note_copy(dweights, f"{self.algorithm} needs both biases")
            yield (full := self.b.constant([weight_count(self.run_as)], self.dtype, 0))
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
        self.b.note_copy(like, "cuDNN needs packed sequences longest first")
        return self.b.temporary((like.shape[0], len(self.rows), like.shape[2]), self.dtype)

    @contextmanager
    def _scattering(self, layout: Layout) -> Iterator[Layout]:
        yield (gathered := self._state_room(layout))
        for place, row, count in _runs(self.rows):
            self.b.copy(
                layout.sliced(1, row, row + count), gathered.sliced(1, place, place + count)
            )

    def _sequence_descriptor(self, features: int, steps: int) -> cudnn.RNNDataDescriptor:
        layout = RNNDataLayout.SEQ_MAJOR_PACKED
        if self.is_padded:
            layout = (
                RNNDataLayout.BATCH_MAJOR_UNPACKED
                if self.is_batch_major
                else RNNDataLayout.SEQ_MAJOR_UNPACKED
            )
        descriptor = cudnn.RNNDataDescriptor()
        lengths = [min(each, steps) for each in self.lengths]
        descriptor.set(self.dtype.cudnn, layout, steps, features, lengths, 0)
        return descriptor

    def _state_descriptor(self, size: int) -> cudnn.TensorDescriptor:
        s, batch, descriptor = self.run_as, len(self.rows), cudnn.TensorDescriptor()
        descriptor.set_nd(
            s.dtype.cudnn, [s.num_layers * s.directions, batch, size], [batch * size, size, 1]
        )
        return descriptor


def _runs(rows: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Each run of consecutive rows: its place in the list, its first row, and its length."""
    start = 0
    for place in range(1, len(rows) + 1):
        if place == len(rows) or rows[place] != rows[place - 1] + 1:
            yield start, rows[start], place - start
            start = place
