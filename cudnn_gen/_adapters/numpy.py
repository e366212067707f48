"""NumPy's arrays, which are copied to the GPU and back."""

from __future__ import annotations

from typing import Any, NamedTuple

from cudnn_bindings import LibraryError

from .._core.dtypes import element_type
from .._core.layout import Layout, dense
from . import cuda_core
from .base import DEFAULT_STREAM, Framework, Memory, Runtime, Session, Stream, View
from .imported import imported_frameworks


class Staged(NamedTuple):
    """The GPU's copy of a host array, in C order."""

    memory: Memory
    layout: Layout

    def to_numpy(self, session: Session) -> Any:
        import numpy as np

        array = np.empty(self.layout.shape, self.layout.dtype.numpy())
        if array.size:
            session.download(self.memory, bytes_of(array))
        return array


def bytes_of(array: Any) -> Any:
    """A flat byte view of a C-contiguous array."""
    return array.reshape(-1).view("uint8")


class NumPy(Framework):
    name = "NumPy"

    def runtime(self) -> Runtime:
        """cuda-core, or else a framework that the user has imported."""
        try:
            cuda_core.module()
        except LibraryError:
            if frameworks := imported_frameworks():
                return frameworks[0].runtime()
        return cuda_core.RUNTIME

    def stream_of(self, array: Any) -> Stream:
        return DEFAULT_STREAM

    def view(self, array: Any, name: str, stream: Stream) -> View:
        """The layout is that of the copy to come."""
        if hasattr(array, "mask"):
            raise TypeError(f"{name} is a masked array, which cuDNN cannot take; use .filled()")
        layout = dense(array.shape, element_type(array.dtype, name))
        return View(array, 0, layout._replace(writable=array.flags.writeable), None, on_host=True)

    def stage(self, view: View, session: Session, *, with_values: bool) -> Staged:
        import numpy as np

        staged: Staged = self.empty(view.layout, session)[0]
        if with_values and view.layout.size:
            packed = np.ascontiguousarray(view.array, view.layout.dtype.numpy())
            session.upload(staged.memory, bytes_of(packed))
        return staged

    def empty(self, layout: Layout, session: Session) -> tuple[Any, int]:
        memory = session.allocate(layout.size * layout.dtype.size)
        return Staged(memory, layout), memory.address

    def deliver(self, result: Staged, session: Session) -> Any:
        return result.to_numpy(session)

    def example(self, device: int) -> Any:
        import numpy as np

        return np.ones(1, np.float32)


def where_it_lies(view: View) -> tuple[Layout, int]:
    """A host array's own layout and address, for the checks on overlap."""
    return view.layout._replace(strides=view.array.strides), view.array.ctypes.data


FRAMEWORK = NumPy()
