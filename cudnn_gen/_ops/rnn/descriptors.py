"""cuDNN's RNN calls and their descriptors, on dense time-major arrays at bare addresses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import MathType, RNNBiasMode

from ..._adapters import libcuda
from ..._adapters.libcuda import Function, address_of
from ..._core.cache import Cache
from ..._core.dtypes import FLOAT32
from ..._runtime import lifetimes
from ..._runtime.graph_cache import Calls
from .settings import DYNAMIC, Settings
from .weights import weight_count

_BIAS_MODES = {
    True: RNNBiasMode.DOUBLE_BIAS,
    False: RNNBiasMode.NO_BIAS,
    "input": RNNBiasMode.SINGLE_INP_BIAS,
    "recurrent": RNNBiasMode.SINGLE_REC_BIAS,
}
_FORWARD = Function("cudnnRNNForward", 20)
_BACKWARD_DATA = Function("cudnnRNNBackwardData_v8", 22)
_BACKWARD_WEIGHTS = Function("cudnnRNNBackwardWeights_v8", 16)
_PACKED, _ADD = int(cudnn.RNNDataLayout.SEQ_MAJOR_PACKED), int(cudnn.WgradMode.ADD)


class Variant(NamedTuple):
    """What an RNN descriptor fixes."""

    settings: Settings
    algorithm: str
    tf32: bool
    device: int


def descriptor_of(variant: Variant) -> cudnn.RNNDescriptor:
    s, descriptor = variant.settings, cudnn.RNNDescriptor()
    math = MathType.TENSOR_OP_MATH if s.dtype.size == 2 else MathType.DEFAULT_MATH
    descriptor.set_v8(
        cudnn.RNNAlgo[variant.algorithm.upper()],
        cudnn.RNNMode[s.cell.upper()],
        _BIAS_MODES[s.bias],
        cudnn.DirectionMode(int(s.bidirectional)),
        cudnn.RNNInputMode[f"{s.input_mode.upper()}_INPUT"],
        s.dtype.cudnn,
        s.dtype.compute.cudnn,
        MathType.FMA_MATH if s.dtype is FLOAT32 and not variant.tf32 else math,
        s.input_size,
        s.hidden_size,
        s.state_size,
        s.num_layers,
        None,
        cudnn.RNNPaddingMode.PADDED_IO_DISABLED,
    )
    if s.cell_clip:
        descriptor.set_clip_v9(cudnn.RNNClipMode.MINMAX, *s.cell_clip)
    return descriptor


# Shared by all sequence lengths, since the dynamic algorithm compiles for a second.
_descriptors: Cache[cudnn.RNNDescriptor] = Cache(256, clearable=True)


def _cached(variant: Variant, batch: int, handle: cudnn.Handle) -> cudnn.RNNDescriptor:
    def make() -> cudnn.RNNDescriptor:
        descriptor, settings = descriptor_of(variant), variant.settings
        size = cudnn.get_rnn_weight_space_size(handle, descriptor)
        if size != weight_count(settings) * settings.dtype.size:
            raise cudnn.VersionError("this cuDNN lays RNN weights out anew; upgrade cudnn-gen")
        if variant.algorithm == DYNAMIC:
            lifetimes.pin(handle)  # cuDNN does not say that the plan outlives it
            cudnn.build_rnn_dynamic(handle, descriptor, batch)
        return descriptor

    # Only the dynamic plan is for one batch size. With any other it gives garbage.
    key = (variant, batch if variant.algorithm == DYNAMIC else 0)
    return _descriptors.get(key) or _descriptors.get_or_make(key, make)


class Sizes(NamedTuple):
    workspace: int
    reserve: int


class Recurrence:
    """The calls for sequences of these lengths, longest first and packed.

    Each new shape makes one, so it sets its descriptors by the bare C calls.
    """

    def __init__(
        self, variant: Variant, lengths: Sequence[int], training: bool, handle: cudnn.Handle
    ) -> None:
        s, batch = variant.settings, len(lengths)
        self._is_dynamic, self._mode = variant.algorithm == DYNAMIC, int(training)
        self._weight_bytes = weight_count(s) * s.dtype.size
        descriptor, counts = _cached(variant, batch, handle), cudnn.ffi.new("int[]", lengths)
        rnn = descriptor.ptr
        x = _sequences(s, counts, s.input_size)
        y = _sequences(s, counts, s.directions * s.state_size)
        h = _states(s, batch, s.state_size)
        c = _states(s, batch, s.hidden_size) if s.proj_size else h
        self._kept = (descriptor, x, y, h, c)
        self._rnn, self._x, self._y, self._h, self._c = map(address_of, (rnn, x, y, h, c))
        sizes = cudnn.ffi.new("size_t[2]")
        status = cudnn.lib.cudnnGetRNNTempSpaceSizes(
            handle.ptr, rnn, self._mode, x, sizes, sizes + 1
        )
        cudnn.check(status, "cudnnGetRNNTempSpaceSizes")
        self.sizes = Sizes(sizes[0], sizes[1])

    def forward(self, arrays: Sequence[int], handle: int, stream: int) -> Calls:
        x, y, hx, hy, cx, cy, weights, workspace, reserve = arrays
        arguments = (
            *(handle, self._rnn, self._mode, 0, self._x, x, self._y, y),
            *(self._h, hx, hy, self._c, cx, cy, self._weight_bytes, weights),
            *self._spaces(workspace, reserve),
        )
        return [*self._clearing(workspace, stream), (_FORWARD, arguments)]

    def backward(self, arrays: Sequence[int], handle: int, stream: int) -> Calls:
        """It adds to dweights, unless that is 0."""
        x, dx, y, dy, hx, dhy, dhx, cx, dcy, dcx, weights, dweights, workspace, reserve = arrays
        spaces = self._spaces(workspace, reserve)
        of_data = (
            *(handle, self._rnn, 0, self._y, y, dy, self._x, dx, self._h, hx, dhy, dhx),
            *(self._c, cx, dcy, dcx, self._weight_bytes, weights, *spaces),
        )
        of_weights = (
            *(handle, self._rnn, _ADD, 0, self._x, x, self._h, hx, self._y, y),
            *(self._weight_bytes, dweights, *spaces),
        )
        calls = [*self._clearing(workspace, stream), (_BACKWARD_DATA, of_data)]
        return [*calls, (_BACKWARD_WEIGHTS, of_weights)] if dweights else calls

    def _spaces(self, workspace: int, reserve: int) -> tuple[int, ...]:
        sizes = self.sizes
        return sizes.workspace, workspace, sizes.reserve, reserve if sizes.reserve else 0

    def _clearing(self, workspace: int, stream: int) -> Calls:
        """The dynamic algorithm reads parts of its workspace that it has not written."""
        if not self._is_dynamic:
            return ()
        return [(libcuda.memset, (workspace, 0, self.sizes.workspace, stream))]


def _sequences(s: Settings, lengths: Any, features: int) -> Any:
    ffi, lib = cudnn.ffi, cudnn.lib
    status = lib.cudnnCreateRNNDataDescriptor(cell := ffi.new("cudnnRNNDataDescriptor_t *"))
    cudnn.check(status, "cudnnCreateRNNDataDescriptor")
    descriptor = ffi.gc(cell[0], lib.cudnnDestroyRNNDataDescriptor)
    status = lib.cudnnSetRNNDataDescriptor(
        descriptor, s.dtype.cudnn, _PACKED, lengths[0], len(lengths), features, lengths, ffi.NULL
    )
    cudnn.check(status, "cudnnSetRNNDataDescriptor")
    return descriptor


def _states(s: Settings, batch: int, size: int) -> Any:
    ffi, lib = cudnn.ffi, cudnn.lib
    status = lib.cudnnCreateTensorDescriptor(cell := ffi.new("cudnnTensorDescriptor_t *"))
    cudnn.check(status, "cudnnCreateTensorDescriptor")
    descriptor = ffi.gc(cell[0], lib.cudnnDestroyTensorDescriptor)
    shape, strides = [s.num_layers * s.directions, batch, size], [batch * size, size, 1]
    status = lib.cudnnSetTensorNdDescriptor(descriptor, s.dtype.cudnn, 3, shape, strides)
    cudnn.check(status, "cudnnSetTensorNdDescriptor")
    return descriptor
