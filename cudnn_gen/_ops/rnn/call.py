"""One call of a network, as its plans are told of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ..._adapters.base import Runtime
from ..._runtime.handles import ThreadHandle
from .lengths import Lengths
from .moves import Array
from .settings import ALGORITHMS, STANDARD

ALIGNMENT = 256  # of each part of the reserve and the scratch memory


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


class Call(NamedTuple):
    """With the settings and TF32, this is all that a plan depends on."""

    steps: int  # of x, or of its longest sequence if it is packed
    batch: int
    lengths: Lengths | None  # None if each has all the steps, or if they are on the GPU
    has_gpu_lengths: bool
    is_packed: bool  # and ragged, for else it is the same as a time-major array
    training: bool
    drops: bool
    saves_memory: bool = False  # even at a cost in time

    @classmethod
    def of(
        cls,
        shape: Sequence[int],
        batch_first: bool,
        lengths: Lengths | None,
        has_gpu_lengths: bool,
        training: bool,
        drops: bool,
        saves_memory: bool,
    ) -> Call:
        """`shape` is that of x, and fits the lengths."""
        if len(shape) == 2:
            assert lengths is not None
            steps, batch = lengths.longest, lengths.batch
        else:
            steps, batch = shape[batch_first], shape[not batch_first]
        ragged = lengths if lengths and lengths.shortest < steps else None
        is_packed = len(shape) == 2 and ragged is not None
        return cls(steps, batch, ragged, has_gpu_lengths, is_packed, training, drops, saves_memory)

    @property
    def is_ragged(self) -> bool:
        return self.lengths is not None or self.has_gpu_lengths

    def sequence(self, address: int, strides: Sequence[int], batch_first: bool) -> Array:
        """x, y or a gradient of either, from its strides in bytes."""
        if len(strides) == 2:
            return Array(address, self.batch * strides[0], strides[0], strides[1], self.is_packed)
        return Array(address, strides[batch_first], strides[not batch_first], strides[2])


class Schedule(NamedTuple):
    """A way to run a call."""

    algorithm: str
    is_chunked: bool

    @property
    def name(self) -> str:
        return f"{self.algorithm}, in chunks" if self.is_chunked else self.algorithm


SCHEDULES = {
    each.name: each for each in (Schedule(a, c) for a in ALGORITHMS for c in (False, True))
}
DIRECT, CHUNKED = Schedule(STANDARD, False), Schedule(STANDARD, True)


def schedule_of(route: str) -> Schedule:
    return SCHEDULES.get(route, CHUNKED)  # a batch of none takes no route


class ForwardArrays(NamedTuple):
    x: Array
    hx: Array
    cx: Array
    y: Array
    hy: Array
    cy: Array
    weights: int  # dense and aligned, like the reserve
    reserve: int
    lengths: Array
    seed: int  # its address, or 0 for `seed_value`
    seed_value: int


class BackwardArrays(NamedTuple):
    x: Array
    hx: Array
    cx: Array
    y: Array
    dy: Array
    dhy: Array
    dcy: Array
    dx: Array
    dhx: Array
    dcx: Array
    weights: int
    reserve: int
    dweights: int  # 0 if they are not wanted
    adds: bool  # to dweights
    keeps_reserve: bool


Arrays = ForwardArrays | BackwardArrays


class Context(NamedTuple):
    """Where a plan is launched."""

    handle: ThreadHandle
    stream: int
    scratch: int
    lender: Runtime | None  # of the memory for graphs
    replays_in_scratch: bool = False  # with neither, no graph is replayed


class Plan(Protocol):
    reserve_bytes: int
    workspace_bytes: int  # cuDNN's own, which is part of the scratch memory or of the buffers

    def scratch_bytes(self, arrays: Arrays, replays: bool) -> int:
        """It needs no more of an address than whether it is 0, and its alignment."""

    def forward(self, context: Context, a: ForwardArrays) -> None: ...

    def backward(self, context: Context, a: BackwardArrays) -> None: ...
