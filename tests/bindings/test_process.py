"""Importing, exiting and forking, each in a process of its own."""

import json
import sys

import pytest

from cudnn_bindings._runtime.loader import driver
from tests.bindings.support import run, run_with

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and fork")


def test_importing_loads_nothing_and_parses_no_c():
    found = run("""
        import json, sys
        from cudnn_bindings import v7, v8, v9
        v8.backend, v9.backend, v9.DataType.FLOAT, v9.ffi.new("cudnnDebug_t *")
        print(json.dumps([open("/proc/self/maps").read(), list(sys.modules)]))
    """)
    maps, modules = json.loads(found)
    assert "libcudnn" not in maps and "libcuda" not in maps
    heavy = {"pycparser", "cffi", "numpy", "ctypes", "cuda", "cudnn_codegen", "typing_extensions"}
    assert not heavy & set(modules)


def test_exit_with_descriptors_and_a_callback_alive(cudnn):
    code = """
        import threading
        cudnn.set_callback(cudnn.CUDNN_SEV_INFO_EN, [], lambda *arguments: None)
        kept = cudnn.TensorDescriptor()
        cycle = [cudnn.RNNDescriptor(), cudnn.DropoutDescriptor()]
        cycle.append(cycle)

        def churn():
            started.set()
            while True:
                cudnn.FilterDescriptor().set_4d(0, 0, 1, 2, 3, 4)

        started = threading.Event()
        threading.Thread(target=churn, daemon=True).start()
        started.wait()
        print("done")
    """
    assert run_with(cudnn, code) == "done"


def test_a_forked_child_destroys_only_its_own(cudnn):
    code = """
        import os
        from tests.bindings.support import logged_calls
        inherited = cudnn.TensorDescriptor()
        inherited.set_4d(0, 0, 1, 2, 3, 4)
        with logged_calls(cudnn) as calls:
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0
            dims = inherited.get_nd().dims
            inherited.close()
            cudnn.FilterDescriptor().close()
        print(dims, calls["cudnnDestroyTensorDescriptor"], calls["cudnnDestroyFilterDescriptor"])
    """
    assert run_with(cudnn, code).splitlines() == ["[1, 2, 3, 4] 0 1", "[1, 2, 3, 4] 1 1"]


@pytest.mark.gpu
def test_a_child_forked_after_loading_can_use_the_gpu():
    code = """
        import ctypes, os
        from cudnn_bindings import v9 as cudnn
        cudnn.get_version(), cudnn.TensorDescriptor(), cudnn.ConvolutionDescriptor()
        cudnn.RNNDescriptor(), cudnn.backend.Tensor()
        if child := os.fork():
            print(os.waitpid(child, 0)[1])
        else:
            print(ctypes.CDLL("libcuda.so.1").cuInit(0), flush=True)
            cudnn.Handle().close()
            os._exit(0)
    """
    assert run(code).split() == ["0", "0"]


WITHOUT_CUBLAS = """
import sys
from cudnn_bindings import v9 as cudnn
from cudnn_bindings._runtime.loader import companions, driver
from tests.bindings.graphs import convolution_graph

graph = convolution_graph(cudnn)
if companions.resident("libcublasLt.so.12") or companions.resident("libcublasLt.so.13"):
    sys.exit(print("has cuBLAS"))
driver.is_installed = lambda: True
for make in (
    cudnn.Handle,
    lambda: cudnn.backend.Engine(operation_graph=graph, global_index=0),
    lambda: cudnn.backend.EngineHeuristics(operation_graph=graph, mode=cudnn.CUDNN_HEUR_MODE_A),
    lambda: cudnn.backend.Descriptor(cudnn.CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR),
    cudnn.backend.ExecutionPlan,
):
    try:
        make()
        print("has cuBLAS")
    except cudnn.LibraryError as error:
        print(error)
    except cudnn.CudnnError:
        print("has cuBLAS")
"""


def test_what_would_abort_without_cublas_raises():
    lines = run(WITHOUT_CUBLAS).splitlines()
    if set(lines) == {"has cuBLAS"}:
        pytest.skip("cuBLAS is installed")
    users = ["cudnnCreate", "backend.Engine", *["backend.EngineHeuristics"] * 2]
    assert [line.split()[0] for line in lines] == [*users, "backend.ExecutionPlan"]
    assert all("libcublasLt.so" in line and 'pip install "nvidia-cublas' in line for line in lines)


@pytest.mark.skipif(driver.is_installed(), reason="there is a driver")
def test_without_a_gpu_a_handle_says_that_and_not_cublas(cudnn):
    with pytest.raises(cudnn.NotInitializedError, match="cudnnCreate"):
        cudnn.Handle()
