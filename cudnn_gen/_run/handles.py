"""cuDNN handles: one for each thread and device, reused when a thread ends.

A launch that fails can leave its handle on one of cuDNN's own streams, and perhaps worse. Such a
handle is replaced.
"""

from __future__ import annotations

import os
import threading
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import cudnn_bindings
from cudnn_bindings import v9 as cudnn

if TYPE_CHECKING:
    from .._arrays.base import Session
    from .recording import Recording


class Lane:
    """A handle, with the stream that it is set to."""

    __slots__ = ("handle", "has_failed", "pointer", "scratch", "stream")

    def __init__(self) -> None:
        self.handle = cudnn.Handle()
        self.pointer = self.handle.ptr
        self.stream: int | None = None  # None where it is not known
        self.has_failed = False
        # Small workspaces, by framework and stream.
        self.scratch: dict[object, tuple[Any, int]] = {}

    def fail(self) -> None:
        self.stream, self.has_failed = None, True

    def switch_to(self, stream: int) -> None:
        self.stream = None  # in case of an interrupt
        status = cudnn.lib.cudnnSetStream(self.pointer, cudnn.ffi.cast("void *", stream))
        cudnn.check(status, "cudnnSetStream")
        self.stream = stream


class _ThreadLanes(dict[int, Lane]):
    """By device. A thread's lanes go back to the pool when it ends."""

    def __init__(self) -> None:
        self._pool = _idle

    def __del__(self) -> None:
        for device, lane in self.items():
            lane.stream, lane.scratch = None, {}
            self._pool[device].append(lane)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.lanes = _ThreadLanes()
        self.quick_lanes: dict[int, Lane] = self.lanes  # those that shortcuts may use
        self.recording: Recording | None = None


_idle: defaultdict[int, list[Lane]] = defaultdict(list)
this_thread = _Thread()
_has_gpu = False
_forked_after_use = False


def require_gpu() -> None:
    """Raise, with the cause, unless operations can run in this process."""
    global _has_gpu
    if _has_gpu:
        return
    if _forked_after_use:
        raise cudnn.NotInitializedError(
            "This process was forked after its parent had used the GPU, and CUDA cannot run in "
            'it. Start workers with multiprocessing\'s "spawn" or "forkserver" method.'
        )
    _require_cudnn_9()
    if reason := _why_no_gpu():
        raise cudnn.NotInitializedError(
            f"cudnn_gen needs an NVIDIA GPU and has no CPU back end, but {reason}. "
            "`cudnn-gen doctor` shows what was found."
        )
    _has_gpu = True


def _why_no_gpu() -> str | None:
    from cudnn_bindings._runtime.loader.driver import query_driver

    if (driver := query_driver()) is None:
        return "no NVIDIA driver is installed"
    if driver.error:
        return f"CUDA cannot start ({driver.error}), as in a child forked after CUDA was used"
    return None if driver.gpus else "the driver finds no GPU"


def _require_supported(device: int) -> None:
    from cudnn_bindings._runtime.loader.driver import why_unsupported

    if reason := why_unsupported(device, cudnn.get_version()):
        raise cudnn.NotInitializedError(reason)


def _require_cudnn_9() -> None:
    try:
        cudnn.get_version()
    except cudnn.LibraryError as missing:
        try:
            older = cudnn_bindings.load()
        except cudnn.LibraryError:
            raise missing from None
        raise cudnn.VersionError(
            f"cudnn_gen needs cuDNN 9, but found only cuDNN {older.RELEASE.partition('.')[0]}. "
            "Install nvidia-cudnn-cu12 or nvidia-cudnn-cu13, version 9."
        ) from None


def lane_for(session: Session) -> Lane:
    """This thread's lane for the session's device, for any call that takes a handle.

    The next launch sets its stream anew, whatever becomes of that call.
    """
    lanes, device = this_thread.lanes, session.device
    if device not in lanes:
        if not (capturing := session.is_capturing()):
            # Compiled engines need a CUDA context, which a new thread gets at its first CUDA call.
            session.record(session.stream)
        try:
            lanes[device] = _idle[device].pop()
        except IndexError:
            if capturing:
                raise cudnn.NotInitializedError(
                    "cuDNN cannot start during a CUDA graph capture. Run the calls once before it."
                ) from None
            _require_supported(device)
            lanes[device] = Lane()
    if (lane := lanes[device]).has_failed and not session.is_capturing():
        lanes[device] = Lane()
        # Else evicting the lane's bindings would destroy it, perhaps during a capture.
        del lane.handle
    lanes[device].stream = None
    return lanes[device]


def _after_fork() -> None:
    global _has_gpu, _forked_after_use
    _forked_after_use, _has_gpu = _forked_after_use or _has_gpu, False
    this_thread.lanes.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
