"""A small model for each of our functions and modules, beside the same in PyTorch's own."""

import copy

import pytest

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudnn_gen.torch")
F = torch.nn.functional

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


class Conv(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w, self.bias = (torch.nn.Parameter(torch.randn(s) / 8) for s in ((8, 8, 3, 2), (8,)))

    def forward(self, x):
        x = x.unflatten(2, (8, 2)).transpose(1, 2)
        if not self.is_ours:
            y = torch.tanh(F.conv2d(F.pad(x, (0, 1, 1, 1)), self.w, self.bias) + x)
            return F.gelu(F.conv2d(y, self.w.flip(2, 3), stride=2, padding=1))
        y = ct.conv(x, self.w, self.bias, padding="same", residual=x, activation="tanh")
        return ct.conv(y, self.w, stride=2, padding=1, flip=True, activation="gelu")


class BatchNorm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = (torch.nn.Parameter(torch.randn(16)) for _ in range(2))
        self.register_buffer("mean", torch.randn(16))
        self.register_buffer("var", torch.rand(16) + 0.5)

    def forward(self, x):
        """Squared, or the gradient would jump where rounding moves a value across zero."""
        arguments = (self.mean, self.var, self.weight, self.bias, self.training)
        if not self.is_ours:
            return torch.relu(F.batch_norm(x.mT, *arguments).mT + x) ** 2
        return ct.batch_norm(x, *arguments, residual=x, activation="relu", channel_axis=-1) ** 2


class Attention(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.randn(8))

    def forward(self, x):
        attend = ct.attention if self.is_ours else F.scaled_dot_product_attention
        q = x.unflatten(2, (2, 8)).transpose(1, 2)
        y = attend(q, q * self.scale, q, is_causal=True)
        return attend(y, q, q * self.scale, x[:, None, None, :, 0], scale=0.2)


class Norms(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = (torch.nn.Parameter(torch.randn(16)) for _ in range(2))

    def forward(self, x):
        functions = ct if self.is_ours else F
        y = functions.layer_norm(x.transpose(0, 1), (16,), self.weight, self.bias, 0.1)
        return functions.rms_norm(y.view(-1, 16) + 1, [16], self.weight, 0.2)


class Recurrent(torch.nn.Module):
    def __init__(self, name, **settings):
        super().__init__()
        # With no algorithm named, PyTorch's own operator would run so small a layer.
        self.rnn = getattr(ct, name)(16, 8, 2, algorithm="standard", **settings)

    def forward(self, x):
        y, states = self.rnn(x)
        return y + sum(each.mean() for each in states)


MODELS = {
    "conv": Conv,
    "batch norm": BatchNorm,
    "batch norm, inference": lambda: BatchNorm().eval(),
    "attention": Attention,
    "norms": Norms,
    "LSTM": lambda: Recurrent("LSTM", bidirectional=True),
    "GRU": lambda: Recurrent("GRU", batch_first=True, bias=False),
}


def pair(name, device, dtype=torch.float64):
    """Ours, and PyTorch's on the CPU in float64. Each takes batch, steps and 16 features."""
    torch.manual_seed(0)
    ours = MODELS[name]().to(dtype)
    theirs = ct.revert(copy.deepcopy(ours)).double()
    ours.is_ours, theirs.is_ours = True, False
    return ours.to(device), theirs


def batch(size=3, steps=5, dtype=torch.float64):
    return torch.randn(size, steps, 16).to(dtype)


def step(model, x, call=None):
    """y, every gradient, and the buffers."""
    x = x.to(next(model.parameters()), copy=True).requires_grad_()
    y = model(x) if call is None else call(x)
    dy = torch.arange(y.numel(), device=y.device).view(y.shape).cos().to(y.dtype)
    gradients = torch.autograd.grad(y, [x, *model.parameters()], dy)
    return [each.detach().clone() for each in (y, *gradients, *model.buffers())]


def assert_near(found, expected, tolerance=1e-6):
    """Within that share of each tensor's largest value."""
    for place, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        ours, theirs = (each.detach().double().cpu() for each in (ours, theirs))
        bound = tolerance * max(theirs.abs().max().item(), 1e-3)
        torch.testing.assert_close(ours, theirs, atol=bound, rtol=0, msg=f"{place}: {{}}".format)
