"""The CUDA graphs that an RNN makes for itself, and their memory."""

import random
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from tests.runtime.rnn_support import (
    STANDARD,
    blocks_of,
    forwards,
    load_kernels,
    private,
    replays,
    run,
    train,
    warm,
)
from tests.runtime.support import REPEATS, block_of, engines


@pytest.fixture
def x(cp):
    return cp.empty((16, 3, 4), "float32")


@pytest.fixture
def layer(gpu, cg, cp, x):
    gpu.stalled = True
    load_kernels(gpu, cg, cp)
    return lambda width=8, **more: cg.RNN("lstm", 4, width, algorithm=STANDARD, like=x, **more)


@pytest.fixture
def rnn(layer):
    return layer()


@pytest.fixture
def runs(cg):
    return private("_runtime.graph_cache").RUNS_BEFORE_CAPTURE


def live_graphs(gpu):
    return [each for each in gpu.graphs if not each.destroyed]


@pytest.mark.parametrize("stream", [None, 0])
def test_a_graph_is_made_after_a_few_runs_and_each_call_runs_once(gpu, rnn, x, runs, stream):
    waits = gpu.waits
    for done in range(runs + 2):
        assert len(gpu.graphs) == 2 * (done >= runs)
        launches = run(gpu, lambda: train(rnn, x, stream=stream))
        assert [each.is_replay for each in launches if each.engine] == [done >= runs] * 3
    assert gpu.waits == waits


def test_graphs_touch_none_of_the_users_arrays_and_no_reserve(gpu, cp, rnn, x):
    warm(gpu, lambda: train(rnn, x))
    hx = cp.empty((1, 3, 8), "float32")
    calls = [rnn.forward_train(x, hx) for _ in REPEATS]
    alive = {each for each in gpu.memory.allocated if not each.freed}
    gradients = [rnn.backward(result.y, saved) for result, saved in calls]
    alive |= {block_of(gpu, array) for each in gradients for array in each}
    assert replays(gpu.launches)
    assert not blocks_of(each for each in gpu.launches if each.is_replay) & alive


def test_several_forward_calls_may_be_in_flight(gpu, rnn, x):
    warm(gpu, lambda: train(rnn, x))
    calls = []
    for _ in REPEATS:
        result, saved = rnn.forward_train(x)
        kept = {each for each in blocks_of(gpu.take()[-1:]) if not each.freed}
        (reserve,) = kept - {block_of(gpu, each) for each in result}
        calls.append((result.y, saved, reserve))
    reserves = {reserve for *_, reserve in calls}
    for y, saved, reserve in calls:
        rnn.backward(y, saved)
        assert blocks_of(gpu.take()) & reserves == {reserve} and reserve.freed


def test_each_call_brings_its_weights_and_layers_share_graphs(gpu, cp, layer, rnn, x):
    warm(gpu, lambda: rnn(x))
    other = layer()
    rnn.weights = cp.empty(rnn.weights.shape, "float32")
    for each in (rnn, other, rnn):
        launches = run(gpu, lambda each=each: each(x))
        (copy,) = [launch for launch in launches if launch.reads(each.weights)]
        (forward,) = forwards(launches)
        assert forward.is_replay and copy.precedes(forward)
        assert forward.arguments["weightSpace"].block in blocks_of([copy])
    assert len(gpu.graphs) == 1


def test_few_graphs_serve_many_lengths(gpu, cp, rnn):
    rng, x = random.Random(0), cp.empty((130, 16, 4), "float32")
    for _ in range(60):
        steps, batch = rng.randint(33, 130), rng.randint(14, 16)
        others = rng.choices(range(2 * steps // 3, steps), k=batch - 1)
        rnn(x[:steps, :batch], lengths=[steps, *others])
    calls = forwards(gpu.launches)
    assert len(gpu.graphs) <= 4 and sum(each.is_replay for each in calls) > 0.85 * len(calls)


def test_no_memory_is_held_between_calls(gpu, layer, x):
    rnn = layer(bidirectional=True, num_layers=2)
    before = gpu.memory.used
    assert replays(warm(gpu, lambda: train(rnn, x))) and gpu.memory.used == before


def test_a_graph_is_not_replayed_on_buffers_that_have_moved(gpu, rnn, x):
    (forward,) = forwards(warm(gpu, lambda: rnn(x)))
    buffers = forward.arguments["x"].block
    taken = gpu.pool.allocate(buffers.size, buffers.stream)
    assert taken.address == buffers.address
    launches = run(gpu, lambda: rnn(x))
    assert not replays(launches) and taken.block not in blocks_of(launches)


def test_graphs_are_bounded_and_an_evicted_one_has_to_pay_again(gpu, cp, rnn):
    private("_runtime.graph_cache")._graphs.capacity = 3
    x = cp.empty((16, 1, 4), "float32")
    for steps in range(9, 17):
        assert replays(warm(gpu, lambda steps=steps: rnn(x[:steps])))
    assert len(gpu.graphs) == 8 and len(live_graphs(gpu)) == 3
    assert not replays(run(gpu, lambda: rnn(x[:9]), 2))


def test_clearing_the_caches_destroys_the_graphs(gpu, cg, rnn, x):
    warm(gpu, lambda: train(rnn, x))
    result, saved = rnn.forward_train(x)
    cg.clear_caches()
    assert gpu.graphs and not live_graphs(gpu)
    rnn.backward(result.y, saved)
    assert replays(warm(gpu, lambda: rnn(x)))


@pytest.mark.parametrize("option", [{"replay": False}, {"workspace_limit": 2**20}])
def test_options_turn_graphs_and_their_buffers_off(gpu, cg, rnn, x, option):
    before = len(gpu.memory.allocated)
    with cg.options(**option):
        (launch,) = warm(gpu, lambda: rnn(x))
        warm(gpu, lambda: train(rnn, x, lengths=[16, 2, 3]))
    assert launch.reads(x) and not gpu.captured
    assert not any(each.stream.address for each in gpu.memory.allocated[before:])


def test_only_cudnns_own_workspace_counts_towards_the_limit(gpu, cg, rnn, x):
    (forward,) = forwards(run(gpu, lambda: rnn(x, lengths=[16, 2, 3])))
    size = forward.arguments["workSpaceSize"]
    with cg.options(workspace_limit=size):
        rnn(x, lengths=[16, 2, 3])
    with cg.options(workspace_limit=size - 1), pytest.raises(cg.NotSupportedError, match="limit"):
        rnn(x, lengths=[16, 2, 3])


def test_an_array_that_cudnn_cannot_index_is_refused_on_a_warm_layer(gpu, cp, rnn, x):
    rnn(x)
    with pytest.raises(ValueError, match="split the batch"):
        rnn(cp.empty((2**10, 2**18, 4), "float32"))


def test_buffers_too_large_to_lend_get_no_graph(gpu, rnn, x):
    gpu.algorithms[STANDARD].workspace = private("_ops.rnn.placement")._MAX_REPLAYED_BYTES
    assert engines(warm(gpu, lambda: rnn(x, lengths=[16, 2, 3]))) and not gpu.captured


@pytest.mark.parametrize("is_ours", [True, False])
@pytest.mark.parametrize("lengths", [None, [16, 2, 3]])
def test_a_users_capture_gets_plain_launches_on_its_own_memory(
    gpu, cg, cp, layer, x, runs, lengths, is_ours
):
    rnn, stream = layer(bidirectional=True), cp.cuda.Stream()

    def steps():
        return [train(rnn, x, lengths=lengths) for _ in range(runs + 1)]

    with stream:
        steps()
        before = [each.launches for each in gpu.graphs]
        if is_ours:
            replay = cg.capture(steps)
        else:
            stream.begin_capture()
            steps()
            replay = stream.end_capture().launch
        assert before and [each.launches for each in gpu.graphs] == before
        cg.clear_caches()
        assert len(forwards(run(gpu, replay))) >= runs + 1 and not gpu.faults


def test_graphs_are_made_and_destroyed_beside_a_capture_on_another_stream(gpu, cg, cp, layer, x):
    rnn, stream = layer(bidirectional=True), cp.cuda.Stream()
    private("_runtime.companions")._FOR_EACH_DEVICE = 1  # so that all streams would share one
    private("_runtime.companions")._assigned.clear()
    with stream:
        rnn(x, lengths=[16, 2, 3])
        stream.begin_capture()
        rnn(x, lengths=[16, 2, 3])
    assert replays(warm(gpu, lambda: rnn(x, lengths=[16, 2, 3])))
    cg.clear_caches()
    stream.end_capture()
    assert not live_graphs(gpu)


@pytest.mark.parametrize(
    "failing",
    [
        "cuStreamBeginCapture_v2",
        "cudnnRNNForward",
        "cuStreamEndCapture",
        "cuGraphInstantiateWithFlags",
    ],
)
def test_a_failed_capture_loses_no_call_and_is_not_soon_tried_again(gpu, rnn, x, runs, failing):
    attempts = []

    def driver_failure(name):
        attempts.extend([name] * (name == "cuStreamBeginCapture_v2"))
        return "OUT_OF_MEMORY" if name == failing else None

    gpu.driver_failure = driver_failure
    gpu.failure = lambda n: (
        "EXECUTION_FAILED" if n.stream.capture and n.function == failing else None
    )
    for _ in range(4 * runs):
        gpu.take()
        y = rnn(x).y
        (forward,) = [each for each in forwards(gpu.launches) if not each.status]
        assert forward.precedes(gpu.launches[-1]) and gpu.launches[-1].writes(y)
    assert len(attempts) == 1 and not gpu.graphs and not gpu.is_capturing


@pytest.mark.parametrize("stream", [None, 0])
def test_a_call_with_no_room_for_graph_buffers_runs_without_them(gpu, layer, x, stream):
    rnn = layer(256)  # the buffers hold a copy of its weights
    gpu.memory.limit = gpu.memory.used + block_of(gpu, rnn.weights).size // 2
    assert forwards(run(gpu, lambda: rnn(x, stream=stream)))[-1].reads(x)
    gpu.memory.limit = None
    assert replays(warm(gpu, lambda: rnn(x, stream=stream)))


def test_lack_of_memory_is_raised_leaks_nothing_and_spoils_no_later_call(gpu, cg, layer, x):
    rnn, lengths = layer(256, bidirectional=True), [16, 2, 3]
    result, saved = rnn.forward_train(x, lengths=lengths)
    before = gpu.memory.used
    gpu.memory.limit = before + block_of(gpu, rnn.weights).size * 3 // 2
    with pytest.raises(cg.OutOfMemoryError):
        rnn.forward_train(x, lengths=lengths)
    with pytest.raises(cg.OutOfMemoryError):
        rnn.backward(result.y, saved)
    assert gpu.memory.used == before
    gpu.memory.limit = None
    rnn.backward(result.y, saved)
    assert replays(warm(gpu, lambda: train(rnn, x, lengths=lengths)))


def test_nothing_is_captured_while_another_thread_may_start_to_wait_for_the_device(gpu, cg, cp):
    x, gate = cp.empty((40, 3, 4), "float32"), threading.Lock()
    rnn, device = cg.RNN("lstm", 4, 8, algorithm="standard", like=x), SimpleNamespace()
    device.synchronize = gate.acquire
    gate.acquire()
    (waiter := threading.Thread(target=lambda: device.synchronize())).start()
    while "synchronize" not in sys._current_frames()[waiter.ident].f_code.co_names:
        time.sleep(0.001)
    try:
        for _ in range(10):
            rnn(x, lengths=[40, 2, 3])
        assert not gpu.graphs
    finally:
        gate.release()
        waiter.join()
    rnn(x, lengths=[40, 2, 3])
    assert gpu.graphs
