"""Launches the kernels of moves.cu, which explains the records and their constants."""

from __future__ import annotations

import itertools
import struct
import threading
from collections.abc import Mapping, Sequence
from enum import IntEnum
from importlib import resources
from typing import Any, NamedTuple

from cudnn_bindings import v9 as cudnn

from ..._adapters import libcuda
from ..._adapters.libcuda import address_of
from ..._core.dtypes import FLOAT32, FLOATS, DType
from ..._lowering.kernels import load

Indexing = IntEnum("Indexing", "BUFFER ARRAY ROWS SEQUENCE", start=0)
Condition = IntEnum("Condition", "ALWAYS NEVER WITHIN STARTED THROUGH LAST", start=0)
Action = IntEnum("Action", "COPY ADD DROP CLAMP UNCLAMPED ADD_AT_LAST", start=0)

SLOTS, _MAX_MOVES, _MAX_INTS = 13, 8, 960
CHUNK_SLOT, NULL_SLOT = 0, SLOTS - 1  # the first one's address changes with the chunk
MOVE = struct.Struct("qqqhhi" * 3 + "dddIIIbbbb")
FRAME = struct.Struct("ii" + "Qqqqq" * SLOTS + "QQQQiiii")
_CHUNK = struct.Struct("iiQ")
_THREADS, _MAX_BLOCKS, _GROUP_BYTES = 256, 512, 16


class Array(NamedTuple):
    """Strides are in bytes."""

    address: int
    step: int = 0
    row: int = 0
    feature: int = 0
    is_packed: bool = False

    def shifted(self, offset: int) -> Array:
        return Array(self.address + offset, *self[1:]) if self.address else self


ABSENT = Array(0)


class Side(NamedTuple):
    slot: int
    dtype: DType
    indexing: int = Indexing.BUFFER
    offset: int = 0
    step: int = 0
    row: int = 0


ZEROS = Side(NULL_SLOT, FLOAT32)


class Move(NamedTuple):
    target: Side
    source: Side
    shape: tuple[int, int, int]  # steps, rows, features
    condition: int = Condition.ALWAYS
    filler: float | None = None  # where the condition fails; None leaves the target as it is
    action: int = Action.COPY
    other: Side = ZEROS
    low: float = 0.0
    high: float = 0.0
    shows_bad_lengths: bool = False

    def packed(self) -> bytes:
        sides = [
            field
            for s in (self.target, self.source, self.other)
            for field in (s.offset, s.step, s.row, s.slot, s.indexing, FLOATS.index(s.dtype))
        ]
        flags = (self.condition, self.action, self.filler is not None, self.shows_bad_lengths)
        return MOVE.pack(*sides, self.filler or 0, self.low, self.high, *self.shape, *flags)

    @property
    def blocks(self) -> int:
        steps, rows, features = self.shape
        groups = steps * rows * -(-features * self.target.dtype.size // _GROUP_BYTES)
        return min(-(-groups // _THREADS), _MAX_BLOCKS)


def flat(target: Side, source: Side, size: int) -> Move:
    """Copies bytes, in multiples of 256, between aligned buffers."""
    target, source = (each._replace(dtype=FLOAT32, row=256) for each in (target, source))
    return Move(target, source, (1, size // 256, 64))


class Moves:
    """Moves of which none reads or writes what another writes, ready to be launched."""

    def __init__(self, moves: Sequence[Move]) -> None:
        moves = [each for each in moves if all(each.shape)]
        self.launches = []
        for first in range(0, len(moves), _MAX_MOVES):
            group = moves[first : first + _MAX_MOVES]
            packed = b"".join([each.packed() for each in group])
            record = cudnn.ffi.new("char[]", packed.ljust(_MAX_MOVES * MOVE.size, b"\0"))
            self.launches.append((record, max([each.blocks for each in group]), len(group)))


class Rows(NamedTuple):
    """What a call's moves know of its batch. The last four are addresses, or 0."""

    batch: int
    length: int
    lengths: int = 0
    order: int = 0
    offsets: int = 0
    seed: int = 0


class Frame:
    """The arrays that moves run on, by slot, and their stream."""

    def __init__(
        self,
        kernels: Kernels,
        stream: int,
        arrays: Mapping[Any, Array],
        rows: Rows,
        layer: int = 0,
        is_reversed: bool = False,
    ) -> None:
        self.stream, self._kernel = stream, kernels.run_moves
        fields: list[int] = [0] * (5 * SLOTS)
        for slot, array in arrays.items():
            fields[5 * slot : 5 * slot + 5] = array
        self._bytes = bytearray(
            FRAME.pack(0, rows.length, *fields, *rows[2:], *rows[:2], is_reversed, layer)
        )
        self._record = cudnn.ffi.from_buffer(self._bytes)
        self._parameters = cudnn.ffi.new("void *[2]", [self._record])
        self._address = address_of(self._parameters)

    def go_to(self, start: int, steps: int, address: int) -> None:
        _CHUNK.pack_into(self._bytes, 0, start, steps, address)

    def run(self, moves: Moves) -> None:
        for self._parameters[1], blocks, count in moves.launches:
            libcuda.launch_kernel(
                self._kernel, blocks, count, 1, _THREADS, 1, 1, 0, self.stream, self._address, 0
            )


class Kernels:
    """One device's. The driver compiles them in about 50 ms, and caches that on disk."""

    def __init__(self) -> None:
        text = resources.files(__package__).joinpath("moves.ptx").read_bytes()
        self.run_moves, self._write_ints, self._read_lengths, self._read_seed = load(text, _NAMES)
        self._counters = itertools.count()

    def write_ints(self, stream: int, target: int, ints: bytes) -> None:
        for start in range(0, len(ints), 4 * _MAX_INTS):
            part = ints[start : start + 4 * _MAX_INTS]
            last = part.ljust(4 * _MAX_INTS, b"\0")
            _launch(self._write_ints, _THREADS, stream, (target + start, len(part) // 4), last)

    def read_lengths(self, stream: int, target: int, given: Array, batch: int, steps: int) -> None:
        """`given.feature` is the size of an element."""
        arguments = (target, given.address, given.row, given.feature, batch, steps)
        _launch(self._read_lengths, _THREADS, stream, arguments)

    def read_seed(self, stream: int, target: int, given: int, value: int) -> None:
        """From the address `given`, or else the value."""
        counter = next(self._counters) if not given and libcuda.is_capturing(stream) else -1
        _launch(self._read_seed, 1, stream, (target, given, value, counter))


_NAMES = ("run_moves", "write_ints", "read_lengths", "read_seed")


def _launch(
    kernel: int, threads: int, stream: int, words: Sequence[int], last: bytes = b""
) -> None:
    """One block. Its parameters are 8 bytes each, and then may come a longer one."""
    values = struct.pack(f"{len(words)}Q", *[each % 2**64 for each in words]) + last
    record: Any = cudnn.ffi.new("char[]", values)
    parameters = cudnn.ffi.new("void *[]", [record + 8 * n for n in range(len(words) + 1)])
    libcuda.launch_kernel(kernel, 1, 1, 1, threads, 1, 1, 0, stream, address_of(parameters), 0)


loaded: dict[int, Kernels] = {}  # by device
_lock = threading.Lock()


def kernels_for(device: int) -> Kernels:
    """The device must be current."""
    if device not in loaded:
        with _lock:
            if device not in loaded:
                loaded[device] = Kernels()
    return loaded[device]
