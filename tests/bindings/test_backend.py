"""The backend API's classes against the real library."""

import gc
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.bindings import graphs
from tests.bindings.support import logged_calls


@pytest.fixture
def v9(cudnn):
    if cudnn.CUDNN_MAJOR < 9:
        pytest.skip("needs cuDNN 9")
    return cudnn


@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(dims=st.lists(st.integers(1, 40), min_size=3, max_size=8), uid=st.integers(0, 2**63 - 1))
def test_a_tensor_comes_back(cudnn, dims, uid):
    if cudnn.CUDNN_MAJOR < 8:
        pytest.skip("the backend API came with cuDNN 8")
    tensor = graphs.tensor(cudnn, *dims, unique_id=uid, data_type=cudnn.DataType.HALF)
    assert (tensor.dimensions, tensor.unique_id, tensor.strides[-1]) == (dims, uid, 1)
    assert tensor.data_type is cudnn.DataType.HALF and tensor.is_virtual is False


def test_generic_set_and_get(cudnn, backend):
    int64 = cudnn.CUDNN_TYPE_INT64
    tensor = cudnn.backend_create_descriptor(cudnn.CUDNN_BACKEND_TENSOR_DESCRIPTOR)
    tensor.set(cudnn.CUDNN_ATTR_TENSOR_DATA_TYPE, cudnn.CUDNN_TYPE_DATA_TYPE, cudnn.DataType.FLOAT)
    tensor.set(cudnn.CUDNN_ATTR_TENSOR_DIMENSIONS, int64, np.array([2, 3, 2**33]))
    tensor.set(cudnn.CUDNN_ATTR_TENSOR_STRIDES, int64, (3 * 2**33, 2**33, 1))
    cudnn.backend_set_attribute(tensor, cudnn.CUDNN_ATTR_TENSOR_UNIQUE_ID, int64, 7)
    cudnn.backend_set_attribute(tensor, cudnn.CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, int64, [16])
    cudnn.backend_finalize(tensor)
    assert type(tensor) is backend.Tensor and tensor.dimensions == [2, 3, 2**33]
    assert cudnn.backend_get_attribute(tensor, cudnn.CUDNN_ATTR_TENSOR_UNIQUE_ID, int64) == [7]
    assert tensor.get(cudnn.CUDNN_ATTR_TENSOR_DIMENSIONS, int64, 8) == [2, 3, 2**33]
    with pytest.raises(TypeError, match="is a INT64"):
        tensor.get(cudnn.CUDNN_ATTR_TENSOR_DIMENSIONS, cudnn.CUDNN_TYPE_BOOLEAN)
    with pytest.raises(cudnn.CudnnError) as caught:
        tensor.get(cudnn.CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, int64, 1)
    assert "CONVOLUTION_SPATIAL_DIMS" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("data_type", "value", "packed"),
    [
        ("FLOAT", 0.1, np.float32(0.1).tobytes()),
        ("DOUBLE", 0.1, np.float64(0.1).tobytes()),
        ("HALF", 0.1, np.float16(0.1).tobytes()),
        ("BFLOAT16", 1.5, np.float32(1.5).tobytes()[2:]),
        ("INT32", -7, np.int32(-7).tobytes()),
        ("INT64", 2**60 + 1, np.int64(2**60 + 1).tobytes()),
        ("FLOAT", np.float32(0.1), np.float32(0.1).tobytes()),
        ("FLOAT", np.float64(0.1), np.float32(0.1).tobytes()),
        ("FLOAT", struct.pack("f", 3), np.float32(3).tobytes()),
    ],
)
def test_a_constant_has_its_tensor_s_type(v9, data_type, value, packed):
    tensor = graphs.tensor(
        v9, 1, 1, data_type=v9.DataType[data_type], is_by_value=True, constant_value=value
    )
    (address,) = tensor.get(v9.CUDNN_ATTR_TENSOR_CONSTANT_VALUE, v9.CUDNN_TYPE_VOID_PTR)
    assert v9.ffi.buffer(v9.ffi.cast("char *", address), len(packed))[:] == packed


@pytest.mark.parametrize(("data_type", "alpha"), [("FLOAT", np.float32(0.1)), ("DOUBLE", 0.1)])
def test_blending_factors_follow_the_tensors(cudnn, backend, data_type, alpha):
    assert graphs.convolution(cudnn, data_type=cudnn.DataType[data_type]).alpha == float(alpha)


def test_a_whole_graph(v9):
    backend, single = v9.backend, v9.DataType.FLOAT
    convolution = graphs.convolution(v9)
    hidden = graphs.tensor(v9, is_virtual=True)
    first = backend.OperationConvolutionForward(
        conv=convolution.conv, x=convolution.x, w=convolution.w, y=hidden, alpha=1.0, beta=0.0
    )
    relu = backend.Pointwise(mode=v9.PointwiseMode.RELU_FWD, math_prec=single)
    second = backend.OperationPointwise(pointwise=relu, x=hidden, y=convolution.y)
    graph = backend.OperationGraph(ops=[first, second])
    assert graph.engine_global_count > 0 and graph.ops == [first, second]
    described = backend.KernelCache(operation_graph=graph).json_representation
    assert "CUDNN_POINTWISE_RELU_FWD" in described and "CUDNN_CROSS_CORRELATION" in described


def test_parts_live_as_long_as_what_they_are_set_on(cudnn, backend):
    gc.collect()
    with logged_calls(cudnn) as calls:
        operation = graphs.convolution(cudnn)
        x = operation.get(
            cudnn.CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, cudnn.CUDNN_TYPE_BACKEND_DESCRIPTOR
        )[0]
        operation.close()
        gc.collect()
        assert not calls["cudnnBackendDestroyDescriptor"]
        assert x.dimensions == [2, 1, 8, 4, 4]  # cuDNN adds the groups
        x.close()
    assert calls["cudnnBackendCreateDescriptor"] == calls["cudnnBackendDestroyDescriptor"] >= 6


def test_only_a_finalized_descriptor_of_the_right_kind_can_be_set(cudnn, backend):
    closed = graphs.tensor(cudnn)
    closed.close()
    for value, error, words in [
        (backend.Matmul(comp_type=0), TypeError, "x must be a backend.Tensor, not Matmul"),
        (cudnn.TensorDescriptor(), TypeError, "x must be a backend.Tensor"),
        (closed, ValueError, "x is a closed Tensor"),
        (backend.Tensor(), ValueError, "x is not finalized"),
    ]:
        with pytest.raises(error, match=words):
            backend.OperationConvolutionForward(x=value)
    with pytest.raises(ValueError, match="closed"):
        closed.finalize()


def test_bad_values(cudnn, backend):
    for keywords, error in [
        ({"data_type": cudnn.CUDNN_LSTM}, TypeError),
        ({"unique_id": 2**63}, OverflowError),
        ({"unique_id": 1.5}, TypeError),
        ({"unique_id": cudnn.DataType.HALF}, TypeError),
        ({"dimensions": [1, np.float32(2.5)]}, TypeError),
        ({"is_virtual": 2}, TypeError),
    ]:
        with pytest.raises(error, match=next(iter(keywords))):
            backend.Tensor(**keywords)
    with pytest.raises(TypeError, match="host array"):
        backend.VariantPack(data_pointers=[np.zeros(4)])
    with pytest.raises(TypeError, match="host array"):
        backend.VariantPack(workspace=np.zeros(4))
    with pytest.raises(TypeError, match="host array"):
        backend.VariantPack().set(
            cudnn.CUDNN_ATTR_VARIANT_PACK_WORKSPACE, cudnn.CUDNN_TYPE_VOID_PTR, np.zeros(1, "u1")
        )
    with pytest.raises(AttributeError, match="read-only"):
        backend.OperationGraph().engine_global_count = 1
    with pytest.raises(AttributeError):
        backend.Tensor().dimension = [1]


def test_finalizing_what_would_crash_is_refused(cudnn, backend):
    by_type = backend.Descriptor(cudnn.CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
    for config in (backend.EngineConfig(), by_type):
        with pytest.raises(ValueError, match="set engine before"):
            config.finalize()


def test_a_finalized_descriptor_keeps_its_values(cudnn, backend):
    tensor = graphs.tensor(cudnn, 2, 3, 4)
    with pytest.raises(cudnn.CudnnError):
        tensor.dimensions = [4, 5, 6]
    assert tensor.finalize().dimensions == [2, 3, 4]
    assert "dimensions=[2, 3, 4]" in repr(tensor)


def test_a_failed_finalize_lists_what_was_not_set(v9):
    whole = graphs.convolution(v9)
    given = {name: getattr(whole, name) for name in ("conv", "x", "y")}
    with pytest.raises(v9.BadParamError) as caught:
        v9.backend.OperationConvolutionForward(**given)
    assert str(caught.value).endswith("may need what was not set: alpha, beta, w.")
    assert caught.value.detail and caught.value.detail in str(caught.value)
    with pytest.raises(v9.NotSupportedError, match=r"was not set: .*\bx\b"):
        v9.backend.OperationNormForward(finalize=True)
