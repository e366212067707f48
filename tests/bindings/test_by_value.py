"""Host scalars in a variant pack."""

import struct
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudnn_bindings import v9 as cudnn
from tests.bindings import graphs

backend = cudnn.backend
TYPES = {
    "FLOAT": np.float32,
    "DOUBLE": np.float64,
    "HALF": np.float16,
    "BFLOAT16": ml_dtypes.bfloat16,
    "INT32": np.int32,
    "INT64": np.int64,
}


class DeviceArray:
    __cuda_array_interface__ = {"data": (4096, False)}  # noqa: RUF012


def scalar(data_type="FLOAT"):
    return graphs.tensor(cudnn, 1, 1, 1, 1, data_type=cudnn.DataType[data_type], is_by_value=True)


def pointers(ids, values):
    """The addresses that cuDNN was given, since it cannot report them, and the pack."""
    functions, given = backend.VariantPack._library.functions, []
    real = functions.cudnnBackendSetAttribute

    def record(descriptor, key, kind, count, elements):
        if key is cudnn.CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS:
            given.extend(int(cudnn.ffi.cast("uintptr_t", each)) for each in elements)
        return real(descriptor, key, kind, count, elements)

    with mock.patch.object(functions, "cudnnBackendSetAttribute", record):
        pack = backend.VariantPack(unique_ids=ids, data_pointers=values, workspace=0)
    return given, pack


def bytes_at(address, size):
    return cudnn.ffi.buffer(cudnn.ffi.cast("char *", address), size)[:]


@settings(max_examples=30, derandomize=True, database=None, deadline=None)
@given(
    name=st.sampled_from(list(TYPES)),
    number=st.integers(-200, 200),
    form=st.sampled_from(
        [int, float, np.float64, np.int64, np.array, lambda n: np.full((1, 1), n)]
    ),
)
def test_a_number_takes_the_data_type_of_its_tensor(name, number, form):
    x, gain = graphs.tensor(cudnn), scalar(name)
    (address, held), pack = pointers([x, gain], [4096, form(number)])
    expected = TYPES[name](number).tobytes()
    assert (address, bytes_at(held, len(expected))) == (4096, expected)
    assert pack.unique_ids == [x.unique_id, gain.unique_id]


@pytest.mark.parametrize(
    "value",
    [np.float32(0.1), np.float16(3), np.int32(7), np.array(0.1, "f"), struct.pack("d", 0.1)],
    ids=repr,
)
def test_a_typed_scalar_needs_only_an_id(value):
    (address, held), _pack = pointers([1, 2], [np.uint64(4096), value])
    expected = value if isinstance(value, bytes) else value.tobytes()
    assert (address, bytes_at(held, len(expected))) == (4096, expected)


@pytest.mark.parametrize("value", [0.5, 1 / np.sqrt(64), np.array(0.5), np.array(3)], ids=repr)
def test_a_number_of_a_default_type_needs_its_tensor(value):
    with pytest.raises(TypeError, match="Put the Tensor itself in unique_ids"):
        pointers([1], [value])


def test_host_and_device_memory_are_not_mixed_up():
    with pytest.raises(TypeError, match="a number on the host for a by-value tensor"):
        pointers([scalar()], [DeviceArray()])
    with pytest.raises(TypeError, match="must be a device array"):
        pointers([graphs.tensor(cudnn)], [np.float32(1)])
    with pytest.raises(TypeError, match="host array"):
        pointers([1], [np.ones(4, "f")])
    with pytest.raises(TypeError, match="a number on the host"):
        pointers([scalar()], [np.ones(4, "f")])
    with pytest.raises(OverflowError, match="does not fit"):
        pointers([scalar("INT32")], [0.5])


def test_a_lone_typed_scalar_is_no_address():
    (held,), _pack = pointers([1], np.int32(7))
    assert held != 7
    assert bytes_at(held, 4) == struct.pack("i", 7)
    assert pointers([1], np.uint64(4096))[0] == [4096]


@pytest.mark.parametrize(
    ("first", "second"), [(None, scalar), (scalar, lambda: scalar("HALF")), (scalar, lambda: 1)]
)
def test_tensors_cannot_change_the_meaning_of_data_that_is_set(first, second):
    pack = backend.VariantPack(unique_ids=first and [first()], data_pointers=[3], finalize=False)
    with pytest.raises(ValueError, match="set unique_ids before data_pointers"):
        pack.unique_ids = [second()]


def test_plain_ids_may_still_follow_the_data():
    pack = backend.VariantPack(data_pointers=[4096], finalize=False)
    pack.unique_ids = [1]
    assert pack.finalize().unique_ids == [1]


@pytest.mark.gpu
@pytest.mark.parametrize("gain", [0.1, 3, 1 / np.sqrt(7), np.float32(0.25)], ids=repr)
def test_a_graph_reads_the_scalar(gain):
    cp = pytest.importorskip("cupy")
    layout = {"dimensions": [2, 8, 4, 4], "strides": [128, 1, 32, 8]}
    x, y, factor = graphs.tensor(cudnn, **layout), graphs.tensor(cudnn, **layout), scalar()
    multiply = backend.Pointwise(mode=cudnn.PointwiseMode.MUL, math_prec=cudnn.DataType.FLOAT)
    operation = backend.OperationPointwise(pointwise=multiply, x=x, b=factor, y=y)
    values, result = cp.arange(256, dtype="f"), cp.zeros(256, "f")
    with cudnn.Handle() as handle:
        graph = backend.OperationGraph(handle=handle, ops=[operation])
        found = backend.EngineHeuristics(mode=cudnn.BackendHeurMode.A, operation_graph=graph)
        plan = backend.ExecutionPlan(handle=handle, engine_config=found.results[0])
        pack = backend.VariantPack(
            unique_ids=[x, factor.unique_id if type(gain) is np.float32 else factor, y],
            data_pointers=[values, gain, result],
            workspace=cp.empty(plan.workspace_size + 1, "B"),
        )
        cudnn.backend_execute(handle, plan, pack)
        np.testing.assert_allclose(result.get(), np.arange(256) * float(gain), rtol=1e-6)
