"""A layer with NumPy weights needs no GPU until it runs."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import cudnn_gen as cg
from cudnn_bindings import v9 as cudnn
from cudnn_gen._ops.rnn import descriptors

X = np.zeros((5, 3, 4), "f")


def layer(cell="lstm", **settings):
    return cg.RNN(cell, 4, 6, 2, **{"like": X, "algorithm": "standard", "seed": 0} | settings)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: layer("elman"), "cell must be one of"),
        (lambda: layer("gru", proj_size=2), "only an LSTM"),
        (lambda: layer(proj_size=6), "less than hidden_size"),
        (lambda: layer(input_mode="skip"), "input_size == hidden_size"),
        (lambda: layer(dropout=1.5), "from 0 to 1"),
        (lambda: layer(cell_clip=-1), "positive number"),
        (lambda: layer(algorithm="fast"), "persist_dynamic"),
        (lambda: layer(seed=-1), "seed must be"),
        (lambda: layer()(X[..., :3]), "input_size is 4"),
        (lambda: layer()(X[0]), "together with `lengths`"),
        (lambda: layer()(X.astype("d")), "this RNN is float32"),
        (lambda: layer()(X, np.zeros((2, 2, 6), "f")), r"hx has the shape.*\(2, 3, 6\)"),
        (lambda: layer("gru")(X, None, np.zeros((2, 3, 6), "f")), "leave out cx"),
        (lambda: layer()(X, lengths=[1, 2]), "batch of 3"),
        (lambda: layer()(X, lengths=[1, 2, 6]), "only 5 steps"),
        (lambda: layer()(X, lengths=[1, 2, -1]), "from 0 up"),
        (lambda: layer()(X[0], lengths=[1, 1]), "add up to 2"),
        (lambda: layer()(X, weights=X[0, 0]), "weights has the shape"),
        (lambda: layer("gru").param("forget"), "'reset', 'update', 'new'"),
        (lambda: layer().param("cell", direction="backward"), "direction must be"),
        (lambda: layer(bias="input").param("cell", kind="bias"), "no recurrent bias"),
        (lambda: layer().set_param("cell", "input", X), "value has the shape"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ValueError, match=words):
        call()


@pytest.mark.parametrize("cell", ["lstm", "gru", "tanh", "relu"])
def test_the_descriptor_has_the_cell_and_modes(cell):
    settings = layer(cell, bias="recurrent", bidirectional=True)._network.settings
    found = descriptors.descriptor_of(descriptors.Variant(settings, "standard", False, 0)).get_v8()
    c_name = f"CUDNN_{cell.upper()}" if cell in ("lstm", "gru") else f"CUDNN_RNN_{cell.upper()}"
    assert found.cell_mode == getattr(cudnn.lib, c_name)
    assert (found.bias_mode, found.dir_mode) == (
        cudnn.CUDNN_RNN_SINGLE_REC_BIAS,
        cudnn.CUDNN_BIDIRECTIONAL,
    )
    assert (found.math_type, found.proj_size) == (cudnn.CUDNN_FMA_MATH, 6)


def test_the_state_dict_has_pytorchs_shapes_and_gate_order():
    rnn = layer(bidirectional=True, proj_size=3)
    rnn.set_param("forget", "input", 9, layer=1, direction="backward")
    state = rnn.state_dict()
    shapes = [
        state[f"{name}_l1_reverse"].shape
        for name in ("weight_ih", "weight_hh", "weight_hr", "bias_hh")
    ]
    assert shapes == [(24, 6), (24, 3), (3, 6), (24,)]
    assert np.flatnonzero((state["weight_ih_l1_reverse"] == 9).all(1)).tolist() == list(
        range(6, 12)
    )
    assert sum(each.size for each in state.values()) == rnn.weights.size


def test_a_pickle_of_format_1_opens():
    """The file is as released. Never regenerate it."""
    rnn = pickle.loads((Path(__file__).parent / "gru_format_1.pickle").read_bytes())
    assert "cell='gru', input_size=1, hidden_size=2" in repr(rnn)
    assert repr(rnn).endswith("dtype=float32, algorithm='auto')")
    assert rnn.weights.tolist() == list(range(30))
    assert rnn.param("new", "recurrent", kind="bias").tolist() == [28, 29]
