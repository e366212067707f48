"""A plain GPU array, for those who have no framework."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from typing import Any, ClassVar

from .._core.dtypes import element_type
from .._core.layout import Layout, Shape, address_view, alignment_of
from . import cuda_core
from .base import DEFAULT_STREAM, Framework, Memory, Runtime, Session, Stream, View

_DLPACK_CUDA, _DLPACK_BFLOAT = 2, 4
_TYPE_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}


class _Allocation:
    """What an array shares with its views."""

    def __init__(self, memory: Memory, session: Session) -> None:
        self.memory = memory
        self.device = session.device
        self.home = session.stream  # where it will be freed
        self.last_writer = session.stream
        self.readers: dict[int, Stream] = {}  # the other streams that have read it since


class DeviceArray:
    """GPU memory with a shape and a dtype. `to_device` makes one, and operations return them.

    It remembers the streams that operations have used it on: a read waits for the last write, and
    a write for the reads too. Other frameworks take it without a copy, through DLPack or the CUDA
    array interface. It has no arithmetic of its own.

    Examples:
        >>> a = cg.to_device(np.zeros((2, 3)))
        >>> a[0].copy_from([1, 2, 3])
        >>> a.reshape(6)[1:4].to_numpy()
        array([2., 3., 0.])
    """

    __slots__ = ("__weakref__", "_address", "_allocation", "_dtype", "_shape", "_strides")

    _allocation: _Allocation
    _address: int
    _shape: Shape
    _strides: Shape
    _dtype: Any
    # Copying is an operation, and so lies above this module. `_ops/copy.py` sets these.
    _to_device: ClassVar[Callable[..., DeviceArray]]
    _copy_into: ClassVar[Callable[[DeviceArray, Any, object], None]]

    def __init__(self) -> None:
        raise TypeError("make a DeviceArray with cudnn_gen.to_device(array)")

    @classmethod
    def _new(
        cls, allocation: _Allocation, address: int, shape: Shape, strides: Shape, dtype: Any
    ) -> DeviceArray:
        self = object.__new__(cls)
        self._allocation, self._address = allocation, address
        self._shape, self._strides, self._dtype = shape, strides, dtype
        return self

    @classmethod
    def _allocate(
        cls, shape: Shape, dtype: Any, session: Session, strides: Shape | None = None
    ) -> DeviceArray:
        memory = session.allocate(math.prod(shape) * dtype.itemsize)
        strides = strides or _c_strides(shape, dtype.itemsize)
        return cls._new(_Allocation(memory, session), memory.address, shape, strides, dtype)

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._shape

    @property
    def strides(self) -> Shape:
        """The step along each axis, in bytes."""
        return self._strides

    @property
    def dtype(self) -> Any:
        """The type of the elements, as a NumPy dtype."""
        return self._dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    @property
    def device(self) -> int:
        """The number of the GPU that holds it."""
        return self._allocation.device

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self._shape}, dtype={self._dtype}, device={self.device})"

    def __reduce__(self) -> tuple[Any, ...]:
        return DeviceArray._to_device, (self.to_numpy(),)

    def __getitem__(self, index: Any) -> DeviceArray:
        """A view, by ints, slices, None and `...`."""
        parts = index if isinstance(index, tuple) else (index,)
        for each in parts:
            if isinstance(each, bool) or not isinstance(each, (int, slice, type(None), type(...))):
                raise TypeError(f"index a DeviceArray with ints and slices, not {each!r}")
        return self._viewed(self._address_view()[parts if ... in parts else (*parts, ...)])

    def reshape(self, *shape: Any) -> DeviceArray:
        """View a C-contiguous array under another shape.

        Args:
            *shape: The new lengths, or a tuple of them. One may be -1, for whatever is left.

        Returns:
            An array that shares this one's memory.

        Raises:
            ValueError: If this array is not C-contiguous, or the shape has another size.
        """
        if not self._address_view().flags.c_contiguous:
            raise ValueError("only a C-contiguous DeviceArray reshapes; copy it with to_device")
        return self._viewed(self._address_view().reshape(*shape))

    def to_numpy(self) -> Any:
        """Copy the array to the host. This waits for the work that writes it.

        Returns:
            A C-contiguous NumPy array of the same shape and type.
        """
        import numpy as np

        if not self.size:
            return np.empty(self._shape, self._dtype)
        low, high = np.lib.array_utils.byte_bounds(self._address_view())
        host_bytes = np.empty(high - low, np.uint8)
        with cuda_core.RUNTIME.session(self.device, self._allocation.last_writer) as session:
            session.download(Memory(None, low), host_bytes)
        array = np.ndarray(self._shape, self._dtype, host_bytes, self._address - low, self._strides)
        return array if array.flags.c_contiguous else array.copy()

    def copy_from(self, source: Any, *, stream: object = None) -> None:
        """Overwrite this array. It does not wait for the GPU.

        Args:
            source: A host or device array of the same shape, or a nested list. Values on the host
                are converted to this array's type, and a device array must have that type.
            stream: The stream to copy on. By default it is one that last wrote either array.

        Raises:
            ValueError: If the shapes differ, or two device arrays have floats of different types.
            TypeError: If the values are of another kind, as floats are for an array of ints.
        """
        DeviceArray._copy_into(self, source, stream)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._dtype.name == "bfloat16":
            raise AttributeError("the CUDA array interface has no bfloat16; use DLPack")
        return {
            "version": 3,
            "shape": self._shape,
            "strides": self._strides,
            "typestr": self._dtype.str,
            "data": (self._address if self.size else 0, False),
            "stream": self._allocation.last_writer.in_protocols,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self.device

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        import numpy as np

        cuda, itemsize = cuda_core.module(), self._dtype.itemsize
        if any(stride < 0 for stride in self._strides):
            raise BufferError("a reversed DeviceArray cannot be exported; copy it with to_device")
        with cuda_core.RUNTIME.session(self.device, Stream.at(max(stream or 0, 0))) as session:
            if stream != -1:
                session.wait_for(self._allocation.last_writer)
            low, high = np.lib.array_utils.byte_bounds(self._address_view())
            memory = self._allocation.memory.owner
            if self.size:
                memory = cuda.Buffer.from_handle(self._address, high - low, owner=self)
            is_bfloat = self._dtype.name == "bfloat16"
            capsule = cuda.utils.StridedMemoryView.from_buffer(
                memory,
                self._shape,
                tuple(stride // itemsize for stride in self._strides),
                dtype=np.dtype("uint16") if is_bfloat else self._dtype,
            ).__dlpack__(**options)
        if is_bfloat:  # cuda-core exports only NumPy's own types
            _set_type_code(capsule, _DLPACK_BFLOAT)
        return capsule

    def _address_view(self) -> Any:
        return address_view(self._shape, self._strides, self._dtype.itemsize, self._address)

    def _viewed(self, view: Any) -> DeviceArray:
        address = view.__array_interface__["data"][0] if view.size else self._address
        return self._new(self._allocation, address, view.shape, view.strides, self._dtype)


def _c_strides(shape: Shape, itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _set_type_code(capsule: object, code: int) -> None:
    api, prototype = ctypes.pythonapi, ctypes.PYFUNCTYPE
    name = prototype(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))(capsule)
    read = prototype(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", api)
    )
    ctypes.c_uint8.from_address(read(capsule, name) + _TYPE_CODE_OFFSETS[name]).value = code


class OnCore(Framework):
    """A framework whose results, and all scratch memory, come from cuda-core."""

    def runtime(self) -> Runtime:
        return cuda_core.RUNTIME

    def stream_of(self, array: Any) -> Stream:
        return DEFAULT_STREAM

    def empty(self, layout: Layout, session: Session) -> tuple[Any, int]:
        array = DeviceArray._allocate(layout.shape, layout.dtype.numpy(), session, layout.strides)
        return array, array._address


class DeviceArrays(OnCore):
    name = "DeviceArray"
    can_be_captured = keeps_order = True

    def stream_of(self, array: DeviceArray) -> Stream:
        return array._allocation.last_writer

    def view(self, array: DeviceArray, name: str, stream: Stream) -> View:
        address, allocation = array._address, array._allocation
        dtype = element_type(array._dtype, name)
        layout = Layout(array._shape, array._strides, dtype, alignment_of(address))
        writer, home = allocation.last_writer, allocation.home.address
        return View(array, address, layout, allocation.device, writer, home)

    def readers_of(self, array: DeviceArray) -> tuple[Stream, ...]:
        return tuple(array._allocation.readers.copy().values())

    def note_read(self, array: DeviceArray, stream: Stream) -> None:
        if stream.address != array._allocation.last_writer.address:
            array._allocation.readers[stream.address] = stream

    def note_update(self, array: DeviceArray, stream: Stream) -> None:
        array._allocation.last_writer, array._allocation.readers = stream, {}


FRAMEWORK = DeviceArrays()
