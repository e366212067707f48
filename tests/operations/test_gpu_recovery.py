"""Calls after one that failed or was interrupted, and after the user changed what it was given."""

import random
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import cudnn_gen as cg
from cudnn_gen._core.options import current_options
from cudnn_gen._lowering import deprecated, trust
from cudnn_gen._runtime import handles, lifetimes
from tests.operations.test_gpu_cases import near, ones

pytestmark = pytest.mark.gpu


def assert_in_stream_order(torch):
    for _ in range(3):  # the general path, and then the fast one
        a = torch.randn(4096, 4096, device="cuda")
        product = a @ a
        near(cg.softmax(product)[-64:], product[-64:].double().softmax(-1))


@pytest.mark.parametrize("is_refused", [False, True])
def test_a_wide_lstm_leaves_later_calls_in_order(torch, monkeypatch, is_refused):
    if is_refused:  # let the tuner try the algorithm whose backward pass fails
        monkeypatch.setattr(trust, "trains_small", lambda *sizes: True)
    cg.clear_caches()
    lstm = pytest.importorskip("cudnn_gen.torch").LSTM(32, 192).cuda()
    assert_in_stream_order(torch)
    with cg.options(autotune=True):
        lstm(torch.randn(20, 8, 32, device="cuda"))[0].sum().backward()
    assert_in_stream_order(torch)


def test_a_handle_is_replaced_after_a_failed_launch(torch):
    x = torch.randn(20, 8, 32, device="cuda")
    rnn = cg.RNN("lstm", 32, 192, algorithm="persist_static_small_h", like=x)
    assert_in_stream_order(torch)
    (y, _, _), saved = rnn.forward_train(x)
    before = handles.this_thread.handles[x.get_device()]
    with pytest.raises(cg.NotSupportedError):
        rnn.backward(y, saved)
    assert_in_stream_order(torch)
    assert handles.this_thread.handles[x.get_device()] is not before


@pytest.mark.parametrize("beta", [0, 1])
def test_no_engine_takes_over_half_an_update(torch, monkeypatch, beta):
    """The first route fails at adding the bias, when the convolution has already run."""
    broadcast = deprecated.broadcast

    def fails_once(b, target, source, blend):
        monkeypatch.setattr(deprecated, "broadcast", broadcast)
        broadcast(b, target, source._replace(shape=(1, 3, 1, 1)), blend)

    monkeypatch.setattr(deprecated, "broadcast", fails_once)
    x, w, out = ones(torch, 1, 2, 3, 3), ones(torch, 4, 2, 1, 1), ones(torch, 1, 4, 3, 3)
    cg.clear_caches()
    if beta:
        with pytest.raises(cg.CudnnError, match="begun to update an array in place"):
            cg.conv(x, w, ones(torch, 4), alpha=2, beta=1, out=out)
    else:
        assert (cg.conv(x, w, ones(torch, 4), alpha=2, out=out) == 5).all()


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("names_a_stream", [False, True])
def test_interrupts_leave_nothing_locked_or_switched(torch, names_a_stream):
    x, w, side = ones(torch, 1, 8, 8, 8), ones(torch, 8, 8, 3, 3), torch.cuda.Stream()
    stream, options, delays = side if names_a_stream else None, current_options(), random.Random(0)
    cg.conv(x, w, stream=stream)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(1500):
            try:
                signal.setitimer(signal.ITIMER_REAL, delays.uniform(1e-5, 5e-4))
                for _ in range(1000):  # a finalizer can swallow the interrupt
                    cg.conv(x, w, stream=stream)
            except KeyboardInterrupt:
                pass
            assert torch.cuda.current_stream() == torch.cuda.default_stream()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert current_options() is options
    torch.cuda.synchronize()
    pool = ThreadPoolExecutor(1)  # on this thread a leaked lock would not show
    assert (pool.submit(cg.conv, x, w).result(timeout=30) == 72).all()
    pool.submit(lifetimes.release_finished, None).result(timeout=30)
    assert not lifetimes.in_flight
    assert_in_stream_order(torch)


def test_parameters_are_checked_as_on_a_first_call(torch):
    x, w = ones(torch, 1, 2, 5, 5), ones(torch, 2, 2, 3, 3)
    padding, stride = (torch.tensor(0), torch.tensor(0)), [1, 1]
    for _ in range(3):
        assert cg.conv(x, w, stride=1).shape == cg.conv(x, w, padding=padding).shape
        assert cg.conv(x, w, stride=stride).shape == (1, 2, 3, 3)
    for wrong in (1.0, (1, 1.0)):
        with pytest.raises(TypeError, match="stride must be an int"):
            cg.conv(x, w, stride=wrong)
    padding[0].fill_(1)
    stride[1] = 2
    assert cg.conv(x, w, padding=padding).shape == (1, 2, 5, 3)
    assert cg.conv(x, w, stride=stride).shape == (1, 2, 3, 2)


def test_a_replay_holds_the_memory_that_it_writes(torch):
    x, out = ones(torch, 1000), ones(torch, 1000)
    replay = cg.capture(lambda: cg.activation(x, "tanh", out=out))
    out.data = ones(torch, 1000)
    unrelated = [ones(torch, 1000) for _ in range(100)]
    replay()
    assert all((each == 1).all() for each in unrelated)
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="has been resized"):
        replay()


@pytest.mark.parametrize("size", [0, 64])
def test_a_view_of_shrunk_storage_is_refused(torch, size):
    view = ones(torch, 2048)[1024:]
    for _ in range(3):
        cg.softmax(view)
    view.untyped_storage().resize_(size)
    with pytest.raises(TypeError, match="no memory of its own"):
        cg.softmax(view)
