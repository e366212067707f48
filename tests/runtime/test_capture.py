"""CUDA graphs, ours and the user's own. A replay that uses freed memory or plans fails the test."""

import gc
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tests.runtime.support import REPEATS, block_of, engines, fail, functions, live_plans


@pytest.fixture(params=["cupy", "own"])
def zeros(request, gpu, cg, cp):
    gpu.engines[0].workspace = 1000
    make = cp.asarray if request.param == "cupy" else cg.to_device
    return lambda *shape: make(np.zeros(shape, "float32"))


@pytest.mark.parametrize("warmup", [0, 1, 4])
def test_the_warm_up_runs_and_the_recording_does_not(gpu, cg, zeros, warmup):
    x, w = zeros(2, 8, 6, 6), zeros(4, 8, 3, 3)
    replay = cg.capture(lambda: cg.softmax(cg.conv(x, w)), warmup=warmup)
    step = ["BackendExecute", "SoftmaxForward"]
    assert functions(gpu.take()) == step * warmup
    waits, y = gpu.waits, replay()
    assert replay() is y and gpu.waits == waits
    assert functions(gpu.launches) == step * 2
    assert gpu.launches[0].reads(x) and gpu.launches[1].writes(y)


def test_a_replay_keeps_its_arrays_plans_and_workspace(gpu, cg, zeros):
    arrays = [zeros(2, 8, 6, 6), zeros(4, 8, 3, 3)]
    for _ in REPEATS:
        cg.conv(*arrays)
    replay = cg.capture(lambda: cg.softmax(cg.conv(*arrays)))
    arrays.clear()
    cg.clear_caches()
    gc.collect()
    gpu.take()
    replay()
    assert len(gpu.launches) == 2 and not gpu.faults
    newer = [zeros(size) for size in (128, 250, 288, 576) for _ in range(3)]
    used = {each.address for launch in gpu.launches for each in launch.pointers}
    assert not used & {block_of(gpu, each).address for each in newer}


def test_a_replay_keeps_the_handle_that_a_later_failure_replaces(gpu, cg, x, w):
    replay = cg.capture(lambda: cg.conv(x, w))
    fail(gpu, "SoftmaxForward")
    cg.softmax(x)
    cg.clear_caches()
    gc.collect()
    replay()
    assert len(gpu.handles) == 2 and not gpu.launches[-1].handle.destroyed


def test_a_dropped_replay_lets_go_only_once_it_has_run(gpu, cg, zeros):
    arrays = [zeros(2, 8, 6, 6), zeros(4, 8, 3, 3)]
    replay = cg.capture(lambda: cg.conv(*arrays))
    block, gpu.stalled = block_of(gpu, arrays[0]), True
    arrays.clear()
    replay()
    del replay
    cg.clear_caches()
    assert live_plans(gpu) and not block.freed
    gpu.synchronize()
    cg.clear_caches()
    assert not live_plans(gpu) and block.freed


def test_a_replay_may_be_dropped_during_another_capture(gpu, cg, cp, x, w):
    with cp.cuda.Stream() as stream:
        replay = cg.capture(lambda: cg.conv(x, w))
        gpu.stalled = True
        replay()
        cg.clear_caches()
        stream.begin_capture()
        del replay
        stream.end_capture()
    assert live_plans(gpu) and not gpu.faults


def test_a_replay_runs_on_the_current_stream(gpu, cg, cp, x):
    replay = cg.capture(lambda: cg.softmax(x, stream=cp.cuda.Stream()))
    gpu.take()
    with cp.cuda.Stream() as stream:
        replay()
    replay()
    assert [each.stream.address for each in gpu.launches] == [stream.ptr, 0]


def test_a_replay_is_ordered_with_a_device_arrays_streams(gpu, cg, cp, x):
    w = cg.to_device(np.zeros((4, 8, 3, 3), "float32"))
    out = cg.to_device(np.zeros((2, 4, 4, 4), "float32"))
    replay = cg.capture(lambda: cg.conv(x, w, out=out))
    gpu.stalled = True
    w.copy_from(np.ones(w.shape), stream=cp.cuda.Stream())
    with cp.cuda.Stream():
        replay()
    w.copy_from(np.ones(w.shape))
    out.to_numpy()
    (before, *after), launch = gpu.transfers[-3:], gpu.launches[-1]
    assert launch.is_replay and before.precedes(launch) and all(map(launch.precedes, after))


def test_a_replay_that_writes_a_device_array_waits_for_its_readers(gpu, cg, cp):
    a, out = cg.to_device(np.zeros(8)), cg.to_device(np.zeros(8))
    replay = cg.capture(lambda: cg.softmax(a, out=out))
    gpu.stalled = True
    cg.softmax(out, stream=cp.cuda.Stream())
    replay()
    assert gpu.launches[-2].precedes(gpu.launches[-1])


def test_a_graph_is_captured_on_its_arrays_gpu(gpu, cg, cp, zeros):
    with cp.cuda.Device(1):
        x = zeros(8)
    cg.capture(lambda: cg.softmax(x))
    assert [each.device for each in gpu.captured] == [1] and cp.cuda.Device().id == 0


def test_a_graph_is_replayed_on_its_own_gpu_whichever_is_current(gpu, cg, cp, zeros):
    with cp.cuda.Device(1):
        x = zeros(8)
    cg.capture(lambda: cg.softmax(x))()
    faults, gpu.faults = gpu.faults, []
    assert gpu.launches[-1].device == 1 and not faults


def test_an_engine_that_fails_in_a_capture_is_replaced_without_waiting(gpu, cg, x, w):
    gpu.engines[0].fails = "NOT_SUPPORTED"
    replay = cg.capture(lambda: cg.conv(x, w), warmup=0)
    gpu.take()
    replay()
    assert engines(gpu.take()) == [2] and not gpu.waits
    cg.conv(x, w)
    assert gpu.launches[-1].handle is not gpu.captured[0].handle


def test_an_error_ends_the_capture(gpu, cg, zeros):
    x = zeros(8)
    with pytest.raises(ZeroDivisionError):
        cg.capture(lambda: (cg.softmax(x), 1 / 0), warmup=0)
    assert not gpu.is_capturing and gc.isenabled()
    cg.softmax(x)
    assert [each.stream.address for each in gpu.launches] == [0]


@pytest.mark.parametrize("warmup", [0, 1])
def test_what_cannot_be_captured_is_refused(gpu, cg, cp, x, warmup):
    foreign = SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__)
    with cp.cuda.Device(1):
        far = cp.empty((8,), "float32")
    other = cg.capture(lambda: cg.softmax(x))
    for function, words in [
        (lambda: cg.softmax(np.zeros(8)), "NumPy"),
        (lambda: cg.softmax(foreign), "CUDA array interface"),
        (lambda: (cg.softmax(x), cg.softmax(far)), "one GPU"),
        (lambda: cg.capture(lambda: cg.softmax(x)), "nested"),
        (other, "another capture"),
    ]:
        with pytest.raises(ValueError, match=words):
            cg.capture(function, warmup=warmup)
        assert not gpu.is_capturing


def test_the_users_own_capture_keeps_plans_and_memory_for_good(gpu, cg, cp, x, w):
    gpu.engines[0].workspace = 1000
    with cp.cuda.Stream() as stream:
        for _ in REPEATS:
            cg.conv(x, w)
        gpu.take()
        stream.begin_capture()
        cg.softmax(cg.conv(x, w))
        graph = stream.end_capture()
    assert not gpu.launches
    cg.clear_caches()
    assert live_plans(gpu)
    graph.launch()
    assert functions(gpu.launches) == ["BackendExecute", "SoftmaxForward"] and not gpu.faults


def test_the_users_own_capture_asks_for_no_event(gpu, cg, cp, x):
    gpu.stalled = True
    cg.softmax(x, stream=cp.cuda.Stream())
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        cg.softmax(x)
        stream.end_capture()
    assert len(gpu.captured) == 1 and not gpu.faults


def test_the_users_own_capture_refuses_what_would_break_it(gpu, cg, cp, x):
    a = cg.to_device(np.zeros(8))
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        with pytest.raises(cg.CudnnError, match="once before"):
            cg.softmax(x)
        with pytest.raises(ValueError, match="NumPy"):
            cg.conv(x, np.zeros((4, 8, 3, 3), "float32"))
        with pytest.raises(ValueError, match="from the host"):
            a.copy_from(np.ones(8), stream=stream)
        stream.end_capture()
    assert not gpu.captured and not gpu.faults


def test_device_arrays_are_captured_without_cupy(gpu, cg, cp):
    del sys.modules["cupy"]
    a = cg.to_device(np.zeros(8))
    y = cg.capture(lambda: cg.softmax(cg.softmax(a)))()
    assert gpu.launches[-1].is_replay and gpu.launches[-1].writes(y) and not gpu.faults
