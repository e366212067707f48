"""Runs a whole network by one cuDNN call, on the user's own memory wherever that is dense."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from cudnn_bindings import v9 as cudnn

from ..._adapters import libcuda
from ..._core.layout import FULL_ALIGNMENT
from ..._lowering import trust
from ..._lowering.descriptors import unsupported
from ..._runtime.graph_cache import launch
from .call import Arrays, BackwardArrays, Call, Context, ForwardArrays, aligned
from .descriptors import Recurrence, Variant
from .moves import Array, Frame, Indexing, Move, Moves, Rows, Side, flat, kernels_for
from .settings import DYNAMIC, STANDARD, STATIC, Settings
from .weights import weight_count

_MAX_STEPS = 65535  # of one cuDNN call
_STEP_MULTIPLE = 8  # keeps each part of a 16-bit array 16-byte aligned
_MOST_PARTS = 8
_ALLOWANCES = {False: 0.4, True: 0.09}  # of the standard algorithm's memory, by `saves_memory`
_INPUTS, _DY = {ForwardArrays: 3, BackwardArrays: 7}, 4  # places in the records of arrays
_KEPT, _COPY = 10, 11  # slots after those


def can_run(s: Settings, algorithm: str, call: Call) -> bool:
    lengths, is_standard = call.lengths, algorithm == STANDARD
    if lengths and not (is_standard and call.is_packed and lengths.is_sorted and lengths.shortest):
        return False
    return (
        0 < call.steps <= _MAX_STEPS
        and call.batch > 0
        and not (call.has_gpu_lengths or call.drops or s.cell_clip)
        and (is_standard or s.bias is True)  # the persistent algorithms insist on both biases
        and trust.recurrent_dtype(s.dtype) is s.dtype
    )


class _Staging(NamedTuple):
    """The copies of the arrays that cuDNN cannot take as they are."""

    offsets: dict[int, int]  # by an array's place, that of its copy in the scratch memory
    before: Moves
    after: Moves


class Direct:
    def __init__(self, variant: Variant, call: Call, handle: cudnn.Handle) -> None:
        s, batch = variant.settings, call.batch
        self._settings, self._device, self._is_training = s, variant.device, call.training
        passes, y_size = s.num_layers * s.directions, s.directions * s.state_size
        rows = (1, call.lengths.total) if call.lengths else (call.steps, batch)
        x, y = (*rows, s.input_size), (*rows, y_size)
        h, c = (passes, batch, s.state_size), (passes, batch, s.hidden_size)
        self._shapes = {
            ForwardArrays: (x, h, c, y, h, c),
            BackwardArrays: (x, h, c, y, y, h, c, x, h, c),
        }

        if call.lengths:
            whole = Recurrence(variant, call.lengths.descending.tolist(), call.training, handle)
            starts, recurrences = [0], [whole]
        else:
            starts, recurrences = _parts(variant, call, handle)
        # Each part's place in x, y and the reserve. After those come the states between the parts.
        self._parts, self._states = [], 0
        for start, each in zip(starts, recurrences, strict=True):
            before = start * batch * s.dtype.size
            self._parts.append((each, before * s.input_size, before * y_size, self._states))
            self._states += aligned(each.sizes.reserve)
        self._state_bytes = aligned(passes * batch * s.hidden_size * s.dtype.size)
        between = 2 * (len(starts) - 1) * self._state_bytes
        self.reserve_bytes = self._states + between if call.training else 0
        self.workspace_bytes = aligned(max([each.sizes.workspace for each in recurrences]))
        self._own_bytes = self.workspace_bytes + between
        self._stagings: dict[object, _Staging] = {}  # by the pass and its awkward arrays

    def scratch_bytes(self, arrays: Arrays, replays: bool) -> int:
        keeps = isinstance(arrays, BackwardArrays) and arrays.keeps_reserve
        staged = sum([size for _, size in self._awkward(arrays)])
        return self._own_bytes + staged + keeps * self.reserve_bytes

    def forward(self, context: Context, a: ForwardArrays) -> None:
        (x, hx, cx, y, hy, cy), finish = self._staged(context, a)
        spare = context.scratch + self.workspace_bytes
        between = self._between(a.reserve + self._states if self._is_training else spare)
        for (each, in_x, in_y, in_reserve), ((h, c), (next_h, next_c)) in zip(
            self._parts, pairwise([(hx, cx), *between, (hy, cy)]), strict=True
        ):
            spaces = (a.weights, context.scratch, a.reserve + in_reserve)
            arrays = (x + in_x, y + in_y, h, next_h, c, next_c, *spaces)
            launch(partial(each.forward, arrays), context.handle, context.stream)
        finish()

    def backward(self, context: Context, a: BackwardArrays) -> None:
        (x, hx, cx, y, dy, dhy, dcy, dx, dhx, dcx), finish = self._staged(context, a)
        reserve = a.reserve
        if a.keeps_reserve:  # cuDNN overwrites it
            reserve = context.scratch + self.scratch_bytes(a, False) - self.reserve_bytes
            target, source = (Side(slot, self._settings.dtype) for slot in (_COPY, _KEPT))
            arrays = {_KEPT: Array(a.reserve), _COPY: Array(reserve)}
            self._frame(context, arrays).run(Moves([flat(target, source, self.reserve_bytes)]))
        if a.dweights and not a.adds:
            size = weight_count(self._settings) * self._settings.dtype.size
            libcuda.memset(a.dweights, 0, size, context.stream)
        states = [(hx, cx), *self._between(reserve + self._states)]
        between = self._between(context.scratch + self.workspace_bytes)
        parts = zip(self._parts, states, pairwise([(dhx, dcx), *between, (dhy, dcy)]), strict=True)
        for (each, in_x, in_y, in_reserve), (h, c), (before, after) in reversed(list(parts)):
            addresses = (
                *(x + in_x, dx + in_x, y + in_y, dy + in_y),
                *(h, after[0], before[0], c, after[1], before[1]),
                *(a.weights, a.dweights, context.scratch, reserve + in_reserve),
            )
            launch(partial(each.backward, addresses), context.handle, context.stream)
        finish()

    def _between(self, address: int) -> list[tuple[int, int]]:
        """Room for h and c at each boundary between parts."""
        size, has_c = self._state_bytes, self._settings.cell == "lstm"
        places = range(address, address + 2 * size * (len(self._parts) - 1), 2 * size)
        return [(h, (h + size) * has_c) for h in places]

    def _awkward(self, arrays: Arrays) -> list[tuple[int, int]]:
        """The place and size of each array that cuDNN cannot take as it is."""
        found, size = [], self._settings.dtype.size
        for place, (steps, rows, features) in enumerate(self._shapes[type(arrays)]):
            address, step, row, feature, _ = arrays[place]  # type: ignore[misc]
            if address:
                is_awkward = (
                    address % FULL_ALIGNMENT
                    or (feature != size and features > 1)
                    or (row != features * size and rows > 1)
                    or (step != rows * features * size and steps > 1)
                )
            else:  # cuDNN takes a null pointer for zeros, except as dy
                is_awkward = place == _DY and isinstance(arrays, BackwardArrays)
            if is_awkward:
                found.append((place, aligned(steps * rows * features * size)))
        return found

    def _staged(self, context: Context, arrays: Arrays) -> tuple[list[int], Callable[[], None]]:
        """The addresses for cuDNN, and a function that brings the outputs back from there."""
        given: dict[int, Array] = dict(enumerate(arrays[: len(self._shapes[type(arrays)])]))  # type: ignore[arg-type]
        addresses = [each.address for each in given.values()]
        if not (awkward := self._awkward(arrays)):
            return addresses, lambda: None
        if (staging := self._stagings.get(key := (type(arrays), *awkward))) is None:
            staging = self._stagings[key] = self._staging(type(arrays), awkward)
        for place, offset in staging.offsets.items():
            addresses[place] = context.scratch + offset
        frame = self._frame(context, given | {_COPY: Array(context.scratch)})
        frame.run(staging.before)
        return addresses, partial(frame.run, staging.after)

    def _staging(self, kind: type[Arrays], awkward: list[tuple[int, int]]) -> _Staging:
        dtype, offset = self._settings.dtype, self._own_bytes
        offsets, before, after = {}, [], []
        for place, size in awkward:
            _, rows, features = shape = self._shapes[kind][place]
            strides = (rows * features * dtype.size, features * dtype.size)
            own = Side(place, dtype, Indexing.ARRAY)
            copy = Side(_COPY, dtype, Indexing.BUFFER, offset, *strides)
            if place < _INPUTS[kind]:
                before.append(Move(copy, own, shape))
            else:
                after.append(Move(own, copy, shape))
            offsets[place], offset = offset, offset + size
        return _Staging(offsets, Moves(before), Moves(after))

    def _frame(self, context: Context, arrays: dict[int, Array]) -> Frame:
        return Frame(kernels_for(self._device), context.stream, arrays, Rows(0, 0))


def _parts(
    variant: Variant, call: Call, handle: cudnn.Handle
) -> tuple[list[int], list[Recurrence]]:
    """Where consecutive calls start, and those calls.

    For each step, the static and dynamic algorithms need five times the standard one's workspace.
    In parts they need about the same, at the price of a few launches.
    """
    s, steps = variant.settings, call.steps

    def made(length: int, algorithm: str = variant.algorithm) -> Recurrence:
        described = (
            variant if algorithm == variant.algorithm else variant._replace(algorithm=algorithm)
        )
        return Recurrence(described, [length] * call.batch, call.training, handle)

    length = steps
    if variant.algorithm in (STATIC, DYNAMIC) and not s.bidirectional and steps > _STEP_MULTIPLE:
        made = cache(made)
        # The results count towards the memory that any algorithm needs.
        results = steps * call.batch * (s.state_size + s.input_size * call.training)
        results += weight_count(s) * call.training
        standard = made(steps, STANDARD).sizes
        allowance = _ALLOWANCES[call.saves_memory] * (sum(standard) + results * s.dtype.size)
        for count in range(2, _MOST_PARTS + 1):
            if made(length).sizes.workspace <= standard.workspace + allowance:
                break
            length = min(steps, -(-steps // (count * _STEP_MULTIPLE)) * _STEP_MULTIPLE)
    gate_units = s.directions * s.gates * s.hidden_size
    if variant.algorithm != STANDARD and not trust.takes_persistent(length, call.batch, gate_units):
        raise unsupported(f'{variant.algorithm} cannot run so many gates; use "auto" or "standard"')
    starts = list(range(0, steps, length))
    return starts, [made(min(length, steps - start)) for start in starts]
