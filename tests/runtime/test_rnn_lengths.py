"""Ragged batches, with their lengths on the host or on the GPU."""

import random

import numpy as np
import pytest

from tests.runtime.rnn_support import (
    SMALL,
    STANDARD,
    STATIC,
    forwards,
    lengths_of,
    named,
    run,
    train,
)
from tests.runtime.support import REPEATS, block_of, engines


@pytest.fixture
def x(cp):
    return cp.empty((5, 3, 4), "float32")


@pytest.fixture
def rnn(gpu, cg, x):
    rnn = cg.RNN("lstm", 4, 8, like=x)
    gpu.take()
    return rnn


def written_ints(launches):
    return [number for each in named(launches, "write_ints") for number in each.arguments["ints"]]


@pytest.mark.parametrize("algorithm", [STANDARD, STATIC, SMALL])
def test_a_ragged_batch_reaches_any_algorithm_as_equal_lengths(gpu, cg, cp, algorithm):
    x, lengths = cp.empty((150, 3, 4), "float32"), [20, 150, 3]
    rnn = cg.RNN("lstm", 4, 8, 2, bidirectional=True, algorithm=algorithm, like=x)
    waits = gpu.waits
    for given, each in [(x, lengths), (x, cp.asarray(lengths)), (x.reshape(-1, 4)[:173], lengths)]:
        gpu.take()
        arrays = train(rnn, given, lengths=each)
        calls = lengths_of(gpu.launches)
        assert all(len(set(call)) == 1 and len(call) >= 2 for call in calls)
        assert sum(call[0] for call in calls) >= 150 * 4
        assert set(engines(gpu.launches)) == {algorithm}
        assert all(any(launch.writes(array) for launch in gpu.launches) for array in arrays)
    assert gpu.waits == waits


def test_full_lengths_are_the_same_as_none(gpu, rnn, x):
    for given in (x, x.reshape(15, 4)):
        (launch,) = run(gpu, lambda given=given: rnn(given, lengths=[5, 5, 5]))
        assert launch.reads(x)


def test_steps_and_rows_that_no_sequence_has_are_not_run(gpu, cg, cp):
    x = cp.empty((1000, 128, 4), "float32")
    cg.RNN("gru", 4, 8, algorithm=STANDARD, like=x)(x, lengths=[10] * 127 + [200])
    calls = lengths_of(gpu.launches)
    assert 200 <= sum(each[0] for each in calls) < 300
    assert len(calls[0]) == 128 and len(calls[-1]) <= 64


def test_new_lengths_reach_the_gpu_on_a_repeat(gpu, rnn, x):
    lengths = [5, 2, 3]
    for _ in REPEATS:
        rnn(x, lengths=lengths)
    lengths[1] = 4
    for given in (lengths, np.array(lengths)):
        launches = run(gpu, lambda given=given: rnn(x, lengths=given))
        assert written_ints(launches)[:3] == [5, 4, 3]


def test_more_lengths_than_one_launch_holds_all_arrive(gpu, rnn, cp):
    lengths = [1 + number % 3 for number in range(2000)]
    rnn(cp.empty((3, 2000, 4), "float32"), lengths=lengths)
    ints = written_ints(gpu.launches)
    assert ints[:2000] == sorted(lengths, reverse=True) == [lengths[n] for n in ints[-2000:]]


def test_packed_sequences_go_longest_first_and_an_empty_one_keeps_its_state(gpu, cp, rnn):
    hx = cp.empty((1, 3, 8), "float32")
    _, hy, _ = rnn(cp.empty((7, 4), "float32"), hx, lengths=[2, 0, 5])
    assert written_ints(gpu.launches)[:3] == [5, 2, 0]
    (copy,) = [each for each in gpu.launches if each.reads(hx)]
    (written,) = [each for each in copy.pointers if each.is_at(hy)]
    assert written.stop - written.start == block_of(gpu, hy).size


def test_the_padding_of_y_and_dx_is_written_too(gpu, rnn, x):
    y, _, _, dx, *_ = train(rnn, x, lengths=[2, 1, 2])
    for array in (y, dx):
        spans = [p for each in gpu.launches for p in each.pointers if p.writes and p.is_at(array)]
        assert spans[0].stop - spans[0].start == block_of(gpu, array).size


def test_with_no_steps_only_zeros_and_states_are_written(gpu, rnn, x):
    arrays = train(rnn, x, lengths=[0, 0, 0])
    assert not engines(gpu.launches)
    for array in arrays:
        assert any(each.writes(array) for each in gpu.launches)


def test_bad_lengths_are_refused_on_a_repeat(gpu, cp, rnn, x):
    for _ in REPEATS:
        rnn(x, lengths=[5, 5, 5])
        rnn(x, lengths=cp.asarray([5, 5, 5]))
    gpu.take()
    for lengths, words in [
        ([5, 5], "2 entries"),
        (cp.asarray([5, 5]), "2 entries"),
        ([6, 1, 1], "only 5 steps"),
        ([2**40, 1, 1], "more steps"),
        ([1, -1, 1], "from 0 up"),
        ([5.0, 5.0, 5.0], "whole numbers"),
        ([[5, 5, 5]], "1-D"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            rnn(x, lengths=lengths)
    with pytest.raises(ValueError, match="add up to 9"):
        rnn(x.reshape(15, 4), lengths=[3, 3, 3])
    assert not gpu.launches


@pytest.mark.parametrize("stream", [None, 0])
def test_lengths_on_the_gpu_are_read_there_once_with_no_wait(gpu, cp, rnn, x, stream):
    """The user may overwrite them before the backward call."""
    for dtype in ("int32", "int64"):
        lengths = cp.asarray([5, 0, 2, 0, 3], dtype)[::-2]
        before = gpu.waits, len(gpu.transfers)
        gpu.take()
        train(rnn, x, lengths=lengths, stream=stream)
        (reader,) = [each for each in gpu.launches if each.reads(lengths)]
        given = reader.arguments["given"]
        assert given.stop - given.start == given.block.size
        assert reader.precedes(forwards(gpu.launches)[0])
        assert (gpu.waits, len(gpu.transfers)) == before


def test_a_replay_reads_the_lengths_on_the_gpu_anew_and_keeps_those_of_the_host(
    gpu, cg, cp, rnn, x
):
    lengths = cp.asarray([5, 2, 3])
    on_gpu, on_host = (
        cg.capture(lambda given=given: train(rnn, x, lengths=given), warmup=0)
        for given in (lengths, [4, 1, 2])
    )
    assert any(each.reads(lengths) for each in run(gpu, on_gpu))
    assert written_ints(run(gpu, on_host))[:3] == [4, 2, 1]


def test_lengths_that_the_host_needs_are_fetched_but_not_in_a_capture(gpu, cg, cp, rnn, x):
    for given, dtype in [(x, "int16"), (cp.empty((10, 4), "float32"), "int32")]:
        lengths = cp.asarray([5, 2, 3], dtype)

        def call(given=given, lengths=lengths):
            rnn(given, lengths=lengths)

        assert written_ints(run(gpu, call))[:3] == [5, 3, 2]
        with pytest.raises(ValueError, match="lengths on the GPU"):
            cg.capture(call)


def strided(cp, rng, shape, dtype):
    """With its axes in any order, and perhaps reversed or with gaps. It fills its memory."""
    order, steps = rng.sample(range(len(shape)), len(shape)), rng.choices([1, 1, -1, 2], k=3)
    whole = cp.empty([(shape[axis] - 1) * abs(steps[axis]) + 1 for axis in order], dtype)
    return whole.transpose(np.argsort(order))[
        tuple(slice(None, None, n) for n in steps[: len(shape)])
    ]


@pytest.mark.parametrize("seed", range(4))
def test_any_call_stays_inside_its_memory_and_writes_every_result(gpu, cg, cp, seed):
    rng, gpu.stalled = random.Random(seed), True
    for _ in range(12):
        cell, dtype = rng.choice(["lstm", "gru", "relu"]), rng.choice(["float16", "float64"])
        layers, directions, batch_first = rng.randint(1, 3), rng.randint(1, 2), rng.random() < 0.5
        steps, batch = rng.choice([1, 7, 33, 170]), rng.choice([1, 3, 9, 70])
        size = 3 if cell == "lstm" and rng.random() < 0.3 else 5
        rnn = cg.RNN(
            *(cell, 5, 5, layers),
            bidirectional=directions == 2,
            bias=rng.choice([True, False, "input"]),
            input_mode=rng.choice(["linear", "skip"]),
            dropout=rng.choice([0.0, 0.5]),
            proj_size=size % 5,
            cell_clip=rng.choice([None, 1.0]) if cell == "lstm" else None,
            batch_first=batch_first,
            dtype=dtype,
            algorithm=rng.choice(["auto", STANDARD]),
            like=cp.empty((1,), dtype),
        )
        lengths = [rng.randint(not row, steps) for row in range(batch)]
        padded = (batch, steps, 5) if batch_first else (steps, batch, 5)
        shape, lengths = rng.choice(
            [(padded, each) for each in (None, lengths, cp.asarray(lengths))]
            + [((sum(lengths), 5), lengths)]
        )
        x = strided(cp, rng, shape, dtype)
        hx = strided(cp, rng, (layers * directions, batch, size), dtype)
        given = {"lengths": lengths, "stream": rng.choice([None, 0])}
        gpu.take()
        inferred, (result, saved) = rnn(x, hx, **given), rnn.forward_train(x, hx, **given)
        dy = rng.choice([None, strided(cp, rng, result.y.shape, dtype)])
        gradients = rnn.backward(dy, saved, dhy=hx, stream=given["stream"])
        for array in filter(None, (*inferred, *result, *gradients)):
            block = block_of(gpu, array)
            spans = [p for n in gpu.launches for p in n.pointers if p.writes and p.block is block]
            assert max(p.stop for p in spans) - min(p.start for p in spans) == block.size
        assert not gpu.faults, (rnn, x, lengths)


def test_the_recording_notices_a_move_past_an_array_or_on_freed_memory(gpu, rnn, x):
    block = block_of(gpu, x)
    block.size -= 1
    rnn(x, lengths=[5, 5, 4])
    assert not gpu.faults
    rnn(x, lengths=[4, 5, 5])
    assert "run_moves reaches outside" in gpu.faults.pop()
    block.size, block.freed = block.size + 1, True
    rnn(x, lengths=[4, 5, 5])
    assert "run_moves uses a <freed" in gpu.faults.pop()
