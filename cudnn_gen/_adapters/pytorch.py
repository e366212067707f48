"""PyTorch's tensors, allocator, streams and switches."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import torch

import cudnn_bindings

from .._core.dtypes import COMPLEX, EVERY_DTYPE, DType, element_type
from .._core.layout import Layout, Shape, alignment_of
from .base import (
    FastPathHooks,
    Framework,
    Guard,
    Memory,
    PlainArrays,
    Runtime,
    Session,
    Stream,
    T,
    View,
    ending,
)
from .versions import require_supported

require_supported("torch")  # this module is imported only after the user has imported it

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_DTYPES = {each: getattr(torch, each.name) for each in (*EVERY_DTYPE, *COMPLEX)}

# Private APIs. Most are several times faster than the public ones, which stand in where a release
# lacks them. Importing this module must not touch CUDA, since the user may yet choose the GPUs.

_forward_ad = torch.autograd.forward_ad
# A level from 0 up means that tensors may have tangents, so that each must be asked.
_dual = _forward_ad if hasattr(_forward_ad, "_current_level") else SimpleNamespace(_current_level=0)
keeps_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", lambda: True)
_saving_hooks = getattr(torch._C._autograd, "_top_saved_tensors_default_hooks", None)
is_cudnn_enabled = getattr(torch._C, "_get_cudnn_enabled", lambda: torch.backends.cudnn.enabled)
_is_benchmarking = getattr(torch._C, "_get_cudnn_benchmark", lambda: torch.backends.cudnn.benchmark)
_precision = getattr(torch._C, "_get_fp32_precision_getter", None)  # from PyTorch 2.9
_allows_tf32 = getattr(torch._C, "_get_cudnn_allow_tf32", lambda: torch.backends.cudnn.allow_tf32)
_is_cudnn_deterministic = getattr(
    torch._C, "_get_cudnn_deterministic", lambda: torch.backends.cudnn.deterministic
)
_is_all_deterministic = getattr(
    torch._C, "_get_deterministic_algorithms", torch.are_deterministic_algorithms_enabled
)
_raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None) or (
    lambda device: torch.cuda.current_stream(device).cuda_stream
)
raw_device = getattr(torch._C, "_cuda_getDevice", torch.cuda.current_device)
_is_capturing = getattr(torch._C, "_cuda_isCurrentStreamCapturing", None) or (
    torch.cuda.is_current_stream_capturing
)
_is_jit_tracing = getattr(torch._C, "_is_tracing", torch.jit.is_tracing)
# Without these four, the tensors of a transform or of a tracer still show what they are.
_has_transforms = getattr(torch._C, "_are_functorch_transforms_active", bool)
_count_dispatch_modes = getattr(torch._C, "_len_torch_dispatch_stack", int)
_has_function_modes = getattr(torch._C, "_is_torch_function_mode_enabled", bool)
_count_early_modes = getattr(torch._ops, "_len_torch_dispatch_stack_pre_dispatch", int)
try:
    is_dynamo_watching = torch._C._dynamo.eval_frame.get_eval_frame_callback
except AttributeError:

    def is_dynamo_watching() -> bool:
        """Whether it would trace the next function that is called."""
        return True


try:
    _empty = torch._C._dynamo.guards._empty_strided_cuda
except AttributeError:

    def _empty(shape: Any, strides: Any, dtype: Any) -> Any:
        return torch.empty_strided(shape, strides, dtype=dtype, device="cuda")


def _checker(*tensors: Any) -> Callable[..., bool]:
    """torch.compile's own test that tensors are like these, ten times as fast as `_signature`."""
    guards = torch._C._dynamo.guards.TensorGuards(
        *tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None
    )
    return guards.check  # type: ignore[no-any-return]


@cache
def _checker_works() -> bool:
    """It is private, so it has to show that it still tells apart all that matters."""
    try:
        with torch.inference_mode(False):
            a = torch.zeros(2, 2, dtype=torch.float32, device="cpu")
            others = (
                a.t(),
                a[:1],
                a.double(),
                a._neg_view(),
                a.to("meta"),
                a.clone().requires_grad_(),
                None,
            )
            check, z = _checker(a), a.to(torch.complex64)
            return check(a.clone()) and not any(map(check, others)) and not _checker(z)(z.conj())
    except (AttributeError, TypeError, RuntimeError):
        return False


def _bump_versions_singly(tensors: tuple[Any, ...]) -> None:
    for tensor in tensors:
        if not tensor.is_inference():  # those have no version
            torch.autograd.graph.increment_version(tensor)


try:
    torch._C._increment_version(())
    _bump_versions = torch._C._increment_version
except (AttributeError, TypeError, RuntimeError):  # before PyTorch 2.5 it takes one tensor
    _bump_versions = _bump_versions_singly


def may_recompute() -> bool:
    """Whether what autograd saves now might be computed again, as under a checkpoint."""
    if _saving_hooks:
        return _saving_hooks(True) is not None
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("they are in use"):
            return False
    except RuntimeError:
        return True


def is_transformed() -> bool:
    """Whether a tracer, a mode or a transform expects to see each of PyTorch's operators."""
    return bool(
        _is_jit_tracing()
        or _has_transforms()
        or _count_dispatch_modes()
        or (_has_function_modes() and _count_early_modes())
        or _dual._current_level >= 0
    )


def has_tangent(tensor: Any) -> bool:
    return bool(_dual._current_level >= 0 and _forward_ad.unpack_dual(tensor).tangent is not None)


def keeps_our_operators() -> bool:
    """While Dynamo traces: whether the graph is for this process, and has no transform around it.

    Dynamo calls this as it is. Were it to trace it, PyTorch 2.11 would always claim to export.
    """
    can_compile = hasattr(torch.Tag, "needs_exact_strides")  # from PyTorch 2.8
    is_plain = not (_has_transforms() or _dual._current_level >= 0)
    return can_compile and is_plain and not torch.compiler.is_exporting()


def may_draw_again() -> bool:
    """While Dynamo traces: whether the backward graph might repeat a random draw."""
    config = sys.modules.get("torch._functorch.config")
    return bool(getattr(config, "activation_memory_budget", 1) < 1)


# What `torch.compiler.assume_constant_result` does, which takes a second to import the compiler.
for _function in (keeps_our_operators, may_draw_again):
    _function._dynamo_marked_constant = True  # type: ignore[attr-defined]


def is_sharded(module: Any) -> bool:
    """Whether FSDP owns the memory of its parameters."""
    return bool(getattr(module, "_is_fsdp_managed_module", False))


def is_deterministic() -> bool:
    return bool(_is_cudnn_deterministic() or _is_all_deterministic())


def switches(family: str) -> tuple[bool, bool, bool]:
    """For "conv" or "rnn": whether TF32, determinism and timing the engines are asked for."""
    return (
        _precision("cuda", family) == "tf32" if _precision else _allows_tf32(),
        is_deterministic(),
        family == "conv" and _is_benchmarking(),
    )


# Memory and streams


class OutOfMemoryError(cudnn_bindings.OutOfMemoryError, torch.cuda.OutOfMemoryError):  # type: ignore[misc]
    """Searches for a batch size catch PyTorch's type, and the fallback to other engines ours."""


def _allocated(allocate: Callable[[], Any]) -> Any:
    try:
        return allocate()
    except torch.cuda.OutOfMemoryError as error:
        raise OutOfMemoryError(str(error)) from None


def _address(tensor: Any) -> int:
    """0 unless its storage holds all of it. Sharding resizes storage under its tensors."""
    try:
        count = tensor.numel()
        if count and not tensor.is_contiguous():
            steps = zip(tensor.shape, tensor.stride(), strict=True)
            count = 1 + sum([(size - 1) * stride for size, stride in steps])
        needed = (tensor.storage_offset() + count) * tensor.element_size()
        return int(tensor.data_ptr()) if tensor.untyped_storage().nbytes() >= needed else 0
    except RuntimeError:
        return 0


def _wrapped(stream: Stream, device: int) -> Any:
    if isinstance(stream.owner, torch.cuda.Stream):
        return stream.owner
    if stream.address == 0:
        return torch.cuda.default_stream(device)
    return torch.cuda.ExternalStream(stream.address, device)


def _set_streams(streams: Sequence[Any]) -> None:
    for stream in streams:
        torch.cuda.set_stream(stream)


class _Block:
    """Memory of the caching allocator for any stream, without making that the current one."""

    address = 0

    def __init__(self, size: int, device: int, stream: int) -> None:
        self._free = torch.cuda.caching_allocator_delete
        self.address = torch.cuda.caching_allocator_alloc(size, device, stream)

    def __del__(self) -> None:
        if self.address:
            self._free(self.address)


class _Event:
    def __init__(self, event: Any, device: int) -> None:
        self.event, self._device = event, device

    def is_done(self) -> bool:
        return bool(self.event.query())

    def wait(self) -> None:
        self.event.synchronize()

    def hold_back(self, stream: Stream) -> None:
        _wrapped(stream, self._device).wait_event(self.event)

    def milliseconds_since(self, start: _Event) -> float:
        self.wait()
        return float(start.event.elapsed_time(self.event))


class _Session(Session):
    def is_capturing(self) -> bool:
        return bool(self.stream.address and _is_capturing())

    def allocate(self, size: int) -> Memory:
        tensor = _allocated(partial(_empty, (size,), (1,), torch.uint8))
        return Memory(tensor, tensor.data_ptr())

    def record(self, stream: Stream, *, timed: bool = False) -> _Event:
        event = torch.cuda.Event(enable_timing=timed)
        event.record(_wrapped(stream, self.device))
        return _Event(event, self.device)

    def upload(self, memory: Memory, host_bytes: Any) -> None:
        writable = host_bytes if host_bytes.flags.writeable else host_bytes.copy()
        # From pageable memory, CUDA stages the bytes before it returns.
        memory.owner.copy_(torch.from_numpy(writable), non_blocking=True)

    def download(self, memory: Memory, host_bytes: Any) -> None:
        torch.from_numpy(host_bytes).copy_(memory.owner)

    def wait_for_device(self) -> None:
        torch.cuda.synchronize(self.device)

    def release_cached(self) -> None:
        torch.cuda.empty_cache()


# The fast path


def _signature(arrays: Sequence[Any]) -> Hashable | None:
    if _dual._current_level >= 0:
        return None
    # A guard also tells these modes and flags apart, so each needs a fast path of its own.
    signature: list[Any] = [torch.is_inference_mode_enabled(), torch.is_autocast_enabled()]
    try:
        for a in arrays:
            if a is None:
                signature.append(None)
            elif type(a) in PLAIN_TYPES and not (a.requires_grad and torch.is_grad_enabled()):
                is_lazy = a.is_neg() or a.is_conj()
                flags = (type(a), a.requires_grad, a.is_inference(), is_lazy, not a.data_ptr())
                signature.append(
                    (a.shape, a.stride(), a.dtype, a.get_device(), a.data_ptr() & 15, flags)
                )
            else:
                return None
    except RuntimeError:  # it has no memory of its own, as when sparse
        return None
    return tuple(signature)


def _guards(tensors: Sequence[Any], device: int) -> list[Guard]:
    places = range(len(tensors))
    guards = [
        Guard(_checker(*tensors), True, places)
        if _checker_works()
        else Guard(lambda *others: _signature(others), _signature(tensors), places),
        Guard("_current_level", -1, owner=_dual),
    ]
    if any(each.requires_grad for each in tensors):
        guards.append(Guard(torch.is_grad_enabled, False))
    return guards + [Guard(raw_device, device)] * (torch.cuda.device_count() > 1)


def _allocator(layout: Layout) -> Callable[[], Any]:
    return partial(_empty, layout.shape, layout.element_strides, _DTYPES[layout.dtype])


def _place() -> tuple[int, int] | None:
    stream = _raw_stream(device := raw_device())
    return None if stream and _is_capturing() else (device, stream)


def _read(a: Any, dtype: DType, device: int) -> tuple[int, ...] | None:
    is_plain = (
        type(a) in PLAIN_TYPES
        and a.dtype is _DTYPES[dtype]
        and a.is_cuda
        and a.get_device() == device
        and not (a.requires_grad and torch.is_grad_enabled())
        and not (a.is_neg() or a.is_nested)
        and _dual._current_level < 0
    )
    address = is_plain and _address(a)
    return (address, *a.stride()) if address and not address % dtype.size else None


def _new(shape: Shape, strides: Shape, dtype: DType) -> tuple[Any, int]:
    try:
        tensor = _empty(shape, strides, _DTYPES[dtype])
    except torch.cuda.OutOfMemoryError as error:
        raise OutOfMemoryError(str(error)) from None
    return tensor, tensor.data_ptr()


class PyTorch(Framework, Runtime):
    name = "PyTorch"
    can_be_captured = keeps_order = True
    fast_path_hooks = FastPathHooks(
        types=PLAIN_TYPES,
        signature=_signature,
        guards=_guards,
        current_stream=_raw_stream,
        stream_address=None,
        is_capturing=lambda stream: _is_capturing(),
        allocator=_allocator,
        address="data_ptr()",
        checked_address=_address,
        note_writes=_bump_versions,
    )

    def __init__(self) -> None:
        self.plain_arrays = PlainArrays(self, _place, _read, _new)

    def runtime(self) -> Runtime:
        return self

    def allocate(self, device: int, stream: Stream, size: int) -> Memory:
        block = _allocated(partial(_Block, size, device, stream.address))
        return Memory(block, block.address)

    def current_device(self) -> int:
        return int(torch.cuda.current_device())

    @contextmanager
    def session(self, device: int, stream: Stream) -> Iterator[Session]:
        if self.current_device() == device and _raw_stream(device) == stream.address:
            yield _Session(device, stream)
        else:
            # Setting a stream also makes its device current, so the user's own comes last.
            before = torch.cuda.current_stream(device), torch.cuda.current_stream()
            try:
                torch.cuda.set_device(device)
                torch.cuda.set_stream(_wrapped(stream, device))
                yield _Session(device, stream)
                _set_streams(before)
            except BaseException:  # unlike `finally`, this mends an interrupt of the line above
                _set_streams(before)
                raise

    def current_stream(self, device: int) -> Stream:
        return Stream(_raw_stream(device))

    def capture(self, device: int, enqueue: Callable[[Stream], T]) -> tuple[T, Callable[[], None]]:
        graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
        with torch.cuda.device(device), torch.cuda.stream(side):
            graph.capture_begin(capture_error_mode="relaxed")
            with ending(graph.capture_end):
                result = enqueue(Stream(side.cuda_stream, side))
        return result, graph.replay

    @contextmanager
    def following(self, device: int, stream: Stream) -> Iterator[object]:
        yield None  # PyTorch is always the one that captures

    def stream_of(self, array: Any) -> Stream:
        return Stream(_raw_stream(array.get_device()) if array.is_cuda else 0)

    def device_of(self, array: Any) -> int | None:
        return int(array.get_device()) if array.is_cuda else None

    def view(self, array: Any, name: str, stream: Stream) -> View:
        dtype = element_type(array.dtype, name)
        if not array.is_cuda:
            raise TypeError(
                f"{name} is a tensor on {array.device}; move it to the GPU with .cuda()"
            )
        if array.layout is not torch.strided or array.is_nested:
            raise TypeError(f"{name} is a sparse or nested tensor; make it dense first")
        if array.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                f"{name} needs a gradient, which this call would lose. Use cudnn_gen.torch, "
                "call it under torch.no_grad(), or pass .detach()."
            )
        if has_tangent(array):
            raise ValueError(f"{name} has a forward-mode tangent, which this call would lose")
        resolved = array.resolve_neg().resolve_conj()  # a copy, if a sign is only a flag
        address, current = _address(resolved), self.stream_of(array)
        if not address and array.numel():
            raise TypeError(
                f"{name} has no memory of its own, as when it is sharded, wrapped or being traced; "
                "pass a plain tensor"
            )
        strides = tuple(stride * dtype.size for stride in resolved.stride())
        layout = Layout(
            tuple(array.shape), strides, dtype, alignment_of(address), resolved is array
        )
        return View(resolved, address, layout, array.get_device(), current, current.address)

    def empty(self, layout: Layout, session: Session) -> tuple[Any, int]:
        tensor = _allocated(_allocator(layout))
        return tensor, tensor.data_ptr()

    def note_write(self, array: Any, stream: Stream) -> None:
        """So that autograd notices if it had saved the old values."""
        _bump_versions((array,))

    def holder(self, array: Any) -> Any:
        """`array.data = other` and `set_` give a tensor other storage, but not its aliases."""
        return array.detach()

    def address_reader(self, holder: Any) -> Callable[[], int]:
        return holder.data_ptr  # type: ignore[no-any-return]

    def pins(self, *memory: Any) -> Sequence[Any]:
        """PyTorch keeps what is allocated during a capture in the graph's own pool."""
        return [each for each in memory if not isinstance(each, (torch.Tensor, Memory))]

    def example(self, device: int) -> Any:
        return torch.ones(1, device=device)


FRAMEWORK = PyTorch()
