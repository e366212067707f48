"""How an RNN's work is ordered on the user's streams and on its own.

The GPU is stalled, so only a real wait orders two streams, and memory that is freed under running
work fails the test.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import pytest

from tests.runtime.rnn_support import (
    SMALL,
    STANDARD,
    STATIC,
    forwards,
    private,
    replays,
    run,
    train,
    warm,
)
from tests.runtime.support import REPEATS

LENGTHS = [16, 2, 3]


@pytest.fixture
def x(cp):
    return cp.empty((16, 3, 4), "float32")


@pytest.fixture
def layer(gpu, cg, x):
    made = []  # CuPy leaves it to the user to keep the weights for another current stream

    def layer(algorithm=STANDARD, layers=1, bidirectional=True):
        rnn = cg.RNN("gru", 4, 8, layers, bidirectional=bidirectional, algorithm=algorithm, like=x)
        gpu.take()
        gpu.stalled = True
        made.append(rnn)
        return rnn

    return layer


@pytest.fixture
def between_marks(gpu, cg, cp):
    """Checks that a call's work lies between what the current stream has before and after it."""

    def between_marks(call):
        kept = [cg.activation(cp.empty((4,), "float32"), "tanh")]
        launches = gpu.captured if gpu.is_capturing else gpu.launches
        start = len(launches) - 1
        call()
        kept.append(cg.activation(kept[0], "tanh"))
        before, *work, after = launches[start:]
        assert work and all(before.precedes(each) and each.precedes(after) for each in work)
        return work

    return between_marks


def races(launches):
    """Unordered launches that touch the same bytes of what cuDNN works on."""
    return [
        (first, second)
        for first, second in combinations(launches, 2)
        if (first.engine or second.engine) and not first.precedes(second)
        if any(
            (a.writes or b.writes) and a.start < b.stop and b.start < a.stop
            for a in first.pointers
            for b in second.pointers
        )
    ]


@pytest.mark.parametrize("algorithm, replay", [(STANDARD, True), (STANDARD, False), (SMALL, True)])
def test_the_directions_run_side_by_side_and_meet_after_each_layer(
    gpu, cg, x, layer, between_marks, algorithm, replay
):
    rnn, waits = layer(algorithm, layers=2), gpu.waits
    cg.set_options(replay=replay)
    for _ in range(private("_runtime.graph_cache").RUNS_BEFORE_CAPTURE + 1):
        work = between_marks(lambda: train(rnn, x, lengths=LENGTHS))
        for function in ("cudnnRNNForward", "cudnnRNNBackwardData_v8"):
            a, b, c, d = [each for each in work if each.function == function]
            assert not a.precedes(b) and not c.precedes(d)
            assert all(first.precedes(second) for first in (a, b) for second in (c, d))
        assert not races(work)
    assert gpu.waits == waits


@pytest.mark.parametrize("capability, streams", [((8, 0), 1), ((9, 0), 2)])
def test_static_kernels_overlap_only_where_they_cannot_hang(gpu, x, layer, capability, streams):
    gpu.capability = capability
    train(layer(STATIC), x, lengths=LENGTHS)
    assert len({each.stream.address for each in gpu.launches}) == streams


@pytest.mark.parametrize(
    "failing", ["cudnnRNNForward", "cudnnRNNBackwardData_v8", "cuLaunchKernel"]
)
def test_the_directions_meet_again_after_an_error(gpu, cg, x, layer, between_marks, failing):
    rnn = layer()

    def has_forked():
        return any(each.stream.address for each in gpu.launches)

    gpu.failure = lambda n: (
        "EXECUTION_FAILED" if n.function == failing and n.stream.address else None
    )
    gpu.driver_failure = lambda name: "UNKNOWN" if name == failing and has_forked() else None

    def call():
        with pytest.raises(cg.CudnnError, match=r"FAILED|UNKNOWN"):
            train(rnn, x, lengths=LENGTHS)

    between_marks(call)
    assert has_forked()
    gpu.failure = gpu.driver_failure = lambda _: None
    assert not races(between_marks(lambda: train(rnn, x, lengths=LENGTHS)))


def test_the_directions_fork_and_join_inside_a_users_capture(gpu, cg, x, layer, between_marks):
    rnn, found = layer(), []
    cg.capture(
        lambda: found.extend(between_marks(lambda: train(rnn, x, lengths=LENGTHS))), warmup=0
    )
    first, second = forwards(found)
    assert not first.precedes(second) and not races(found)


def test_a_capture_can_end_after_an_error_between_the_directions(gpu, cg, x, layer):
    rnn = layer()
    gpu.failure = lambda n: "EXECUTION_FAILED" if forwards(gpu.captured) else None
    with pytest.raises(cg.CudnnError, match=r"FAILED|UNKNOWN"):
        cg.capture(lambda: rnn(x, lengths=LENGTHS), warmup=0)
    assert not gpu.is_capturing


@pytest.mark.parametrize("is_given", [False, True])
def test_a_side_stream_replays_and_leaves_the_others_alone(gpu, cg, cp, x, layer, is_given):
    rnn, stream = layer(bidirectional=False), cp.cuda.Stream()
    warm(gpu, lambda: train(rnn, x, lengths=LENGTHS))
    with cp.cuda.Stream.null if is_given else stream:
        given, waits = stream if is_given else None, gpu.waits
        launches = warm(gpu, lambda: train(rnn, x, lengths=LENGTHS, stream=given))
    assert replays(launches) and {each.stream.address for each in launches} == {stream.ptr}
    later, *_ = run(gpu, lambda: rnn(x, lengths=LENGTHS))
    assert not launches[0].precedes(later) and gpu.waits == waits


def test_streams_that_share_buffers_take_turns_on_them(gpu, cp, x, layer):
    rnn, count = layer(bidirectional=False), private("_runtime.companions")._FOR_EACH_DEVICE
    streams = [cp.cuda.Stream() for _ in range(count + 2)]
    for stream in streams * 3:
        with stream:
            rnn(x, lengths=LENGTHS)
    buffers = {each.arguments["x"].address for each in forwards(gpu.launches)}
    assert len(buffers) == count and not races(gpu.launches)


def test_threads_share_graphs_and_take_turns_on_their_buffers(gpu, x, layer):
    rnn, started = layer(), threading.Barrier(2)
    warm(gpu, lambda: rnn(x, lengths=LENGTHS))
    graphs, inside, together = len(gpu.graphs), [], threading.Event()

    def while_launching(name):
        if name == "cuGraphLaunch":
            inside.append(threading.get_ident())
            together.wait(0.01)  # lets the other thread in, if nothing keeps it out

    def work():
        started.wait()
        return [rnn(x, lengths=LENGTHS) for _ in REPEATS]

    gpu.driver_failure = while_launching
    with ThreadPoolExecutor(2) as threads:
        for each in [threads.submit(work) for _ in range(2)]:
            each.result()
    assert inside[::2] == inside[1::2] and len(set(inside)) == 2
    assert replays(gpu.launches) and len(gpu.graphs) == graphs


def test_each_gpu_has_its_own_kernels_streams_and_graphs(gpu, cp, layer):
    rnn = layer()
    for device in (0, 1):
        with cp.cuda.Device(device):
            x, weights = cp.empty((16, 3, 4), "float32"), cp.empty(rnn.weights.shape, "float32")
        launches = warm(gpu, lambda x=x, w=weights: train(rnn, x, lengths=LENGTHS, weights=w))
        assert replays(launches) and {each.device for each in launches} == {device}
    assert gpu.modules == [0, 1]
