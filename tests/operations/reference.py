"""Float64 references: PyTorch's CPU kernels, with autograd for the gradients."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
F = torch.nn.functional

ACTIVATIONS = {
    "relu": lambda x, c=None: F.relu(x),
    "sigmoid": lambda x, c=None: torch.sigmoid(x),
    "tanh": lambda x, c=None: torch.tanh(x),
    "elu": lambda x, c=None: F.elu(x, c or 1.0),
    "clipped_relu": lambda x, c=None: F.hardtanh(x, 0, c or 6.0),
    "swish": lambda x, c=None: x * torch.sigmoid((c or 1.0) * x),
    "gelu": lambda x, c=None: F.gelu(x),
    "gelu_tanh": lambda x, c=None: F.gelu(x, approximate="tanh"),
}


def evaluate(function, *arrays):
    """The result, and a function from its gradient to the gradients of the arrays."""
    leaves = [None if a is None else torch.tensor(np.array(a), requires_grad=True) for a in arrays]
    result = function(*leaves)

    def gradients(dy):
        result.backward(torch.tensor(np.array(dy)))
        return [None if each is None or each.grad is None else each.grad.numpy() for each in leaves]

    return result.detach().numpy(), gradients


def conv(x, w, pads, flip=False, **settings):
    spatial = x.ndim - 2
    padded = F.pad(x, [each for pair in reversed(pads) for each in pair])
    filters = w.flip(list(range(2, w.ndim))) if flip else w
    return getattr(F, f"conv{spatial}d")(padded, filters, **settings)


def per_channel(vector, like):
    return vector.reshape(-1, *[1] * (like.ndim - 2))
