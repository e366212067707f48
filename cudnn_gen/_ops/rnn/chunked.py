"""Runs a network chunk by chunk, through buffers at fixed addresses.

This takes every call: any lengths and strides, dropout, and any number of steps. To cuDNN, each
chunk is a batch of equal lengths, which all algorithms run and a CUDA graph can replay.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from cudnn_bindings import v9 as cudnn

from ..._adapters import libcuda
from ..._core.cache import memoized
from ..._core.dtypes import FLOAT32
from ..._lowering import trust
from .call import Arrays, BackwardArrays, Call, Context, ForwardArrays, aligned
from .chunking import Cut
from .descriptors import Variant
from .moves import (
    ZEROS,
    Action,
    Array,
    Condition,
    Frame,
    Indexing,
    Move,
    Moves,
    Rows,
    Side,
    kernels_for,
)
from .placement import Needs, Placement
from .settings import SMALL, STANDARD, STATIC, Settings
from .stage import Layers, Slot, Stage, layers_for
from .stage_weights import giving_dweights, taking_weights

_CHUNKS_IN_16_BITS = 4  # whose weight gradients are added up, before the sum moves to float32
_SEED_BYTES = 256


class _Level(NamedTuple):
    """Layers that run together. Their directions run side by side."""

    first: int
    layers: Layers
    stages: list[Stage]  # one for each chunk
    saved: list[list[int]]  # by direction and chunk, the offset in the reserve


class Chunked:
    def __init__(self, variant: Variant, call: Call, cut: Cut, handle: cudnn.Handle) -> None:
        chunks, largest, is_padded = cut
        s = self._settings = variant.settings
        self._device, self._call, self._chunks = variant.device, call, chunks
        # Sequences between layers are packed if the host knows the lengths.
        self._tokens = call.lengths.total if call.lengths else call.steps * call.batch
        self._y_size = s.directions * s.state_size
        self._between_bytes = aligned(self._tokens * self._y_size * s.dtype.size)
        every = _levels(variant, is_padded, call.drops)

        # The reserve starts with the seed, the lengths, and the sequences between the levels.
        # Inference has those in its scratch memory, where two sequences take turns.
        table = len(call.lengths.table) if call.lengths else 4 * call.batch
        self._header_bytes = _SEED_BYTES + aligned(table)
        self._betweens = len(every) - 1 if call.training else min(len(every) - 1, 2)
        end = self._header_bytes + self._betweens * self._between_bytes
        self._inference_bytes, self._levels, buffer_bytes = end, [], 0
        for first, layers in enumerate(every):
            stage = partial(layers.stage, training=call.training, handle=handle)
            stages, saved = [stage(each.steps, each.rows) for each in chunks], []
            for _ in range(s.directions):
                *offsets, end = accumulate([each.saved_bytes for each in stages], initial=end)
                saved.append(offsets)
            self._levels.append(_Level(first, layers, stages, saved))
            sizes = [each.buffer_bytes for each in (*stages, stage(largest.steps, largest.rows))]
            buffer_bytes = max(buffer_bytes, *sizes)
        self._needs = Needs(variant.device, s.directions, buffer_bytes, _overlaps(variant))
        workspaces = (stage.workspace_bytes for level in self._levels for stage in level.stages)
        self.workspace_bytes = s.directions * max(workspaces, default=0)
        self.reserve_bytes = end if call.training else 0

        # Backward, the scratch memory has the gradients between the levels, the reversed
        # direction's share of one, and each direction's total of the weights' gradient.
        widest = max(s.input_size, self._y_size * (len(every) > 1))
        self._share_start = min(len(every) - 1, 2) * self._between_bytes
        share_bytes = aligned(self._tokens * widest * s.dtype.size) * s.bidirectional
        self._totals_start = self._share_start + share_bytes
        has_total = every[0].dtype.size == 2 and len(chunks) > _CHUNKS_IN_16_BITS
        counts = [each.weight_count for each in every]
        self._total_bytes = aligned(max(counts) * FLOAT32.size) * has_total

    def scratch_bytes(self, arrays: Arrays, replays: bool) -> int:
        return self._own_bytes(arrays) + self._needs.scratch_bytes(replays)

    def forward(self, context: Context, a: ForwardArrays) -> None:
        call, kernels = self._call, kernels_for(self._device)
        header = a.reserve if call.training else context.scratch
        if call.drops:
            kernels.read_seed(context.stream, header, a.seed, a.seed_value)
        if call.lengths:
            kernels.write_ints(context.stream, header + _SEED_BYTES, call.lengths.table)
        elif call.has_gpu_lengths:
            sizes = (call.batch, call.steps)
            kernels.read_lengths(context.stream, header + _SEED_BYTES, a.lengths, *sizes)
        rows = self._rows(header)
        self._begin(context, rows, (a.hy, a.cy), (a.hx, a.cx), a.y, self._y_size)

        sequences = self._sequences(a.x, header + self._header_bytes, self._betweens, a.y)

        def run_level(place: Placement, level: _Level) -> None:
            x, y = sequences[level.first :][:2]
            each = {Slot.X: x, Slot.Y: y, Slot.H: a.hy, Slot.C: a.cy}
            frames = self._frames(place, level, rows, [each, each], a.weights, False)
            for number, stage in enumerate(level.stages):
                for frame, buffers in self._at(place, level, frames, number, a.reserve):
                    frame.run(stage.before)
                    place.launch(frame.stream, stage.forward, buffers)
                    frame.run(stage.after)

        def run(place: Placement) -> None:
            for level in self._levels:
                place.side_by_side(partial(run_level, place, level))

        self._needs.run(context, context.scratch + self._own_bytes(a), run)

    def backward(self, context: Context, a: BackwardArrays) -> None:
        s, rows = self._settings, self._rows(a.reserve)
        self._begin(context, rows, (a.dhx, a.dcx), (a.dhy, a.dcy), a.dx, s.input_size)
        sequences = self._sequences(a.x, a.reserve + self._header_bytes, self._betweens, a.y)
        gradients = self._sequences(a.dx, context.scratch, 2, a.dy)
        totals = context.scratch + self._totals_start

        def run(place: Placement) -> None:
            for level in reversed(self._levels):
                (x, y), (dx, dy) = (each[level.first :][:2] for each in (sequences, gradients))
                size = level.layers.given.input_size
                share = self._own_sequence(context.scratch + self._share_start, size)
                common = {Slot.X: x, Slot.Y: y, Slot.DY: dy, Slot.H: a.dhx, Slot.C: a.dcx}
                common[Slot.DWEIGHTS] = Array(a.dweights)
                arrays = [
                    common | {Slot.DX: target, Slot.TOTAL: Array(totals + n * self._total_bytes)}
                    for n, target in enumerate((dx, share))
                ]
                place.side_by_side(partial(self._differentiate, place, level, rows, arrays, a))
                if s.bidirectional:
                    shape = (self._call.steps, self._call.batch, size)
                    self._run(context, rows, {Slot.DX: dx, Slot.X: share}, _adding(s, shape))

        self._needs.run(context, context.scratch + self._own_bytes(a), run)

    def _differentiate(
        self,
        place: Placement,
        level: _Level,
        rows: Rows,
        arrays: list[dict[Slot, Array]],
        a: BackwardArrays,
    ) -> None:
        layers, with_weights = level.layers, bool(a.dweights)
        frames = self._frames(place, level, rows, arrays, a.weights, with_weights)
        has_total = with_weights and self._total_bytes > 0
        for done, number in enumerate(reversed(range(len(level.stages))), 1):
            stage = level.stages[number]
            for frame, buffers in self._at(place, level, frames, number, a.reserve):
                frame.run(stage.before_backward)
                place.launch(frame.stream, stage.backward, buffers, with_weights)
                frame.run(stage.after_backward)
                if has_total and (done % _CHUNKS_IN_16_BITS == 0 or number == 0):
                    is_first = done == _CHUNKS_IN_16_BITS
                    frame.run(layers.start_total if is_first else layers.add_to_total)
                    if number:
                        frame.run(layers.clear_dweights)
        for direction, frame in enumerate(frames * with_weights):
            which = (self._settings, layers, level.first, bool(direction))
            frame.run(giving_dweights(*which, has_total, a.adds))

    def _begin(
        self,
        context: Context,
        rows: Rows,
        states: tuple[Array, Array],
        given: tuple[Array, Array],
        sequence: Array,
        features: int,
    ) -> None:
        """Start the states that are carried along, and clear the resulting sequence's padding."""
        call = self._call
        slots = (Slot.H, Slot.C, Slot.X, Slot.DX, Slot.Y)
        arrays = dict(zip(slots, (*states, *given, sequence), strict=True))
        steps = call.steps * (call.is_ragged and not call.is_packed)
        self._run(context, rows, arrays, _beginning(self._settings, (steps, call.batch, features)))

    def _run(self, context: Context, rows: Rows, arrays: dict[Slot, Array], moves: Moves) -> None:
        Frame(kernels_for(self._device), context.stream, arrays, rows).run(moves)

    def _rows(self, header: int) -> Rows:
        call, lengths = self._call, header + _SEED_BYTES
        if not call.lengths:
            return Rows(call.batch, call.steps, lengths * call.has_gpu_lengths, seed=header)
        offsets = lengths + 4 * call.batch
        order = 0 if call.lengths.is_sorted else offsets + 4 * call.lengths.longest
        return Rows(call.batch, call.steps, lengths, order, offsets, header)

    def _own_sequence(self, address: int, features: int) -> Array:
        size, call = self._settings.dtype.size, self._call
        return Array(
            address, call.batch * features * size, features * size, size, bool(call.lengths)
        )

    def _sequences(self, first: Array, address: int, count: int, last: Array) -> list[Array]:
        """Each level's input, and the last one's output. Those between take turns in `count`."""
        places = (address + n % count * self._between_bytes for n in range(len(self._levels) - 1))
        return [first, *[self._own_sequence(each, self._y_size) for each in places], last]

    def _frames(
        self,
        place: Placement,
        level: _Level,
        rows: Rows,
        arrays: list[dict[Slot, Array]],
        weights: int,
        clears_dweights: bool,
    ) -> list[Frame]:
        """One for each direction, whose weights are then in its buffers."""
        s, frames, kernels = self._settings, [], kernels_for(self._device)
        for direction, (stream, buffers) in enumerate(
            zip(place.streams, place.buffers, strict=True)
        ):
            own = arrays[direction] | {Slot.BUFFERS: Array(buffers), Slot.WEIGHTS: Array(weights)}
            for slot in (Slot.H, Slot.C):
                own[slot] = own[slot].shifted(
                    (level.first * s.directions + direction) * own[slot].step
                )
            for slot in own.keys() & (Slot.Y, Slot.DY) if direction else ():
                own[slot] = own[slot].shifted(s.state_size * own[slot].feature)
            frames.append(frame := Frame(kernels, stream, own, rows, level.first, bool(direction)))
            which = (s, level.layers, level.first, bool(direction))
            for moves in taking_weights(*which, clears_dweights):
                frame.run(moves)
        return frames

    def _at(
        self, place: Placement, level: _Level, frames: list[Frame], number: int, reserve: int
    ) -> Iterator[tuple[Frame, int]]:
        """Each direction's frame at one chunk, and its buffers."""
        chunk = self._chunks[number]
        for frame, buffers, saved in zip(frames, place.buffers, level.saved, strict=True):
            frame.go_to(chunk.start, chunk.steps, reserve + saved[number])
            yield frame, buffers

    def _own_bytes(self, arrays: Arrays) -> int:
        if isinstance(arrays, BackwardArrays):
            return self._totals_start + self._settings.directions * self._total_bytes
        return 0 if self._call.training else self._inference_bytes


def _overlaps(variant: Variant) -> bool:
    if not variant.settings.bidirectional:
        return False
    if variant.algorithm == STATIC:
        return trust.overlaps_static(libcuda.capability(variant.device))
    return variant.algorithm in (STANDARD, SMALL)


@memoized(256)
def _level_variants(variant: Variant, is_padded: bool, drops: bool) -> list[Variant]:
    """cuDNN overlaps the layers of a stack, so that is split only if it must be."""
    s = replace(variant.settings, batch_first=False, algorithm="auto")
    if not (is_padded or drops or s.bidirectional):
        return [variant._replace(settings=replace(s, dropout=0.0))]
    first = replace(s, num_layers=1, bidirectional=False, dropout=0.0)
    later = replace(
        first,
        input_size=s.directions * s.state_size,
        input_mode="linear",
        dropout=s.dropout if drops else 0.0,
    )
    return [variant._replace(settings=each) for each in [first, *[later] * (s.num_layers - 1)]]


def _levels(variant: Variant, is_padded: bool, drops: bool) -> list[Layers]:
    return [
        layers_for.get_or_make((each, is_padded), partial(Layers, each, is_padded))
        for each in _level_variants(variant, is_padded, drops)
    ]


@memoized(256)
def _beginning(s: Settings, sequence: tuple[int, int, int]) -> Moves:
    """H and C are copied from X and DX, and Y is cleared."""
    h, c, given_h, given_c, y = (
        Side(each, s.dtype, Indexing.ARRAY) for each in (Slot.H, Slot.C, Slot.X, Slot.DX, Slot.Y)
    )
    states = (s.num_layers * s.directions, sequence[1])
    moves = [
        Move(h, given_h, (*states, s.state_size)),
        Move(c, given_c, (*states, s.hidden_size * (s.cell == "lstm"))),
        Move(y, ZEROS, sequence),
    ]
    return Moves([each._replace(shows_bad_lengths=True) for each in moves])


@memoized(256)
def _adding(s: Settings, shape: tuple[int, int, int]) -> Moves:
    """X is added to DX."""
    target, source = (Side(each, s.dtype, Indexing.SEQUENCE) for each in (Slot.DX, Slot.X))
    return Moves([Move(target, source, shape, Condition.WITHIN, action=Action.ADD)])
