"""JAX's arrays, outside `jit`."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

from .._core.dtypes import element_type
from .base import Session, Stream, View
from .protocols import ByDLPack
from .versions import require_supported


class Jax(ByDLPack):
    name = "JAX"

    def view(self, array: Any, name: str, stream: Stream) -> View:
        require_supported("jax")
        if isinstance(array, sys.modules["jax"].core.Tracer):
            raise TypeError(
                f"{name} is being traced by JAX. These operations are eager only: "
                "under jit, grad and vmap, use those of cudnn_gen.jax."
            )
        element_type(array.dtype, name)
        view = super().view(array, name, stream)
        return view._replace(layout=view.layout._replace(writable=False))

    def deliver(self, result: Any, session: Session) -> Any:
        return import_module("jax.dlpack").from_dlpack(result)

    def example(self, device: int) -> Any:
        import numpy as np

        jax = import_module("jax")
        return jax.device_put(np.ones(1, np.float32), jax.devices()[device])


FRAMEWORK = Jax()
