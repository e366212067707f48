"""Stands for the CUDA driver's library. Its functions are real C functions of plain integers."""

import ctypes
import inspect
import itertools
import re
import traceback
from dataclasses import dataclass, replace
from types import SimpleNamespace

from . import kernels
from .gpu import Gpu
from .launches import Launch, Pointer
from .streams import CudaError

_STATUSES = {"OUT_OF_MEMORY": 2, "JIT_COMPILER_NOT_FOUND": 221, "ILLEGAL_STATE": 401}
_STATUSES |= {"NOT_FOUND": 500, "STREAM_CAPTURE_INVALIDATED": 901, "UNKNOWN": 999}
_NAMES = {n: ctypes.create_string_buffer(f"CUDA_ERROR_{s}".encode()) for s, n in _STATUSES.items()}
_RELAXED = 2
_addresses = itertools.count(0x100, 0x10)
_functions = {}


@dataclass(eq=False)
class Executable:
    work: list
    launches: int = 0
    destroyed: bool = False


class CDLL(ctypes.CDLL):
    """Loads every other library as usual."""

    def __new__(cls, name, *rest, **options):
        return SimpleNamespace(**_functions) if name == "libcuda.so.1" else super().__new__(cls)


def _exported(function):
    """It takes the GPU first, and returns a status's name or None."""
    name, count = function.__name__, len(inspect.signature(function).parameters) - 1

    def run(*arguments):
        gpu = Gpu.current
        try:
            status = gpu.driver_failure(name)
            if not status or name == "cuStreamEndCapture":  # a failed capture is over too
                status = function(gpu, *arguments) or status
        except CudaError:  # which is among the faults already
            status = "UNKNOWN"
        except Exception:
            gpu.fault(traceback.format_exc())
            status = "UNKNOWN"
        return _STATUSES[status] if status else 0

    _functions[name] = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * count)(run)
    return function


def _hand_out(gpu, cell, thing):
    gpu.driver_objects[address := next(_addresses)] = thing
    ctypes.c_size_t.from_address(cell).value = address


def _require_relaxed(gpu, action):
    if gpu.thread.capture_mode != _RELAXED:
        gpu.refuse_in_capture(action)


def _require_device(gpu, name, *devices):
    if len({gpu.thread.device, *devices}) > 1:
        gpu.fault(f"{name} has its objects and thread on different GPUs")


@_exported
def cuGetErrorName(gpu, status, cell):
    ctypes.c_size_t.from_address(cell).value = ctypes.addressof(_NAMES[status])


@_exported
def cuDeviceGetAttribute(gpu, cell, attribute, device):
    values = {16: gpu.multiprocessors, 75: gpu.capability[0], 76: gpu.capability[1]}
    ctypes.c_int.from_address(cell).value = values[attribute]


@_exported
def cuCtxGetDevice(gpu, cell):
    ctypes.c_int.from_address(cell).value = gpu.thread.device


@_exported
def cuStreamCreate(gpu, cell, flags):
    assert flags == 1, "it would wait for the default stream"
    _require_relaxed(gpu, "making a stream")
    ctypes.c_size_t.from_address(cell).value = gpu.new_stream().address


@_exported
def cuEventCreate(gpu, cell, flags):
    _hand_out(gpu, cell, SimpleNamespace(device=gpu.thread.device))


@_exported
def cuEventRecord(gpu, event, stream):
    event, stream = gpu.driver_objects[event], gpu.stream(stream)
    _require_device(gpu, "cuEventRecord", event.device, stream.device)
    event.recorded = stream.record(may_be_captured=True)


@_exported
def cuStreamWaitEvent(gpu, stream, event, flags):
    gpu.stream(stream).wait(gpu.driver_objects[event].recorded)


@_exported
def cuMemsetD8Async(gpu, address, value, size, stream):
    target = gpu.pointer(address, (0, size), reads=False, writes=True)
    gpu.submit(Launch("memset", {"target": target, "value": value}, gpu.stream(stream)))


@_exported
def cuModuleLoadData(gpu, cell, text):
    _require_relaxed(gpu, "loading a module")
    # Of a kernel that takes one record, the PTX says how large that is.
    pattern = r"\.entry (\w+)\((?:\s*\.param \.align 8 \.b8 \w+\[(\d+)\]\s*\))?"
    entries = re.findall(pattern, ctypes.string_at(text).decode())
    gpu.modules.append(gpu.thread.device)
    _hand_out(gpu, cell, {name: (name, gpu.thread.device, size) for name, size in entries})


@_exported
def cuModuleGetFunction(gpu, cell, module, name):
    if kernel := gpu.driver_objects[module].get(ctypes.string_at(name).decode()):
        return _hand_out(gpu, cell, kernel)
    return "NOT_FOUND"


@_exported
def cuLaunchKernel(gpu, kernel, x, y, z, threads, high, deep, shared, stream, parameters, extra):
    (name, device, size), stream = gpu.driver_objects[kernel], gpu.stream(stream)
    _require_device(gpu, name, device, stream.device)
    assert min(x, y, z, threads, high, deep) > 0, "an empty launch is an error"
    assert threads * high * deep <= 1024 and max(y, z) < 2**16, "CUDA has no such block or grid"
    if size:
        arguments = kernels.record(gpu, kernels.Parameters(parameters), int(size))
    else:
        arguments = getattr(kernels, name)(gpu, kernels.Parameters(parameters), y)
    gpu.submit(Launch(name, arguments, stream))


@_exported
def cuThreadExchangeStreamCaptureMode(gpu, cell):
    mode = ctypes.c_int.from_address(cell)
    mode.value, gpu.thread.capture_mode = gpu.thread.capture_mode, mode.value


@_exported
def cuStreamIsCapturing(gpu, stream, cell):
    ctypes.c_int.from_address(cell).value = gpu.stream(stream).capture is not None


@_exported
def cuStreamBeginCapture_v2(gpu, stream, mode):
    assert stream and mode == _RELAXED, "it would forbid other threads their calls"
    gpu.stream(stream).begin_capture()


@_exported
def cuStreamEndCapture(gpu, stream, cell):
    if gpu.stream(stream).capture is None:
        return "ILLEGAL_STATE"
    return _hand_out(gpu, cell, gpu.stream(stream).end_capture())


@_exported
def cuGraphInstantiateWithFlags(gpu, cell, graph, flags):
    _require_relaxed(gpu, "instantiating a graph")
    gpu.graphs.append(Executable(gpu.driver_objects[graph].work))
    _hand_out(gpu, cell, gpu.graphs[-1])


@_exported
def cuGraphLaunch(gpu, executable, stream):
    """These graphs know only addresses, whichever allocation holds them by now."""
    graph, stream = gpu.driver_objects[executable], gpu.stream(stream)
    assert stream.capture is None, "a capture cannot launch a graph"
    graph.launches += 1
    for each in graph.work:
        pointers = {
            key: value._replace(block=gpu.memory.block_at(value.address))
            for key, value in each.arguments.items()
            if isinstance(value, Pointer)
        }
        gpu.submit(replace(each.replayed_on(stream), arguments=each.arguments | pointers))


@_exported
def cuGraphDestroy(gpu, graph):
    del gpu.driver_objects[graph]


@_exported
def cuGraphExecDestroy(gpu, executable):
    _require_relaxed(gpu, "destroying a graph")
    gpu.driver_objects.pop(executable).destroyed = True
