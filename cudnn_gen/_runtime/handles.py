"""cuDNN handles: one for each thread and device, reused when a thread ends.

A launch that fails can leave its handle on one of cuDNN's own streams, and perhaps worse. Such a
handle is replaced.
"""

from __future__ import annotations

import os
import threading
from collections import defaultdict

from cudnn_bindings import v9 as cudnn

from .._adapters import libcuda
from .._adapters.base import Memory, Session
from .._adapters.driver import require_supported_gpu
from .._core.cache import Cache

_KEPT_WORKSPACES = 64
_INVALIDATED = (
    "the CUDA graph capture has been invalidated by a call that it forbids, such as a wait for the "
    "GPU. Another thread can make that call, and JAX has one that does: use cg.capture, or give "
    'torch.cuda.graph capture_error_mode="thread_local".'
)
_FOREIGN = "the stream is of another GPU or CUDA context; pass one from where the arrays are."


class ThreadHandle:
    """A handle, with the stream that it is set to."""

    __slots__ = ("cudnn", "has_failed", "pointer", "stream", "workspaces")

    def __init__(self) -> None:
        self.cudnn = cudnn.Handle()
        self.pointer = self.cudnn.ptr
        self.stream: int | None = None  # None where it is not known
        self.has_failed = False
        # The fast path's small ones, by framework and stream.
        self.workspaces: Cache[Memory] = Cache(_KEPT_WORKSPACES)

    def fail(self) -> None:
        self.stream, self.has_failed = None, True

    def switch_to(self, stream: int) -> None:
        self.stream = None  # in case of an interrupt
        status = cudnn.lib.cudnnSetStream(self.pointer, cudnn.ffi.cast("void *", stream))
        try:
            cudnn.check(status, "cudnnSetStream")
        except cudnn.BadParamError as error:
            # As a BadParamError it would pass for an engine's refusal of the problem.
            cause = _INVALIDATED if libcuda.is_capturing(stream) else _FOREIGN
            raise cudnn.CudnnError(
                f"{cause} {error}", error.status, error.function, error.detail
            ) from None
        self.stream = stream


class _ByDevice(dict[int, ThreadHandle]):
    """A thread's handles go back to the pool when it ends."""

    def __init__(self) -> None:
        self._pool = _idle

    def __del__(self) -> None:
        for device, handle in self.items():
            handle.stream = None
            handle.workspaces.clear()
            self._pool[device].append(handle)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.handles = _ByDevice()
        self.fast_handles: dict[int, ThreadHandle] = self.handles  # none, to turn the fast path off


_idle: defaultdict[int, list[ThreadHandle]] = defaultdict(list)
this_thread = _Thread()


def provide_spare(device: int) -> None:
    """For a thread whose first call may come during a capture that it cannot warm up for."""
    if device not in this_thread.handles and not _idle[device]:
        with libcuda.beside_captures():
            _idle[device].append(ThreadHandle())


def handle_for(session: Session) -> ThreadHandle:
    """This thread's handle for the session's device, for any call that takes one.

    The next launch sets its stream anew, whatever becomes of that call.
    """
    handles, device = this_thread.handles, session.device
    if device not in handles:
        if not (capturing := session.is_capturing()):
            # Compiled engines need a CUDA context, which a new thread gets at its first CUDA call.
            session.record(session.stream)
        try:
            handles[device] = _idle[device].pop()
        except IndexError:
            if capturing:
                raise cudnn.NotInitializedError(
                    "cuDNN cannot start during a CUDA graph capture. Run the calls once before it."
                ) from None
            require_supported_gpu(device)
            handles[device] = ThreadHandle()
    if (handle := handles[device]).has_failed and not session.is_capturing():
        handles[device] = ThreadHandle()
        # Else evicting its bindings would destroy it, perhaps during a capture.
        del handle.cudnn
    handles[device].stream = None
    return handles[device]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: this_thread.handles.clear())
