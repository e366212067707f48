"""Failures and bad arguments become the right exceptions."""

import copy
import enum
import importlib
import pickle

import numpy as np
import pytest

import cudnn_bindings
from cudnn_bindings._runtime.errors import error_class


def failure(call, *arguments):
    with pytest.raises(cudnn_bindings.CudnnError) as caught:
        call(*arguments)
    return caught.value


def test_a_failure_carries_its_status_function_and_text(cudnn):
    error = failure(cudnn.TensorDescriptor().set_4d, 0, 0, -1, 1, 1, 1)
    assert type(error) is cudnn_bindings.BadParamError
    assert error.status is cudnn.Status.BAD_PARAM
    assert error.function == "cudnnSetTensor4dDescriptor"
    assert str(error).startswith("cudnnSetTensor4dDescriptor failed with CUDNN_STATUS_BAD_PARAM")
    assert ("n <= 0" in error.detail) == (cudnn.CUDNN_MAJOR >= 9)


def test_one_failure_does_not_colour_the_next(cudnn):
    first = failure(cudnn.TensorDescriptor().set_4d, 0, 0, -1, 1, 1, 1)
    text = str(first)
    second = failure(cudnn.TensorDescriptor().set_4d, 0, 0, 2**20, 2**20, 1, 1)
    assert type(second) is cudnn_bindings.NotSupportedError
    assert "n <= 0" not in str(second) and str(first) == text


@pytest.mark.parametrize(
    ("status", "name"),
    [
        ("NOT_INITIALIZED", "NotInitializedError"),
        ("ALLOC_FAILED", "OutOfMemoryError"),
        ("INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "OutOfMemoryError"),
        ("BAD_PARAM_NULL_POINTER", "BadParamError"),
        ("NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE", "NotSupportedError"),
        ("ARCH_MISMATCH", "NotSupportedError"),
        ("EXECUTION_FAILED_CUBLAS", "ExecutionFailedError"),
        ("INTERNAL_ERROR", "InternalError"),
        ("SUBLIBRARY_LOADING_FAILED", "LibraryError"),
        ("LICENSE_ERROR", "CudnnError"),
    ],
)
def test_the_class_follows_the_name_and_is_shared(bindings, status, name):
    assert error_class(f"CUDNN_STATUS_{status}") is getattr(bindings, name)
    assert getattr(bindings, name) is getattr(cudnn_bindings, name)


def test_a_status_from_a_newer_library_still_raises(cudnn):
    library = importlib.import_module(f"{cudnn.__name__}._state")._library
    library.load()
    error = library.error(2999, "cudnnAnything")
    assert error.status == 2999 and "(2999)" in str(error)


def test_errors_can_be_pickled(cudnn):
    error = failure(cudnn.TensorDescriptor().set_4d, 0, 0, -1, 1, 1, 1)
    error.add_note("while testing")
    again = pickle.loads(pickle.dumps(error))
    assert (type(again), str(again), vars(again)) == (type(error), str(error), vars(error))
    assert again.status is error.status


def test_members_can_be_pickled_and_copied(bindings):
    kinds = [each for each in vars(bindings).values() if isinstance(each, enum.EnumMeta)]
    for member in (each for kind in kinds for each in kind):
        assert pickle.loads(pickle.dumps(member)) is copy.deepcopy(member) is member


def test_a_value_that_no_member_has_is_kept(bindings):
    kind = bindings.ReorderType
    unknown = kind._from_c(77)
    assert (type(unknown), unknown, repr(unknown)) == (kind, 77, "ReorderType.UNKNOWN_77")
    assert pickle.loads(pickle.dumps(unknown)) == 77 and unknown not in list(kind)


def test_a_plain_int_serves_for_a_member(cudnn):
    convolution = cudnn.ConvolutionDescriptor()
    convolution.set_reorder_type(np.int64(1))
    assert convolution.get_reorder_type() is cudnn.CUDNN_NO_REORDER


@pytest.mark.parametrize(
    ("dims", "error", "words"),
    [
        ([1, 2, 3, 2**31], OverflowError, "dims must hold"),
        (np.array([1, 2, 3, 2**32 + 4]), OverflowError, "dims must hold"),
        (np.array([1, 2, 3, 4.5], "f4"), TypeError, "dims must hold"),
        ([1, 2, 3, np.float32(4.5)], TypeError, "dims must hold"),
        ({1, 2, 3, 4}, TypeError, "dims must be a sequence"),
        (4, TypeError, "dims must be a sequence"),
        (np.array(4), TypeError, "dims must be a sequence"),
        ([1, 2, 3], ValueError, "dims has 3, strides has 4"),
    ],
)
def test_bad_arrays(cudnn, dims, error, words):
    with pytest.raises(error, match=words):
        cudnn.TensorDescriptor().set_nd(cudnn.DataType.FLOAT, dims, [1, 1, 1, 1])


def test_an_int_is_never_wrapped_around(cudnn):
    with pytest.raises(OverflowError):
        cudnn.TensorDescriptor().set_4d(0, 0, 2**32 + 1, 1, 1, 1)
    with pytest.raises(OverflowError):
        cudnn.TensorDescriptor().set_4d(0, 2**32, 1, 1, 1, 1)
    with pytest.raises(OverflowError, match="padding_fill"):
        cudnn.RNNDataDescriptor().set(cudnn.DataType.HALF, 0, 1, 1, [1], 1e9)


def test_arrays_that_cudnn_would_overrun_are_refused(cudnn):
    with pytest.raises(ValueError, match="at most 8"):
        cudnn.TensorDescriptor().set_nd_ex(0, 0, [1] * 1000)
    with pytest.raises(ValueError, match="at most 8"):
        cudnn.SpatialTransformerDescriptor().set_nd(0, 0, [1] * 1000)
    with pytest.raises(ValueError, match="pad_before has 2 items, but cuDNN reads 4"):
        cudnn.TensorTransformDescriptor().set(4, 0, [1, 1], None, None, 0)
