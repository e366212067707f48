"""Under torch.compile, `cudnn_gen`'s own functions break the graph and give the same results."""

import pytest

import cudnn_gen as cg

pytestmark = pytest.mark.gpu
torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudnn_gen.torch")


def operations():
    w, c = torch.randn(4, 4, 3, 3, device="cuda"), torch.rand(4, device="cuda")
    plan = cg.plan(cg.softmax, torch.randn(2, 4, 6, 6, device="cuda"), 1)
    rnn = cg.RNN("gru", 6, 5, like=w)

    def batch_norm(x):
        y, saved = cg.batch_norm_train(x, c, c, momentum=0.3)
        return cg.batch_norm_backward(y * y, saved).dx

    return {
        "softmax": lambda x: cg.softmax(x, 1, alpha=2.0),
        "conv": lambda x: cg.conv_backward_data(cg.conv(x, w, stride=[1, 1]), w, x.shape),
        "batch norm": batch_norm,
        "plan": plan,
        "RNN": lambda x: rnn(x[0]).y,
    }


@pytest.mark.parametrize("name", ["softmax", "conv", "batch norm", "plan", "RNN"])
def test_an_operation_inside_a_compiled_function(name):
    torch.compiler.reset()
    cg.clear_caches()
    operation = operations()[name]
    compiled = torch.compile(lambda x: operation(x * 2) + 1, backend="eager")
    inputs = list(torch.randn(5, 2, 4, 6, 6, device="cuda"))
    results = [compiled(x) for x in inputs]  # the general path, and then the fast one
    torch.testing.assert_close(
        results, [operation(x * 2) + 1 for x in inputs], atol=1e-3, rtol=1e-4
    )


def test_a_convolution_under_compiled_autograd(monkeypatch):
    torch.compiler.reset()
    x, w = torch.randn(2, 4, 4, 3, 3, device="cuda", dtype=torch.double)
    ours, theirs = w.clone().requires_grad_(), w.clone().requires_grad_()
    torch.conv2d(x, theirs, padding=1).square().sum().backward()
    monkeypatch.setattr(torch._dynamo.config, "compiled_autograd", True)
    torch.compile(lambda: ct.conv(x, ours, padding=1).square().sum().backward(), backend="eager")()
    torch.testing.assert_close(ours.grad, theirs.grad)
