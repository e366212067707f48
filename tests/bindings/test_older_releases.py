"""v9 on an older 9.x refuses what is missing or different there, and runs the rest."""

import pytest

from tests.bindings.support import LIBRARIES, run

CHECKS = """
import dataclasses, inspect
from cudnn_bindings import v9 as cudnn

def attempt(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
        print("ran")
    except cudnn.VersionError as error:
        print(error)

def blank(function):
    return [None] * len(inspect.signature(function).parameters)

tensor = cudnn.backend.Tensor()
attempt(cudnn.TensorDescriptor().set_4d, 0, cudnn.DataType.HALF, 1, 2, 3, 4)
attempt(cudnn.long_fft_causal_conv1d_get_buffer_sizes, 1, 1, 8192, 8192, cudnn.DataType.FLOAT)
attempt(cudnn.gnn_agg_simple_forward, *blank(cudnn.gnn_agg_simple_forward))
attempt(cudnn.backend.OperationMoeGroupedMatmulBackward)
attempt(setattr, tensor, "data_type", cudnn.DataType.FP4_E2M1)
attempt(
    tensor.get, cudnn.CUDNN_ATTR_KERNEL_CACHE_IS_ENGINECFG_KERNEL_CACHED, cudnn.CUDNN_TYPE_INT64
) if MOVED else None
"""
PRETEND = """
import dataclasses
from cudnn_bindings._runtime import loader
load = loader.load
loader.load = lambda *arguments: dataclasses.replace(load(*arguments), version={version})
"""


def assert_as_on_9_4(output):
    ran, function, _, descriptor, missing, moved = output.splitlines()
    assert ran == "ran"
    assert function.startswith("cudnnLongFFTCausalConv1dGetBufferSizes is missing in cuDNN 9.4.0")
    assert "added in cuDNN 9.26.0" in function
    assert "MOE_GROUPED_MATMUL_BWD_DESCRIPTOR is missing" in descriptor
    assert missing.startswith("CUDNN_DATA_FP4_E2M1 is missing") and "cuDNN 9.7.0" in missing
    assert "has the value 2400" in moved and "Upgrade to cuDNN 9.5.0" in moved


def test_a_library_that_reports_9_4():
    assert_as_on_9_4(run("MOVED = True" + PRETEND.format(version=(9, 4, 0)) + CHECKS))


def test_a_library_that_reports_9_26():
    output = run("MOVED = False" + PRETEND.format(version=(9, 26, 0)) + CHECKS)
    ran, function, struct, descriptor, member = output.splitlines()
    assert ran == function == descriptor == member == "ran"
    assert "takes a cudnnGnnCscGraph_t of another layout" in struct and "9.28.0" in struct


@pytest.mark.skipif(8 not in LIBRARIES, reason="a large download, left to `make test-old`")
def test_the_real_9_4():
    from tests.libraries import library_folder

    assert_as_on_9_4(run("MOVED = True" + CHECKS, CUDNN_GEN_LIBRARY=library_folder("9.4.0.58")))
