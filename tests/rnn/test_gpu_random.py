"""Outputs and all gradients, over seeded configurations, frameworks and algorithms."""

import os

import numpy as np
import pytest

import cudnn_gen as cg
from cudnn_gen._ops.rnn import chunking, direct
from tests.operations.frameworks import EVERY_KIND, Case, assert_close

pytestmark = pytest.mark.gpu
SEEDS = int(os.environ.get("CUDNN_GEN_TEST_SEEDS", "2"))


def compare(case, cell, lengths, steps, layout, *sizes, repeats=2, convert=list, **settings):
    ref = pytest.importorskip("tests.rnn.reference")
    like = case.framework.put(np.zeros(1), case.dtype)
    rnn = cg.RNN(
        cell, *sizes, batch_first=layout == "batch", dtype=case.dtype, seed=1, like=like, **settings
    )
    module = ref.module_for(cell, rnn.state_dict(), *sizes, **settings)
    directions, batch = 1 + module.bidirectional, len(lengths)
    h_shape = (module.num_layers * directions, batch, module.proj_size or module.hidden_size)
    c_shape = (*h_shape[:2], module.hidden_size) if cell == "lstm" else None
    shapes = {"x": (steps, batch, sizes[0]), "hx": h_shape, "cx": c_shape}
    shapes |= {"dy": (steps, batch, directions * h_shape[2]), "dhy": h_shape, "dcy": c_shape}
    absent = {name for name in shapes if name != "x" and case.pick(False, False, True)}
    data = {
        name: shape and case.values(*shape) * (name not in absent) for name, shape in shapes.items()
    }
    expected = ref.run(module, lengths, **data)

    def arranged(name, values):
        if name not in ("x", "y", "dx", "dy") or layout == "time":
            return values
        return values.swapaxes(0, 1) if layout == "batch" else values[ref.packing(lengths)]

    on_gpu = {
        n: None if v is None or n in absent else case.put(arranged(n, v)) for n, v in data.items()
    }
    inputs = [on_gpu[name] for name in ("x", "hx", "cx")]
    given = None if layout != "packed" and set(lengths) == {steps} else convert(lengths)
    what = f"{cell} {sizes} {settings} {layout} {lengths} of {steps}, without {absent}"

    def check(results):
        for name, actual in results._asdict().items():
            if name == "dweights":
                for key, values in rnn.state_dict(actual).items():
                    assert_close(
                        values.astype(float), expected[key], case.dtype, f"{key} {what}", 5
                    )
            elif name in expected:
                case.close(actual, arranged(name, expected[name]), f"{name} {what}", 5)
            else:
                assert actual is None

    for _ in range(repeats):  # later ones take faster paths
        check(rnn(*inputs, lengths=given))
        results, saved = rnn.forward_train(*inputs, lengths=given)
        check(results)
        check(rnn.backward(on_gpu["dy"], saved, dhy=on_gpu["dhy"], dcy=on_gpu["dcy"]))
    return saved


def drawn(case, *, projects):
    """ReLU's gradient jumps at zero, so in 16 bits rounding alone could fail it."""
    cell = case.pick("lstm", "lstm", "gru", "tanh", "relu" if "16" not in case.dtype else "gru")
    hidden, skips = case.pick(5, 8, 24), case.pick(False, False, True)
    settings = {
        "bidirectional": case.pick(False, True),
        "bias": case.pick(True, True, False, "input", "recurrent"),
        "input_mode": "skip" if skips else "linear",
    }
    if cell == "lstm" and projects and case.pick(False, True):
        settings["proj_size"] = case.pick(3, 4)
    return cell, (hidden if skips else case.pick(1, 6, 16), hidden, case.pick(1, 2, 3)), settings


@pytest.mark.parametrize("seed", range(2 * SEEDS))
@pytest.mark.parametrize(("name", "dtype"), EVERY_KIND)
def test_the_standard_algorithm(name, dtype, seed):
    case = Case(name, dtype, seed)
    cell, sizes, settings = drawn(case, projects=True)
    steps, batch = case.pick(1, 4, 7), case.pick(1, 3, 6)
    lengths = case.pick(
        [steps] * batch, [steps - 1] * batch, *[list(case.ints(0, steps, batch))] * 3
    )
    layout = case.pick("time", "batch", "packed")
    compare(case, cell, lengths, steps, layout, *sizes, algorithm="standard", **settings)


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize(
    "algorithm", ["persist_static", "persist_static_small_h", "persist_dynamic", "auto"]
)
def test_the_other_algorithms(algorithm, dtype, seed):
    case = Case("torch", dtype, 100 * len(algorithm) + seed)
    cell, sizes, settings = drawn(case, projects=False)
    arguments = (
        case,
        cell,
        [5] * case.pick(1, 3, 8),
        case.pick(5, 6),
        case.pick("time", "batch", "packed"),
    )
    if dtype == "float64" and "static" in algorithm:
        with pytest.raises(cg.NotSupportedError, match="no engine for RNN"):
            compare(*arguments, *sizes, algorithm=algorithm, **settings)
    else:
        saved = compare(*arguments, *sizes, algorithm=algorithm, **settings)
        assert algorithm in (saved.algorithm, "auto")


@pytest.mark.parametrize(
    ("algorithm", "cell", "dtype", "layout"),
    [
        ("persist_static", "lstm", "float32", "time"),
        ("persist_static", "gru", "float16", "batch"),
        ("persist_dynamic", "lstm", "float64", "packed"),
    ],
)
def test_a_sequence_in_parts(monkeypatch, algorithm, cell, dtype, layout):
    monkeypatch.setitem(direct._ALLOWANCES, False, -10)
    for seed in range(2):
        compare(
            Case("torch", dtype, seed), cell, [21] * 3, 21, layout, 5, 7, 2, algorithm=algorithm
        )


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize(("name", "dtype"), EVERY_KIND)
def test_many_chunks_and_their_replays(name, dtype, seed):
    case = Case(name, dtype, 1000 + seed)
    cell, sizes, settings = drawn(case, projects=True)
    steps, batch = case.pick(33, 70, 165), case.pick(1, 3, 9)
    lengths = case.pick([steps] * batch, *[list(case.ints(0, steps, batch))] * 2)
    layout = case.pick("time", "batch", "packed")
    with cg.options(deterministic=True):  # which takes chunks from the first call
        compare(case, cell, lengths, steps, layout, *sizes, repeats=5, **settings)


@pytest.mark.parametrize("layout", ["time", "packed"])
@pytest.mark.parametrize("cell", ["lstm", "gru", "tanh"])
@pytest.mark.parametrize("algorithm", ["standard", "persist_static", "persist_static_small_h"])
def test_every_algorithm_runs_a_ragged_batch_that_shrinks(algorithm, cell, layout):
    case = Case("torch", "float32", 0)
    lengths = [int(each) ** 2 for each in case.ints(0, 12, 70)]
    settings = {"algorithm": algorithm, "bidirectional": True}
    assert compare(case, cell, lengths, 144, layout, 3, 8, 2, **settings).algorithm == algorithm


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("algorithm", ["standard", "persist_static", "persist_static_small_h"])
def test_one_long_sequence_among_short_ones(algorithm, dtype):
    lengths, settings = [3, 300, 0, 140, *[9] * 14, 131], {"algorithm": algorithm}
    compare(Case("torch", dtype, 0), "lstm", lengths, 300, "time", 3, 24, 2, **settings)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_chunks_of_two_steps(monkeypatch, cell):
    monkeypatch.setattr(chunking, "_GATE_BYTES", 1)
    for replay in (True, False):
        with cg.options(replay=replay):
            case, settings = Case("torch", "float16", 0), {"bidirectional": True}
            compare(case, cell, [11, 0, 4, 7] * 9, 11, "batch", 3, 8, 2, **settings)


@pytest.mark.parametrize("integer", ["int32", "int64", "int16"])
@pytest.mark.parametrize("name", ["torch", "cupy"])
@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_lengths_on_the_gpu(cell, name, integer):
    framework = pytest.importorskip(name)
    on_gpu = {"device": "cuda"} if name == "torch" else {}

    def convert(lengths):
        twice = framework.asarray(np.repeat(lengths, 2).astype(integer), **on_gpu)
        return twice[::2]

    case, settings = Case(name, "float32", 0), {"bidirectional": True, "convert": convert}
    compare(case, cell, [40, 0, 33, 1, 32], 41, "batch", 3, 8, 2, **settings)


@pytest.mark.parametrize("algorithm", ["persist_static", "persist_dynamic"])
def test_a_wide_persistent_layer_over_dirty_memory(algorithm):
    torch = pytest.importorskip("torch")
    torch.full((2**27,), torch.nan, device="cuda")
    compare(
        Case("torch", "float16", 0), "lstm", [5] * 4, 5, "time", 8, 1024, 2, algorithm=algorithm
    )
