"""A network's cuDNN descriptors, and the state of its dropout."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import MathType, RNNBiasMode, RNNPaddingMode

from ..._adapters.base import Session
from ..._core.cache import Cache
from ..._core.dtypes import FLOAT32
from ..._runtime import lifetimes
from ..._runtime.handles import handle_for
from .settings import DYNAMIC, Settings
from .weights import weight_count

_BIAS_MODES = {
    True: RNNBiasMode.DOUBLE_BIAS,
    False: RNNBiasMode.NO_BIAS,
    "input": RNNBiasMode.SINGLE_INP_BIAS,
    "recurrent": RNNBiasMode.SINGLE_REC_BIAS,
}


class Dropout:
    """A stream of random masks on one device. Making one takes milliseconds."""

    def __init__(self, probability: float, seed: int, session: Session) -> None:
        if session.is_capturing():
            raise ValueError("dropout cannot start during a CUDA graph capture; run one step first")
        self._probability = probability
        self.descriptor = cudnn.DropoutDescriptor()
        self._size = cudnn.dropout_get_states_size(handle_for(session).cudnn)
        self._states = session.allocate(self._size)
        self._home = self._user = session.stream
        self.restart(seed, session)

    @property
    def is_away(self) -> bool:
        """Whether its last user is another stream than the one that will free its memory."""
        return self._user.address != self._home.address

    def take_over(self, session: Session) -> None:
        if not session.is_capturing():
            session.wait_for(self._user)
            self._user = session.stream

    def protect(self, session: Session) -> None:
        if not session.is_capturing():
            lifetimes.hold_until(session.record(session.stream), self)

    def restart(self, seed: int, session: Session) -> None:
        self.take_over(session)
        handle = handle_for(session).cudnn
        handle.set_stream(session.stream.address)
        self.descriptor.set(handle, self._probability, self._states.address, self._size, seed)
        session.synchronize()  # a capture, which can wait for nothing, may be next


class Variant(NamedTuple):
    """What an RNN descriptor fixes."""

    settings: Settings
    algorithm: str
    batch: int
    is_padded: bool
    tf32: bool
    dropout: Dropout | None
    device: int


# A network's, shared by all sequence lengths, since the dynamic algorithm compiles for a second.
Descriptors = Cache[cudnn.RNNDescriptor]
MAX_DESCRIPTORS = 64


def cached(descriptors: Descriptors, variant: Variant, handle: cudnn.Handle) -> cudnn.RNNDescriptor:
    # Only the dynamic plan is for one batch size. With any other it gives garbage.
    key = variant if variant.algorithm == DYNAMIC else variant._replace(batch=0)
    return descriptors.get_or_make(key, partial(_made, variant, handle))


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
        variant.dropout.descriptor if variant.dropout else None,
        RNNPaddingMode.PADDED_IO_ENABLED
        if variant.is_padded
        else RNNPaddingMode.PADDED_IO_DISABLED,
    )
    if s.cell_clip:
        descriptor.set_clip_v9(cudnn.RNNClipMode.MINMAX, *s.cell_clip)
    return descriptor


def _made(variant: Variant, handle: cudnn.Handle) -> cudnn.RNNDescriptor:
    descriptor, settings = descriptor_of(variant), variant.settings
    size = cudnn.get_rnn_weight_space_size(handle, descriptor)
    if size != weight_count(settings) * settings.dtype.size:
        raise cudnn.VersionError("this cuDNN lays RNN weights out anew; upgrade cudnn-gen")
    if variant.algorithm == DYNAMIC:
        lifetimes.pin(handle)  # cuDNN does not say that the plan outlives it
        cudnn.build_rnn_dynamic(handle, descriptor, variant.batch)
    return descriptor
