"""Arrays other than CuPy's: NumPy's, DeviceArrays, and those read through a protocol."""

import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tests.runtime.support import block_of, functions


class ByDLPack:
    def __init__(self, array):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __getitem__(self, index):
        return type(self)(self.array[index])


def by_interface(array, **changes):
    return SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__ | changes)


def test_a_numpy_array_is_uploaded_in_c_order_and_the_result_comes_back(gpu, cg):
    x = np.arange(12.0).reshape(3, 4).T
    y = cg.softmax(x)
    (upload, download), (launch,) = gpu.transfers, gpu.launches
    assert upload.arguments["data"] == x.tobytes("C")
    assert launch.arguments["x"].address == upload.arguments["target"].address
    assert launch.arguments["y"].address == download.arguments["source"].address
    assert (type(y), y.shape, y[0, 0]) == (np.ndarray, (4, 3), gpu.magnitude)
    assert not gpu.memory.used


@pytest.mark.parametrize("beta, uploads", [(0.0, 1), (1.0, 2)])
def test_a_numpy_out_is_filled_and_is_uploaded_only_if_it_is_read(gpu, cg, beta, uploads):
    buffer = np.full(8, 7.0)
    out = buffer[::2]
    assert cg.softmax(np.zeros(4), beta=beta, out=out) is out
    assert functions(gpu.transfers).count("upload") == uploads
    assert 7.0 not in out and set(buffer[1::2]) == {7.0}


def test_read_only_running_statistics_come_back_as_new_arrays(gpu, cg):
    mean, var = np.full(3, 7.0), np.full(3, 7.0)
    mean.flags.writeable = False
    saved = cg.batch_norm_train(
        np.zeros((4, 3)), None, None, running_mean=mean, running_var=var
    ).saved
    assert saved.running_var is var and 7.0 not in var
    assert set(mean) == {7.0} and 7.0 not in saved.running_mean


def test_numpy_arrays_need_cuda_core_or_a_framework(gpu, cg, cp):
    sys.modules["cuda.core"] = None
    assert cg.softmax(np.zeros(4)).shape == (4,) and len(gpu.launches) == 1
    del sys.modules["cupy"]
    with pytest.raises(cg.CudnnError, match="need cuda-core"):
        cg.softmax(np.zeros(4))


def test_an_old_framework_is_refused(cg, cp, x, monkeypatch):
    monkeypatch.setattr(cp, "__version__", "12.3.0")
    with pytest.raises(cg.CudnnError, match="Upgrade CuPy"):
        cg.softmax(x)


def test_what_is_no_gpu_array_is_refused(gpu, cg, x):
    on_host = SimpleNamespace(__dlpack__=None, __dlpack_device__=lambda: (1, 0))
    for array, error, words in [
        ([1.0], TypeError, "but is a list"),
        (None, TypeError, "but is None"),
        (np.ma.zeros(4), TypeError, "masked"),
        (by_interface(x, mask=x), TypeError, "masked"),
        (by_interface(x, data=(4096, False)), ValueError, "does not point to GPU memory"),
        (on_host, TypeError, "on the host"),
    ]:
        with pytest.raises(error, match=words):
            cg.softmax(array)
    with pytest.raises(ValueError, match="read-only"):
        cg.softmax(x, out=by_interface(x, data=(x.data.ptr, True)))
    assert not gpu.launches


@pytest.mark.parametrize("wrap", [ByDLPack, by_interface])
def test_a_protocols_array_is_read_in_place_and_gives_a_device_array(gpu, cg, cp, wrap):
    with cp.cuda.Device(1):
        x = cp.empty((4, 16), "float16")[:, :8]
    y = cg.softmax(wrap(x))
    (launch,) = gpu.launches
    assert launch.reads(x) and launch.writes(y) and 16 in launch.arguments["xDesc"]["strideA"]
    assert (type(y), y.shape, y.dtype, y.device) == (cg.DeviceArray, (4, 8), "float16", 1)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_device_array_is_exported_by_dlpack(gpu, cg, dtype):
    view = cg.to_device(np.zeros((4, 16), dtype))[1:, :8]
    y = cg.softmax(ByDLPack(view))
    pointer = gpu.launches[0].arguments["x"]
    assert pointer.address - gpu.memory.allocated[0].address == 16 * view.dtype.itemsize
    assert (y.shape, y.dtype) == ((3, 8), dtype)
    assert hasattr(view, "__cuda_array_interface__") == (dtype == "float32")
    with pytest.raises(BufferError, match="reversed"):
        view[::-1].__dlpack__()


def test_an_exported_device_array_outlives_its_last_name(gpu, cg):
    a = cg.to_device(np.zeros(8))
    block, capsule = block_of(gpu, a), a.__dlpack__()
    del a
    assert not block.freed
    del capsule
    assert block.freed


@pytest.mark.parametrize(
    "index", [(), 1, (slice(None, None, -1), 2), (..., slice(1, 3)), (None, 0), slice(0, 0)]
)
def test_a_device_array_is_indexed_and_pickled_like_numpys(cg, index):
    values = np.arange(12, dtype="int32").reshape(3, 4)
    view = cg.to_device(values.ravel()).reshape(3, 4)[index]
    assert (view.ndim, view.size) == (values[index].ndim, values[index].size)
    for each in (view, pickle.loads(pickle.dumps(view))):
        np.testing.assert_array_equal(each.to_numpy(), values[index], strict=True)


def test_a_device_array_refuses_what_it_cannot_do(cg):
    a = cg.to_device(np.zeros((3, 4)))
    assert repr(a) == "DeviceArray(shape=(3, 4), dtype=float64, device=0)"
    for call, error, words in [
        (cg.DeviceArray, TypeError, "to_device"),
        (lambda: a[[0, 1]], TypeError, "ints and slices"),
        (lambda: a[:, :2].reshape(6), ValueError, "C-contiguous"),
        (lambda: a.copy_from(np.zeros(5)), ValueError, "shape"),
        (lambda: cg.to_device(["a"]), TypeError, "only numbers"),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_to_device_copies_a_gpu_array_without_the_host(gpu, cg, x):
    a = cg.to_device(x)
    (launch,) = gpu.launches
    assert launch.reads(x) and launch.writes(a) and not gpu.transfers and not gpu.waits


def test_a_strided_device_array_is_filled_through_a_copy(gpu, cg):
    view = cg.to_device(np.zeros((3, 4)))[:, 1]
    view.copy_from([1, 2, 3])
    assert gpu.transfers[-1].arguments["data"] == np.array([1.0, 2.0, 3.0]).tobytes()
    assert gpu.launches[-1].writes(view)


def test_our_own_allocator_falls_back_on_lack_of_memory_too(gpu, cg):
    x, w = cg.to_device(np.zeros((1, 2, 4))), cg.to_device(np.zeros((2, 2, 3)))
    gpu.engines[0].workspace, gpu.memory.limit = 2**21, 2**20
    cg.conv(x, w)
    assert gpu.launches[0].engine.number == 2
    with pytest.raises(MemoryError):
        cg.to_device(np.zeros(2**18))


@pytest.fixture
def jax(gpu):
    class Array(ByDLPack):
        pass

    class Tracer:
        pass

    dlpack = SimpleNamespace(from_dlpack=Array)
    jax = SimpleNamespace(__version__="0.6.0", Array=Array, core=SimpleNamespace(Tracer=Tracer))
    sys.modules.update({"jax": jax, "jax.core": jax.core, "jax.dlpack": dlpack})
    return jax


def test_jax_gets_its_own_arrays_back_and_none_is_written(gpu, cg, jax, x):
    y = cg.softmax(jax.Array(x))
    assert type(y) is jax.Array and gpu.launches[0].writes(y.array)
    with pytest.raises(ValueError, match="read-only"):
        cg.softmax(x, out=y)
    with pytest.raises(TypeError, match="eager only"):
        cg.softmax(jax.core.Tracer())

    rnn = cg.RNN("gru", 4, 8, like=y)
    before = rnn.weights
    gpu.take()
    rnn.set_param("reset", "input", 1.0)
    assert gpu.launches[-1].writes(rnn.weights.array)
    assert not any(each.writes(before.array) for each in gpu.launches)


def test_numba_allocates_its_results_on_its_arrays_stream(gpu, cg, cp):
    class Array:
        def __init__(self, shape, dtype, stream):
            self.array, self.stream = cp.empty(shape, dtype), stream
            self.__cuda_array_interface__ = self.array.__cuda_array_interface__
            self.__cuda_array_interface__["stream"] = stream.ptr if stream else None

    sys.modules["numba.cuda.cudadrv.devicearray"] = SimpleNamespace(DeviceNDArrayBase=Array)
    sys.modules["numba.cuda"] = SimpleNamespace(
        cudadrv=SimpleNamespace(driver=SimpleNamespace(Stream=cp.cuda.Stream)),
        gpus=[cp.cuda.Device(0)],
        device_array=Array,
        external_stream=cp.cuda.ExternalStream,
    )
    own, given = cp.cuda.Stream(), cp.cuda.Stream()
    y = cg.softmax(Array((8,), "float32", own))
    assert type(y) is Array and y.stream is own and gpu.launches[0].stream.address == own.ptr
    assert cg.softmax(y, stream=given.ptr).stream.ptr == given.ptr
    assert gpu.launches[0].precedes(gpu.launches[1])
