"""Memory pools over a made-up address space."""

import bisect
import weakref
from collections import defaultdict

from .streams import Clock

_GRANULE = 512


class Block:
    """One allocation. It is still there to be looked at after it is freed."""

    def __init__(self, address, size, stream, pool):
        self.address, self.size, self.stream = address, size, stream
        self.pool = weakref.ref(pool)
        self.freed = False
        self.uses = Clock()
        self.uploaded = {}  # bytes, by address
        self.written = {}  # by (start, stop): the type, and whether a wrong engine had a hand in it

    def __repr__(self):
        return f"<{'freed ' * self.freed}block of {self.size} bytes at {self.address:#x}>"

    def overlapping(self, start, stop):
        return [span for span in self.written if span[0] < stop and start < span[1]]


class AddressSpace:
    def __init__(self):
        self.limit = None  # the most bytes that may be in use
        self.used = 0
        self.allocated = []  # every block, in order
        self.freed = []
        self._starts, self._blocks, self._end = [], {}, 0x2000_0000_0000

    def block_at(self, address):
        """The latest that has held this address, or None."""
        index = bisect.bisect_right(self._starts, address)
        block = self._blocks[self._starts[index - 1]] if index else None
        return block if block and address < block.address + block.size else None

    def reserve(self, size):
        """With a gap after it, so that an overrun is in no block."""
        self._starts.append(address := self._end)
        self._end += size + _GRANULE
        return address

    def add(self, block):
        self._blocks[block.address] = block
        self.allocated.append(block)
        self.used += block.size


class Pool:
    """As in CuPy and PyTorch, a freed block is at once reused for work on its own stream."""

    def __init__(self, gpu):
        self.gpu = gpu
        self._free = defaultdict(list)

    def allocate(self, size, stream):
        memory = self.gpu.memory
        if memory.limit is not None and size and memory.used + size > memory.limit:
            raise MemoryError(f"Out of memory allocating {size:,} bytes")
        if not size:
            return Allocation(self, None)
        free = self._free[stream, _rounded(size)]
        address = free.pop() if free else memory.reserve(_rounded(size))
        memory.add(block := Block(address, size, stream, self))
        return Allocation(self, block)

    def free(self, block):
        gpu, known = self.gpu, Clock(block.stream.clock)
        known.merge(gpu.finished)
        # A graph's own pool hands nothing out again.
        if gpu.stalled and self is gpu.pool and not known.covers(block.uses):
            gpu.fault(f"{block} was freed while another stream may still use it")
        block.freed = True
        gpu.memory.used -= block.size
        gpu.memory.freed.append(block)
        self._free[block.stream, _rounded(block.size)].append(block.address)


class Allocation:
    """Frees its block when it goes."""

    def __init__(self, pool, block):
        self.pool, self.block = pool, block
        self.address = block.address if block else 0

    def __del__(self):
        if self.block:
            self.pool.free(self.block)


def _rounded(size):
    return -(-size // _GRANULE) * _GRANULE
