"""Frameworks alone and mixed, their streams, and DeviceArray."""

import itertools
import pickle
import weakref

import numpy as np
import pytest

import cudnn_gen as cg
from tests.operations.frameworks import DTYPES, FRAMEWORKS, numpy_dtype

pytestmark = pytest.mark.gpu
SLOW = 3_000_000  # GPU cycles, well over the time that a call takes on the host


class OnlyInterface:
    def __init__(self, array, **changes):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__ | changes


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(FRAMEWORKS, 2)))
def test_mixed_frameworks_give_the_first_ones_kind(first, second):
    x = FRAMEWORKS[first].put(np.ones((1, 3, 6, 6)), "float32")
    w = FRAMEWORKS[second].put(np.ones((2, 3, 3, 3)), "float32")
    assert (FRAMEWORKS[first].get(cg.conv(x, w)) == 27).all()


@pytest.mark.parametrize("wrapper", [OnlyInterface, OnlyDLPack])
def test_anything_with_a_protocol_is_taken_without_a_copy(cp, wrapper):
    x = cp.arange(-3.0, 3)
    assert cg.activation(wrapper(x[::2]), "relu").to_numpy().tolist() == [0, 0, 1]
    cg.activation(x[:3], "relu", out=wrapper(x[3:]))
    assert x.tolist() == [-3, -2, -1, 0, 0, 0]


def test_results_keep_the_memory_order(torch):
    x = torch.randn(2, 8, 5, 5, device="cuda").contiguous(memory_format=torch.channels_last)
    w = torch.randn(8, 8, 3, 3, device="cuda")
    results = (
        cg.conv(x, w),
        cg.max_pool(x, 2),
        cg.softmax(x, 1),
        cg.batch_norm_train(x, None, None).y,
    )
    assert all(each.is_contiguous(memory_format=torch.channels_last) for each in results)
    assert cg.conv(x.contiguous(), w).is_contiguous()


def test_what_is_refused(torch, cp):
    jax = pytest.importorskip("jax")
    x = torch.ones(3, device="cuda")
    cg.softmax(x), cg.softmax(x)
    x.requires_grad_()
    with pytest.raises(ValueError, match="needs a gradient"):
        cg.softmax(x)
    with torch.no_grad():
        assert cg.softmax(x).tolist() == pytest.approx([1 / 3] * 3)
    with pytest.raises(TypeError, match="move it to the GPU"):
        cg.softmax(torch.ones(3))
    with pytest.raises(TypeError, match="Only the convolutions take complex"):
        cg.softmax(cp.ones(3, complex))
    with pytest.raises(TypeError, match="eager only"):
        jax.jit(cg.softmax)(jax.numpy.ones(3))
    target = cp.zeros(3, "f")
    for out in (jax.numpy.zeros(3, "f"), OnlyInterface(target, data=(target.data.ptr, True))):
        with pytest.raises(ValueError, match="out is read-only"):
            cg.softmax(x.detach(), out=out)
    assert not target.any()


@pytest.mark.parametrize(
    "name", ["torch", "cupy", "numba", "DeviceArray", "interface", "dlpack", "mixed"]
)
def test_work_on_a_side_stream_is_in_order(torch, cp, name):
    side = torch.cuda.Stream()
    x, w = torch.zeros(1, 3, 6, 6, device="cuda"), torch.ones(2, 3, 3, 3, device="cuda")
    x_cupy, w_cupy, own = cp.asarray(x), cp.asarray(w), cg.to_device(x)
    cupy_side = cp.cuda.Stream.from_external(side)
    torch.cuda.synchronize()
    for value in range(100):
        with torch.cuda.stream(side), cupy_side:
            torch.cuda._sleep(SLOW // 10)
            x.fill_(value)
            if name == "torch":
                y = cg.conv(x, w).cpu().numpy()
            elif name == "cupy":
                y = cg.conv(x_cupy, w_cupy).get()
            elif name == "numba":
                y = cg.conv(pytest.importorskip("numba.cuda").as_cuda_array(x_cupy, sync=False), w)
                y = y.copy_to_host(stream=0)
            elif name == "DeviceArray":
                own.copy_from(x)
                y = cg.conv(own, w).to_numpy()
            elif name == "mixed":
                with cp.cuda.Stream(non_blocking=True):
                    y = cg.conv(w_cupy[:1, :, :1, :1], x[:, :, :1, :1]).get() * 9
            else:
                y = cg.conv(
                    (OnlyInterface if name == "interface" else OnlyDLPack)(x_cupy), w
                ).to_numpy()
        assert (y == 27 * value).all()


def test_jax_work_is_in_order():
    jnp = pytest.importorskip("jax.numpy")
    slow, w = jnp.ones((2048, 2048), "f"), jnp.ones((2, 3, 3, 3), "f")
    for value in range(100):
        x = jnp.broadcast_to((slow @ slow)[0, 0] / 2048 * value, (1, 3, 6, 6))
        assert (cg.conv(x, w) == 27 * value).all()


@pytest.mark.parametrize("name", ["torch", "cupy", "DeviceArray"])
def test_an_input_dropped_behind_a_slow_stream_is_not_overwritten(torch, name):
    framework, side = FRAMEWORKS[name], torch.cuda.Stream()
    w = framework.put(np.ones((2, 3, 3, 3)), "float32")
    for _ in range(5):
        x = framework.put(np.ones((1, 3, 6, 6)), "float32")
        with torch.cuda.stream(side):
            torch.cuda._sleep(10 * SLOW)
        y = cg.conv(x, w, stream=side)
        del x
        others = [framework.put(np.full((1, 3, 6, 6), 9), "float32") for _ in range(4)]
        side.synchronize()
        assert (framework.get(y) == 27).all()
        del others


def test_a_device_array_is_not_overwritten_while_another_stream_reads_it(torch):
    side, x = torch.cuda.Stream(), cg.to_device(np.ones(8, "f"))
    for overwrite in (
        lambda: x.copy_from(np.zeros(8)),
        lambda: cg.activation(x, "tanh", alpha=0, out=x),
    ):
        x.copy_from(np.ones(8))
        with torch.cuda.stream(side):
            torch.cuda._sleep(20 * SLOW)
        y = cg.activation(x, "relu", stream=side)
        overwrite()
        assert y.to_numpy().tolist() == [1] * 8


def test_autograd_hears_of_writes_and_tensors_without_memory_are_refused(torch):
    leaf, saved, x = (
        torch.ones(3, device="cuda", requires_grad=True),
        *torch.ones(2, 3, device="cuda").unbind(),
    )
    for _ in range(4):  # the later ones by the fast path
        loss = (leaf * saved).sum()
        cg.activation(x, "relu", out=saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
    hollow = x.clone()
    for _ in range(3):
        cg.softmax(hollow)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(ValueError, match="tangent"):
        cg.softmax(torch.autograd.forward_ad.make_dual(hollow, x))
    hollow.untyped_storage().resize_(0)
    with pytest.raises(TypeError, match="no memory of its own"):
        cg.softmax(hollow)


def test_the_fast_path_is_not_taken_for_arrays_that_have_changed(torch):
    x = torch.randn(64, device="cuda")
    square = x[:16].view(4, 4)
    for _ in range(3):
        cg.softmax(square)
    for changed in (square.t_(), x[1:17].view(4, 4), square.half(), square._neg_view()):
        for _ in range(3):
            torch.testing.assert_close(cg.softmax(changed), changed.softmax(-1))
    with torch.inference_mode():
        for _ in range(3):
            torch.testing.assert_close(cg.softmax(square, out=square.clone()), square.softmax(-1))


def test_held_inputs_are_let_go(torch):
    side, x = torch.cuda.Stream(), torch.ones(3, device="cuda")
    cg.softmax(x, stream=side)
    held = weakref.ref(x)
    del x
    side.synchronize()
    cg.clear_caches()
    assert held() is None


@pytest.mark.parametrize("name", ["torch", "cupy", "DeviceArray"])
def test_a_call_does_not_wait_for_the_gpu(torch, name):
    x, w = (FRAMEWORKS[name].put(np.ones(s), "float32") for s in ((1, 3, 6, 6), (2, 3, 3, 3)))
    for _ in range(2):
        cg.conv(x, w)
    torch.cuda._sleep(200 * SLOW)
    cg.conv(x, w)
    assert not torch.cuda.current_stream().query()
    torch.cuda.synchronize()


@pytest.mark.parametrize("dtype", DTYPES)
def test_device_array_goes_to_other_frameworks(torch, dtype):
    values = np.arange(24).reshape(2, 3, 4).astype(numpy_dtype(dtype))
    array = cg.to_device(values)
    assert (array.shape, array.dtype) == (values.shape, values.dtype)
    tensor = torch.from_dlpack(array[1, :, ::2])
    assert tensor.dtype == getattr(torch, dtype)
    assert tensor.tolist() == values[1, :, ::2].astype(float).tolist()
    array[:, ::-1].copy_from(values)
    del array
    assert tensor.tolist() == values[1, ::-1, ::2].astype(float).tolist()
    copied = pickle.loads(pickle.dumps(cg.to_device(tensor)))
    np.testing.assert_array_equal(copied.to_numpy(), values[1, ::-1, ::2])


def test_device_array_holds_integers_and_checks_copies(cp):
    array = cg.to_device([1, 2, 3])
    assert cp.asarray(OnlyInterface(array)).tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="shape"):
        array.copy_from([1, 2])
    with pytest.raises(TypeError, match="same_kind"):
        array.copy_from([1.5, 2, 3])
