"""Dropout's masks: their statistics, their gradients, and what they are a function of."""

import copy

import pytest

import cudnn_gen as cg

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudnn_gen.torch")
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint
pytestmark = pytest.mark.gpu


def layer(cell="lstm", **settings):
    like = torch.ones(1, device="cuda")
    return cg.RNN(cell, 4, 6, 3, **{"dropout": 0.5, "seed": 0, "like": like} | settings)


def revealing(rate, layers=2, seed=0):
    """Each layer passes its input on, so y is x times the masks."""
    rnn = cg.RNN("relu", 64, 64, layers, dropout=rate, seed=seed, like=torch.ones(1, device="cuda"))
    rnn.weights.zero_()
    for number in range(layers):
        rnn.set_param("hidden", "input", torch.eye(64), layer=number)
    return lambda *shape: rnn.forward_train(torch.ones(*shape, 64, device="cuda")).result.y


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_masks_have_the_rate_and_are_independent(rate):
    draw = revealing(rate)
    first, second, other = draw(100, 16), draw(100, 16), revealing(rate, seed=1)(100, 16)
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    kept = first > 0
    assert kept.float().mean().item() == pytest.approx(1 - rate, abs=0.01)
    shifted = [kept.roll(n, axis) for n, axis in ((1, 0), (32, 0), (1, 1), (1, 2), (4, 2))]
    for each in (*shifted, second > 0, other > 0):
        assert (kept & each).float().mean().item() == pytest.approx((1 - rate) ** 2, abs=0.01)
    deeper = revealing(rate, layers=3)(100, 16) > 0
    assert deeper.float().mean().item() == pytest.approx((1 - rate) ** 2, abs=0.01)


@pytest.mark.parametrize("algorithm", ["persist_static", "persist_static_small_h", "auto"])
def test_masks_depend_on_the_seed_and_the_call_alone(algorithm):
    x = torch.randn(150, 3, 4, device="cuda")
    first, again, plain = layer(algorithm="standard"), layer(algorithm=algorithm), layer(dropout=0)
    runs = [first.forward_train(x).result.y for _ in range(6)]
    assert not torch.allclose(*runs[:2], atol=1e-3)
    for turn, expected in enumerate(runs):
        with cg.options(autotune=turn == 2, replay=turn != 3):
            torch.cuda.synchronize()
            y = again.forward_train(x, stream=torch.cuda.Stream() if turn % 2 else None).result.y
            torch.cuda.synchronize()
        torch.testing.assert_close(y, expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(first(x).y, plain(x).y, atol=1e-5, rtol=0)


@pytest.mark.parametrize("lengths", [None, [40, 7, 33]])
@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_gradients_match_finite_differences(cell, lengths):
    def run(x, weights):
        rnn = layer(cell, dtype="float64", bidirectional=True)
        return rnn, rnn.forward_train(x, lengths=lengths, weights=weights)

    x = torch.randn(40, 3, 4, device="cuda", dtype=torch.double)
    weights = layer(cell, dtype="float64", bidirectional=True).weights
    along_x, along_w = torch.randn_like(x), torch.randn_like(weights)
    rnn, ((y, _, _), saved) = run(x, weights)
    ahead, behind = (
        run(x + e * along_x, weights + e * along_w)[1].result.y.sum().item() for e in (1e-6, -1e-6)
    )
    dx, _, _, dweights = rnn.backward(torch.ones_like(y), saved)
    slope = (dx * along_x).sum().item() + (dweights * along_w).sum().item()
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-6)


def test_a_modules_masks_are_a_function_of_the_generator():
    lstm = ct.LSTM(4, 6, 2, dropout=0.5).cuda()

    def step():
        return lstm(torch.randn(5, 3, 4, device="cuda"))[0]

    torch.manual_seed(0)
    step()
    runs = []
    for _ in range(2):
        torch.manual_seed(0)
        runs.append([torch.randn(9, device="cuda"), step(), step()])
    torch.testing.assert_close(*runs, atol=0, rtol=0)
    state, expected = torch.cuda.get_rng_state(), step()
    step()
    torch.cuda.set_rng_state(state)
    assert torch.equal(step(), expected)


@pytest.mark.parametrize("is_reentrant", [False, True])
@pytest.mark.parametrize("dropout", [0, 0.5])
def test_a_checkpoint_gives_the_gradients_of_a_plain_backward(dropout, is_reentrant):
    ours = ct.GRU(4, 6, 2, dropout=dropout, device="cuda", dtype=torch.double)
    plain = copy.deepcopy(ours)
    for seed in range(3):
        x = torch.randn(130, 3, 4, device="cuda", dtype=torch.double, requires_grad=True)
        torch.manual_seed(seed)
        y = checkpoint(lambda x: ours(x)[0] + ours(2 * x)[0], x, use_reentrant=is_reentrant)
        y.square().sum().backward()
        torch.manual_seed(seed)
        (plain(x)[0] + plain(2 * x)[0]).square().sum().backward()
    torch.testing.assert_close(*([p.grad for p in m.parameters()] for m in (ours, plain)))


def test_each_replay_of_a_capture_draws_other_masks():
    x, lstm = torch.randn(5, 3, 4, device="cuda"), ct.LSTM(4, 6, 2, dropout=0.5).cuda()

    def replays(call):
        replay = cg.capture(call)
        torch.manual_seed(0)
        return [replay().clone() for _ in range(2)]

    with torch.no_grad():
        calls = [lambda rnn=rnn: rnn.forward_train(x).result.y for rnn in (layer(), layer())]
        for pair in (calls, [lambda: lstm(x)[0]] * 2):
            first, again = map(replays, pair)
            assert not torch.equal(*first)
            torch.testing.assert_close(first, again, atol=0, rtol=0)
