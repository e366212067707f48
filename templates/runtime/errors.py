"""The exceptions, which are the same objects for every major."""

from __future__ import annotations

from enum import IntEnum
from typing import Any


class CudnnError(RuntimeError):
    """A cuDNN call failed.

    `status` is the major's `Status` member, `function` the C name, and `detail` cuDNN's own
    account of the failure. `status` is None where the call never reached the library.
    """

    def __init__(
        self, message: str, status: IntEnum | None = None, function: str = "", detail: str = ""
    ) -> None:
        super().__init__(message)
        self.status = status
        self.function = function
        self.detail = detail

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.args[0], self.status, self.function, self.detail), self.__dict__


class NotInitializedError(CudnnError):
    """cuDNN could not start, most often for want of a GPU or a driver."""


class BadParamError(CudnnError):
    """cuDNN rejected an argument."""


class NotSupportedError(CudnnError):
    """The arguments are valid, but this release cannot run them on this GPU."""


class OutOfMemoryError(CudnnError, MemoryError):
    """cuDNN could not allocate host or device memory."""


class ExecutionFailedError(CudnnError):
    """A kernel, or a CUDA call that cuDNN made, failed."""


class InternalError(CudnnError):
    """cuDNN failed for a reason of its own."""


class LibraryError(CudnnError):
    """No usable cuDNN was found: it is missing, incomplete, or mixed with another release."""


class VersionError(CudnnError):
    """A function, enumerator or struct is missing or different in the loaded release."""


# By name, since the numbers differ between majors. The first fragment found decides.
_CLASS_BY_STATUS_FRAGMENT: tuple[tuple[str, type[CudnnError]], ...] = (
    ("ALLOC", OutOfMemoryError),
    ("NOT_INITIALIZED", NotInitializedError),
    ("BAD_PARAM", BadParamError),
    ("INVALID_VALUE", BadParamError),
    ("NOT_SUPPORTED", NotSupportedError),
    ("ARCH_MISMATCH", NotSupportedError),
    ("RUNTIME_PREREQUISITE_MISSING", NotSupportedError),
    ("EXECUTION_FAILED", ExecutionFailedError),
    ("INTERNAL_ERROR", InternalError),
    ("MAPPING_ERROR", InternalError),
    ("SUBLIBRARY", LibraryError),
    ("STATUS_VERSION_MISMATCH", LibraryError),
)


def error_class(status_name: str) -> type[CudnnError]:
    """The exception for a status, given its C name."""
    return next(
        (kind for fragment, kind in _CLASS_BY_STATUS_FRAGMENT if fragment in status_name),
        CudnnError,
    )
