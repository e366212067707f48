"""Where an RNN's dropout applies, and what its masks are a function of."""

import gc
import pickle

import pytest

from tests.runtime.rnn_support import forwards, named, run, train
from tests.runtime.support import REPEATS, engines


@pytest.fixture
def x(cp):
    return cp.empty((5, 3, 4), "float32")


@pytest.fixture
def layer(cg, x):
    return lambda layers=3, seed=7: cg.RNN("gru", 4, 8, layers, dropout=0.75, seed=seed, like=x)


def drops(launches):
    moves = named(launches, "run_moves")
    return [each for each in moves if ("DROP", 0.75, 4.0) in each.arguments["moves"]]


def seeds(gpu, call, times):
    found = [named(run(gpu, call), "read_seed") for _ in range(times)]
    return [each.arguments["value"] for (each,) in found]


def test_dropout_applies_between_layers_and_only_in_training(gpu, x, layer):
    rnn = layer()
    assert not drops(run(gpu, lambda: rnn(x)))
    assert not drops(run(gpu, lambda: train(layer(layers=1), x)))
    result, saved = rnn.forward_train(x)
    assert [each.arguments["layer"] for each in drops(gpu.launches)] == [1, 2]
    assert not any(each.arguments["rnnDesc"]["dropoutDesc"] for each in forwards(gpu.take()))
    rnn.backward(result.y, saved)  # which drops in x again, and in dx
    assert [each.arguments["layer"] for each in drops(gpu.launches)] == [2, 2, 1, 1]


def test_each_call_has_a_new_seed_that_follows_from_the_layers_alone(gpu, x, layer):
    first, same, next_one = layer(), layer(), layer(seed=8)
    copy = pickle.loads(pickle.dumps(first))
    expected = seeds(gpu, lambda: first.forward_train(x), 4)
    assert len(set(expected)) == 4
    assert seeds(gpu, lambda: (same(x), same.forward_train(x, stream=0)), 4) == expected
    assert seeds(gpu, lambda: copy.forward_train(x, lengths=[5, 1, 2]), 4) == expected
    assert not set(seeds(gpu, lambda: next_one.forward_train(x), 4)) & set(expected)


def test_each_backward_call_reads_the_seed_of_its_forward_call(gpu, x, layer):
    rnn = layer()
    calls = [rnn.forward_train(x) for _ in REPEATS]
    places = [each.arguments["target"] for each in named(gpu.take(), "read_seed")]
    assert len({each.address for each in places}) == len(calls)
    for (result, saved), place in zip(calls, places, strict=True):
        rnn.backward(result.y, saved)
        assert not named(gpu.launches, "read_seed")
        assert {each.arguments["seed"][:4] for each in drops(gpu.take())} == {place[:4]}


def test_a_captured_call_has_a_counter_of_its_own_so_that_replays_differ(gpu, cg, x, layer):
    rnn = layer()
    (eager,) = named(run(gpu, lambda: rnn.forward_train(x)), "read_seed")
    replays = [cg.capture(lambda: rnn.forward_train(x), warmup=count) for count in (0, 1)]
    counters = {named(run(gpu, each), "read_seed")[0].arguments["counter"] for each in replays}
    assert eager.arguments["counter"] == -1 and len(counters) == 2 and min(counters) >= 0


def test_a_replay_keeps_the_layers_weights_and_seed(gpu, cg, x, layer):
    layers = [layer()]
    replay = cg.capture(lambda: train(layers[0], x))
    layers.clear()
    cg.clear_caches()
    gc.collect()
    launches = run(gpu, replay)
    assert len(engines(launches)) == 9 and drops(launches) and not gpu.faults


def test_dropout_keeps_no_state_on_the_gpu(gpu, x, layer):
    rnn = layer()
    before = gpu.memory.used
    train(rnn, x)
    assert gpu.memory.used == before
