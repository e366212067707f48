"""PyTorch's float64 CPU modules as the reference, run on one sequence at a time."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")


def module_for(cell, state, input_size, hidden_size, num_layers=1, **settings):
    """With zeros for the biases, and identities for the input matrices, that `state` lacks."""
    extra = {"proj_size": settings.get("proj_size", 0)} if cell == "lstm" else {}
    extra |= {} if cell in ("lstm", "gru") else {"nonlinearity": cell}
    kind = {"lstm": torch.nn.LSTM, "gru": torch.nn.GRU}.get(cell, torch.nn.RNN)
    bidirectional = settings.get("bidirectional", False)
    module = kind(
        input_size, hidden_size, num_layers, bidirectional=bidirectional, **extra
    ).double()
    full = {}
    for name, default in module.state_dict().items():
        stand_in = np.zeros(default.shape)
        if name.startswith("weight") and name not in state:
            stand_in = np.tile(np.eye(hidden_size), (len(default) // hidden_size, 1))
        full[name] = torch.tensor(np.asarray(state.get(name, stand_in), np.float64))
    assert state.keys() <= full.keys()
    module.load_state_dict(full)
    return module


def run(module, lengths, x, hx, cx, dy, dhy, dcy):
    """Time-major results and gradients by name. `cx` is None unless the module is an LSTM."""
    x, hx, cx = (a if a is None else torch.tensor(a, requires_grad=True) for a in (x, hx, cx))
    rows = {"y": [], "hy": [], "cy": []}
    for row, length in enumerate(lengths):
        states = [each[:, row] for each in (hx, cx) if each is not None]
        y = torch.zeros(len(x), dy.shape[-1], dtype=torch.double)
        if length:
            steps, final = module(x[:length, row], tuple(states) if cx is not None else states[0])
            y, states = torch.cat([steps, y[length:]]), final if cx is not None else [final]
        for name, value in zip(rows, (y, *states), strict=False):
            rows[name].append(value)
    found = {name: torch.stack(values, 1) for name, values in rows.items() if values}
    pairs = zip(found.values(), (dy, dhy, dcy), strict=False)
    sum((value * torch.tensor(gradient)).sum() for value, gradient in pairs).backward()
    leaves = {"dx": x, "dhx": hx, "dcx": cx, **dict(module.named_parameters())}
    for name, leaf in leaves.items():
        if leaf is not None:
            found[name] = torch.zeros_like(leaf) if leaf.grad is None else leaf.grad
    return {name: value.detach().numpy() for name, value in found.items()}


def packing(lengths):
    """The steps and rows of a time-major array, in packed order."""
    order = np.argsort([-length for length in lengths], kind="stable")
    pairs = [(t, row) for t in range(max(lengths)) for row in order if t < lengths[row]]
    return tuple(np.array(pairs, int).reshape(-1, 2).T)
