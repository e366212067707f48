"""What works with PyTorch's own functions and modules works with ours, on the CPU and the GPU."""

import io
import subprocess
import sys
from random import Random

import pytest

from tests.pytorch.cases import DEVICES, MODELS, F, assert_near, batch, ct, pair, step, torch

pytestmark = pytest.mark.filterwarnings("ignore")  # of tracers, and of deprecations
everywhere = pytest.mark.parametrize("device", DEVICES)
every_model = pytest.mark.parametrize("name", MODELS)
STATELESS = [name for name in MODELS if name != "batch norm"]


@pytest.fixture
def plain_kernels():
    """PyTorch's fused attention has no forward mode and no second derivative."""
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        yield


@everywhere
@every_model
def test_a_training_step(name, device):
    ours, theirs = pair(name, device)
    assert_near(step(ours, x := batch()), step(theirs, x))


@every_model
def test_meta_tensors(name):
    ours, theirs = pair(name, "meta")
    assert [t.shape for t in step(ours, batch())] == [t.shape for t in step(theirs, batch())]


@everywhere
@pytest.mark.parametrize("name", STATELESS)
@pytest.mark.parametrize("tracer", ["jit", "fx", "make_fx", "make_fx, early"])
def test_a_trace_follows_new_input(name, device, tracer):
    from torch.fx.experimental.proxy_tensor import make_fx

    ours, theirs = pair(name, device)
    if tracer == "fx" and name in ("LSTM", "GRU"):  # the model itself loops over the states
        ours, theirs = torch.nn.Sequential(ours.rnn), theirs.rnn
    trace = {
        "jit": lambda x: torch.jit.trace(ours, x),
        "fx": lambda x: torch.fx.symbolic_trace(ours),
        "make_fx": make_fx(ours),
        "make_fx, early": make_fx(ours, pre_dispatch=True),
    }[tracer]
    # `make_fx` cannot follow PyTorch's own call of cuDNN's RNN.
    with torch.backends.cudnn.flags(enabled=tracer != "make_fx" or name not in ("LSTM", "GRU")):
        traced, x = trace(batch().to(device)), batch()
    assert_near(traced(x.to(device))[:1], theirs(x)[:1])


@pytest.mark.parametrize(("window", "stride"), [(1, 2), (2, 3), (3, 2)])
def test_a_trace_pads_another_length_rightly(window, stride):
    def conv(x):
        return ct.conv(x, torch.arange(1.0, window + 1)[None, None], stride=stride, padding="same")

    traced = torch.jit.trace(conv, torch.ones(1, 1, 7))
    for x in (torch.randn(1, 1, length) for length in (8, 9, 10)):
        assert_near([traced(x)], [conv(x)])


@everywhere
@every_model
@pytest.mark.parametrize("strict", [False, True])
def test_an_export_has_none_of_our_operators(name, device, strict):
    ours, theirs = pair(name, device)
    if torch.__version__ < "2.8":
        pytest.skip("this PyTorch does not export its own functions with any batch")
    axis = int(name == "LSTM")
    shapes = [{axis: torch.export.Dim("batch", min=2, max=1024)}]
    program = torch.export.export(ours, (batch().to(device),), dynamic_shapes=shapes, strict=strict)
    assert "cudnn_gen" not in program.graph_module.code
    exported, x = program.module(), batch(7, 5) if axis == 0 else batch(3, 7)
    assert_near([exported(x.to(device)), *exported.buffers()], [theirs(x), *theirs.buffers()])


@everywhere
def test_an_exported_program_runs_without_this_package(device, tmp_path):
    models = [pair(name, device)[0].eval() for name in MODELS]

    class Everything(torch.nn.ModuleList):
        def forward(self, x):
            return [each(x) for each in self]

    model, x = Everything(models), batch().to(device)
    torch.export.save(torch.export.export(model, (x,), strict=False), tmp_path / "model.pt2")
    torch.save((x, model(x)), tmp_path / "data.pt")
    program = """if True:
        import sys, torch
        sys.modules["cudnn_gen"] = None
        x, expected = torch.load("data.pt")
        torch.testing.assert_close(list(torch.export.load("model.pt2").module()(x)), expected)
    """
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@everywhere
@pytest.mark.parametrize("name", STATELESS)
@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx(name, device, dynamo, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    if torch.__version__ < "2.9":
        pytest.skip("this PyTorch has other exporters")
    if name == "norms" and not (dynamo and device == "cpu"):
        pytest.skip("this exporter lacks PyTorch's own RMS norm")
    ours, theirs = pair(name, device, torch.float32)
    path, x = str(tmp_path / "model.onnx"), batch(dtype=torch.float32)
    torch.onnx.export(ours.eval(), (torch.ones_like(x).to(device),), path, dynamo=dynamo)
    session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
    (y,) = session.run(None, {session.get_inputs()[0].name: x.numpy()})
    assert_near([torch.from_numpy(y)], [theirs.eval()(x.double())], 1e-4)


@everywhere
@pytest.mark.parametrize("name", STATELESS)
@pytest.mark.usefixtures("plain_kernels")
def test_torch_func(name, device):
    """PyTorch's own RNNs need cuDNN off for this, and have no rule for `vmap`."""
    results, x, is_rnn = [], batch(), name in ("LSTM", "GRU")
    for model, data in zip(pair(name, device), (x.to(device), x), strict=True):

        def loss(parameters, x, model=model):
            return torch.func.functional_call(model, parameters, x).square().sum()

        parameters = {key: each.detach() for key, each in model.named_parameters()}
        with torch.backends.cudnn.flags(enabled=not is_rnn):
            found = [*torch.func.grad(loss)(parameters, data).values()]
        if not is_rnn:
            per_sample = torch.func.vmap(torch.func.grad(loss), (None, 0))
            found += per_sample(parameters, data[:, None]).values()
            found += torch.func.jvp(model, (data,), (data.cos(),))
            with torch.autograd.forward_ad.dual_level():
                dual = model(torch.autograd.forward_ad.make_dual(data, data.sin()))
                found += torch.autograd.forward_ad.unpack_dual(dual)
        results.append(found)
    assert_near(*results)


@everywhere
@every_model
@pytest.mark.usefixtures("plain_kernels")
def test_higher_derivatives_and_batched_gradients(name, device):
    results, x = [], batch()
    for model in pair(name, device):
        leaves = [x.to(next(model.parameters()), copy=True).requires_grad_(), *model.parameters()]
        y = model(leaves[0])
        dys = torch.stack([y.cos(), y.sin()]).detach()
        found = [*torch.autograd.grad(y, leaves, dys, retain_graph=True, is_grads_batched=True)]
        penalty = y.sin().sum()
        for _ in range(2 if name == "norms" else 3):  # PyTorch's third of layer norm is wrong
            found += (gradients := torch.autograd.grad(penalty, leaves, create_graph=True))
            penalty = sum(each.square().mean() for each in gradients)
        results.append(found)
    assert_near(*results)


@everywhere
def test_a_gradient_penalty(device):
    x, w = (torch.full((1, 1, 1), v, device=device, requires_grad=True) for v in (1.0, 3.0))
    y = ct.conv(x, w).sum()
    (g,) = torch.autograd.grad(y, x, create_graph=True)
    (y + g.square().sum()).backward()
    assert (g.item(), w.grad.item()) == (3, 7)


@everywhere
@every_model
def test_a_dispatch_mode_sees_the_work(name, device):
    from torch.utils._python_dispatch import TorchDispatchMode

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.add(function.__name__)
            return function(*args, **kwargs or {})

    (ours, _), seen, x = pair(name, device), set(), batch().to(device)
    with Watching():
        ours(x)
    words = ("convolution", "batch_norm", "layer_norm", "rnn", "mm", "attention")
    assert any(word in each for word in words for each in seen)


@everywhere
def test_torchscript_takes_a_converted_model(device):
    model = torch.nn.Sequential(torch.nn.LayerNorm(16), torch.nn.GRU(16, 4)).double()
    x = batch()
    expected = model(x)
    torch.jit.save(torch.jit.script(ct.convert(model.to(device))), file := io.BytesIO())
    file.seek(0)
    assert_near(torch.jit.load(file)(x.to(device)), expected)


@everywhere
def test_what_only_pytorchs_functions_take(device):
    x = torch.randn(2, 4, 3, 2, 5, 8, device=device, dtype=torch.float64)
    q = x[0, 0]
    for call in (
        lambda f: f(x, x, x),
        lambda f: f(q[0], q[0], q[0]),
        lambda f: f(q, q[:1], q[:1]),
        lambda f: f(q, q[:, :1], q[:, :1]),
    ):
        assert_near([call(ct.attention)], [call(F.scaled_dot_product_attention)])
    assert_near(*([f.batch_norm(x, None, None, training=True)] for f in (ct, F)))
    nested = torch.nested.nested_tensor([q[0, 0], q[0, 0, :2]])
    assert_near(*(f.layer_norm(nested, [8], *q[0, 0, :2]).unbind() for f in (ct, F)))


@everywhere
def test_what_pytorchs_functions_refuse(device):
    q = torch.randn(2, 4, 5, 8, device=device, dtype=torch.float64)
    for call in (
        lambda: ct.attention(q, q[:, :2], q[:, :2]),
        lambda: ct.attention(q, q.half(), q),
        lambda: ct.layer_norm(q, [5]),
        lambda: ct.layer_norm(q, [8], q[0, 0, :1]),
        lambda: ct.conv(q, q[:, :, :1, :1], residual=q[:1, :1, :1, :1]),
        lambda: ct.conv(q, q, activation="mish"),
        lambda: ct.batch_norm(q, None, None, training=True, mode="other"),
    ):
        with pytest.raises(RuntimeError):
            call()


@pytest.mark.parametrize("seed", range(40))
def test_a_convolution_on_the_cpu_against_the_direct_sum(seed):
    random = Random(seed)
    size, window, stride, dilation = (random.randint(*r) for r in ((7, 12), (1, 3), (1, 4), (1, 3)))
    span, padding = (window - 1) * dilation + 1, random.choice(["same", "full", "valid", (2, 0)])
    total = max((-(-size // stride) - 1) * stride + span - size, 0)
    pads = {"same": (total // 2, total - total // 2), "full": (span - 1,) * 2, "valid": (0, 0)}
    x, w, flip = torch.randn(size).double(), torch.randn(window).double(), seed % 2 == 0
    windows = F.pad(x, pads.get(padding, padding)).unfold(0, span, stride)[:, ::dilation]
    y = ct.conv(
        *(each[None, :, None] for each in (x, w)),
        stride=stride,
        dilation=[dilation],
        padding=padding if isinstance(padding, str) else [list(padding)],
        flip=flip,
        channel_axis=-1,
    )
    assert_near([y[0, :, 0]], [windows @ (w.flip(0) if flip else w)])
