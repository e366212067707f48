"""The registered operators under torch.compile. With no GPU, meta tensors show their graphs."""

import numpy as np
import pytest

from tests.pytorch.cases import MODELS, F, assert_near, batch, ct, pair, step, torch

pytestmark = [
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.skipif(torch.__version__ < "2.8", reason="the operators need PyTorch 2.8"),
]
every_model = pytest.mark.parametrize("name", MODELS)
META_AND_GPU = ["meta", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(autouse=True)
def compiler():
    torch.compiler.reset()
    with torch._dynamo.config.patch(allow_rnn=True):
        yield


class Graphs(list):
    """A back end that keeps the names in each forward and backward graph."""

    def backend(self):
        from functorch.compile import make_boxed_func
        from torch._dynamo.backends.common import aot_autograd

        def keep(graph, inputs):
            self.append({str(node.target) for node in graph.graph.nodes})
            return make_boxed_func(graph)

        return aot_autograd(fw_compiler=keep)

    def are_ours(self):
        return [any("cudnn_gen._" in name for name in graph) for graph in self]


def assert_alike(found, expected, tolerance=1e-6):
    assert [each.shape for each in found] == [each.shape for each in expected]
    if not found[0].is_meta:
        assert_near(found, expected, tolerance)


@pytest.mark.parametrize("device", META_AND_GPU)
@every_model
def test_one_graph_each_way_serves_all_shapes(name, device):
    (ours, theirs), graphs = pair(name, device), Graphs()
    compiled = torch.compile(ours, backend=graphs.backend(), fullgraph=True, dynamic=True)
    for x in (batch(3, 5), batch(7, 9), batch(12, 41)):
        assert_alike(step(ours, x, compiled), step(theirs, x))
    with torch.inference_mode():
        assert_alike([compiled(x.to(device))], [theirs(x)])
    assert graphs.are_ours() == [True] * 3


@every_model
def test_on_the_cpu_the_graph_is_pytorchs(name):
    (ours, theirs), graphs, x = pair(name, "cpu"), Graphs(), batch()
    compiled = torch.compile(ours, backend=graphs.backend(), fullgraph=True)
    assert_near(step(ours, x, compiled), step(theirs, x))
    assert graphs.are_ours() == [False] * 2


@pytest.mark.parametrize("device", META_AND_GPU)
@pytest.mark.parametrize("name", ["conv", "attention", "norms"])
def test_a_transform_inside_the_graph(name, device):
    (ours, theirs), x = pair(name, device), batch()
    compiled = torch.compile(torch.func.vmap(ours), backend="aot_eager", fullgraph=True)
    assert_alike([compiled(x[:, None].to(device))], [torch.func.vmap(theirs)(x[:, None])])


@pytest.mark.gpu
def test_a_length_that_depends_on_the_data():
    def function(norm, x):
        return norm(x[x[:, 0] > 0], [16])

    x = torch.randn(9, 16, device="cuda")
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    assert_near([compiled(ct.layer_norm, x)], [function(F.layer_norm, x)], 1e-5)


@pytest.mark.parametrize("device", META_AND_GPU)
def test_a_wrong_shape_is_named_while_compiling(device):
    x, w = torch.ones(1, 2, 5, device=device), torch.ones(1, 3, 1, device=device)
    with pytest.raises(RuntimeError, match="x has 2 channels"):
        torch.compile(ct.conv, backend="aot_eager", fullgraph=True)(x, w)


@pytest.mark.parametrize("device", META_AND_GPU)
def test_without_allow_rnn_a_module_runs_between_two_graphs(device):
    (ours, theirs), graphs, x = pair("LSTM", device), Graphs(), batch()
    with torch._dynamo.config.patch(allow_rnn=False):
        compiled = torch.compile(lambda x: ours(x + 1) * 2, backend=graphs.backend())
        assert_alike(step(ours, x, compiled), step(theirs, x, lambda x: theirs(x + 1) * 2))
    assert graphs and not any(graphs.are_ours())


@pytest.mark.parametrize("device", META_AND_GPU)
def test_numpys_numbers_as_settings(device):
    def function(q):
        y = ct.attention(q, q, q, scale=1 / np.sqrt(q.size(3)))
        y = ct.conv(y, q[:, :, :1, :1], stride=np.int64(2))
        y = ct.batch_norm(y, None, None, training=True, eps=np.float64(0.1))
        return ct.rms_norm(ct.layer_norm(y, [4], eps=np.float64(0.1)), [4], eps=np.float64(0.1))

    q = torch.randn(2, 2, 6, 8, device=device, dtype=torch.float64)
    assert_alike([torch.compile(function, backend="aot_eager")(q)], [function(q)])


@pytest.mark.parametrize("device", META_AND_GPU)
@pytest.mark.parametrize("how", ["checkpoint", "inference first"])
def test_running_statistics_may_change_before_the_backward_pass(device, how):
    from torch.utils.checkpoint import checkpoint

    def function(x):
        if how == "checkpoint":
            return checkpoint(lambda x: model(x).tanh(), x, use_reentrant=False)
        return ct.batch_norm(x.mT, model.mean, model.var).mT + model(x)

    (model, _), (eager, _), x = pair("batch norm", device), pair("batch norm", device), batch()
    compiled = torch.compile(function, backend="aot_eager_decomp_partition", fullgraph=True)
    calls = 2 if how == "checkpoint" else 1
    found = step(model, x, lambda x: sum(compiled(x) for _ in range(calls)))
    for _ in range(calls):
        eager(x.to(device))
    assert_alike(found[-2:], [*eager.buffers()])


def operator_calls(name, device, dtype):
    """Each public operator's call in the graph, and each that those expand to, in both passes."""
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_map_only

    calls = []

    def note(function, arguments):
        if getattr(function, "namespace", "") == "cudnn_gen":
            follows = not function.__name__.endswith("backward.default")

            def leaf(tensor):
                return tensor.detach().requires_grad_(tensor.requires_grad and follows)

            calls.append((function, tree_map_only(torch.Tensor, leaf, tuple(arguments))))

    class Noting(torch.fx.Interpreter):
        def call_function(self, target, args, kwargs):
            note(target, args)
            with Inside():
                return super().call_function(target, args, kwargs)

    class Inside(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            note(function, args)
            return function(*args, **kwargs or {})

    ours, _ = pair(name, device, dtype)
    x = batch(dtype=dtype).to(device).requires_grad_()
    y = torch.compile(ours, backend=lambda graph, inputs: Noting(graph).run, fullgraph=True)(x)
    with Inside():
        y.backward(torch.ones_like(y))
    return calls


@every_model
def test_shapes_and_autograd_are_registered(name):
    calls = operator_calls(name, "meta", torch.float64)
    assert len(calls) >= 3
    for function, arguments in calls:
        torch.library.opcheck(function, arguments, test_utils=["test_faketensor"])


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float64, torch.float16])
@every_model
def test_opcheck(name, dtype):
    calls = operator_calls(name, "cuda", dtype)
    assert len(calls) >= 3
    for function, arguments in calls:
        torch.library.opcheck(function, arguments)


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-6), (torch.float16, 0.03)])
@pytest.mark.parametrize("settings", [{"dynamic": True}, {"mode": "reduce-overhead"}], ids=str)
@every_model
def test_inductor(name, settings, dtype, tolerance):
    from torch._dynamo.utils import counters

    counters.clear()
    ours, theirs = pair(name, "cuda", dtype)
    compiled = torch.compile(ours, fullgraph=True, **settings)
    for shape in [(3, 5)] * 4 + [(8, 40)] * 4 + [(3, 5)]:
        x = batch(*shape, dtype=dtype)
        assert_near(step(ours, x, compiled), step(theirs, x), tolerance)
    assert not counters["inductor"]["cudagraph_skips"]


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["conv", "attention", "norms", "LSTM"])
def test_autocast_gives_the_eager_types(name):
    (ours, theirs), x = pair(name, "cuda", torch.float32), batch(dtype=torch.float32)

    def call(x):
        with torch.autocast("cuda", torch.bfloat16):
            return ours(x)

    found = step(ours, x, torch.compile(call, backend="aot_eager", fullgraph=True))
    assert [each.dtype for each in found] == [each.dtype for each in step(ours, x, call)]
    assert_near(found, step(theirs, x), 0.1)


def with_dropout(name):
    """Each is linear in x for a given mask, so that `(x * dx).sum()` is `(y * dy).sum()`."""
    if name == "attention":
        q = torch.randn(2, 2, 64, 16, device="cuda", dtype=torch.half)
        return lambda x: ct.attention(q, q, x, dropout_p=0.5), q.abs()
    rnn = ct.RNN(16, 16, 3, nonlinearity="relu", bias=False, dropout=0.5).cuda().double()
    return lambda x: rnn(x)[0], batch(20, 4).cuda()


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["attention", "RNN"])
@pytest.mark.parametrize("how", ["default", "reduce-overhead", "offloaded", "checkpoint", "budget"])
def test_the_backward_pass_has_the_forward_passs_dropout(name, how):
    from contextlib import nullcontext

    from torch.utils.checkpoint import checkpoint

    (function, x), sums = with_dropout(name), []
    call = (lambda x: checkpoint(function, x, use_reentrant=False)) if how == "checkpoint" else None
    mode = how if how == "reduce-overhead" else None
    compiled = torch.compile(call or function, fullgraph=how != "budget", mode=mode)
    around = {
        "offloaded": torch.autograd.graph.save_on_cpu,
        "budget": lambda: torch._functorch.config.patch(activation_memory_budget=0.0),
    }.get(how, nullcontext)
    for _ in range(5):
        leaf = x.clone().requires_grad_()
        with around():
            y = compiled(leaf)
        dy = y.detach().clone()
        (dx,) = torch.autograd.grad(y, leaf, dy)
        sums.append(dy.double().square().sum().item())
        assert (dx.double() * x).sum().item() == pytest.approx(sums[-1], rel=2e-3)
    assert len(set(sums)) == len(sums)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["LSTM", "batch norm"])
@pytest.mark.parametrize("offloads", [False, True])
def test_the_forward_call_is_repeated_only_if_its_token_was_copied(name, offloads, monkeypatch):
    from contextlib import nullcontext

    from cudnn_gen._ops.rnn.network import Network

    calls, forward = [], Network.forward
    monkeypatch.setattr(Network, "forward", lambda *a: calls.append(1) or forward(*a))
    (ours, theirs), x = pair(name, "cuda", torch.half), batch(8, 40, torch.half)
    with torch.autograd.graph.save_on_cpu() if offloads else nullcontext():
        found = step(ours, x, torch.compile(ours, fullgraph=True))
    assert_near(found, step(theirs, x), 0.03)
    assert len(calls) == (name == "LSTM") * (1 + offloads)


@pytest.mark.gpu
def test_reduce_overhead_that_captures_only_the_backward_pass():
    """A forward pass that changes an input is not captured. Each log entry moves its reserve."""

    def forward(x, state):
        y, (h, _) = ours(x)
        state.copy_(h.detach())
        return y

    ours, theirs, log = ct.LSTM(16, 64, 2).cuda(), torch.nn.LSTM(16, 64, 2).double(), []
    theirs.load_state_dict(ours.state_dict())
    x, state, dy = (torch.randn(a, 16, b, device="cuda") for a, b in ((96, 16), (2, 64), (96, 64)))
    compiled = torch.compile(forward, mode="reduce-overhead")
    for number in range(16):
        torch.compiler.cudagraph_mark_step_begin()
        compiled(x.normal_(), state).backward(dy)
        theirs(x.cpu().double())[0].backward(dy.cpu().double())
        assert_near(*([each.grad for each in m.parameters()] for m in (ours, theirs)), 5e-3)
        ours.zero_grad(), theirs.zero_grad()
        if number >= 4:
            log += [torch.full((2**19,), 7.0, device="cuda") for _ in range(16)]


@pytest.mark.parametrize(("steps", "is_ours"), [(2048, True), (4096, False)])
def test_a_learned_bias_of_too_many_scores_is_left_to_pytorch(steps, is_ours):
    q, graphs = torch.ones(8, 16, steps, 16, device="meta", dtype=torch.half), Graphs()
    bias = q.new_ones(steps, steps, requires_grad=True)
    compiled = torch.compile(ct.attention, backend=graphs.backend(), fullgraph=True)
    compiled(q, q, q, bias).sum().backward()
    assert graphs.are_ours() == [is_ours] * 2


@pytest.mark.parametrize("budget", [1.0, 0.5])
def test_under_a_memory_budget_dropout_stays_out_of_the_graph(budget):
    q, graphs = torch.ones(2, 2, 8, 8, device="meta", dtype=torch.half), Graphs()
    rnn = ct.GRU(8, 8, 2, dropout=0.5).to(q)
    compiled = torch.compile(
        lambda q: rnn(ct.attention(q + 1, q, q, dropout_p=0.5)[0])[0], backend=graphs.backend()
    )
    with torch._functorch.config.patch(activation_memory_budget=budget):
        compiled(q)
    assert graphs and any(graphs.are_ours()) == (budget == 1)


@pytest.mark.gpu
def test_tuning_under_reduce_overhead():
    (ours, theirs), x = pair("conv", "cuda", torch.half), batch(4, 24, torch.half)
    compiled = torch.compile(ours, fullgraph=True, mode="reduce-overhead")
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        for _ in range(4):
            assert_near(step(ours, x, compiled), step(theirs, x), 0.03)


@pytest.mark.gpu
def test_a_packed_sequence_breaks_the_graph():
    ours, theirs = (each.rnn for each in pair("LSTM", "cuda"))
    packed = torch.nn.utils.rnn.pack_padded_sequence(batch(5, 3), [2, 5, 4], enforce_sorted=False)
    y, states = torch.compile(ours, backend="aot_eager")(packed.to("cuda"))
    assert_near([y.data, *states], [theirs(packed)[0].data, *theirs(packed)[1]])
