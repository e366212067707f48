"""What cuDNN's engines may be given. The builders copy or split all else until it fits.

That cuDNN accepts a problem does not mean that it computes it rightly, so these rules are narrower
than its own checks. Each names the fault that it keeps out. Widen one only if `make sweep` agrees.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from cudnn_bindings import v9 as cudnn

from .._checks.conv import Axis
from .._dtypes import BFLOAT16, FLOAT32, DType
from .._layout import FULL_ALIGNMENT, Layout, Order, Shape

# Layouts and alignment


class Kernel(NamedTuple):
    takes_gaps: bool


DENSE = Kernel(takes_gaps=False)  # every graph's operand, and every output
STRIDED = Kernel(takes_gaps=True)  # the input of a few classic calls


def takes(kernel: Kernel, layout: Layout, order: Order) -> bool:
    """All operands of a call lie in one order, and start at a multiple of 16 bytes.

    Fused engines accept mixed orders, gaps and any alignment, and then read the wrong elements.
    Many classic calls ignore strides, and fault on a pointer short of 16 bytes. Only the call that
    copies takes any layout.
    """
    placed = layout.is_ordered(order) if kernel.takes_gaps else layout.is_dense(order)
    return placed and layout.alignment == FULL_ALIGNMENT


# Padding


def takes_padding(axes: Sequence[Axis]) -> bool:
    """Several engines for the filter's gradient accept unequal padding, and compute another sum."""
    return all(axis.after == axis.before for axis in axes)


# Sizes

# Kernels round the count up to whole blocks in 32 bits, and then fail to launch.
MAX_LAUNCH = 2**30
# Pooling and batch norm's inference put the batch or the channels on such an axis of CUDA's grid.
# The limit is 65,535, less what keeps each part aligned.
MAX_GRID = 65528
# Pooling gives an output up to one thread for each element of its window. Where the count of
# threads passes 32 bits, it leaves outputs unwritten.
MAX_POOLING_THREADS = 2**30


def pooling_tile(x: Shape, y: Shape, window: Shape) -> Shape:
    """The largest part of y, as N, C, spatial, that one call may pool."""
    tile = [min(size, MAX_GRID) for size in y[:2]] + list(y[2:])
    work = max(math.prod(window), math.prod(x[2:]) / math.prod(y[2:]))  # for each output
    for axis in range(len(tile)):
        while tile[axis] > 1 and math.prod(tile) * work > MAX_POOLING_THREADS:
            tile[axis] = -(-tile[axis] // 2)
    return tuple(tile)


# Releases


def takes_tensor_cores(operands: Sequence[Layout]) -> bool:
    """From 9.8 to 9.15, tensor cores get large 3-D convolutions wrong."""
    is_large = any(each.ndim == 5 and each.extent[1] >= 2**30 for each in operands)
    return not (is_large and 9_08_00 <= cudnn.get_version() < 9_16_00)


def recurrent_dtype(dtype: DType) -> DType:
    """The type that an RNN runs in. Before 9.13, cuDNN has none in bfloat16."""
    return FLOAT32 if dtype is BFLOAT16 and cudnn.get_version() < 9_13_00 else dtype
