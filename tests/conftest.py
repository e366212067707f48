"""GPU tests skip where there is no GPU, unless --require-gpu makes that a failure."""

import ctypes
import os
import sys
from functools import cache

import pytest

# JAX would take most of the GPU's memory for itself.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# PyTorch raises once in each process if CUDNN_GEN_LIBRARY names an older cuDNN than its own.
os.environ.setdefault("PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK", "1")


@cache
def why_no_gpu():
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
        return "the NVIDIA driver finds no GPU"
    return None


@pytest.fixture(autouse=True)
def tuning_cache(tmp_path_factory, monkeypatch, request):
    """No GPU test reads another's tuning results, or the user's."""
    if request.node.get_closest_marker("gpu"):
        monkeypatch.setenv("CUDNN_GEN_TUNING_CACHE", str(tmp_path_factory.mktemp("tuning")))


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail if there is no GPU")


def pytest_configure(config):
    if config.getoption("--require-gpu") and why_no_gpu():
        pytest.exit(f"the GPU tests cannot run: {why_no_gpu()}", returncode=1)
    if config.getoption("--require-gpu"):
        # Before any framework can bring its own, so that CUDNN_GEN_LIBRARY decides.
        import cudnn_bindings

        cudnn_bindings.load()


def pytest_report_header(config):
    if config.getoption("--require-gpu"):
        from cudnn_bindings import v9

        return f"cuDNN {v9.get_version()}"
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and why_no_gpu():
        pytest.skip(f"needs a GPU: {why_no_gpu()}")
