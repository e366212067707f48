"""Numba's device arrays."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

from .._core.layout import Layout
from .base import DEFAULT_STREAM, Session, Stream, View
from .protocols import ByArrayInterface


class Numba(ByArrayInterface):
    name = "Numba"

    def view(self, array: Any, name: str, stream: Stream) -> View:
        view = super().view(array, name, stream)
        # Numba names no stream for work on the default one.
        return view._replace(stream=view.stream or DEFAULT_STREAM)

    def empty(self, layout: Layout, session: Session) -> tuple[Any, int]:
        cuda, (address, owner) = sys.modules["numba.cuda"], session.stream
        if address and not isinstance(owner, cuda.cudadrv.driver.Stream):
            owner = cuda.external_stream(address)
        with cuda.gpus[session.device]:
            array = cuda.device_array(
                layout.shape, layout.dtype.numpy(), stream=owner if address else 0
            )
        return array, array.__cuda_array_interface__["data"][0] or 0

    def example(self, device: int) -> Any:
        import numpy as np

        with (cuda := import_module("numba.cuda")).gpus[device]:
            return cuda.to_device(np.ones(1, np.float32))


FRAMEWORK = Numba()
