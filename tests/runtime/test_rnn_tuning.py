"""When "auto" measures an RNN's algorithms, and what it does with the result."""

import math

import pytest

from tests.runtime.recording import restart
from tests.runtime.rnn_support import (
    DYNAMIC,
    SMALL,
    STANDARD,
    STATIC,
    named,
    private,
    replays,
    run,
    train,
)
from tests.runtime.support import REPEATS, engines, set_times, was_tuned


@pytest.fixture
def x(cp):
    return cp.empty((10, 3, 4), "float32")


@pytest.fixture
def rnn(gpu, cg, x):
    """The rule gives it the algorithm for small layers, and the static one is faster."""
    set_times(gpu.algorithms.values(), 16.0, 4.0, 8.0, 12.0)
    rnn = cg.RNN("lstm", 4, 8, like=x)
    gpu.take()
    return rnn


@pytest.fixture
def autotune(cg):
    cg.set_options(autotune=True)


def pay_sooner():
    """The number of the call that then measures."""
    choosing = private("_ops.rnn.choosing")
    choosing._CALLS_BEFORE_MEASURING = choosing._CALLS_BEFORE_RECALLING + 4
    choosing._SECONDS_BEFORE_MEASURING = 0.0
    return choosing._CALLS_BEFORE_MEASURING


def test_measuring_waits_for_enough_calls_and_then_happens_once(gpu, rnn, x, store):
    waits, paying = gpu.waits, pay_sooner()
    for _ in range(paying - 1):
        rnn(x)
    assert set(engines(gpu.take())) == {SMALL} and gpu.waits == waits and not store.exists()
    rnn(x)
    assert set(engines(gpu.take())) == {STANDARD, STATIC, SMALL}
    assert not gpu.compiled and list(store.glob("*"))
    waits = gpu.waits
    for _ in range(2 * paying):
        rnn(x)
    assert engines(gpu.launches) == [STATIC] * 2 * paying and gpu.waits == waits


def test_short_calls_must_be_more_to_pay_for_measuring(gpu, cp, rnn):
    def calls_until_measured(steps):
        x = cp.empty((steps, 3, 4), "float32")
        return next(n for n in range(500) if was_tuned(run(gpu, lambda: rnn(x))))

    paying = pay_sooner()
    private("_ops.rnn.choosing")._SECONDS_BEFORE_MEASURING = 0.003
    assert paying < calls_until_measured(64) < calls_until_measured(8)


def test_a_second_process_recalls_the_choice_after_some_calls_and_measures_nothing(gpu, rnn, x):
    run(gpu, lambda: rnn(x), pay_sooner())
    rnn, calls = (
        restart().RNN("lstm", 4, 8, like=x),
        private("_ops.rnn.choosing")._CALLS_BEFORE_RECALLING,
    )
    waits = gpu.waits
    for _ in range(calls):
        rnn(x)
    assert engines(gpu.launches) == [*[SMALL] * (calls - 1), STATIC] and gpu.waits == waits


def test_a_measurement_that_is_put_off_is_not_tried_at_every_call(gpu, rnn, x):
    gpu.magnitude, paying = 0.0, pay_sooner()
    tries = [n for n in range(1, 2 * paying + 1) if was_tuned(run(gpu, lambda: rnn(x)))]
    assert tries == [paying, 2 * paying]


def test_the_call_that_measures_goes_on_with_a_sound_handle(gpu, cg, rnn, x):
    gpu.algorithms[STATIC].fails = "EXECUTION_FAILED"
    with cg.options(replay=False):  # a graph would keep the old handle alive
        *trials, own = run(gpu, lambda: rnn(x), pay_sooner())
    failed = {each.handle for each in trials if each.status}
    assert failed and own.handle not in failed and engines([own]) == [SMALL]


def test_a_call_that_a_checkpoint_may_repeat_goes_by_the_rule_alone(gpu, cg, rnn, x):
    network, paying = rnn._network, pay_sooner()
    p = private("_ops.rnn.infer").RNNParameters(network.settings, may_recur=True)

    def call():
        options = private("_core.options").current_options()
        network.forward((x, None, None, rnn.weights, None, None), p, options)

    with cg.options(autotune=True):
        assert engines(run(gpu, lambda: rnn(x)))[-1] == STATIC
        assert engines(run(gpu, call, paying + 1)) == [SMALL]


def test_a_forced_algorithm_is_never_measured(gpu, cg, x, autotune):
    rnn = cg.RNN("lstm", 4, 8, algorithm=STATIC, like=x)
    for _ in range(pay_sooner()):
        rnn(x)
    assert set(engines(gpu.launches)) == {STATIC}


@pytest.mark.usefixtures("autotune")
class TestAutotune:
    @pytest.mark.parametrize("winner", [STANDARD, STATIC, SMALL, DYNAMIC])
    def test_the_fastest_wins_and_only_the_first_call_tunes(self, gpu, rnn, x, winner):
        gpu.algorithms[winner].time = 2.0
        result, saved = rnn.forward_train(x)
        assert saved.algorithm == winner and gpu.take()[-1].writes(result.y)
        waits = gpu.waits
        for _ in REPEATS:
            train(rnn, x)
        assert engines(gpu.launches) == [winner] * 3 * len(REPEATS) and gpu.waits == waits

    def test_noise_does_not_overrule_the_rule(self, gpu, rnn, x):
        set_times(gpu.algorithms.values(), 4.97, 4.97, 5.0, 4.5)
        assert rnn.forward_train(x).saved.algorithm == SMALL

    def test_the_standard_algorithm_is_also_timed_from_graphs(self, gpu, rnn, x):
        gpu.algorithms[STANDARD].time_in_graph = 1.0
        rnn(x)
        assert replays(run(gpu, lambda: rnn(x)))

    @pytest.mark.parametrize("lengths", [None, [10, 2, 3]])
    @pytest.mark.parametrize(
        "fault", [{"wrong": True}, {"fails": "EXECUTION_FAILED"}, {"refuses": "NOT_SUPPORTED"}]
    )
    def test_an_algorithm_that_is_wrong_or_fails_never_wins(self, gpu, rnn, x, fault, lengths):
        vars(gpu.algorithms[STATIC]).update(fault)
        assert rnn.forward_train(x, lengths=lengths).saved.algorithm == SMALL

    def test_the_rules_own_algorithm_is_checked_too(self, gpu, rnn, x):
        gpu.algorithms[SMALL].time, gpu.algorithms[SMALL].wrong = 2.0, True
        assert rnn.forward_train(x).saved.algorithm == STATIC

    @pytest.mark.parametrize("lengths", [None, [10, 2, 3]])
    def test_training_checks_the_backward_pass_too(self, gpu, rnn, x, lengths):
        def failure(launch):
            gpu.algorithms[STATIC].wrong = "BackwardWeights" in launch.function

        gpu.failure = failure
        assert rnn.forward_train(x, lengths=lengths).saved.algorithm == SMALL
        rnn(x, lengths=lengths)
        assert engines(gpu.launches)[-1] == STATIC

    def test_trust_goes_by_each_calls_batch_and_not_by_its_class(self, gpu, cg, cp, rnn):
        """The static algorithm can be wrong for 3 and 7 rows, and is right for 4."""
        x = cp.empty((10, 7, 4), "float16")
        rnn = cg.RNN("lstm", 4, 24, dtype="float16", like=x)
        assert set(engines(run(gpu, lambda: train(rnn, x)))) == {STANDARD, SMALL, DYNAMIC}
        assert rnn.forward_train(x[:, :4]).saved.algorithm == STATIC
        assert set(engines(run(gpu, lambda: train(rnn, x[:, :3])))) == {STANDARD}
        assert rnn.forward_train(x[:, :4]).saved.algorithm == STATIC

    def test_a_failure_of_the_standard_algorithm_loses_no_call(self, gpu, rnn, x, store):
        gpu.algorithms[STANDARD].fails = "EXECUTION_FAILED"
        assert rnn.forward_train(x).saved.algorithm == SMALL and not store.exists()

    def test_the_standard_algorithm_takes_over_where_the_winner_refuses(self, gpu, rnn, x):
        rnn(x)
        gpu.algorithms[STATIC].refuses = "NOT_SUPPORTED"
        assert engines(run(gpu, lambda: rnn(x[:9]))) == [STANDARD]

    @pytest.mark.parametrize("magnitude", [0.0, math.inf, math.nan])
    def test_an_input_that_proves_nothing_puts_the_tuning_off(self, gpu, rnn, x, magnitude):
        gpu.magnitude = magnitude
        rnn(x)
        assert engines(gpu.launches) == [STANDARD, SMALL]
        gpu.magnitude = 1.0
        rnn(x)
        assert engines(gpu.launches)[-1] == STATIC

    def test_a_choice_covers_only_like_calls(self, gpu, cg, cp, rnn):
        def tunes(call, steps, batch, **given):
            return was_tuned(
                run(gpu, lambda: call(cp.empty((steps, batch, 4), "float32"), **given))
            )

        assert tunes(rnn, 10, 3) and not tunes(rnn, 8, 4) and not tunes(rnn, 15, 3)
        assert tunes(rnn, 7, 3) and tunes(rnn, 16, 3) and tunes(rnn, 10, 2)
        assert tunes(rnn, 10, 7) and tunes(rnn, 10, 8) and tunes(rnn.forward_train, 10, 3)
        assert tunes(rnn, 10, 3, lengths=[10, 2, 3]) and not tunes(rnn, 10, 3, lengths=[1, 9, 5])
        assert tunes(cg.RNN("lstm", 4, 16, like=rnn.weights), 10, 3)
        with cg.options(tf32=True):
            assert tunes(rnn, 10, 3)

    def test_algorithms_that_cannot_run_a_call_are_not_tried(self, gpu, cg, rnn, x):
        def tried(rnn, **given):
            return set(engines(run(gpu, lambda: rnn.forward_train(x, **given))))

        assert tried(cg.RNN("lstm", 4, 129, like=x)) == {STANDARD, STATIC, DYNAMIC}
        assert tried(cg.RNN("lstm", 4, 8, proj_size=2, like=x)) == {STANDARD}
        assert tried(rnn, lengths=[10, 2, 3]) == {STANDARD, STATIC, SMALL}

    def test_tuning_writes_none_of_the_users_arrays_and_skips_no_seed(self, gpu, cg, cp, rnn, x):
        hx = cp.empty((2, 3, 8), "float32")
        rnn, twin = (cg.RNN("gru", 4, 8, 2, dropout=0.5, seed=1, like=x) for _ in range(2))
        launches = run(gpu, lambda: rnn(x, hx, out=(None, hx, None)))
        assert was_tuned(launches) and sum(each.writes(hx) for each in launches) == 1
        for tunes in (True, False):
            launches = run(gpu, lambda: rnn.forward_train(x))
            with cg.options(autotune=False):
                twin.forward_train(x)
            seeds = named(launches + gpu.launches, "read_seed")
            assert was_tuned(launches) == tunes
            assert len({each.arguments["value"] for each in seeds}) == 1

    @pytest.mark.parametrize("steps, tunes", [(8, False), (15, False), (7, True), (16, True)])
    def test_a_second_process_takes_the_choice_for_like_calls(self, gpu, cp, rnn, x, steps, tunes):
        run(gpu, lambda: rnn(x))
        cg = restart()
        with cg.options(autotune=True):
            cg.RNN("lstm", 4, 8, like=x)(cp.empty((steps, 3, 4), "float32"))
        assert was_tuned(gpu.launches) == tunes and engines(gpu.launches)[-1] == STATIC

    def test_clearing_the_caches_reaches_every_layer(self, gpu, cg, rnn, x):
        rnn(x)
        cg.clear_caches(disk=True)
        gpu.algorithms[DYNAMIC].time = 2.0
        rnn(x)
        assert engines(gpu.launches)[-1] == DYNAMIC

    @pytest.mark.parametrize("fault", [{"wrong": True}, {"workspace": 2**24}])
    @pytest.mark.parametrize("replay", [True, False])
    def test_a_choice_that_may_not_hold_elsewhere_is_not_stored(
        self, gpu, cg, rnn, x, store, fault, replay
    ):
        cg.set_options(replay=replay)
        vars(gpu.algorithms[STATIC]).update(fault)
        gpu.memory.limit = 2**22
        assert engines(run(gpu, lambda: rnn(x), 2)) == [SMALL] and not list(store.glob("*"))

    def test_for_a_capture_the_algorithms_are_timed_as_graphs(self, gpu, cg, rnn, x):
        gpu.algorithms[SMALL].time_in_graph = 2.0
        rnn(x)
        replay = cg.capture(lambda: rnn(x))
        assert engines(run(gpu, lambda: (replay(), rnn(x)))) == [SMALL, STATIC]

    def test_nothing_is_tuned_or_settled_inside_a_capture(self, gpu, cg, cp, rnn, x):
        cg.capture(lambda: rnn(x), warmup=0)
        with cp.cuda.Stream() as stream:
            stream.begin_capture()
            rnn(x)
            stream.end_capture()
        assert engines(gpu.captured) == [SMALL] * 2 and not engines(gpu.launches)
        rnn(x)
        assert engines(gpu.launches)[-1] == STATIC

    def test_a_capture_with_a_warm_up_tunes_even_after_one_without(self, gpu, cg, rnn, x):
        cg.capture(lambda: rnn(x), warmup=0)
        assert engines(run(gpu, cg.capture(lambda: rnn(x)))) == [STATIC]

    def test_tuning_runs_on_the_calls_stream(self, gpu, cp, rnn, x):
        gpu.stalled = True
        rnn.forward_train(x, stream=(stream := cp.cuda.Stream()))
        assert was_tuned(gpu.launches)
        assert {each.stream.address for each in gpu.launches} == {stream.ptr}
