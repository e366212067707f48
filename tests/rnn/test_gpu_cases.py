"""Weights, tuning, and what other bindings have got wrong."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import cudnn_gen as cg
from cudnn_bindings import v9 as cudnn
from cudnn_gen._ops.rnn import descriptors, weights
from cudnn_gen._runtime.tuner import Tuner
from tests.operations.frameworks import DTYPES, FRAMEWORKS

pytestmark = pytest.mark.gpu


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def layer(torch, cell="lstm", *sizes, **settings):
    settings = {"algorithm": "standard", "seed": 0, "like": torch.ones(1, device="cuda")} | settings
    return cg.RNN(cell, *(sizes or (4, 6, 2)), **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"cell": "lstm", "proj_size": 3, "bidirectional": True},
        {"cell": "gru", "bias": "recurrent", "input_mode": "skip", "bidirectional": True},
        {"cell": "relu", "bias": "input"},
    ],
)
def test_each_gate_lies_where_cudnn_says(torch, settings):
    rnn = layer(
        torch, settings["cell"], 5, 5, 3, **{k: v for k, v in settings.items() if k != "cell"}
    )
    s, handle, size = rnn._network.settings, cudnn.Handle(), rnn.weights.nbytes
    descriptor = descriptors.descriptor_of(descriptors.Variant(s, "standard", False, 0))
    ids = [(gate, source) for source in ("input", "recurrent") for gate in weights.GATES[s.cell]]
    for number in range(3 * s.directions):
        place = {
            "layer": number // s.directions,
            "direction": ("forward", "backward")[number % s.directions],
        }
        for index, (gate, source) in enumerate(
            ids + [("projection", "recurrent")] * bool(s.proj_size)
        ):
            found = cudnn.get_rnn_weight_params(
                handle, descriptor, number, size, rnn.weights, index
            )
            for kind, desc, address in (("matrix", *found[:2]), ("bias", *found[2:])):
                if address:
                    view = rnn.param(gate, source, kind=kind, **place)
                    assert (view.data_ptr(), view.numel()) == (address, np.prod(desc.get_nd().dims))
                else:
                    with pytest.raises(ValueError, match="no "):
                        rnn.param(gate, source, kind=kind, **place)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_gates_by_name_state_dicts_and_pickles(name, tmp_path):
    framework = FRAMEWORKS[name]
    rnn = cg.RNN(
        "gru", 4, 6, like=framework.put(np.ones(1), "float32"), seed=3, algorithm="standard"
    )
    assert 0.3 < np.abs(framework.get(rnn.weights)).max() <= 6**-0.5
    rnn.set_param("update", "recurrent", 2, kind="bias")
    rnn.set_param("new", "input", framework.put(np.full((6, 4), 3), "float32"))
    state = rnn.state_dict()
    assert (state["bias_hh_l0"] == 2).tolist() == [False] * 6 + [True] * 6 + [False] * 6
    assert (state["weight_ih_l0"] == 3).all(1).tolist() == [False] * 12 + [True] * 6
    assert (framework.get(rnn.param("new", "input")) == 3).all()

    for broken, words in (
        ({**state, "bias_ih_l0": np.zeros(3)}, "bias_ih_l0 has the shape"),
        ({**state, "extra": 0}, "has extra"),
        ({"bias_ih_l0": np.zeros(18)}, "lacks weight_ih_l0"),
    ):
        with pytest.raises(ValueError, match=words):
            rnn.load_state_dict(broken | {"bias_hh_l0": np.zeros(18)})
    x, copy = framework.put(np.ones((3, 2, 4)), "float32"), pickle.loads(pickle.dumps(rnn))
    np.testing.assert_array_equal(
        framework.get(copy.weights), np.concatenate([v.ravel() for v in state.values()])
    )
    np.testing.assert_array_equal(framework.get(copy(x).y), framework.get(rnn(x).y))


@pytest.mark.parametrize("dtype", DTYPES)
def test_state_dicts_go_through_pytorch_and_savez_without_loss(torch, dtype, tmp_path):
    module = torch.nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3).to(
        "cuda", getattr(torch, dtype)
    )
    first, second = (
        cg.RNN("lstm", 4, 6, 2, bidirectional=True, proj_size=3, dtype=dtype) for _ in "12"
    )
    first.load_state_dict(module.state_dict())
    np.savez(tmp_path / "weights.npz", **first.state_dict())
    second.load_state_dict(np.load(tmp_path / "weights.npz"))
    for name, values in second.state_dict().items():
        assert torch.equal(
            torch.as_tensor(values).double(), module.state_dict()[name].double().cpu()
        )
    results = second(cg.to_device(np.ones((5, 2, 4), second.weights.dtype)))
    assert [each.shape for each in results] == [(5, 2, 6), (4, 2, 3), (4, 2, 6)]


@pytest.mark.parametrize(("steps", "padding"), [(5, 0), (70, 0), (37, 9)])
def test_cell_clipping(torch, steps, padding):
    rnn = layer(torch, "lstm", 4, 6, cell_clip=(-0.125, 0.25), dtype="float64")
    w = {name: torch.tensor(values) for name, values in rnn.state_dict().items()}
    x = (3 * torch.randn(steps + padding, 2, 4, dtype=torch.double)).requires_grad_()
    h = c = torch.zeros(2, 6, dtype=torch.double)
    for step in x[:steps]:
        total = (
            step @ w["weight_ih_l0"].T + h @ w["weight_hh_l0"].T + w["bias_ih_l0"] + w["bias_hh_l0"]
        )
        i, f, g, o = total.chunk(4, 1)
        c = (f.sigmoid() * c + i.sigmoid() * g.tanh()).clamp(-0.125, 0.25)
        h = o.sigmoid() * c.tanh()
    (h + 2 * c).sum().backward()
    (_, hy, cy), saved = rnn.forward_train(x.detach().cuda(), lengths=[steps] * 2)
    torch.testing.assert_close((hy[0].cpu(), cy[0].cpu()), (h, c))
    dx = rnn.backward(None, saved, dhy=hy**0, dcy=2 * cy**0).dx
    torch.testing.assert_close(dx.cpu(), x.grad, atol=1e-13, rtol=1e-6)


@pytest.mark.parametrize("kind", ["list", "numpy", "torch", "DeviceArray"])
def test_ragged_rows_equal_their_solo_runs_over_dirty_memory(torch, kind):
    rnn, x, lengths = (
        layer(torch, bidirectional=True),
        torch.randn(5, 4, 4, device="cuda"),
        [4, 5, 1, 3],
    )
    convert = {
        "list": list,
        "numpy": np.array,
        "torch": lambda v: torch.tensor(v).cuda(),
        "DeviceArray": cg.to_device,
    }
    y, dx = torch.full((5, 4, 12), torch.nan, device="cuda"), torch.full_like(x, torch.nan)
    _, saved = rnn.forward_train(x, lengths=convert[kind](lengths), out=[y])
    rnn.backward(torch.ones_like(y), saved, out=[dx])
    for row, length in enumerate(lengths):
        torch.testing.assert_close(y[:length, row], rnn(x[:length, row, None]).y[:, 0])
        assert not y[length:, row].any()
        assert not dx[length:, row].any()


def test_backward_twice_and_out_of_turn(torch):
    rnn = layer(torch)
    a, b = torch.randn(2, 5, 3, 4, device="cuda")
    (y, _, _), saved = rnn.forward_train(a)
    alone = rnn.backward(y, saved)
    with pytest.raises(ValueError, match="keep_saved"):
        rnn.backward(y, saved)
    (_, saved), _ = rnn.forward_train(a), rnn.forward_train(b)
    kept = rnn.backward(y, saved, keep_saved=True)
    torch.testing.assert_close(tuple(kept), tuple(alone))
    rnn.backward(y, saved, param_beta=1, out=(None, None, None, kept.dweights))
    torch.testing.assert_close(kept.dweights, 2 * alone.dweights)


def test_states_can_be_updated_in_place_in_inference(torch):
    rnn, x = layer(torch, "gru"), torch.randn(4, 2, 4, device="cuda")
    state = torch.zeros(2, 2, 6, device="cuda")
    for step in x:
        rnn(step[None], state, out=(None, state))
    torch.testing.assert_close(state, rnn(x).hy)
    with pytest.raises(ValueError, match="hy overlaps hx"):
        rnn.forward_train(x, state, out=(None, state))


@pytest.fixture
def timed(monkeypatch):
    """The contenders that the tuner times. The standard one loses, however busy the GPU is."""
    names, time = [], Tuner._timed

    def biased(tuner, contender, best):
        names.append(contender.name)
        trial = time(tuner, contender, best)
        trial.time *= 1000 if contender.name.startswith("standard") else 1
        return trial

    monkeypatch.setattr(Tuner, "_timed", biased)
    return names


def test_what_tuning_depends_on(torch, timed):
    cg.clear_caches()
    rnn, x = layer(torch, "lstm", 64, 64, algorithm="auto"), torch.randn(60, 9, 64, device="cuda")

    def tunes(call):
        timed.clear()
        call()
        return bool(timed)

    assert not tunes(lambda: [rnn(x[:, :4]) for _ in range(50)])
    with cg.options(autotune=True):
        with cg.options(deterministic=True):
            assert not tunes(lambda: rnn(x[:, :4]))
        assert not tunes(lambda: rnn(x[:, :1] * torch.nan))  # no fault could show
        assert tunes(lambda: rnn(x[:, :4]))
        assert not tunes(lambda: rnn(x[:40, :3]))
        assert tunes(lambda: rnn(x[:, :4], lengths=[60, 3, 9, 1]))
        assert tunes(lambda: rnn.forward_train(x[:, :4]))
        assert rnn.forward_train(x[:, :4]).saved.algorithm != "standard"


@pytest.mark.parametrize("algorithm", ["standard", "auto"])
def test_threads_share_a_layer(torch, algorithm):
    rnn, inputs = layer(torch, algorithm=algorithm), torch.randn(8, 9, 4, 4, device="cuda")

    def work(x):
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(10):
                (y, _, _), saved = rnn.forward_train(x)
                dweights = rnn.backward(y, saved).dweights
            return dweights.cpu()

    torch.cuda.synchronize()
    with ThreadPoolExecutor(8) as pool:
        threaded = list(pool.map(work, inputs))
    torch.testing.assert_close(threaded, [work(x) for x in inputs])


@pytest.mark.usefixtures("timed")
def test_no_wrong_algorithm_wins_the_tuning(torch, monkeypatch):
    """The persistent algorithms are given another cell, and are the fastest by far."""
    x = torch.randn(30, 4, 64, device="cuda")

    def winner():
        cg.clear_caches(disk=True)
        with cg.options(autotune=True):
            return layer(torch, "tanh", 64, 64, algorithm="auto").forward_train(x).saved.algorithm

    assert winner() != "standard"
    describe = descriptors.descriptor_of

    def misdescribed(variant):
        if variant.algorithm != "standard":
            variant = variant._replace(settings=replace(variant.settings, cell="relu"))
        return describe(variant)

    monkeypatch.setattr(descriptors, "descriptor_of", misdescribed)
    assert winner() == "standard"


def test_cell_clipping_also_clips_the_given_state(torch):
    rnn, x = layer(torch, "lstm", 4, 6, cell_clip=0.5), torch.randn(1, 2, 4, device="cuda")
    cx = torch.full((1, 2, 6), 0.5, device="cuda")
    torch.testing.assert_close(rnn(x, None, 20 * cx).y, rnn(x, None, cx).y)
