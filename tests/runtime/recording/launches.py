"""The record of one piece of work on a stream."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple


class Pointer(NamedTuple):
    """An address in device memory, with the bytes that the call may touch around it."""

    address: int
    start: int
    stop: int
    block: Any
    reads: bool
    writes: bool
    dtype: str | None = None

    def is_at(self, array):
        """An earlier array at the same address does not count."""
        return self.address == array.__cuda_array_interface__["data"][0] and not self.block.freed


@dataclass(eq=False)
class Launch:
    """`arguments` are by their names in C. A descriptor is a dict of what was set on it.

    A backend plan has its `graph`, a list of such dicts, and its arguments are named by `Plan`.
    """

    function: str
    arguments: dict
    stream: Any
    handle: Any = None
    engine: Any = None  # also an RNN's algorithm
    plan: Any = None
    status: str | None = None  # if it failed
    clock: Any = field(default=None, repr=False)
    is_replay: bool = False

    @property
    def device(self):
        return self.stream.device

    @property
    def graph(self):
        return self.plan and self.plan.graph

    @property
    def pointers(self):
        return [each for each in self.arguments.values() if isinstance(each, Pointer)]

    def reads(self, array):
        return any(each.reads and each.is_at(array) for each in self.pointers)

    def writes(self, array):
        return any(each.writes and each.is_at(array) for each in self.pointers)

    def precedes(self, other):
        """Whether streams, events or the host make sure that it ends before the other starts."""
        return self is not other and other.clock.covers(self.clock)

    def replayed_on(self, stream):
        return replace(self, stream=stream, is_replay=True)


def extent(dimensions, strides, itemsize):
    """The first byte and the one past the last, from the first element."""
    reaches = [(size - 1) * step * itemsize for size, step in zip(dimensions, strides, strict=True)]
    return sum(min(each, 0) for each in reaches), sum(max(each, 0) for each in reaches) + itemsize
