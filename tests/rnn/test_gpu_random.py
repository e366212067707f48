"""Outputs and all gradients, over seeded configurations, frameworks and algorithms."""

import os

import numpy as np
import pytest

import cudnn_gen as cg
from cudnn_gen._ops.rnn import operands
from tests.operations.frameworks import EVERY_KIND, Case, assert_close

pytestmark = pytest.mark.gpu
SEEDS = int(os.environ.get("CUDNN_GEN_TEST_SEEDS", "2"))


def compare(case, cell, lengths, steps, layout, *sizes, **settings):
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
    given = None if layout != "packed" and set(lengths) == {steps} else lengths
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

    for _ in range(2):  # the second time by any fast path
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
        ("persist_static_small_h", "gru", "float16", "batch"),
        ("persist_dynamic", "lstm", "float64", "packed"),
    ],
)
def test_a_sequence_in_chunks(monkeypatch, algorithm, cell, dtype, layout):
    monkeypatch.setattr(operands, "chunk_length", lambda *arguments: 8)
    for seed in range(2):
        compare(
            Case("torch", dtype, seed), cell, [21] * 3, 21, layout, 5, 7, 2, algorithm=algorithm
        )


@pytest.mark.parametrize("algorithm", ["persist_static", "persist_dynamic"])
def test_a_wide_persistent_layer_over_dirty_memory(algorithm):
    torch = pytest.importorskip("torch")
    torch.full((2**27,), torch.nan, device="cuda")
    compare(
        Case("torch", "float16", 0), "lstm", [5] * 4, 5, "time", 8, 1024, 2, algorithm=algorithm
    )
