"""A GPU that computes nothing, and records what `cudnn_gen` asks of it.

    with recording() as gpu:
        import cudnn_gen as cg
        import cupy as cp

        gpu.engines[0].fails = "EXECUTION_FAILED"
        y = cg.conv(cp.empty((2, 4, 8, 8), "float32"), cp.empty((4, 4, 3, 3), "float32"))
        assert [each.engine.number for each in gpu.launches] == [1, 2]
        assert gpu.launches[-1].writes(y)

Inside the block, those imports give a new copy of `cudnn_gen`, as in a new process, and stand-ins
for CuPy, cuda-core and the CUDA driver. Its bindings make real descriptors, but all that needs a
GPU is recorded. `Gpu` lists what a test can script and read. If CUDA would have objected to
something, or a kernel would have touched memory that is not its own, the block ends with an
AssertionError.

Nothing here knows a private name of `cudnn_gen`.
"""

import ctypes
import importlib
import os
import sys
from contextlib import contextmanager
from functools import cache
from importlib.machinery import SourceFileLoader
from unittest import mock

from . import backend, cuda_core, cupy, driver, library
from .gpu import Engine, Gpu

__all__ = ["Engine", "recording", "restart"]

# The frameworks that other tests may have imported are hidden, since they would use a real GPU.
_SWAPPED = ("cudnn_gen", "cudnn_bindings", "cupy", "cuda", "torch", "jax", "numba")
# Where Python writes no bytecode, compiling each copy would take most of a test's time.
_get_code = cache(SourceFileLoader.get_code)


@contextmanager
def recording(tuning_cache=""):
    """`tuning_cache` is the folder for what tuning finds. By default nothing is stored."""
    modules = _bindings() | cuda_core.MODULES | {"cupy": cupy}
    gpu = Gpu.current = Gpu()
    with (
        _only(modules),
        mock.patch.dict(os.environ, CUDNN_GEN_TUNING_CACHE=str(tuning_cache)),
        mock.patch.object(SourceFileLoader, "get_code", _get_code),
        mock.patch.object(ctypes, "CDLL", driver.CDLL),
    ):
        yield gpu
        assert not gpu.faults, "\n".join(gpu.faults)


def restart():
    """Another new copy of `cudnn_gen`, which stands for a second process on the same GPU."""
    _remove("cudnn_gen")
    return importlib.import_module("cudnn_gen")


@cache
def _bindings():
    """A copy of their own, so that no real call ever gets a made-up handle."""
    with _only({}, ["cudnn_bindings"]):
        cudnn = importlib.import_module("cudnn_bindings.v9")
        library.install(cudnn)
        backend.install(cudnn)
        return _remove("cudnn_bindings")


@contextmanager
def _only(modules, packages=_SWAPPED):
    before = _remove(*packages)
    sys.modules.update(modules)
    try:
        yield
    finally:
        _remove(*packages)
        sys.modules.update(before)


def _remove(*packages):
    names = [name for name in sys.modules if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}
