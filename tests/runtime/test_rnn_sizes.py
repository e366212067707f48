"""The RNN's pure arithmetic on sizes and lengths, and the records of its kernels."""

import ctypes
import random
import re
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import pytest

from cudnn_gen._ops.rnn import moves
from cudnn_gen._ops.rnn.call import Call
from cudnn_gen._ops.rnn.choosing import typical
from cudnn_gen._ops.rnn.chunking import batches, bucket, cut
from cudnn_gen._ops.rnn.lengths import Lengths
from cudnn_gen._ops.rnn.settings import ALGORITHMS, GATES, checked_settings
from tests.runtime.recording import kernels


@pytest.fixture
def rng():
    return random.Random(0)


def some_lengths(rng):
    longest = rng.choice([0, 1, 5, 40, 300])
    values = [rng.randint(0, longest) for _ in range(rng.choice([1, 2, 7, 33, 200]))]
    return sorted(values, reverse=True) if rng.random() < 0.3 else values


def some_settings(rng):
    return checked_settings(
        cell=rng.choice(list(GATES)),
        input_size=rng.choice([1, 300]),
        hidden_size=rng.choice([1, 64, 1000, 8192]),
        num_layers=rng.randint(1, 2),
        bidirectional=rng.random() < 0.5,
        bias=True,
        input_mode="linear",
        dropout=0.0,
        proj_size=0,
        cell_clip=None,
        batch_first=False,
        dtype=rng.choice(["float16", "float32", "float64"]),
        algorithm="auto",
    )


def call_of(steps, batch, lengths=None, *, on_gpu=False, training=False):
    known = lengths and Lengths.checked(lengths)
    return Call.of((steps, batch, 1), False, known, on_gpu, training, False, False)


def test_lengths_agree_with_plain_counting(rng):
    for _ in range(300):
        lengths = Lengths.checked(values := some_lengths(rng))
        order = sorted(range(len(values)), key=lambda row: -values[row])
        descending = [values[row] for row in order]
        sizes = [sum(each > step for each in values) for step in range(max(values))]
        assert (lengths.longest, lengths.shortest) == (max(values), min(values))
        assert (lengths.batch, lengths.total) == (len(values), sum(values))
        assert lengths.is_sorted == (values == descending)
        assert lengths.batch_sizes.tolist() == sizes
        table = descending + [0, *accumulate(sizes)][:-1] + order * (values != descending)
        assert np.frombuffer(lengths.table, "int32").tolist() == table
        if sizes:
            assert Lengths.of_batch_sizes(sizes) == Lengths.checked([*filter(None, descending)])


def test_lengths_are_equal_only_in_the_same_order():
    first, same, other = map(Lengths.checked, ([3, 1], np.array([3, 1]), [1, 3]))
    assert first == same != other and hash(first) == hash(same)


def test_buckets_are_few_and_waste_little():
    sizes = {batch: bucket(batch) for batch in range(1, 4097)}
    for batch, size in sizes.items():
        assert batch <= size == sizes[size] and (size < 8 or size % 8 == 0)
        assert size <= max(batch + 7, 1.25 * batch) and size < 2 * batch
    assert list(sizes.values()) == sorted(sizes.values()) and len(set(sizes.values())) < 40


def test_chunks_cover_every_step_of_every_sequence_once(rng):
    for _ in range(1000):
        s, algorithm, values = some_settings(rng), rng.choice(ALGORITHMS), some_lengths(rng)
        steps, kind = max(values) + rng.choice([0, 50]), rng.choice(["host", "gpu", "equal"])
        call = call_of(steps, len(values), values if kind == "host" else None, on_gpu=kind == "gpu")
        values = values if kind == "host" else [steps] * len(values)
        chunks, largest, is_padded = cut(
            s, algorithm, call._replace(saves_memory=rng.random() < 0.5)
        )
        *starts, end = accumulate((each.steps for each in chunks), initial=0)
        assert [each.start for each in chunks] == starts
        assert end >= max(values) and (is_padded or (end == steps and not call.is_ragged))
        for each in chunks:
            assert 0 < sum(length > each.start for length in values) <= each.rows <= largest.rows
            assert each.steps <= largest.steps and each.rows <= bucket(call.batch)
            assert each.rows in batches(s, call) or each.rows in (2, 4) or each.rows % 8 == 0
            assert each.rows % 8 or any(rows % 8 == 0 for rows in batches(s, call))
            if s.cell == "relu" and not is_padded:  # nothing would keep a padded row finite
                assert each.rows == call.batch
        assert all(first.rows >= second.rows for first, second in pairwise(chunks))


def test_ragged_calls_are_cut_into_few_sizes(rng):
    for _ in range(10):
        s, algorithm, sizes = some_settings(rng), rng.choice(ALGORITHMS), set()
        s = replace(s, input_size=64, hidden_size=64, proj_size=0)  # so that graphs pay
        for _ in range(100):
            longest = rng.randint(50, 400)
            values = [rng.randint(longest // 2, longest) for _ in range(32)]
            chunks = cut(s, algorithm, call_of(400, 32, values)).chunks
            sizes |= {(each.steps, each.rows) for each in chunks}
        assert len(sizes) <= (4 if algorithm == "standard" else 10)


def test_one_long_sequence_does_not_pad_the_whole_batch_to_its_length(rng):
    for _ in range(100):
        s, values = some_settings(rng), [2000, *[rng.randint(1, 30)] * rng.randint(8, 100)]
        chunks = cut(s, rng.choice(ALGORITHMS), call_of(2000, len(values), values)).chunks
        assert chunks[-1].rows <= 8


def test_a_class_holds_only_calls_that_are_alike(rng):
    classes = {}
    for _ in range(3000):
        steps, batch = (
            rng.randint(0, 2 ** rng.randint(0, 9)),
            rng.randint(0, 2 ** rng.randint(0, 9)),
        )
        call = call_of(steps, batch, on_gpu=rng.random() < 0.5, training=rng.random() < 0.5)
        classes.setdefault(typical(call), []).append(call)
    assert len(classes) < 1000
    for each, calls in classes.items():
        assert typical(each) == each
        for call in calls:
            assert each.steps <= call.steps <= max(2 * each.steps - 1, 0)
            assert call.batch <= each.batch <= 2 * call.batch
            assert (each.batch % 8 == 0) == (call.batch % 8 == 0)
            assert (each.is_ragged, each.training) == (call.is_ragged, call.training)


def test_a_class_knows_no_lengths():
    ragged = typical(call_of(9, 2, [9, 1]))
    assert ragged == typical(call_of(9, 2, [3, 4])) == typical(call_of(9, 2, on_gpu=True))
    assert ragged != typical(call_of(9, 2, [9, 9])) == typical(call_of(9, 2))


def test_the_records_have_the_sizes_of_the_compiled_kernels_parameters():
    text = Path(moves.__file__).with_name("moves.ptx").read_text()
    sizes = {}
    for bits, name, count in re.findall(
        r"\.param .*\.[bu](\d+) (\w+)_param_\d+(?:\[(\d+)])?", text
    ):
        sizes.setdefault(name, []).append(int(bits) // 8 * int(count or 1))
    assert sizes == {
        "run_moves": [moves.FRAME.size, moves._MAX_MOVES * moves.MOVE.size],
        "write_ints": [8, 8, 4 * moves._MAX_INTS],
        "read_lengths": [8] * 6,
        "read_seed": [8] * 4,
    }
    assert ctypes.sizeof(kernels.Frame) == moves.FRAME.size
    assert ctypes.sizeof(kernels.Move) == moves.MOVE.size


def test_the_constants_are_those_of_the_kernels_source():
    text = re.sub("//.*", "", Path(moves.__file__).with_name("moves.cu").read_text())
    for each in (moves.Indexing, moves.Condition, moves.Action):
        names = re.findall(r"\w+", re.search(rf"enum {each.__name__} {{(.*?)}}", text, re.S)[1])
        assert names == [each(number).name for number in range(len(each))]
    types = re.search(r"enum Type { (.*) }", text)[1]
    assert types.lower().split(", ") == [each.name for each in moves.FLOATS]
