"""The sweep's references against PyTorch's own layers, on the CPU."""

import random

import pytest

torch = pytest.importorskip("torch")
references = pytest.importorskip("tests.sweep.references")
packing = torch.nn.utils.rnn


@pytest.mark.parametrize("seed", range(12))
def test_the_convolution(seed):
    pick, spatial, groups = random.Random(seed).choice, 1 + seed % 3, 1 + seed % 2
    window, stride, dilation, padding = (
        [pick([1, 2, 3]) for _ in range(spatial)] for _ in range(4)
    )
    x = torch.randn(2, 2 * groups, *[8] * spatial, dtype=torch.double)
    w = torch.randn(3 * groups, 2, *window, dtype=torch.double)
    expected = getattr(torch, f"conv{spatial}d")(x, w, None, stride, padding, dilation, groups)
    pads = [(each, each) for each in padding]
    torch.testing.assert_close(
        references.conv(x, w, pads, stride, dilation, groups, False), expected
    )


@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize(
    ("cell", "name", "settings"),
    [("lstm", "LSTM", {"proj_size": 2}), ("gru", "GRU", {}), ("tanh", "RNN", {"bias": False})],
)
def test_the_recurrence(cell, name, settings, bidirectional):
    module = getattr(torch.nn, name)(3, 5, 2, bidirectional=bidirectional, **settings).double()
    x, lengths = torch.randn(6, 3, 3, dtype=torch.double), [2, 6, 4]
    first = module(x)[1]
    y, last = module(packing.pack_padded_sequence(x, lengths, enforce_sorted=False), first)
    first, last = (first, last) if cell == "lstm" else ((first, None), (last,))
    actual = references.recurrent(cell, module.state_dict(), x, *first, lengths)
    torch.testing.assert_close(actual, [packing.pad_packed_sequence(y)[0], *last])
