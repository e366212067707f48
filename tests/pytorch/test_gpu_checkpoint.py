"""A non-reentrant checkpoint fails unless its recomputation takes the forward call's path."""

import copy
from contextlib import nullcontext

import pytest

import cudnn_gen as cg
from cudnn_gen._ops.attention import flash

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudnn_gen.torch")
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint
pytestmark = pytest.mark.gpu


def packed(module, x):
    return module(torch.nn.utils.rnn.pack_padded_sequence(x, [20, 9, 5]))[0].data


def padded(module, x):
    return module(x)[0]


def assert_gradients(module, run, x):
    reference = copy.deepcopy(module).cpu().double()
    reference.zero_grad()
    run(reference, x.detach().cpu().double()).sum().backward()
    found, expected = ([p.grad.cpu().double() for p in m.parameters()] for m in (module, reference))
    torch.testing.assert_close(found, expected, atol=0.05, rtol=0.01)


@pytest.fixture
def x():
    return torch.randn(21, 3, 3, device="cuda", requires_grad=True)


@pytest.mark.parametrize("run", [packed, padded])
@pytest.mark.parametrize("hidden", [8, 256])
@pytest.mark.parametrize(
    "options", [{}, {"replay": False}, {"autotune": True}, {"workspace_limit": 2**30}]
)
def test_options_and_caches_may_change_between_the_passes(monkeypatch, x, options, hidden, run):
    monkeypatch.setattr("cudnn_gen._ops.rnn.moves.loaded", {})
    lstm = ct.LSTM(3, hidden, 2).cuda()
    with cg.options(**options):
        y = checkpoint(run, lstm, x, use_reentrant=False)
    for _ in range(30):
        run(lstm, x)
    cg.clear_caches()
    y.sum().backward()
    assert_gradients(lstm, run, x)


@pytest.mark.parametrize("options", [{"autotune": True}, {"workspace_limit": 0}])
@pytest.mark.parametrize("shape", [(64, 1, 1, 64), (32, 14, 14, 256), (2, 64, 64, 4)])
def test_a_fused_batch_norm_keeps_its_route_outside_the_block_of_options(options, shape):
    def ours(x):
        return ct.batch_norm(x, None, None, training=True, residual=x, activation="relu").square()

    def theirs(x):
        return (torch.nn.functional.batch_norm(x, None, None, training=True) + x).relu().square()

    x, dy = torch.randn(2, *shape, device="cuda").half().movedim(-1, 2)
    with cg.options(**options):
        y = checkpoint(ours, x.requires_grad_(), use_reentrant=False)
    wide = x.detach().double().requires_grad_()
    (found,), (expected,) = (
        torch.autograd.grad(*pair, dy) for pair in ((y, x), (theirs(wide), wide))
    )
    torch.testing.assert_close(found.double(), expected, atol=0.05, rtol=0.01)


@pytest.mark.parametrize("how", ["reentrant", "not reentrant", "compiled", "compiled, offloaded"])
def test_attention_keeps_its_mask_outside_the_block_of_options(how, monkeypatch):
    """For a given mask y is linear in v, so that `(v * dv).sum()` is `(y * dy).sum()`."""

    def with_workspace(problem, is_padded, b, *layouts):  # Hopper's engine asks for none
        b.need_workspace(2**26)
        lower(problem, is_padded, b, *layouts)

    def attend(v):
        return ct.attention(q, q, v, dropout_p=0.5)

    def checkpointed(v):
        return checkpoint(attend, v, use_reentrant=how == "reentrant")

    lower = flash.lower_forward
    monkeypatch.setattr(flash, "lower_forward", with_workspace)
    cg.clear_caches()
    q, v = torch.randn(2, 2, 2, 128, 64, device="cuda").half()
    call = attend if "offloaded" in how else checkpointed
    call = torch.compile(call, backend="aot_eager", fullgraph=True) if "compiled" in how else call
    saving = torch.autograd.graph.save_on_cpu() if "offloaded" in how else nullcontext()
    with cg.options(workspace_limit=2**25), saving:
        y = call(v.requires_grad_())
    y.backward(y.detach())
    expected = y.double().square().sum().item()
    assert (v.grad.double() * v).sum().item() == pytest.approx(expected, rel=2e-3)


def test_an_offloaded_input_comes_back_with_another_alignment(x):
    lstm = ct.LSTM(3, 8, 2).cuda()
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda kept: kept):
        y = checkpoint(padded, lstm, x[1:], use_reentrant=False)
    y.sum().backward()
    assert_gradients(lstm, padded, x[1:])


def test_a_lack_of_memory_is_raised_and_changes_no_path(monkeypatch, x):
    def refuse(*arguments):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory")

    lstm = ct.LSTM(3, 8, 2).cuda()
    monkeypatch.setattr(torch.cuda, "caching_allocator_alloc", refuse)
    with pytest.raises(torch.cuda.OutOfMemoryError):
        checkpoint(packed, lstm, x, use_reentrant=False)


@pytest.mark.filterwarnings("ignore")
def test_tracing_runs_pytorchs_code(x):
    lstm = ct.LSTM(3, 8, 2, proj_size=4).cuda()
    traced, other = torch.jit.trace(lstm, x), torch.randn(5, 3, 3, device="cuda")
    torch.testing.assert_close(traced(other), lstm(other), atol=1e-3, rtol=0)
