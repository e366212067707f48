"""The buffers in which one direction of some layers runs a chunk, and the moves to and from them.

A stage depends on nothing of a call but a chunk's size. So one CUDA graph serves every chunk of
that size: along a sequence, in calls of any length, and in layers with other weights.
"""

from __future__ import annotations

from dataclasses import replace
from enum import IntEnum
from itertools import accumulate

from cudnn_bindings import v9 as cudnn

from ..._core.cache import Cache
from ..._core.dtypes import BFLOAT16, FLOAT32, DType
from ..._lowering import trust
from ..._runtime.graph_cache import Calls
from .call import aligned
from .descriptors import Recurrence, Variant
from .moves import CHUNK_SLOT, ZEROS, Action, Condition, Indexing, Move, Moves, Side, flat
from .settings import STANDARD
from .weights import weight_count

SAVED = CHUNK_SLOT  # the chunk's part of the reserve
# H and C carry the states from chunk to chunk: they are hy and cy, or backward dhx and dcx.
Slot = IntEnum("Slot", "BUFFERS X Y DX DY H C WEIGHTS DWEIGHTS TOTAL", start=1)

_FEATURE_MULTIPLE = 8  # for tensor cores


class Layers:
    """One direction of a single layer, or a whole stack that runs forward only.

    Padding follows each row's steps, since the moves reverse a row for the backward direction.
    What a cell computes there is never read, and has a gradient of zero. But an LSTM must carry its
    cell state to the chunk's end, and a ReLU's state must stay finite. If `is_padded`, these get
    more features, which are 1 in the padding and 0 elsewhere, and whose weights saturate the gates.
    """

    def __init__(self, variant: Variant, is_padded: bool) -> None:
        """The settings are these layers', in the user's dtype. Dropout applies to their input."""
        self.given = s = variant.settings
        self.is_padded = is_padded
        has_flags = is_padded and s.cell in ("lstm", "relu")
        self.flags = _FEATURE_MULTIPLE - s.input_size % _FEATURE_MULTIPLE if has_flags else 0
        self.dtype = trust.recurrent_dtype(s.dtype)
        self.settings = replace(
            s,
            input_size=s.input_size + self.flags,
            input_mode="linear",
            # The persistent algorithms insist on both biases, so they get zeros for a missing one.
            bias=s.bias if variant.algorithm == STANDARD else True,
            dropout=0.0,
            dtype=self.dtype,
        )
        # TF32 holds a bfloat16.
        tf32 = variant.tf32 or self.dtype is not s.dtype
        self.variant = variant._replace(settings=self.settings, tf32=tf32)
        self.weight_count = weight_count(self.settings)
        self.weight_bytes = aligned(self.weight_count * self.dtype.size)
        self._stages: Cache[Stage] = Cache(256)

        # The weights lie first in the buffers, and in training their gradient follows.
        dweights = Side(Slot.BUFFERS, self.dtype, offset=self.weight_bytes)
        total, shape = Side(Slot.TOTAL, FLOAT32), (1, 1, self.weight_count)
        self.clearing_dweights = Move(dweights, ZEROS, (1, 1, self.weight_bytes // self.dtype.size))
        self.clear_dweights = Moves([self.clearing_dweights])
        self.start_total = Moves([Move(total, dweights, shape)])
        self.add_to_total = Moves([Move(total, dweights, shape, action=Action.ADD)])

    def stage(self, steps: int, rows: int, training: bool, handle: cudnn.Handle) -> Stage:
        key = (steps, rows, training)
        return self._stages.get(key) or self._stages.add(key, Stage(self, *key, handle)).value


layers_for: Cache[Layers] = Cache(128, clearable=True)


class Stage:
    def __init__(
        self, layers: Layers, steps: int, rows: int, training: bool, handle: cudnn.Handle
    ) -> None:
        self._layers, self.steps, self._rows = layers, steps, rows
        self._recurrence = Recurrence(layers.variant, [steps] * rows, training, handle)
        s, (workspace, reserve) = layers.settings, self._recurrence.sizes
        x, y = (steps, rows, s.input_size), (steps, rows, s.state_size)
        h = (s.num_layers, rows, s.state_size)
        c = (s.num_layers, rows, s.hidden_size * (s.cell == "lstm"))
        # What the backward call needs lies together, from hx to the reserve, or to cy if clipped.
        self._shapes = {"hx": h, "cx": c, "cy": c, "hy": h, "x": x, "y": y}
        if training:
            self._shapes |= {"dx": x, "dy": y, "dhx": h, "dcx": c, "dhy": h, "dcy": c}
        sizes = {
            name: aligned(a * b * n * layers.dtype.size) for name, (a, b, n) in self._shapes.items()
        }
        sizes = {"hx": 0, "cx": 0, "reserve": aligned(reserve)} | sizes
        sizes["workspace"] = self.workspace_bytes = aligned(workspace)
        *starts, self.buffer_bytes = accumulate(
            sizes.values(), initial=layers.weight_bytes * (1 + training)
        )
        self._starts = dict(zip(sizes, starts, strict=True))
        saved = self._starts["hy" if s.cell_clip else "cy"] - self._starts["hx"]
        self.saved_bytes = saved * training

        self.before, self.after = Moves(self._before()), Moves(self._after())
        if training:
            self.before_backward = Moves(self._before_backward())
            self.after_backward = Moves(self._after_backward())

    def forward(self, buffers: int, handle: int, stream: int) -> Calls:
        arrays = self._addresses(buffers, "x y hx hy cx cy")
        spaces = self._addresses(buffers, "workspace reserve")
        return self._recurrence.forward([*arrays, buffers, *spaces], handle, stream)

    def backward(self, buffers: int, with_weights: bool, handle: int, stream: int) -> Calls:
        arrays = self._addresses(buffers, "x dx y dy hx dhy dhx cx dcy dcx")
        weights = [buffers, (buffers + self._layers.weight_bytes) * with_weights]
        spaces = self._addresses(buffers, "workspace reserve")
        return self._recurrence.backward([*arrays, *weights, *spaces], handle, stream)

    def _addresses(self, buffers: int, names: str) -> list[int]:
        """0 for the states that this cell lacks."""
        shapes, starts = self._shapes, self._starts
        return [(buffers + starts[n]) * all(shapes.get(n, ())) for n in names.split()]

    def _before(self) -> list[Move]:
        return [
            *self._x(),
            self._taking("hx", Slot.H, Condition.STARTED),
            self._taking("cx", Slot.C, Condition.STARTED),
        ]

    def _after(self) -> list[Move]:
        cy = self._giving("cy", Slot.C, Condition.STARTED)
        if clip := self._clip():  # cuDNN hands cy out before clipping it
            cy = cy._replace(action=Action.CLAMP, low=clip[0], high=clip[1])
        moves = [
            self._giving("y", Slot.Y, Condition.WITHIN),
            self._giving("hy", Slot.H, Condition.THROUGH),
            cy,
            flat(Side(SAVED, FLOAT32), self._buffer("hx"), self.saved_bytes),
        ]
        if self._layers.is_padded:  # a sequence that ends inside the chunk has its last state in y
            moves.append(Move(self._last(), self._buffer("y"), self._shapes["y"], Condition.LAST))
        return moves

    def _before_backward(self) -> list[Move]:
        dy = self._taking("dy", Slot.DY, Condition.WITHIN)
        dcy = self._taking("dcy", Slot.C, Condition.STARTED)
        if clip := self._clip():
            offset = self._starts["cy"] - self._starts["hx"]
            cy = self._buffer("cy")._replace(slot=SAVED, offset=offset)
            dcy = dcy._replace(action=Action.UNCLAMPED, other=cy, low=clip[0], high=clip[1])
        return [
            # The NaN of a length out of range reaches the weights' gradient through x.
            *(each._replace(shows_bad_lengths=True) for each in self._x()),
            self._taking("y", Slot.Y, Condition.WITHIN),
            dy._replace(action=Action.ADD_AT_LAST, other=self._last()),
            self._taking("dhy", Slot.H, Condition.THROUGH),
            dcy,
            flat(self._buffer("hx"), Side(SAVED, FLOAT32), self.saved_bytes),
        ]

    def _after_backward(self) -> list[Move]:
        return [
            self._of_input(self._giving("dx", Slot.DX, Condition.WITHIN)),
            self._giving("dhx", Slot.H, Condition.STARTED),
            self._giving("dcx", Slot.C, Condition.STARTED),
        ]

    def _x(self) -> list[Move]:
        layers, x = self._layers, self._buffer("x")
        flags = x._replace(offset=x.offset + layers.given.input_size * layers.dtype.size)
        return [
            self._of_input(self._taking("x", Slot.X, Condition.WITHIN)),
            Move(flags, ZEROS, (self.steps, self._rows, layers.flags), Condition.WITHIN, 1.0),
        ]

    def _of_input(self, move: Move) -> Move:
        """The same move without the flags, and with dropout."""
        s = self._layers.given
        move = move._replace(shape=(self.steps, self._rows, s.input_size))
        if not s.dropout:
            return move
        scale = 1 / (1 - s.dropout) if s.dropout < 1 else 0.0
        return move._replace(action=Action.DROP, low=s.dropout, high=scale)

    def _taking(self, name: str, slot: int, condition: int) -> Move:
        return Move(self._buffer(name), self._array(slot), self._shapes[name], condition, 0.0)

    def _giving(self, name: str, slot: int, condition: int) -> Move:
        return Move(self._array(slot), self._buffer(name), self._shapes[name], condition)

    def _buffer(self, name: str) -> Side:
        (_, rows, features), dtype = self._shapes[name], self._layers.dtype
        strides = (rows * features * dtype.size, features * dtype.size)
        return Side(Slot.BUFFERS, dtype, Indexing.BUFFER, self._starts[name], *strides)

    def _array(self, slot: int) -> Side:
        indexing = Indexing.ARRAY if slot in (Slot.H, Slot.C) else Indexing.SEQUENCE
        return Side(slot, self._layers.given.dtype, indexing)

    def _last(self) -> Side:
        return Side(Slot.H, self._layers.given.dtype, Indexing.ROWS)

    def _clip(self) -> list[float]:
        """The bounds, rounded as a clipped state is."""
        return [
            _rounded(each, self._layers.given.dtype) for each in self._layers.given.cell_clip or ()
        ]


def _rounded(value: float, dtype: DType) -> float:
    import numpy as np

    with np.errstate(over="ignore"):
        if dtype is not BFLOAT16:
            return float(dtype.numpy().type(value))
        bits = int(np.float32(value).view(np.uint32))
    return float(np.uint32((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32))
