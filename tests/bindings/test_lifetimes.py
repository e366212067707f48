"""Each C object is destroyed once, after its last user, as cuDNN's own log tells."""

import copy
import gc
import inspect
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.bindings.support import logged_calls, set_rnn

NEED_MORE_THAN_A_LIBRARY = ("Handle", "PersistentRNNPlan", "BackendDescriptor")
UNLOGGED = ("AlgorithmDescriptor", "AlgorithmPerformance")  # cuDNN does not log their destruction


def descriptor_classes(cudnn):
    classes = {name: each for name, each in vars(cudnn).items() if hasattr(each, "borrow")}
    return {name: classes[name] for name in classes.keys() - {*NEED_MORE_THAN_A_LIBRARY, *UNLOGGED}}


def make(kind):
    return kind(*[0 for _ in inspect.signature(kind).parameters])


def close_twice(kind):
    descriptor = make(kind)
    descriptor.close()
    descriptor.close()


def leave_block(kind):
    with make(kind) as descriptor:
        assert not descriptor.closed
    assert descriptor.closed
    return descriptor


def leave_in_cycle(kind):
    cycle = [make(kind)]
    cycle.append(cycle)


@pytest.mark.parametrize("end", [make, close_twice, leave_block, leave_in_cycle])
def test_creates_equal_destroys(cudnn, end):
    classes = descriptor_classes(cudnn)
    gc.collect()
    with logged_calls(cudnn) as calls:
        for kind in classes.values():
            end(kind)
        gc.collect()
    assert len(classes) >= 19
    for name in classes:
        assert calls[f"cudnnCreate{name}"] == calls[f"cudnnDestroy{name}"] >= 1, name


def test_the_destroy_function_closes(cudnn):
    with logged_calls(cudnn) as calls:
        tensor = cudnn.create_tensor_descriptor()
        cudnn.destroy_tensor_descriptor(tensor)
        assert tensor.closed and calls["cudnnDestroyTensorDescriptor"] == 1
        del tensor
    assert calls["cudnnDestroyTensorDescriptor"] == 1


def test_a_filled_descriptor_is_owned_even_if_the_call_fails(cudnn):
    x = cudnn.TensorDescriptor()
    x.set_4d(0, 0, 2, 3, 4, 5)
    gc.collect()
    with logged_calls(cudnn) as calls:
        x.derive_bn(cudnn.BatchNormMode.SPATIAL)
        with pytest.raises(TypeError):
            x.derive_bn("spatial")
        gc.collect()
    assert calls["cudnnCreateTensorDescriptor"] == calls["cudnnDestroyTensorDescriptor"] == 2


def test_a_retained_descriptor_outlives_its_owner(cudnn):
    rnn, dropout = cudnn.RNNDescriptor(), cudnn.DropoutDescriptor()
    set_rnn(cudnn, rnn, dropout)
    gc.collect()
    with logged_calls(cudnn) as calls:
        dropout.close()
        assert not calls
        rnn.close()
        order = list(calls.elements())
    assert order == ["cudnnDestroyRNNDescriptor", "cudnnDestroyDropoutDescriptor"]


def test_setting_again_lets_the_old_one_go(cudnn):
    rnn = cudnn.RNNDescriptor()
    set_rnn(cudnn, rnn, cudnn.DropoutDescriptor())
    with logged_calls(cudnn) as calls:
        set_rnn(cudnn, rnn, cudnn.DropoutDescriptor())
    assert calls["cudnnDestroyDropoutDescriptor"] == 1


def test_a_borrowed_descriptor_is_freed_once_after_its_last_user(cudnn):
    attention, dropout = cudnn.AttnDescriptor(), cudnn.DropoutDescriptor()
    attention.set(0, 1, 1.0, 0, 0, 0, dropout, None, *[4] * 11)
    with logged_calls(cudnn) as calls:
        first, last = (attention.get().attn_dropout_desc for _ in range(2))
        assert first == last == dropout and len({first, dropout}) == 1
        for each in (first, dropout, attention):
            each.close()
        assert (calls["cudnnDestroyDropoutDescriptor"], last.closed) == (0, False)
        last.close()
    assert calls["cudnnDestroyDropoutDescriptor"] == 1


def test_what_other_code_owns_is_never_destroyed(cudnn):
    owner = cudnn.TensorDescriptor()
    with logged_calls(cudnn) as calls, cudnn.TensorDescriptor.borrow(owner.ptr) as borrowed:
        borrowed.set_4d(0, 0, 2, 3, 4, 5)
    assert not calls["cudnnDestroyTensorDescriptor"]
    assert owner.get_nd().dims == [2, 3, 4, 5]
    with pytest.raises(ValueError, match="NULL"):
        cudnn.TensorDescriptor.borrow(0)


def test_a_pack_keeps_its_device_array(cudnn):
    class Array:
        __cuda_array_interface__ = {"data": (0x1000, False)}  # noqa: RUF012

    pack, array = cudnn.FusedOpsVariantParamPack(0), Array()
    pack.set_attribute(cudnn.CUDNN_PTR_XDATA, array)
    alive = weakref.ref(array)
    del array
    assert alive() is not None
    pack.close()
    assert alive() is None


def test_a_performance_record_owns_a_copy_of_its_descriptor(cudnn, monkeypatch):
    if cudnn.CUDNN_MAJOR >= 9:
        pytest.skip("removed in cuDNN 9")
    gc.collect()
    destroyed = []
    for name in UNLOGGED:

        def destroy(*arguments, name=name):
            destroyed.append(name)
            return getattr(cudnn.lib, f"cudnnDestroy{name}")(*arguments)

        monkeypatch.setattr(cudnn._state._c, f"cudnnDestroy{name}", destroy)
    record, descriptor = cudnn.AlgorithmPerformance(), cudnn.AlgorithmDescriptor()
    descriptor.set(cudnn.Algorithm(1))
    record.set(descriptor, 0, 1.0, 0)
    borrowed = record.get().algo_desc
    descriptor.close()
    record.close()
    assert (destroyed, borrowed.get()) == (["AlgorithmDescriptor"], cudnn.Algorithm(1))
    borrowed.close()
    assert destroyed == ["AlgorithmDescriptor", "AlgorithmPerformance"]


def test_a_closed_descriptor_says_so(cudnn):
    tensor = leave_block(cudnn.TensorDescriptor)
    assert repr(tensor) == "<TensorDescriptor closed>"
    for use in (tensor.__enter__, lambda: tensor.ptr):
        with pytest.raises(ValueError, match="closed"):
            use()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_no_second_owner_can_be_made(cudnn, duplicate):
    with pytest.raises(TypeError, match="cannot be copied"):
        duplicate(cudnn.TensorDescriptor())


def test_threads_keep_their_own_results_and_errors(cudnn):
    def work(size):
        with cudnn.TensorDescriptor() as tensor:
            with pytest.raises(cudnn.BadParamError) as caught:
                tensor.set_4d(0, 0, -size, 1, 1, 1)
            tensor.set_4d(0, 0, size, 1, 1, 1)
            return tensor.get_4d().n, str(caught.value)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(1, 400))) == list(map(work, range(1, 400)))
