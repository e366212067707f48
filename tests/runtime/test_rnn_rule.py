"""How "auto" runs an RNN's calls before anything is measured."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.runtime.recording import restart
from tests.runtime.rnn_support import (
    SMALL,
    STANDARD,
    STATIC,
    forwards,
    lengths_of,
    load_kernels,
    private,
    replays,
    run,
    train,
    warm,
)
from tests.runtime.support import REPEATS, engines, functions

CHUNKS = f"{STANDARD}, in chunks"


@pytest.fixture
def x(cp):
    return cp.empty((40, 3, 4), "float32")


@pytest.fixture
def wide(gpu, cg, x):
    """Only the standard algorithm suits it, and that waits for its launches."""
    rnn = cg.RNN("gru", 4, 200, like=x)
    gpu.take()
    return rnn


def ruled(cell, dtype, width, steps, batch, *, training=False, replays=True, **settings):
    """It starts from a small layer, since drawing a wide one's weights is slow."""
    small = private("_ops.rnn.layer").RNN(cell, 4, 4, dtype=dtype, like=np.ones(1), **settings)
    s = replace(small._network.settings, input_size=width, hidden_size=width)
    call = private("_ops.rnn.call").Call(steps, batch, None, False, False, training, False)
    options = private("_core.options").Options()
    rule = private("_ops.rnn.rule").by_rule
    return rule(s, call, options, 0, replays=replays, is_captured=False).name


def test_the_rule_on_the_gpu_that_it_was_measured_on(gpu):
    table = [
        (ruled("lstm", "float32", 64, 100, 32), SMALL),
        (ruled("gru", "float16", 128, 100, 32, training=True), SMALL),
        (ruled("tanh", "float32", 256, 100, 32, training=True), SMALL),
        (ruled("gru", "float32", 192, 100, 32), CHUNKS),
        (ruled("gru", "float32", 192, 100, 32, replays=False), SMALL),
        (ruled("gru", "float32", 192, 100, 32, replays=False, training=True), STANDARD),
        (ruled("lstm", "float16", 128, 100, 1), STATIC),
        (ruled("lstm", "float16", 512, 100, 16, training=True), STATIC),
        (ruled("lstm", "float16", 512, 100, 8, bidirectional=True), f"{STATIC}, in chunks"),
        (ruled("lstm", "float32", 512, 100, 2), STATIC),
        (ruled("lstm", "float16", 512, 100, 128), CHUNKS),  # too many rows
        (ruled("lstm", "float16", 500, 100, 16), CHUNKS),  # no multiple of 32
        (ruled("lstm", "float16", 2048, 100, 1), CHUNKS),  # too wide for the chip
        (ruled("lstm", "float16", 512, 2, 16), STANDARD),  # too few steps for anything
        (ruled("lstm", "float32", 2048, 100, 256), STANDARD),  # no wait for launches
        (ruled("lstm", "float16", 40, 100, 8), CHUNKS),  # the small kernel gets it wrong
        (ruled("lstm", "float64", 64, 100, 8), CHUNKS),
        (ruled("lstm", "bfloat16", 64, 100, 8), CHUNKS),
        (ruled("lstm", "float32", 64, 100, 8, proj_size=2), CHUNKS),
        (ruled("lstm", "float32", 64, 100, 8, algorithm=STATIC), STATIC),
    ]
    assert [found for found, _ in table] == [expected for _, expected in table]


@pytest.mark.parametrize(
    "capability, multiprocessors, expected",
    [((8, 0), 108, STATIC), ((8, 0), 14, CHUNKS), ((9, 0), 16, CHUNKS), ((8, 9), 128, CHUNKS)],
)
def test_other_gpus_get_the_static_algorithm_only_where_pytorch_uses_it(
    gpu, capability, multiprocessors, expected
):
    gpu.capability, gpu.multiprocessors = capability, multiprocessors
    assert ruled("lstm", "float16", 512, 100, 16) == expected
    assert ruled("lstm", "float16", 512, 100, 16, num_layers=2) == CHUNKS
    assert ruled("gru", "float16", 512, 100, 2) == CHUNKS


@pytest.mark.parametrize("width, algorithm", [(8, SMALL), (200, STANDARD), (256, STATIC)])
def test_the_first_call_runs_at_once_and_prepares_nothing(gpu, cg, x, store, width, algorithm):
    rnn = cg.RNN("gru", 4, width, like=x)
    waits, launches = gpu.waits, run(gpu, lambda: train(rnn, x))
    assert functions(launches) == [
        *("RNNForward", "memset", "RNNBackwardData_v8", "RNNBackwardWeights_v8")
    ]
    assert set(engines(launches)) == {algorithm} and gpu.waits == waits
    assert not (gpu.modules or gpu.compiled or gpu.captured or store.exists())


def calls_that_pay(rnn, x):
    call = private("_ops.rnn.call").Call(*x.shape[:2], None, False, False, False, False)
    each = private("_ops.rnn.costs").launch_time(rnn._network.settings, call)
    return math.ceil(private("_ops.rnn.choosing")._LAUNCHES_BEFORE_COMPILING / each)


def test_kernels_are_compiled_and_graphs_captured_only_once_launches_have_paid(gpu, wide, x):
    (launch,) = run(gpu, lambda: wide(x), calls_that_pay(wide, x))
    assert launch.reads(x) and not gpu.modules
    wide(x)
    assert gpu.modules == [0] and not gpu.graphs
    assert replays(warm(gpu, lambda: wide(x))) and gpu.modules == [0]


def test_a_packed_batch_goes_to_cudnn_as_it_is_until_the_kernels_are_there(gpu, cg, cp):
    x = cp.empty((60, 4), "float32")
    rnn = cg.RNN("lstm", 4, 8, like=x)
    (launch,) = run(gpu, lambda: rnn(x, lengths=[30, 20, 10]))
    assert lengths_of([launch]) == [(30, 20, 10)] and engines([launch]) == [STANDARD]
    assert launch.reads(x) and not gpu.modules
    load_kernels(gpu, cg, cp)
    assert engines(run(gpu, lambda: rnn(x, lengths=[30, 20, 10]))) == [SMALL]


def work(launches):
    """All that decides the bits of the results."""
    return engines(launches), lengths_of(launches)


def test_deterministic_calls_depend_on_no_calls_before(gpu, cg, cp, x, monkeypatch):
    monkeypatch.setattr(private("_ops.rnn.choosing"), "_CALLS_BEFORE_MEASURING", 2)
    monkeypatch.setattr(private("_ops.rnn.choosing"), "_SECONDS_BEFORE_MEASURING", 0)
    gpu.algorithms[STATIC].time = 0.01
    rnn = cg.RNN("gru", 4, 200, like=x)
    with cg.options(deterministic=True):
        first = work(run(gpu, lambda: rnn(x)))
    with cg.options(autotune=True):
        assert engines(run(gpu, lambda: rnn(x)))[-1] == STATIC
    waits, many = gpu.waits, 2 * private("_ops.rnn.choosing")._CALLS_BEFORE_RECALLING
    for autotune in (False, True):
        with cg.options(deterministic=True, autotune=autotune):
            assert all(work(run(gpu, lambda: rnn(x))) == first for _ in range(many))
    assert gpu.waits == waits

    cg = restart()
    rnn = cg.RNN("gru", 4, 200, like=x)
    with cg.options(deterministic=True):
        rnn(x[:33])
        rnn(cp.empty((63, 4, 4), "float32"))
        assert work(run(gpu, lambda: rnn(x))) == first


def test_a_refusal_changes_no_other_deterministic_call(gpu, cg, x):
    rnn = cg.RNN("gru", 4, 8, like=x)
    with cg.options(deterministic=True):
        first = work(run(gpu, lambda: rnn(x)))
        gpu.algorithms[SMALL].refuses = "NOT_SUPPORTED"
        rnn(x[:39])
        gpu.algorithms[SMALL].refuses = None
        assert work(run(gpu, lambda: rnn(x))) == first


@pytest.mark.parametrize("stream", [None, 0])
@pytest.mark.parametrize("lengths", [None, [40, 2, 3]])
def test_the_standard_algorithm_takes_over_from_one_that_fails_for_good(
    gpu, cg, x, lengths, stream
):
    rnn = cg.RNN("gru", 4, 8, like=x)
    gpu.algorithms[SMALL].fails = "NOT_SUPPORTED"
    result, saved = rnn.forward_train(x, lengths=lengths, stream=stream)
    rnn.backward(result.y, saved)
    assert saved.algorithm == STANDARD and SMALL in engines(gpu.take())
    handles = len(gpu.handles)
    for steps in (40, 40, 39, 38):  # each failure would cost a handle, and a wait
        given = lengths and [steps, 2, 3]
        train(rnn, x[:steps], lengths=given, stream=stream)
    assert set(engines(gpu.launches)) == {STANDARD} and len(gpu.handles) == handles


def test_an_algorithm_that_refuses_is_not_asked_at_every_call(gpu, cg, x):
    rnn = cg.RNN("gru", 4, 8, like=x)
    gpu.algorithms[SMALL].refuses = "NOT_SUPPORTED"
    assert set(engines(run(gpu, lambda: rnn(x)))) == {STANDARD}
    gpu.algorithms[SMALL].refuses = None
    assert set(engines(run(gpu, lambda: rnn(x), len(REPEATS)))) == {STANDARD}
    assert engines(run(gpu, lambda: rnn(x[:8]))) == [SMALL]
    cg.clear_caches()
    assert engines(run(gpu, lambda: rnn(x))) == [SMALL]


def test_a_failure_of_the_standard_algorithm_is_raised_and_not_remembered(gpu, cg, wide, x):
    gpu.algorithms[STANDARD].fails = "EXECUTION_FAILED"
    with pytest.raises(cg.CudnnError, match="EXECUTION_FAILED"):
        wide(x)
    gpu.algorithms[STANDARD].fails = None
    assert set(engines(run(gpu, lambda: wide(x)))) == {STANDARD}


@pytest.fixture
def loads(gpu):
    """The driver cannot compile. This lists the attempts."""
    attempts = []

    def failure(name):
        if name != "cuModuleLoadData":
            return None
        attempts.append(name)
        return "JIT_COMPILER_NOT_FOUND"

    gpu.driver_failure = failure
    return attempts


@pytest.mark.parametrize("stream", [None, 0])
def test_a_job_goes_on_if_the_kernels_cannot_be_loaded(gpu, wide, x, loads, stream):
    for _ in range(calls_that_pay(wide, x)):
        y, *_ = train(wide, x, stream=stream)
        assert forwards(gpu.take())[-1].writes(y)
    attempts = len(loads)
    for steps in (40, 39, 38):
        train(wide, x[:steps], stream=stream)
    assert 0 < attempts == len(loads) <= 2


def test_a_call_that_needs_the_kernels_says_why_they_are_missing(cg, wide, x, loads):
    with pytest.raises(cg.NotSupportedError, match=r"JIT_COMPILER_NOT_FOUND.*DISABLE_PTX_JIT"):
        wide(x, lengths=[40, 2, 3])


@pytest.mark.parametrize("stream", [None, 0])
@pytest.mark.parametrize("lengths", [None, [40, 2, 3]])
def test_an_algorithm_that_has_no_room_gives_way_only_meanwhile(gpu, cg, x, lengths, stream):
    rnn, given = cg.RNN("gru", 4, 8, like=x), {"lengths": lengths, "stream": stream}
    gpu.algorithms[SMALL].workspace, gpu.memory.limit = 2**20, 2**20
    assert set(engines(run(gpu, lambda: train(rnn, x, **given)))) == {STANDARD}
    gpu.memory.limit = None
    assert set(engines(run(gpu, lambda: train(rnn, x, **given)))) == {SMALL}


def test_an_algorithm_over_the_workspace_limit_gives_way(gpu, cg, x):
    rnn, gpu.algorithms[SMALL].workspace = cg.RNN("gru", 4, 8, like=x), 2**20
    with cg.options(workspace_limit=2**20):
        assert set(engines(run(gpu, lambda: train(rnn, x)))) == {STANDARD}
    with cg.options(workspace_limit=0), pytest.raises(cg.NotSupportedError, match="limit=0"):
        rnn(x)


def test_trust_goes_by_the_rows_that_cudnn_gets_and_not_by_the_batch(gpu, cg, cp):
    """The small kernel is wrong for this layer at multiples of 8, to which chunks are padded."""
    x = cp.empty((10, 7, 4), "float16")
    for algorithm in ("auto", SMALL):
        rnn = cg.RNN("gru", 4, 40, dtype="float16", algorithm=algorithm, like=x)
        assert work(run(gpu, lambda rnn=rnn: rnn(x))) == ([SMALL], [(10,) * 7])
        algorithms, calls = work(run(gpu, lambda rnn=rnn: rnn(x, lengths=[10] + [1] * 6)))
        assert set(algorithms) == {STANDARD} and {len(each) for each in calls} == {8}
