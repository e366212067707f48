"""The memory that the operations allocate: it starts as NaN, between margins that must stay so."""

from collections import deque

import torch

from cudnn_gen._adapters import libcuda, pytorch

_MARGIN = 512  # bytes, which keeps the allocator's alignment
_POISON = 255  # NaN in every float type
# A call's results and workspace are its last allocations. All of a tuner's could fill the GPU.
_margins = deque(maxlen=8)


def poison():
    """Else a result that is never written could hold the right values from the run before."""
    empty = pytorch._empty

    def poisoned(shape, strides, dtype):
        reach = 1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
        size = reach * dtype.itemsize if all(shape) else 0
        buffer = empty((size + 2 * _MARGIN,), (1,), torch.uint8).fill_(_POISON)
        if not torch.cuda.is_current_stream_capturing():  # else the fill has not run
            _margins.append(buffer.as_strided((2, _MARGIN), (size + _MARGIN, 1)))
        return buffer.view(dtype).as_strided(shape, strides, _MARGIN // dtype.itemsize)

    pytorch._empty = poisoned
    allocate = pytorch.PyTorch.allocate

    def poisoned_for_graphs(runtime, device, stream, size):
        memory = allocate(runtime, device, stream, size)
        libcuda.memset(memory.address, _POISON, size, stream.address)
        return memory

    pytorch.PyTorch.allocate = poisoned_for_graphs


def stray_writes():
    """How many bytes have changed around what was allocated since the last call, or else None."""
    if not _margins:
        return None
    changed = (torch.cat(list(_margins)) != _POISON).sum()
    _margins.clear()
    return changed
