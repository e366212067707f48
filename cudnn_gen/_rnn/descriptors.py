"""A network's cuDNN descriptors, and the state of its dropout."""

from __future__ import annotations

import threading
from typing import NamedTuple

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import MathType, RNNBiasMode, RNNPaddingMode

from .._arrays.base import Session
from .._dtypes import FLOAT32
from .._run import lifetimes
from .._run.handles import lane_for
from .settings import DYNAMIC, Settings
from .weights import weight_count

_MAX_DESCRIPTORS = 64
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
        self._size = cudnn.dropout_get_states_size(lane_for(session).handle)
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
        handle = lane_for(session).handle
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


class Descriptors:
    """Shared by all sequence lengths, since the dynamic algorithm compiles for a second."""

    def __init__(self) -> None:
        self._made: dict[Variant, cudnn.RNNDescriptor] = {}
        self._lock = threading.RLock()

    def get(self, variant: Variant, handle: cudnn.Handle) -> cudnn.RNNDescriptor:
        # Only the dynamic plan is for one batch size. With any other it gives garbage.
        key = variant if variant.algorithm == DYNAMIC else variant._replace(batch=0)
        with self._lock:
            made = self._made.pop(key, None) or _made(variant, handle)
            self._made[key] = made
            if len(self._made) > _MAX_DESCRIPTORS:
                del self._made[next(iter(self._made))]
        return made

    def forget(self, dropout: Dropout) -> None:
        with self._lock:
            self._made = {
                key: each for key, each in self._made.items() if key.dropout is not dropout
            }


def described(variant: Variant) -> cudnn.RNNDescriptor:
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
    descriptor, settings = described(variant), variant.settings
    size = cudnn.get_rnn_weight_space_size(handle, descriptor)
    if size != weight_count(settings) * settings.dtype.size:
        raise cudnn.VersionError("this cuDNN lays RNN weights out anew; upgrade cudnn-gen")
    if variant.algorithm == DYNAMIC:
        lifetimes.pin(handle)  # cuDNN does not say that the plan outlives it
        cudnn.build_rnn_dynamic(handle, descriptor, variant.batch)
    return descriptor
