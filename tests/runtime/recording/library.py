"""cuDNN's C functions: real ones for descriptors, and records for all that take a handle."""

import importlib
import itertools
import re
import threading
import traceback
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from . import queries
from .gpu import Gpu
from .launches import Launch, extent

DTYPES = {"HALF": "float16", "BFLOAT16": "bfloat16", "FLOAT": "float32", "DOUBLE": "float64"}
DTYPES |= {"INT8": "int8", "UINT8": "uint8", "INT32": "int32", "INT64": "int64", "BOOLEAN": "bool"}
_HOST_SCALAR = re.compile("alpha|beta|valuePtr")
_SETTER = re.compile(r"cudnn(Set\w+Descriptor|RNNSetClip)")


@dataclass(eq=False)
class Handle:
    gpu: Gpu
    device: int
    stream: object
    thread: int | None = None  # the last to launch with it
    destroyed: bool = False


class Library:
    """Stands for `lib`. A method with a C function's name replaces that function."""

    def __init__(self, cudnn):
        self.cudnn, self.ffi, self.real = cudnn, cudnn.ffi, cudnn.lib
        self.objects = {}  # by address: handles, plans, and what was set on each descriptor
        self.addresses = itertools.count(0x100, 0x10)
        declared = Path(cudnn.__file__).with_name("cudnn.cdef").read_text()
        self._parameters = {
            name: [re.search(r"(.*?)(\w+)(\[\d*\])?$", each).groups() for each in text.split(", ")]
            for name, text in re.findall(r"^cudnnStatus_t (\w+)\((.*)\);", declared, re.MULTILINE)
        }

    def __getattr__(self, name):
        function = getattr(self.real, name)
        types = [kind.strip() for kind, _, _ in self._parameters.get(name, ())]
        if "cudnnHandle_t" in types:
            # As a C function, so that cffi checks and converts the arguments as it would.
            run = partial(self._with_handle, name)
            function = self.ffi.callback(self.ffi.typeof(function), run, 4000, _report)
        elif _SETTER.match(name):
            function = partial(self._set, name)
        elif name.startswith(("cudnnDestroy", "cudnnBackendDestroy")):
            function = partial(self._destroy, function)
        setattr(self, name, function)
        return function

    def address(self, pointer):
        return int(self.ffi.cast("uintptr_t", pointer))

    def read(self, pointer, dtype):
        """A scalar on the host."""
        data = self.ffi.buffer(self.ffi.cast("char *", pointer), np.dtype(dtype).itemsize)
        return np.frombuffer(data, dtype)[0].item()

    def cudnnGetVersion(self):
        return Gpu.current.version or self.real.cudnnGetVersion()

    def cudnnCreate(self, cell):
        gpu, address = Gpu.current, next(self.addresses)
        gpu.refuse_in_capture("making a handle")
        gpu.handles.append(Handle(gpu, gpu.thread.device, gpu.stream(0)))
        self.objects[address], cell[0] = gpu.handles[-1], self.ffi.cast("void *", address)
        return 0

    def cudnnDestroy(self, pointer):
        handle = self.objects[self.address(pointer)]
        handle.destroyed = True
        if handle.gpu.is_capturing:
            handle.gpu.fault("a handle was destroyed during a capture")
        return 0

    def cudnnSetStream(self, pointer, stream):
        handle = self.objects[self.address(pointer)]
        wanted = handle.gpu.stream(self.address(stream), handle.device)
        if wanted.is_foreign or (wanted.capture and wanted.capture.is_invalidated):
            return self.cudnn.Status.BAD_PARAM_STREAM_MISMATCH
        handle.stream = wanted
        return 0

    def cudnnBackendSetAttribute(self, descriptor, key, kind, count, elements):
        cudnn = self.cudnn
        if kind == cudnn.CUDNN_TYPE_HANDLE:  # graphs finalize without one
            return 0
        status = self.real.cudnnBackendSetAttribute(descriptor, key, kind, count, elements)
        _, is_pack, name = cudnn.BackendAttributeName(key).name.partition("VARIANT_PACK_")
        if is_pack and not status:
            values = self.ffi.unpack(self.ffi.cast("int64_t *", elements), count)
            self.objects.setdefault(self.address(descriptor), {})[name] = values
        return status

    def _destroy(self, function, descriptor, *rest):
        self.objects.pop(self.address(descriptor), None)
        return function(descriptor, *rest)

    def _set(self, name, *values):
        return getattr(self.real, name)(*values) or self._note(name, values)

    def _note(self, name, values):
        settings = dict(list(self._named(name, values).items())[1:])
        if settings.get("paddingFill"):
            settings["paddingFill"] = self.read(settings["paddingFill"], _dtype(settings))
        key = self.address(values[0])
        self.objects[key] = self.objects.get(key, {}) | settings
        return 0

    def _named(self, name, values):
        """With enumerators as their names, and descriptors as what was set on them."""
        named, ffi = {}, self.ffi
        for (kind, key, brackets), value in zip(self._parameters[name], values, strict=True):
            kind = kind.replace("const ", "").strip()
            if kind.endswith(("Descriptor_t", "Handle_t")):
                is_target = _SETTER.match(name) and not named
                value = self.objects[self.address(value)] if value and not is_target else None
            elif kind.startswith("cudnn"):
                value = ffi.string(ffi.cast(kind, value)).removeprefix("CUDNN_")
            elif brackets:
                value = tuple(value) if value else None
            elif kind == "void *":
                value = self.address(value) or None
            named[key] = value
        return named

    def _with_handle(self, name, *values):
        arguments = self._named(name, values)
        handle = arguments.pop("handle")
        gpu = handle.gpu
        if query := getattr(queries, name, None):
            return self._code(query(gpu, **arguments))
        if name.endswith("Size"):
            return self._code(queries.classic_size(gpu, name, arguments))
        if name == "cudnnBackendExecute":
            plan, pack = arguments.values()
            arguments, engine = plan.arguments(self, pack), plan.engine
        else:
            plan, engine = None, queries.algorithm(gpu, arguments.get("rnnDesc"))
            self._resolve(gpu, name, arguments)
        launch = Launch(name, arguments, handle.stream, handle, engine, plan)
        launch.status = (engine and engine.fails) or gpu.failure(launch)
        handle.thread = threading.get_ident()
        gpu.submit(launch)
        if launch.status:  # the real one can be left on one of cuDNN's own streams
            handle.stream = gpu.new_stream()
        return self._code(launch.status)

    def _code(self, status):
        return self.cudnn.Status[status or "SUCCESS"]

    def _resolve(self, gpu, name, arguments):
        """Turn the addresses of a classic call into scalars and Pointers."""
        tensors = [each for each in arguments.values() if _dtype(each)]
        factor = "float64" if any(_dtype(each) == "float64" for each in tensors) else "float32"
        pointers = [(kind, key) for kind, key, _ in self._parameters[name] if "void *" in kind]
        for _, key in pointers:
            if _HOST_SCALAR.match(key):
                arguments[key] = self.read(arguments[key], factor)
        blends = any(key.startswith("beta") and value for key, value in arguments.items())
        sizes = {key.lower(): value for key, value in arguments.items()}
        keys = list(arguments)
        for kind, key in pointers:
            if _HOST_SCALAR.match(key) or not arguments[key]:
                continue
            stem = "weightspace" if key == "dweightSpace" else key.lower()
            size = sizes.get(f"{stem}size", sizes.get(f"{stem}sizeinbytes"))
            # Any other pointer is described by the last descriptor before it.
            before = (arguments[each] for each in reversed(keys[: keys.index(key)]))
            tensor = None if size is not None else next(filter(_dtype, before))
            writes = "const" not in kind
            arguments[key] = gpu.pointer(
                arguments[key],
                _extent(tensor) if tensor else (0, size),
                reads=not writes or (blends and size is None) or key == "dweightSpace",
                writes=writes,
                dtype=_dtype(tensor),
            )


def _dtype(descriptor):
    """None for anything but a descriptor of data."""
    if isinstance(descriptor, dict) and descriptor.keys() & {"dimA", "vectorSize"}:
        return DTYPES[descriptor["dataType"].removeprefix("DATA_")]
    return None


def _extent(tensor):
    itemsize = np.dtype(_dtype(tensor)).itemsize
    if "dimA" in tensor:
        return extent(tensor["dimA"], tensor["strideA"], itemsize)
    is_padded = tensor["layout"].endswith("UNPACKED")
    rows = (
        tensor["maxSeqLength"] * tensor["batchSize"] if is_padded else sum(tensor["seqLengthArray"])
    )
    return 0, rows * tensor["vectorSize"] * itemsize


def _report(kind, error, trace):
    Gpu.current.fault("".join(traceback.format_exception(kind, error, trace)))


def install(cudnn):
    """Put a Library, and a made-up driver, under a copy of the bindings."""
    loaded = importlib.import_module("cudnn_bindings.v9._state")._library
    cudnn.lib = loaded._lib = Library(cudnn)
    loaded.functions.cudnnCreate = cudnn.lib.cudnnCreate
    loaded.require_with_gpu = lambda companion, user: None
    driver = importlib.import_module("cudnn_bindings._runtime.loader.driver")

    def query_driver():
        if (gpu := Gpu.current).gpus is None:
            return None
        return driver.Driver(13000, gpu.gpus, gpu.driver_error, (gpu.capability,) * len(gpu.gpus))

    driver.query_driver = query_driver
