"""How "auto" chooses an RNN's algorithm."""

import math

import pytest

from tests.runtime.recording import restart
from tests.runtime.support import REPEATS, engines, set_times, was_tuned

STANDARD, STATIC = "standard", "persist_static"
SMALL, DYNAMIC = "persist_static_small_h", "persist_dynamic"


@pytest.fixture
def x(cp):
    return cp.empty((10, 3, 4), "float32")


@pytest.fixture
def rnn(gpu, cg, x):
    set_times(gpu.algorithms.values(), 4.0, 1.0, 2.0, 3.0)
    return cg.RNN("lstm", 4, 8, like=x)


@pytest.mark.parametrize("winner", [STANDARD, STATIC, SMALL, DYNAMIC])
def test_the_fastest_wins_and_only_the_first_call_tunes(gpu, rnn, x, winner):
    gpu.algorithms[winner].time = 0.5
    result, saved = rnn.forward_train(x)
    assert saved.algorithm == winner and gpu.take()[-1].writes(result.y)
    waits = gpu.waits
    for _ in REPEATS:
        rnn.backward(result.y, rnn.forward_train(x).saved)
    assert engines(gpu.launches) == [winner] * 3 * len(REPEATS) and gpu.waits == waits


def test_noise_does_not_overrule_the_standard_algorithm(gpu, rnn, x):
    set_times(gpu.algorithms.values(), 1.0, 0.995, 0.995, 0.995)
    assert rnn.forward_train(x).saved.algorithm == STANDARD


@pytest.mark.parametrize(
    "fault", [{"wrong": True}, {"fails": "EXECUTION_FAILED"}, {"refuses": "NOT_SUPPORTED"}]
)
def test_an_algorithm_that_is_wrong_or_fails_never_wins(gpu, rnn, x, fault):
    vars(gpu.algorithms[STATIC]).update(fault)
    assert rnn.forward_train(x).saved.algorithm == SMALL


def test_training_checks_the_backward_pass_too(gpu, rnn, x):
    def failure(launch):
        gpu.algorithms[STATIC].wrong = "Backward" in launch.function

    gpu.failure = failure
    assert rnn.forward_train(x).saved.algorithm == SMALL
    rnn(x)
    assert engines(gpu.launches)[-1] == STATIC


def test_an_algorithm_that_is_not_trusted_with_this_batch_is_not_entered(gpu, cg, cp, monkeypatch):
    """Else the one that stands in would be checked in its place, and win it the whole bucket."""
    x, checked = cp.empty((10, 7, 4), "float16"), []
    entered = "cudnn_gen._ops.rnn.tuning.Algorithm.launcher"
    monkeypatch.setattr(entered, lambda self: checked.append(self.name) or (lambda repeats: None))
    cg.RNN("lstm", 4, 24, dtype="float16", like=x).forward_train(x)
    assert set(checked) == {STANDARD, SMALL, DYNAMIC}


def test_a_failure_of_the_standard_algorithm_is_raised(gpu, cg, rnn, x):
    gpu.algorithms[STANDARD].fails = "EXECUTION_FAILED"
    with pytest.raises(cg.CudnnError, match="EXECUTION_FAILED"):
        rnn(x)


def test_the_standard_algorithm_takes_over_where_the_winner_refuses(gpu, rnn, x):
    rnn(x)
    gpu.algorithms[STATIC].refuses = "NOT_SUPPORTED"
    rnn(x[:7])
    assert engines(gpu.launches)[-1] == STANDARD


@pytest.mark.parametrize("magnitude", [0.0, math.inf, math.nan])
def test_an_input_that_proves_nothing_puts_the_tuning_off(gpu, rnn, x, magnitude):
    gpu.magnitude = magnitude
    rnn(x)
    assert set(engines(gpu.launches)) == {STANDARD}
    gpu.magnitude = 1.0
    rnn(x)
    assert engines(gpu.launches)[-1] == STATIC


def test_tuning_is_for_each_mode_and_power_of_two_but_not_each_length(gpu, cp, rnn, x):
    def tunes(call, steps, batch):
        gpu.take()
        call(cp.empty((steps, batch, 4), "float32"))
        return was_tuned(gpu.launches)

    assert tunes(rnn, 10, 3) and not tunes(rnn, 10, 4) and not tunes(rnn, 50, 3)
    assert tunes(rnn, 10, 5) and tunes(rnn, 10, 2) and tunes(rnn.forward_train, 10, 3)


def test_some_calls_go_straight_to_the_standard_algorithm(gpu, cg, rnn, x):
    rnn(x, lengths=[10, 2, 3])
    cg.RNN("lstm", 4, 8, proj_size=2, like=x)(x)
    with cg.options(deterministic=True):
        rnn(x)
    assert engines(gpu.launches) == [STANDARD] * 3


def test_the_algorithm_for_small_layers_is_not_tried_on_training_a_wide_one(gpu, cg, rnn, x):
    cg.RNN("lstm", 4, 129, like=x).forward_train(x)
    assert set(engines(gpu.launches)) == {STANDARD, STATIC, DYNAMIC}


def test_tuning_writes_none_of_the_users_arrays_and_draws_none_of_its_masks(gpu, cg, cp, rnn, x):
    hx = cp.empty((2, 3, 8), "float32")
    rnn = cg.RNN("gru", 4, 8, 2, dropout=0.5, like=x)
    rnn(x, hx, out=(None, hx, None))
    assert sum(each.writes(hx) for each in gpu.take()) == 1
    rnn.forward_train(x)
    states = [each.arguments.get("states") for each in gpu.launches if each.engine]
    assert was_tuned(gpu.launches)
    assert sum(bool(each) and each.block is states[-1].block for each in states) == 1
    assert all(each.block.freed for each in states[:-1] if each)


@pytest.mark.parametrize(
    "steps, tunes", [(10, False), (5, False), (24, False), (4, True), (25, True)]
)
def test_a_second_process_takes_the_choice_for_similar_lengths(gpu, cp, rnn, x, steps, tunes):
    rnn(x)
    gpu.take()
    restart().RNN("lstm", 4, 8, like=x)(cp.empty((steps, 3, 4), "float32"))
    assert was_tuned(gpu.launches) == tunes and engines(gpu.launches)[-1] == STATIC


def test_a_layer_with_other_settings_tunes_for_itself(gpu, cg, rnn, x):
    rnn(x)
    gpu.take()
    cg.RNN("lstm", 4, 16, like=x)(x)
    assert was_tuned(gpu.launches)


def test_clearing_the_caches_reaches_every_layer(gpu, cg, rnn, x):
    rnn(x)
    cg.clear_caches(disk=True)
    gpu.algorithms[SMALL].time = 0.1
    rnn(x)
    assert engines(gpu.launches)[-1] == SMALL


@pytest.mark.parametrize("fault", [{"wrong": True}, {"workspace": 2**24}])
def test_a_choice_that_may_not_hold_elsewhere_is_kept_but_not_stored(gpu, rnn, x, store, fault):
    vars(gpu.algorithms[STATIC]).update(fault)
    gpu.memory.limit = 2**22
    rnn(x)
    gpu.take()
    rnn(x)
    assert engines(gpu.launches) == [SMALL] and not list(store.glob("*"))


def test_for_a_capture_the_algorithms_are_timed_as_graphs(gpu, cg, rnn, x):
    gpu.algorithms[STANDARD].time_in_graph = 0.5
    rnn(x)
    replay = cg.capture(lambda: rnn(x))
    gpu.take()
    replay()
    rnn(x)
    assert engines(gpu.launches) == [STANDARD, STATIC]


def test_nothing_is_tuned_or_settled_inside_a_capture(gpu, cg, cp, rnn, x):
    cg.capture(lambda: rnn(x), warmup=0)
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        rnn(x)
        stream.end_capture()
    assert engines(gpu.captured) == [STANDARD] * 2 and not engines(gpu.launches)
    rnn(x)
    assert engines(gpu.launches)[-1] == STATIC


def test_tuning_runs_on_the_calls_stream(gpu, cp, rnn, x):
    gpu.take()
    gpu.stalled = True
    rnn.forward_train(x, stream=(stream := cp.cuda.Stream()))
    assert was_tuned(gpu.launches)
    assert {each.stream.address for each in gpu.launches} == {stream.ptr}
