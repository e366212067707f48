"""What cuDNN's engines may be given. The builders copy or split all else until it fits.

That cuDNN accepts a problem does not mean that it computes it rightly, so these rules are narrower
than its own checks. Each names the fault that it keeps out. Widen one only if `make sweep` agrees.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import BackendNumericalNote as Note

from .._core.axes import Axis, Role
from .._core.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT8, DType
from .._core.layout import FULL_ALIGNMENT, MAX_ELEMENTS, Layout, Order, Shape, c_order
from .._core.scalars import OVERWRITE, Blend
from .engines import EngineOption
from .tiling import halved

# Layouts and alignment


class Kernel(NamedTuple):
    takes_gaps: bool


DENSE = Kernel(takes_gaps=False)  # every graph's operand, and every output
STRIDED = Kernel(takes_gaps=True)  # the input of a few classic calls


def why_not_taken(kernel: Kernel, layout: Layout, order: Order) -> str | None:
    """All operands of a call lie in one order, and start at a multiple of 16 bytes.

    Fused engines accept mixed orders, gaps and any alignment, and then read the wrong elements.
    Many classic calls ignore strides, and fault on a pointer short of 16 bytes. Only copies take
    any layout.
    """
    if layout.is_ordered(order) if kernel.takes_gaps else layout.is_dense(order):
        is_aligned = layout.alignment == FULL_ALIGNMENT
        return None if is_aligned else f"it does not start at a multiple of {FULL_ALIGNMENT} bytes"
    if not layout.is_plain:
        return "it is flipped, broadcast or spread too far"
    if layout.is_ordered(order):
        return "it has gaps"
    return "its axes lie in another order than the kernel needs"


# Padding and strides


def takes_padding(computed: Role, axes: Sequence[Axis]) -> bool:
    """Engines for both gradients accept unequal padding, and compute another sum."""
    if computed == "y":
        return all(axis.after is not None for axis in axes)
    return all(axis.after == axis.before for axis in axes)


def takes_strides(computed: Role, axes: Sequence[Axis]) -> bool:
    """A data gradient with long strides must not have one that shares a factor with its dilation.

    Up to 9.17, merely asking for its engines can kill the process with SIGFPE, or it can hang.
    """
    return computed != "x" or _has_short_strides(axes) or all(axis.spacing == 1 for axis in axes)


def _has_short_strides(axes: Sequence[Axis]) -> bool:
    """From 9.18.1, cuDNN itself offers Hopper's engines for the data's gradient only for these."""
    return math.prod(axis.stride for axis in axes) <= 8


# Sizes

# Kernels round the count up to whole blocks in 32 bits, and then fail, or leave outputs unwritten.
MAX_LAUNCH = 2**30
# Pooling and batch norm's inference put the batch or the channels on such an axis of CUDA's grid.
# The limit is 65,535, less what keeps each part aligned.
MAX_GRID = 65528
MAX_ATOMIC_TERMS = 2**16  # a graph's sum grows by atomic additions, and so drifts on longer ones
MAX_POINTWISE_ROW = 65535  # the backend's pointwise engine fails to launch on longer ones
# The copy call fails to launch for some orders of a longer axis.
MAX_PERMUTED = 2**18
_MAX_TRANSPOSED = 2**21  # the longest at which its kernels for a plain transposition are tested
# Pooling gives an output up to one thread for each element of its window. Where the count of
# threads passes 32 bits, it leaves outputs unwritten.
MAX_POOLING_THREADS = 2**30


def pooling_tile(x: Shape, y: Shape, window: Shape) -> Shape:
    """The largest part of y, as N, C, spatial, that one call may pool."""
    work = max(math.prod(window), math.prod(x[2:]) // math.prod(y[2:]))  # for each output
    tile = (*(min(size, MAX_GRID) for size in y[:2]), *y[2:])
    return halved(tile, c_order(len(y)), MAX_POOLING_THREADS // work)


def inference_tile(shape: Shape, order: Order) -> Shape:
    """The largest part of N, C, spatial that one call of batch norm's inference may take."""
    return halved((min(shape[0], MAX_GRID), *shape[1:]), order, MAX_LAUNCH)


def sums_serially(dy: Layout) -> bool:
    """Whether the bias gradient's own kernel may do it. Its threads add one term after another."""
    return dy.shape[0] * -(-math.prod(dy.shape[2:]) // 256) < 2**14


# The persistent RNN algorithms


def takes_persistent(steps: int, batch: int, gate_units: int) -> bool:
    """The persistent RNN algorithms index a layer's gates with 32 bits, and fault past that."""
    return steps * batch * gate_units <= MAX_ELEMENTS


def infers_small(hidden_size: int, gates: int) -> bool:
    """The algorithm for small layers refuses wider ones."""
    return hidden_size <= (384 if gates == 1 else 192)


def trains_small(hidden_size: int, gates: int) -> bool:
    """The algorithm for small layers runs wider ones forward, and then fails backward."""
    return hidden_size <= (256 if gates == 1 else 128)


def overlaps_static(capability: tuple[int, int]) -> bool:
    """Whether two of the static algorithm's calls may run side by side.

    Its blocks wait for each other, so two kernels that each had a part of the GPU would hang. Only
    on Hopper are they known to be cooperative kernels, which start whole or not at all.
    """
    return capability == (9, 0)


class Recurrence(NamedTuple):
    """One call of an RNN. In float16, two algorithms accept some sizes that they get wrong."""

    gates: int
    dtype: DType
    hidden_size: int
    bidirectional: bool
    batch: int
    training: bool

    def suits_static(self) -> bool:
        """An LSTM's gradients are NaN in some runs, and right in others."""
        is_faulty_size = self.hidden_size % 16 == 8 and self.batch in (1, 3, 5, 7)
        return not (self.dtype is FLOAT16 and self.gates == 4 and self.training and is_faulty_size)

    def suits_small(self) -> bool:
        """On tensor cores, a gated cell's y or a plain one's gradients can be far off."""
        if self.dtype is not FLOAT16 or self.batch % 8 or self.hidden_size % 8:
            return True
        if self.gates > 1:
            return self.hidden_size <= 32 or self.hidden_size % 32 == 0
        return not (self.training and self.bidirectional and self.hidden_size % 32 == 0)


# Matrix products, on the axes batch, rows and columns

_GENERIC_PRODUCTS = 7  # the engine that takes any alignment


def takes_plain_product(right: Layout, *, is_exact: bool) -> bool:
    """The cuBLAS engine refuses a vector on the right, and uses TF32 with no note of that."""
    return not is_exact and 1 not in right.shape[1:]


def why_not_plain(engine: EngineOption) -> str | None:
    return "it would compile a kernel for a plain product" if engine.compiles else None


def why_not_fusing(engine: EngineOption) -> str | None:
    if not engine.compiles:
        return "cuBLAS would use TF32, or another form of GELU"
    return "cuBLAS stands in for the generic engine" if engine.index == _GENERIC_PRODUCTS else None


def broadcast_operand(lengths: Shape, whole: Shape, *, multiplies: bool) -> Shape:
    """The lengths that an operand of a graph on three axes must be expanded to.

    Of a column, engines read one for each matrix. With no product, they do so of a row too.
    """
    if max(lengths) == 1:
        return lengths
    if lengths[2] == 1:
        return *whole[:2], 1
    return (whole[0], *lengths[1:]) if lengths[1] == 1 and not multiplies else lengths


def why_not_fused(left: Layout, right: Layout) -> str | None:
    """Of two dense factors."""
    lengths = (*right.shape[1:], *left.shape[1:2] * (left.strides[2] > left.strides[1]))
    if any(each * left.dtype.size % FULL_ALIGNMENT for each in lengths):
        return f"compiled products need rows that are multiples of {FULL_ALIGNMENT} bytes"
    if left.shape[2] > _MAX_UNSPLIT_TERMS:
        return "a compiled product would add up too many terms in a row on tensor cores"
    return None


# Norms

_GENERIC_NORMS = (0, 1)  # the engines that take any size: for instance norm, and for the others


def why_not_norm_gradient(engine: EngineOption) -> str | None:
    """Instance norm's is wrong in some runs, and layer norm's on millions of rows in cuDNN 9.14."""
    is_generic = engine.index in _GENERIC_NORMS
    return "its gradients of the scale and bias can be wrong" if is_generic else None


# Flash attention

ATTENTION_OVERREAD = 512  # no engine's tiles reach so many steps past a sample's length
_ELEMENTWISE_LOADING = 1  # the forward engine that reads no step past a length


def why_not_attended(layout: Layout) -> str | None:
    """The engines move 16 bytes at a time, do not check that they may, and read other elements."""
    if not layout.is_plain:
        return "it is flipped, broadcast or spread too far"
    if layout.strides[3] != layout.dtype.size:
        return "its last axis is not dense"
    strides = (s for n, s in zip(layout.shape[:3], layout.strides, strict=False) if n > 1)
    if any(each % FULL_ALIGNMENT for each in (layout.alignment, *strides)):
        return f"its steps do not all start at a multiple of {FULL_ALIGNMENT} bytes"
    return None


class Attention(NamedTuple):
    """As an engine is given it. The rules on releases are those of NVIDIA's own front end."""

    capability: tuple[int, int]
    dtype: DType
    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    size: int
    value_size: int
    is_causal: bool
    is_bottom_right: bool
    has_window: bool
    has_bias: bool
    dropout: float
    scale: float

    def why_refused(self, *, differentiates: bool) -> str | None:
        release, is_hopper = cudnn.get_version(), self.capability[0] == 9
        if self.dtype.size > 2:  # the engine for float32 can give NaN where a query sees few keys
            return "flash attention is trusted only in 16 bits"
        if self.capability[0] < 8:
            return "flash attention needs compute capability 8.0"
        if release in (9_10_00, 9_10_01):
            return "flash attention is faulty in cuDNN 9.10.0 and 9.10.1"
        largest = 256 if is_hopper or (release >= 9_10_00 and not differentiates) else 128
        if max(self.size, self.value_size) > largest:
            return f"flash attention takes heads of up to {largest} elements here"
        if 9_11_00 <= release < 9_13_00 and self.value_size <= 128 < self.size < 192:
            return "cuDNN 9.11 and 9.12 get such unequal head sizes wrong"
        if self.keys == 1:
            return "flash attention misreads the bias of a single key, and gains nothing on one"
        if differentiates and max(self.batch, self.heads) > MAX_GRID:
            return f"flash attention's gradient fails to launch past {MAX_GRID:,} samples or heads"
        if self.scale <= 0:  # the engines mask the scores, and find their maximum, before scaling
            return "flash attention needs a positive scale"
        if self.dropout == 1:
            return "flash attention cannot drop every weight"
        may_see_no_key = self.has_bias or self.has_window or self.is_bottom_right
        if release < 9_10_00 and (may_see_no_key or (self.is_causal and self.queries == 1)):
            return "before cuDNN 9.10, these masks are faulty, or let a query see hidden keys"
        is_tested = is_hopper and release >= 9_14_00
        if self.is_bottom_right and (self.has_bias or self.dropout) and not is_tested:
            return "a bottom-right mask goes with a bias or dropout only on Hopper, from cuDNN 9.14"
        if self.is_causal and self.queries == 1 and self.heads != self.kv_heads and not is_tested:
            return "NVIDIA lists a causal mask on one query with shared heads as a known issue"
        return None

    def needs_lengths(self, is_backward: bool) -> bool:
        """Up to 9.15.0, the backward engines read past a last tile of keys that is not full."""
        if is_backward and self.keys % 128 and cudnn.get_version() <= 9_15_00:
            return True
        return self.is_bottom_right or (self.has_window and self.queries > self.keys)

    @property
    def decodes_in_place(self) -> bool:
        """Whether an engine is known that may be given a cache with NaN past its lengths."""
        return self.queries == 1 and self.capability[0] == 9 and cudnn.get_version() >= 9_14_00


def why_overreads(engine: EngineOption) -> str | None:
    return None if engine.index == _ELEMENTWISE_LOADING else "it reads past the cache's lengths"


# Copies, between coalesced layouts


def takes_copy(target: Layout, source: Layout) -> bool:
    """Whether one call can do it, given that the spans and the number of axes fit."""
    if target.size > MAX_LAUNCH:
        return False
    if target.order == source.order or max(target.shape) <= MAX_PERMUTED:
        return True
    return copies_by_adding(target, source) or _is_transposition(target, source)


def copies_by_adding(target: Layout, source: Layout) -> bool:
    """cuDNN's addition is up to 18 times as fast as its copy, unless that has a special kernel."""
    if target.dtype is not source.dtype or target.dtype is INT8 or target.ndim > 5:
        return False
    is_flat = target.is_dense(target.order) and source.is_dense(target.order)
    return source.is_plain and not is_flat and not _is_transposition(target, source)


def _is_transposition(target: Layout, source: Layout) -> bool:
    return (
        {target.order, source.order} in ({(0, 1), (1, 0)}, {(0, 1, 2), (0, 2, 1)})
        and all(each.is_dense(each.order) for each in (target, source))
        and target.dtype is source.dtype
        and max(target.shape) <= _MAX_TRANSPOSED
    )


# Types


def takes_fast_softmax(dtype: DType) -> bool:
    """It stores the exponentials in the data's type, so float16 overflows from 11.1."""
    return dtype is not FLOAT16


def takes_atomic_pooling(dtype: DType, window: Shape, stride: Shape) -> bool:
    """The quick gradient of max pooling adds up overlapping windows in the data's own type."""
    overlaps = math.prod(-(-length // step) for length, step in zip(window, stride, strict=True))
    return overlaps <= {BFLOAT16: 4, FLOAT16: 32}.get(dtype, overlaps)


def bias_gradient_dtype(dtype: DType) -> DType:
    """cuDNN refuses bfloat16 only at the launch, which would cost a handle for each shape."""
    return FLOAT32 if dtype is BFLOAT16 else dtype


# Engines

# Tensor cores truncate as they add, so an unsplit sum of this many terms can lose 0.2%.
_MAX_UNSPLIT_TERMS = 2**18
_MAX_PARTS_IN_16_BITS = 4  # of a split sum; with 90, it can be off by 5% in bfloat16
_HOPPER_GRADIENTS = (73, 76)  # Hopper's, for 16 bits and TF32; no note or knob tells them apart


def reads_early(engine: EngineOption, capability: tuple[int, int]) -> bool:
    """Whether it may read a pointwise function's operand before the previous kernel has written it.

    From Hopper on, a kernel can start while the one before it ends. The compiled ones wait for that
    before they read a product's factors, but not before they read a bias or a residual.
    """
    return capability[0] >= 9 and engine.compiles


class Convolution(NamedTuple):
    """As an engine is given it."""

    computed: Role
    tensors: Mapping[Role, Layout]
    axes: Sequence[Axis]
    order: Order
    blend: Blend
    activation: str | None = None  # the kind that is fused

    def why_distrusted(self, engine: EngineOption) -> str | None:
        if self._is_inaccurate(engine):
            return "it is inaccurate"
        has_tensor_cores = Note.TENSOR_CORE in engine.notes
        # The one other engine that fuses these gives NaN for the tanh of a large sum.
        if self.activation not in (None, "relu") and not (has_tensor_cores and engine.compiles):
            return "only compiled tensor-core engines are trusted with this activation"
        if not has_tensor_cores:
            return None
        # The engines that compile take channels first for last if y has one pixel, and ignore
        # alpha and beta. Those of last resort also read memory that is not theirs, or fault.
        is_usual = self.order[-1] == 1 and self.blend == OVERWRITE and not engine.is_fallback
        if not is_usual and engine.compiles:
            return "compiled engines are trusted only with channels last, and no alpha or beta"
        if engine.compiles and any(axis.stride > 8 for axis in self.axes):
            return "compiled engines compute another sum where a stride is above 8"
        if not _takes_tensor_cores(self):
            return "this release's tensor-core engines get such 3-D convolutions wrong"
        if self.computed == "x" and engine.index in _HOPPER_GRADIENTS:
            if any(axis.before > 16 for axis in self.axes):
                return "it computes another sum where the padding is above 16"
            if not _has_short_strides(self.axes):
                return "later releases withdrew it for such long strides"
        if self._overruns_groups():
            return "tensor-core engines read or write past the last of such groups"
        # The terms come first, since the knobs are slow to read.
        is_long = (terms := self._terms()) > _MAX_UNSPLIT_TERMS
        if is_long and (parts := _parts(engine)) and terms > parts * _MAX_UNSPLIT_TERMS:
            return "it would add up too many terms in a row on tensor cores"
        return None

    def _overruns_groups(self) -> bool:
        """Tensor-core engines take narrow groups several at a time, and can touch one too many.

        They do with an odd number of groups of 4 channels and 4 filters, and with other widths if
        the whole batch is one pixel.
        """
        x, w, y = self.tensors["x"], self.tensors["w"], self.tensors["y"]
        groups = x.shape[1] // w.shape[1]
        is_unpaired = groups % 2 == 1 and w.shape[1] == w.shape[0] // groups == 4
        return groups > 1 and (is_unpaired or x.size == x.shape[1] or y.size == y.shape[1])

    def _terms(self) -> int:
        """Of the sum for one element of the result, on average."""
        products = self.tensors["y"].size * math.prod(self.tensors["w"].shape[1:])
        return products // self.tensors[self.computed].size

    def _is_inaccurate(self, engine: EngineOption) -> bool:
        """Atomic sums in 16 bits are off by 20%, and Winograd's largest tiles by up to 0.4%."""
        # The filter gradient's engine 47 has the note in float16, but lacks it in bfloat16.
        is_unnoted = (self.computed, engine.index, self.tensors["w"].dtype) == ("w", 47, BFLOAT16)
        if (is_unnoted or Note.REDUCED_PRECISION_REDUCTION in engine.notes) and (
            Note.NONDETERMINISTIC in engine.notes or (_parts(engine) or 0) > _MAX_PARTS_IN_16_BITS
        ):
            return True
        if Note.WINOGRAD_TILE_13x13 in engine.notes:
            return True
        # Engines that use those tiles for a 5 x 5 window lack the note, but have this one knob.
        return self.tensors["w"].shape[2:] == (5, 5) and dict(engine.knobs).keys() == {"WORKSPACE"}


def _parts(engine: EngineOption) -> int | None:
    """How many parts it splits each sum into, or None if it chooses that for itself."""
    knobs = dict(engine.knobs)
    if parts := knobs.get("SPLIT_K") or knobs.get("SPLIT_K_SLC"):
        return max(parts, 1)
    # Splitting needs workspace. Where that is the only knob 0 forbids it, and else 1 does.
    forbidding = 0 if len(knobs) == 1 else 1
    return 1 if knobs.get("WORKSPACE", forbidding) == forbidding else None


# Releases


def _takes_tensor_cores(conv: Convolution) -> bool:
    """From 9.8 to 9.15, they fail on two kinds of 3-D convolution.

    Past 2 GiB they compute wrong values, and the data's gradient can fault if it has both a stride
    and a dilation.
    """
    if len(conv.axes) < 3 or not 9_08_00 <= cudnn.get_version() < 9_16_00:
        return True
    has_both = max(a.stride for a in conv.axes) > 1 and max(a.dilation for a in conv.axes) > 1
    is_large = any(each.extent[1] >= 2**31 for each in conv.tensors.values())
    return not (is_large or (conv.computed == "x" and has_both))


def recurrent_dtype(dtype: DType) -> DType:
    """The type that an RNN runs in. Before 9.13, cuDNN has none in bfloat16."""
    return FLOAT32 if dtype is BFLOAT16 and cudnn.get_version() < 9_13_00 else dtype
