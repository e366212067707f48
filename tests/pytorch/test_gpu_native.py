"""Small layers run PyTorch's own operators, and behave as on the other path."""

import copy
import warnings

import pytest

import cudnn_gen as cg

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudnn_gen.torch")
pytestmark = pytest.mark.gpu


def is_ours(y):
    return hasattr(y.grad_fn, "trace")


def results(module, x, state):
    x = x.to(module.weight_ih_l0).detach().requires_grad_()
    state = state and tuple(each.to(x) for each in state)
    y, last = module(x, state if state is None or len(state) == 2 else state[0])
    outputs = [y, *(last if isinstance(last, tuple) else [last])]
    loss = sum(each.square().sum() for each in outputs)
    return [*outputs, *torch.autograd.grad(loss, (x, *module.parameters()))]


@pytest.mark.parametrize("has_state", [False, True])
@pytest.mark.parametrize(
    ("name", "hidden", "steps", "settings"),
    [
        ("LSTM", 16, 9, {"num_layers": 2, "bidirectional": True}),
        ("GRU", 128, 9, {"batch_first": True, "dropout": 0.5, "num_layers": 2}),
        ("RNN", 200, 9, {"nonlinearity": "relu"}),
        ("LSTM", 256, 2, {"num_layers": 2}),
    ],
)
def test_the_results_and_their_strides(name, hidden, steps, settings, has_state):
    module = getattr(ct, name)(4, hidden, **settings).cuda().eval()
    named = copy.deepcopy(module)
    named.algorithm = "standard"
    x = torch.randn((3, steps, 4) if module.batch_first else (steps, 3, 4))
    shape = (module.num_layers * (1 + module.bidirectional), 3, hidden)
    state = list(torch.randn(1 + (name == "LSTM"), *shape)) if has_state else None
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # such as that the weights are copied
        found, own = (results(each, x, state) for each in (module, named))
    assert not is_ours(found[0]) and is_ours(own[0])
    assert found[0].stride() == own[0].stride()
    expected = results(copy.deepcopy(module).cpu().double(), x, state)
    torch.testing.assert_close([f.cpu().double() for f in found], expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_keeps_its_type(dtype):
    lstm, x = ct.LSTM(4, 32).cuda(), torch.randn(5, 3, 4, device="cuda")
    with torch.autocast("cuda", dtype):
        y, state = lstm(x)
        y, _ = lstm(x, tuple(each.float() for each in state))
    y.sum().backward()
    assert (y.dtype, lstm.weight_ih_l0.grad.dtype) == (dtype, torch.float32)
    torch.testing.assert_close(y.float(), lstm(x, lstm(x)[1])[0], atol=0.02, rtol=0)


def test_what_pytorch_would_get_wrong_or_warn_of_stays_ours():
    x = torch.randn(5, 8, 4, device="cuda")
    assert is_ours(ct.LSTM(4, 48).cuda().half()(x.half())[0])  # a faulty kernel
    assert is_ours(ct.LSTM(4, 8, 2, dropout=0.5).cuda()(x)[0])
    assert is_ours(ct.LSTM(4, 8, bias=False).cuda()(x)[0])
    (lstm := ct.LSTM(4, 8).cuda()).bias_hh_l0 = torch.nn.Parameter(torch.ones(32, device="cuda"))
    assert is_ours(lstm(x)[0])
    lstm.flatten_parameters()
    assert not is_ours(lstm(x)[0])
    with cg.options(autotune=True):
        assert is_ours(lstm(x)[0])
    assert is_ours(lstm(x.repeat(200, 1, 1))[0])  # long enough to hide the host


def test_errors_are_those_of_the_other_path():
    gru, x = ct.GRU(4, 8).cuda(), torch.randn(5, 3, 4, device="cuda")
    for arguments, kind in [
        ((x[..., :3],), ValueError),
        ((x.half(),), ValueError),
        ((x, torch.zeros(1, 2, 8, device="cuda")), ValueError),
        ((x, torch.zeros(1, 3, 8)), TypeError),
    ]:
        with pytest.raises(kind) as caught:
            gru(*arguments)
        assert isinstance(caught.value, RuntimeError)
    strided = torch.randn(1, 3, 16, device="cuda")[..., ::2]
    torch.testing.assert_close(gru(x, strided), gru(x, strided.contiguous()), atol=1e-3, rtol=0)
