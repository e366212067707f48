"""What cuDNN's engines may be given. The builders copy or split all else until it fits.

That cuDNN accepts a problem does not mean that it computes it rightly, so these rules are narrower
than its own checks. Each names the fault that it keeps out. Widen one only if `make sweep` agrees.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import BackendNumericalNote as Note

from .._checks.conv import Axis, Role
from .._dtypes import BFLOAT16, FLOAT16, FLOAT32, DType
from .._layout import FULL_ALIGNMENT, Layout, Order, Shape, c_order
from .._operation import OVERWRITE, Blend
from .graph import EngineOption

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

# Kernels round the count up to whole blocks in 32 bits, and then fail, or leave outputs unwritten.
MAX_LAUNCH = 2**30
# Pooling and batch norm's inference put the batch or the channels on such an axis of CUDA's grid.
# The limit is 65,535, less what keeps each part aligned.
MAX_GRID = 65528
# Pooling gives an output up to one thread for each element of its window. Where the count of
# threads passes 32 bits, it leaves outputs unwritten.
MAX_POOLING_THREADS = 2**30


def pooling_tile(x: Shape, y: Shape, window: Shape) -> Shape:
    """The largest part of y, as N, C, spatial, that one call may pool."""
    work = max(math.prod(window), math.prod(x[2:]) // math.prod(y[2:]))  # for each output
    tile = (*(min(size, MAX_GRID) for size in y[:2]), *y[2:])
    return _halved(tile, c_order(len(y)), MAX_POOLING_THREADS // work)


def inference_tile(shape: Shape, order: Order) -> Shape:
    """The largest part of N, C, spatial that one call of batch norm's inference may take."""
    return _halved((min(shape[0], MAX_GRID), *shape[1:]), order, MAX_LAUNCH)


def _halved(shape: Shape, order: Order, most: int) -> Shape:
    tile = list(shape)
    for axis in order:
        while tile[axis] > 1 and math.prod(tile) > most:
            tile[axis] = -(-tile[axis] // 2)
    return tuple(tile)


# Types


def takes_fast_softmax(dtype: DType) -> bool:
    """It stores the exponentials in the data's type, so float16 overflows from 11.1."""
    return dtype is not FLOAT16


def bias_gradient_dtype(dtype: DType) -> DType:
    """cuDNN refuses bfloat16 only at the launch, which would cost a handle for each shape."""
    return FLOAT32 if dtype is BFLOAT16 else dtype


# Engines

_INACCURATE = frozenset([Note.REDUCED_PRECISION_REDUCTION, Note.WINOGRAD_TILE_13x13])
_FILTER_WINOGRAD = 17  # the filter gradient's engine for 13 x 13 tiles, which lacks that note


def takes_convolution(
    computed: Role, tensors: Mapping[Role, Layout], order: Order, blend: Blend, engine: EngineOption
) -> bool:
    """Whether an engine that the heuristics offer may run a convolution."""
    # Sums kept in 16 bits are off by 20% over a large batch, and those tiles by 0.2% in float32.
    if engine.notes & _INACCURATE:
        return False
    if computed == "w" and tensors["w"].shape[2:] == (5, 5) and engine.index == _FILTER_WINOGRAD:
        return False
    # Engines that compile take any layout for channels last if y has one pixel, and ignore alpha
    # and beta. Those of last resort also read memory that is not theirs, or fault.
    if engine.compiles and (engine.is_fallback or order[-1] != 1 or blend != OVERWRITE):
        return False
    return Note.TENSOR_CORE not in engine.notes or _takes_tensor_cores(tensors.values())


# Releases


def _takes_tensor_cores(operands: Iterable[Layout]) -> bool:
    """From 9.8 to 9.15, tensor cores get 3-D convolutions wrong past 2 GiB."""
    is_large = any(each.ndim == 5 and each.extent[1] >= 2**31 for each in operands)
    return not (is_large and 9_08_00 <= cudnn.get_version() < 9_16_00)


def recurrent_dtype(dtype: DType) -> DType:
    """The type that an RNN runs in. Before 9.13, cuDNN has none in bfloat16."""
    return FLOAT32 if dtype is BFLOAT16 and cudnn.get_version() < 9_13_00 else dtype
