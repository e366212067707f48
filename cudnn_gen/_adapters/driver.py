"""Whether this process has a GPU and a cuDNN that the operations can run on."""

from __future__ import annotations

import os

import cudnn_bindings
from cudnn_bindings import v9 as cudnn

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


def require_supported_gpu(device: int) -> None:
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


def _after_fork() -> None:
    global _has_gpu, _forked_after_use
    _forked_after_use, _has_gpu = _forked_after_use or _has_gpu, False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
