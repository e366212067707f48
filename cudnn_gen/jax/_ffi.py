"""XLA's foreign function interface, with a cffi callback as the handler.

The declarations cover only what is used, and hold from version 0.1 of that interface.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any

import cffi
import jax

from .._adapters.versions import require_supported
from .._ops.rnn.call import ALIGNMENT, aligned

require_supported("jax", "0.10")

ffi: Any = cffi.FFI()
ffi.cdef("""
    typedef struct { size_t size; void *more; int major, minor; } Version;
    typedef struct { size_t size; Version version; uint32_t traits; } Metadata;
    typedef struct { size_t size; int kind; void *next; Metadata *metadata; } Query;

    typedef struct { size_t size; void *more; const char *message; int code; } NewError;
    typedef struct { size_t size; void *more; void *context; uintptr_t stream; } GetStream;
    typedef struct {
        size_t size; void *more; void *context; size_t bytes, alignment; uintptr_t data;
    } Allocate;
    typedef struct { size_t size; void *more; void *context; size_t bytes; uintptr_t data; } Free;
    typedef struct {
        size_t size; void *more; Version version; void *internal;
        void *(*new_error)(NewError *); void *unused[3];
        void *(*get_stream)(GetStream *); void *unused_too[4];
        void *(*allocate)(Allocate *);
        void *(*free)(Free *);
    } Api;

    typedef struct { size_t size; void *more; int dtype; uintptr_t data; } Buffer;
    typedef struct { size_t size; void *more; int64_t count; int *kinds; Buffer **items; } Buffers;
    typedef struct { const char *start; size_t length; } Text;
    typedef struct {
        size_t size; void *more; int64_t count; int *kinds; Text **names; Text **items;
    } Attributes;
    typedef struct {
        size_t size; Query *query; Api *api; void *context; int stage;
        Buffers operands, results; Attributes attributes;
    } Frame;
""")
_VERSION = (0, 1)
_METADATA = 1  # the kind of query that XLA makes of a handler as it is registered
_INTERNAL, _RESOURCE_EXHAUSTED = 13, 8
_OFFERED_ALIGNMENT = 16  # XLA refuses to promise more

# Takes the call's one attribute, its operands' and results' addresses, the stream and the frame.
Handler = Callable[[bytes, list[int], int, Any], None]
_callbacks: list[object] = []  # XLA may call them for as long as the process lives


def register(name: str, handler: Handler, *, may_be_captured: bool, platform: str = "CUDA") -> None:
    """XLA puts a handler that `may_be_captured` into command buffers, which are CUDA graphs."""
    unpack, new, null = ffi.unpack, ffi.new, ffi.NULL
    stream_request, request_size = ffi.typeof("GetStream *"), ffi.sizeof("GetStream")

    def execute(frame: Any) -> Any:
        if frame.query and frame.query.kind == _METADATA:
            metadata = frame.query.metadata
            metadata.version = (ffi.sizeof("Version"), null, *_VERSION)
            metadata.traits = may_be_captured
            return null
        request = new(stream_request)  # setting its fields is faster than passing them
        request.size, request.context = request_size, frame.context
        if error := frame.api.get_stream(request):
            return error
        operands, results, text = frame.operands, frame.results, frame.attributes.items[0]
        buffers = unpack(operands.items, operands.count) + unpack(results.items, results.count)
        handler(unpack(text.start, text.length), [b.data for b in buffers], request.stream, frame)
        return null

    _callbacks.append(callback := ffi.callback("void *(Frame *)", execute, onerror=_as_error))
    address = ctypes.c_void_p(int(ffi.cast("uintptr_t", callback)))
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(address), platform=platform)


def _as_error(kind: type[BaseException], error: BaseException, traceback: TracebackType) -> Any:
    """Unlike an `except`, this also sees an interrupt that comes as the handler is entered."""
    message = ffi.new("char[]", f"cudnn_gen: {kind.__name__}: {error}".encode())
    code = _RESOURCE_EXHAUSTED if issubclass(kind, MemoryError) else _INTERNAL
    request = ffi.new("NewError *", (ffi.sizeof("NewError"), ffi.NULL, message, code))
    return traceback.tb_frame.f_locals["frame"].api.new_error(request)


@contextmanager
def allocated(frame: Any, size: int) -> Iterator[int]:
    """Memory of XLA's allocator, for work that is launched on the frame's stream meanwhile."""
    head = (ffi.NULL, frame.context, size + ALIGNMENT)
    request = ffi.new("Allocate *", (ffi.sizeof("Allocate"), *head, _OFFERED_ALIGNMENT))
    if frame.api.allocate(request):
        raise MemoryError(f"XLA has no room for {size:,} bytes of scratch memory")
    try:
        yield aligned(request.data)
    finally:
        frame.api.free(ffi.new("Free *", (ffi.sizeof("Free"), *head, request.data)))
