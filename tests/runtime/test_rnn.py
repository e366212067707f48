"""The calls of an RNN, and its weights."""

import pickle
from itertools import pairwise

import numpy as np
import pytest

from tests.runtime.rnn_support import SMALL, STATIC, forwards, lengths_of, named, train
from tests.runtime.support import REPEATS, block_of, engines, functions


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


@pytest.mark.parametrize("lengths", [None, [5, 2, 3]])
def test_a_kept_reserve_is_not_overwritten(gpu, x, layer, lengths):
    rnn, before = layer(), len(gpu.memory.allocated)
    result, saved = rnn.forward_train(x, lengths=lengths)
    kept = {each for each in gpu.memory.allocated[before:] if not each.freed}
    (reserve,) = kept - {block_of(gpu, each) for each in result}
    gpu.take()
    for _ in REPEATS:
        rnn.backward(result.y, saved, keep_saved=True)
    uses = [each for launch in gpu.launches for each in launch.pointers if each.block is reserve]
    assert uses and not any(each.writes for each in uses)


@pytest.mark.parametrize("lengths", [None, [5, 2, 3]])
@pytest.mark.parametrize("beta", [0.0, 1.0])
def test_param_beta_adds_to_the_given_gradient(gpu, cp, x, layer, lengths, beta):
    rnn = layer("gru")
    result, saved = rnn.forward_train(x, lengths=lengths)
    total = cp.empty(rnn.weights.shape, "float32")
    rnn.backward(result.y, saved, param_beta=beta, out=(None, None, None, total))
    writers = [each for each in gpu.launches if each.writes(total)]
    assert writers[0].reads(total) == bool(beta) and (len(writers) == 1 or not beta)


@pytest.mark.parametrize("lengths", [None, [5, 2, 3]])
def test_states_that_are_updated_in_place_are_written_last(gpu, cp, x, layer, lengths):
    hx, cx = (cp.empty((1, 3, 8), "float32") for _ in range(2))
    result = layer()(x, hx, cx, lengths=lengths, out=(None, hx, cx))
    assert result.hy is hx and result.cy is cx
    for state in (hx, cx):
        (writer,) = [each for each in gpu.launches if each.writes(state)]
        assert forwards(gpu.launches)[-1].precedes(writer)


def test_cudnn_gets_dense_copies_of_strided_arrays_and_the_result_keeps_the_order(gpu, cp, layer):
    x = cp.empty((3, 5, 4), "float32")
    y = layer(batch_first=True)(x).y
    before, forward, after = gpu.launches
    assert before.reads(x) and after.writes(y) and y.strides == (160, 32, 4)
    assert not forward.reads(x) and lengths_of([forward]) == [(5, 5, 5)]


def test_the_clip_reaches_cudnn_and_the_last_cell_state(gpu, x, layer):
    rnn = layer(cell_clip=(-1.0, 2.0))
    result, saved = rnn.forward_train(x)
    *_, forward, after = gpu.take()
    assert [forward.arguments["rnnDesc"][each] for each in ("lclip", "rclip")] == [-1.0, 2.0]
    assert after.writes(result.cy) and ("CLAMP", -1.0, 2.0) in after.arguments["moves"]
    rnn.backward(None, saved, dcy=result.cy)
    moves = [move for each in named(gpu.launches, "run_moves") for move in each.arguments["moves"]]
    assert ("UNCLAMPED", -1.0, 2.0) in moves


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


@pytest.mark.parametrize("steps", [2**16 - 1, 2**16])
def test_more_steps_than_cudnn_takes_run_in_chunks(gpu, cp, layer, steps):
    rnn, x = layer("tanh", algorithm=SMALL), cp.empty((steps, 1, 4), "float32")
    y = rnn(x).y
    calls = lengths_of(gpu.launches)
    assert sum(map(sum, calls)) == steps and (len(calls) == 1) == (steps < 2**16)
    block = block_of(gpu, y)
    assert sum(stop - start for start, stop in block.written) == block.size


def test_the_dynamic_algorithm_compiles_for_each_batch_size_but_not_each_length(gpu, cp, layer):
    rnn = layer(algorithm="persist_dynamic")
    for steps, batch in [(5, 3), (9, 3), (5, 4), (7, 3)]:
        rnn(cp.empty((steps, batch, 4), "float32"))
    assert gpu.compiled == [3, 4]


def test_the_dynamic_algorithm_starts_on_a_cleared_workspace(gpu, x, layer):
    rnn = layer(algorithm="persist_dynamic")
    for lengths in (None, [5, 2, 3]):
        train(rnn, x, lengths=lengths)
    starts = [
        (before, each)
        for before, each in pairwise(gpu.launches)
        if each.engine and "Weights" not in each.function
    ]
    assert len(starts) == 4
    for before, each in starts:
        assert before.function == "memset"
        assert before.arguments["target"][:3] == each.arguments["workSpace"][:3]


def test_a_forced_algorithm_has_no_fallback(gpu, cg, cp, x, layer):
    with pytest.raises(cg.NotSupportedError, match="projection"):
        layer(algorithm=STATIC, proj_size=2)(x)
    with pytest.raises(cg.NotSupportedError, match="so many gates"):
        layer(algorithm=STATIC)(cp.empty((2, 2**26, 4), "float32"))
    gpu.algorithms[STATIC].fails = "NOT_SUPPORTED"
    with pytest.raises(cg.NotSupportedError):
        layer(algorithm=STATIC)(x)
    assert set(engines(gpu.launches)) == {STATIC}


@pytest.mark.parametrize("version, runs_in", [(91200, "DATA_FLOAT"), (91300, "DATA_BFLOAT16")])
def test_bfloat16_runs_in_float32_on_older_releases(gpu, cp, layer, version, runs_in):
    gpu.version = version
    assert layer(dtype="bfloat16")(cp.empty((5, 3, 4), "bfloat16")).y.dtype == "bfloat16"
    assert forwards(gpu.launches)[0].arguments["xDesc"]["dataType"] == runs_in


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
