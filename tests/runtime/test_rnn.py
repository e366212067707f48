"""The calls of an RNN, its dropout and its weights."""

import gc
import pickle

import numpy as np
import pytest

from tests.runtime.support import REPEATS, block_of, engines, fail, functions


@pytest.fixture
def x(cp):
    return cp.empty((5, 3, 4), "float32")


@pytest.fixture
def layer(gpu, cg, x):
    def layer(cell="lstm", **settings):
        rnn = cg.RNN(cell, 4, 8, **{"algorithm": "standard", "like": x, **settings})
        gpu.take()
        return rnn

    return layer


def forwards(launches):
    return [each for each in launches if each.function == "cudnnRNNForward"]


def test_inference_is_one_launch_on_the_users_memory(gpu, cp, x, layer):
    rnn, hx = layer(num_layers=2, bidirectional=True), cp.empty((4, 3, 8), "float32")
    waits = gpu.waits
    for _ in REPEATS:
        result = rnn(x, hx)
        (launch,) = gpu.take()
        assert all(map(launch.reads, (x, hx, rnn.weights))) and all(map(launch.writes, result))
    assert [each.shape for each in result] == [(5, 3, 16), (4, 3, 8), (4, 3, 8)]
    assert launch.arguments["cx"] is launch.arguments["reserveSpace"] is None
    assert launch.arguments["rnnDesc"]["mathType"] == "FMA_MATH" and gpu.waits == waits


def test_each_backward_call_gets_the_reserve_of_its_forward_call(gpu, x, layer):
    rnn = layer()
    calls = [rnn.forward_train(x) for _ in REPEATS]
    reserves = [each.arguments["reserveSpace"].block for each in gpu.take()]
    for (result, saved), reserve in zip(calls, reserves, strict=True):
        assert not reserve.freed
        gradients = rnn.backward(result.y, saved)
        *zeroing, data, weights = gpu.take()
        assert functions([data, weights]) == ["RNNBackwardData_v8", "RNNBackwardWeights_v8"]
        assert (
            data.arguments["reserveSpace"].block
            is weights.arguments["reserveSpace"].block
            is reserve
        )
        assert zeroing[-1].writes(gradients.dweights) and weights.writes(gradients.dweights)
        assert data.writes(gradients.dx) and reserve.freed
        with pytest.raises(ValueError, match="keep_saved"):
            rnn.backward(result.y, saved)


def test_a_kept_reserve_is_not_overwritten(gpu, x, layer):
    rnn = layer()
    result, saved = rnn.forward_train(x)
    reserve = gpu.take()[-1].arguments["reserveSpace"].block
    for _ in REPEATS:
        rnn.backward(result.y, saved, keep_saved=True)
    uses = [each for launch in gpu.launches for each in launch.pointers if each.block is reserve]
    assert uses and not any(each.writes for each in uses)


def test_param_beta_adds_to_the_given_gradient(gpu, cp, x, layer):
    rnn = layer("gru")
    result, saved = rnn.forward_train(x)
    total = cp.empty(rnn.weights.shape, "float32")
    rnn.backward(result.y, saved, param_beta=1.0, out=(None, None, None, total))
    assert functions(each for each in gpu.launches if each.writes(total)) == [
        "RNNBackwardWeights_v8"
    ]


def test_new_lengths_reach_cudnn_on_a_repeat(gpu, cp, x, layer):
    rnn, lengths = layer(), [5, 2, 3]
    for _ in REPEATS:
        rnn(x, lengths=lengths)
    lengths[1] = 4
    for given in (lengths, np.array(lengths), cp.asarray(lengths)):
        gpu.take()
        rnn(x, lengths=given)
        data = forwards(gpu.launches)[0].arguments["xDesc"]
        assert data["seqLengthArray"] == (5, 4, 3) and data["layout"].endswith("UNPACKED")


def test_packed_sequences_go_longest_first_and_an_empty_one_keeps_its_state(gpu, cp, layer):
    hx = cp.empty((1, 3, 8), "float32")
    _, hy, _ = layer("gru")(cp.empty((7, 4), "float32"), hx, lengths=[2, 0, 5])
    assert forwards(gpu.launches)[0].arguments["xDesc"]["seqLengthArray"] == (5, 2)
    assert any(each.reads(hx[:, 1]) and each.writes(hy[:, 1]) for each in gpu.launches)


def test_with_no_steps_only_zeros_and_states_are_written(gpu, x, layer):
    rnn = layer(algorithm="auto")
    result, saved = rnn.forward_train(x, lengths=[0, 0, 0])
    gradients = rnn.backward(result.y, saved)
    assert not engines(gpu.launches)
    for array in (*result, *gradients):
        assert any(each.writes(array) for each in gpu.launches)


@pytest.mark.parametrize(
    "lengths, words",
    [
        ([5, 5], "2 entries"),
        ([6, 1, 1], "only 5 steps"),
        ([1, -1, 1], "from 0 up"),
        ([5.0, 5.0, 5.0], "whole numbers"),
        ([[5, 5, 5]], "1-D"),
    ],
)
def test_bad_lengths_are_refused_on_a_repeat(gpu, x, layer, lengths, words):
    rnn = layer()
    for _ in REPEATS:
        rnn(x, lengths=[5, 5, 5])
    with pytest.raises((TypeError, ValueError), match=words):
        rnn(x, lengths=lengths)


def test_the_clip_reaches_cudnn_and_the_last_cell_state(gpu, cp, x, layer):
    rnn = layer(cell_clip=(-1.0, 2.0))
    result, saved = rnn.forward_train(x)
    forward, *after = gpu.take()
    assert [forward.arguments["rnnDesc"][each] for each in ("lclip", "rclip")] == [-1.0, 2.0]
    assert any(each.writes(result.cy) for each in after)
    rnn.backward(None, saved, dcy=(dcy := cp.empty(result.cy.shape, "float32")))
    assert [each.function for each in gpu.launches if each.reads(dcy)] == [
        "cudnnActivationBackward"
    ]


def test_a_persistent_algorithm_gets_zeros_for_a_missing_bias(gpu, x, layer):
    rnn = layer(bias=False, algorithm="persist_static")
    result, saved = rnn.forward_train(x)
    dweights = rnn.backward(result.y, saved).dweights
    launches = [each for each in gpu.launches if each.engine]
    assert {each.arguments["rnnDesc"]["biasMode"] for each in launches} == {"RNN_DOUBLE_BIAS"}
    assert not any(each.reads(rnn.weights) or each.writes(dweights) for each in launches)
    assert gpu.launches[-1].pointers[-1].block is block_of(gpu, dweights)


def test_a_long_sequence_runs_in_parts_that_hand_on_their_states(gpu, cp, layer):
    gpu.algorithms["persist_static"].workspace *= 4
    rnn, x = layer(algorithm="persist_static"), cp.empty((200, 3, 4), "float32")
    result, saved = rnn.forward_train(x)
    parts, start, state = forwards(gpu.take()), 0, None
    assert 1 < len(parts) <= 8 and parts[-1].writes(result.hy)
    for each in parts:
        assert each.reads(x[start:]) and each.writes(result.y[start:])
        assert (each.arguments["hx"] and each.arguments["hx"].address) == state
        start, state = start + each.arguments["xDesc"]["maxSeqLength"], each.arguments["hy"].address
    assert start == 200
    rnn.backward(result.y, saved)
    back = [each for each in gpu.launches if each.function == "cudnnRNNBackwardData_v8"]
    reserves = [
        [each.arguments["reserveSpace"].address for each in calls] for calls in (parts, back)
    ]
    assert reserves[0] == reserves[1][::-1] and len(set(reserves[0])) == len(parts)


def test_the_dynamic_algorithm_compiles_for_each_batch_size_but_not_each_length(gpu, cp, layer):
    rnn = layer(algorithm="persist_dynamic")
    for steps, batch in [(5, 3), (9, 3), (5, 4), (7, 3)]:
        rnn(cp.empty((steps, batch, 4), "float32"))
    assert gpu.compiled == [3, 4]


def test_a_forced_algorithm_has_no_fallback(gpu, cg, cp, x, layer):
    rnn = layer(algorithm="persist_static")
    with pytest.raises(cg.NotSupportedError, match="unequal length"):
        rnn(x, lengths=[5, 2, 3])
    with pytest.raises(cg.NotSupportedError, match="so many steps"):
        layer(algorithm="persist_static", bidirectional=True)(
            cp.empty((2**13, 2**13, 4), "float32")
        )
    fail(gpu, "RNNForward")
    with pytest.raises(cg.NotSupportedError):
        rnn(x)
    assert engines(gpu.launches) == ["persist_static"]


@pytest.mark.parametrize("version, runs_in", [(91200, "DATA_FLOAT"), (91300, "DATA_BFLOAT16")])
def test_bfloat16_runs_in_float32_on_older_releases(gpu, cp, layer, version, runs_in):
    gpu.version = version
    assert layer(dtype="bfloat16")(cp.empty((5, 3, 4), "bfloat16")).y.dtype == "bfloat16"
    assert forwards(gpu.launches)[0].arguments["xDesc"]["dataType"] == runs_in


def test_dropout_is_seeded_once_and_applies_only_in_training(gpu, x, layer):
    rnn = layer(num_layers=2, dropout=0.25, seed=7)
    rnn(x)
    assert gpu.take()[-1].arguments["rnnDesc"]["dropoutDesc"] is None
    for _ in REPEATS:
        rnn.forward_train(x)
    seeding, *steps = gpu.launches
    assert (seeding.arguments["dropout"], seeding.arguments["seed"]) == (0.25, 7)
    assert {each.arguments["states"].block for each in steps} == {seeding.arguments["states"].block}


@pytest.mark.parametrize("is_given", [False, True])
def test_dropout_that_hops_between_streams_takes_turns(gpu, cg, cp, x, layer, is_given):
    rnn, streams = layer(num_layers=2, dropout=0.25), (cp.cuda.Stream(), cp.cuda.Stream())
    gpu.stalled = True
    for stream in streams * len(REPEATS):
        with cp.cuda.Stream.null if is_given else stream:
            rnn.forward_train(x, stream=stream if is_given else None)
    launches = gpu.take()
    assert [each.stream.address for each in launches[-2:]] == [each.ptr for each in streams]
    assert all(map(type(launches[0]).precedes, launches, launches[1:]))
    states = launches[0].arguments["states"].block
    weights = rnn.weights  # CuPy leaves it to the user to keep these for another current stream
    del rnn
    gc.collect()
    assert not states.freed
    gpu.synchronize()
    cg.clear_caches()
    gc.collect()
    assert states.freed and weights.size


def test_each_gpu_has_its_own_dropout(gpu, cp, layer):
    rnn = layer(num_layers=2, dropout=0.25)
    for device in (0, 1):
        with cp.cuda.Device(device):
            x, weights = cp.empty((5, 3, 4), "float32"), cp.empty(rnn.weights.shape, "float32")
        rnn.forward_train(x, weights=weights)
    assert [each.arguments["states"].block.stream.device for each in gpu.launches] == [0, 0, 1, 1]


def test_a_replay_keeps_the_layers_weights_and_dropout(gpu, cg, x, layer):
    layers = [layer(num_layers=2, dropout=0.25)]

    def step():
        result, saved = layers[0].forward_train(x)
        return layers[0].backward(result.y, saved).dx

    replay = cg.capture(step)
    layers.clear()
    cg.clear_caches()
    gc.collect()
    gpu.take()
    replay()
    assert len(engines(gpu.launches)) == 3 and not gpu.faults
    assert not forwards(gpu.launches)[0].arguments["states"].block.freed


def test_a_capture_refuses_to_start_dropout_or_to_read_lengths(gpu, cg, cp, x, layer):
    rnn, lengths = layer(num_layers=2, dropout=0.25), cp.asarray([5, 2, 3])
    with pytest.raises(ValueError, match="run one step first"):
        cg.capture(lambda: rnn.forward_train(x), warmup=0)
    with pytest.raises(ValueError, match="lengths on the GPU"):
        cg.capture(lambda: rnn(x, lengths=lengths))


def test_set_param_writes_what_param_shows(gpu, layer):
    rnn = layer(num_layers=2, proj_size=2)
    for gate, kind, shape in [("forget", "bias", (8,)), ("projection", "matrix", (2, 8))]:
        rnn.set_param(gate, "recurrent", 0.5, layer=1, kind=kind)
        view = rnn.param(gate, layer=1, kind=kind)
        assert view.shape == shape and gpu.launches[-1].writes(view)
        assert gpu.transfers[-1].arguments["data"] == np.full(shape, 0.5, "float32").tobytes()


@pytest.mark.parametrize("kind", ["cupy", "own"])
def test_a_pickled_layer_returns_to_its_framework_and_gpu(gpu, cp, layer, kind):
    with cp.cuda.Device(1):
        rnn = layer(like=cp.empty((1,), "float32") if kind == "cupy" else None)
    copy = pickle.loads(pickle.dumps(rnn))
    assert type(copy.weights) is type(rnn.weights) and repr(copy) == repr(rnn)
    assert gpu.launches[-1].writes(copy.weights) and gpu.launches[-1].device == 1


STATIC, SMALL = "persist_static", "persist_static_small_h"


@pytest.mark.parametrize(
    ("algorithm", "cell", "dtype", "hidden", "directions", "batch", "infers", "trains"),
    [
        (STATIC, "lstm", "float16", 24, 1, 3, True, False),
        (STATIC, "lstm", "float16", 24, 1, 4, True, True),
        (STATIC, "lstm", "float16", 24, 1, 9, True, True),
        (STATIC, "lstm", "float16", 32, 1, 3, True, True),
        (STATIC, "lstm", "float32", 24, 1, 3, True, True),
        (STATIC, "gru", "float16", 24, 1, 3, True, True),
        (SMALL, "lstm", "float16", 40, 1, 8, False, False),
        (SMALL, "gru", "float16", 80, 2, 24, False, False),
        (SMALL, "gru", "float16", 80, 2, 12, True, True),
        (SMALL, "gru", "float32", 80, 2, 8, True, True),
        (SMALL, "gru", "float16", 24, 2, 8, True, True),
        (SMALL, "gru", "float16", 50, 2, 8, True, True),
        (SMALL, "lstm", "float16", 96, 2, 8, True, True),
        (SMALL, "tanh", "float16", 96, 2, 8, True, False),
        (SMALL, "relu", "float16", 96, 1, 8, True, True),
        (SMALL, "relu", "float16", 80, 2, 8, True, True),
    ],
)
def test_the_standard_algorithm_stands_in_where_a_persistent_one_can_be_wrong(
    gpu, cg, cp, algorithm, cell, dtype, hidden, directions, batch, infers, trains
):
    x, settings = cp.empty((5, batch, 4), dtype), {"dtype": dtype, "algorithm": algorithm}
    rnn = cg.RNN(cell, 4, hidden, bidirectional=directions == 2, like=x, **settings)
    rnn(x)
    result, saved = rnn.forward_train(x)
    rnn.backward(result.y, saved)
    expected = [algorithm if is_used else "standard" for is_used in (infers, *[trains] * 3)]
    assert engines(each for each in gpu.take() if "RNN" in each.function) == expected
    assert saved.algorithm == expected[-1]
