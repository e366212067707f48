"""Attention, norms, products, dropout, CTC, `fuse` and complex numbers on each kind of array."""

from functools import partial

import numpy as np
import pytest

import cudnn_gen as cg
from tests.operations.frameworks import rounded

pytestmark = pytest.mark.gpu
torch = pytest.importorskip("torch")
references = pytest.importorskip("tests.sweep.references")
evaluate = pytest.importorskip("tests.operations.reference").evaluate
F = torch.nn.functional


def close_all(case, arrays, expected, slack=2):
    for place, (array, wanted) in enumerate(zip(arrays, expected, strict=True)):
        case.close(array, wanted, f"result {place}", slack)


def test_attention(case):
    q, k, v, dy = (case.values(2, heads, 9, 16) for heads in (4, 2, 2, 4))
    bias, lengths = case.values(4, 9, 9), [9, 4]
    y, gradients = evaluate(
        partial(references.attention, causal=True, kv_lengths=lengths), q, k, v, bias
    )
    arrays = [case.put(each) for each in (q, k, v)]
    given = case.pick(lengths, case.framework.put(lengths, case.pick("int32", "int64")))
    settings = {"causal": True, "bias": case.put(bias), "kv_lengths": given}
    case.check(cg.attention, *arrays, expected=y, blends=False, **settings)
    found, saved = cg.attention_train(*arrays, **settings)
    close_all(case, [found, *cg.attention_backward(case.put(dy), saved)], [y, *gradients(dy)])


@pytest.mark.parametrize("kind", ["layer", "rms", "instance", "group"])
def test_norms(case, kind):
    x, dy, (scale, bias) = case.values(3, 6, 6), case.values(3, 6, 6), case.values(2, 6)
    reference = {
        "layer": lambda x, s, b: F.layer_norm(x, [6], s, b),
        "rms": lambda x, s, b: F.rms_norm(x, [6], s, 1e-5) + b,
        "instance": lambda x, s, b: F.instance_norm(x, weight=s, bias=b),
        "group": lambda x, s, b: F.group_norm(x, 2, s, b),
    }[kind]
    y, gradients = evaluate(reference, x, scale, bias)
    arrays = case.put(x), *[2] * (kind == "group"), case.put(scale), case.put(bias)
    infer, train, backward = (getattr(cg, f"{kind}_norm{s}") for s in ("", "_train", "_backward"))
    case.check(infer, *arrays, expected=y, blends=False)
    found, saved = train(*arrays)
    close_all(case, [found, *backward(case.put(dy), saved)], [y, *gradients(dy)])


def test_matmul(case):
    a, b, bias, residual = (case.values(*s) for s in ((2, 5, 8), (8, 16), (16,), (2, 5, 16)))
    y = F.gelu(torch.tensor(a @ b + bias + residual), approximate="tanh").numpy()
    more = {"residual": case.put(residual), "activation": "gelu_tanh", "blends": False}
    case.check(cg.matmul, *map(case.put, (a, b, bias)), expected=y, **more)


def test_dropout(case):
    x, dy = case.values(9, 31), case.values(9, 31)
    factors = cg.dropout(np.ones(x.shape), 0.5, seed=5).y
    y, saved = cg.dropout(case.put(x), 0.5, seed=5)
    close_all(case, [y, cg.dropout_backward(case.put(dy), saved)], [x * factors, dy * factors])


def test_ctc_loss(case):
    logits, given = case.values(7, 2, 5), ([[1, 1, 3], [4, 2, 1]], [7, 5], [3, 2])
    losses, gradients = evaluate(
        lambda x: F.ctc_loss(x.log_softmax(2), *map(torch.tensor, given), reduction="none"), logits
    )
    found = cg.ctc_loss(case.put(logits), *(case.framework.put(each, "int32") for each in given))
    close_all(case, found, [losses, *gradients(np.ones(2))])


@cg.fuse
def masked_mean(x, w, keep, gain):
    y = cg.math.where(keep, cg.matmul(x, w) * gain, 0.0)
    return y, cg.math.mean(y * y, -1)


def test_fuse(case):
    x, w, keep = case.values(6, 8), case.values(8, 16), case.values(6, 16) > 0
    arrays = case.put(x), case.put(w), case.framework.put(keep, "bool")
    for gain in (0.5, 0.25):
        y = np.where(keep, x @ w * gain, 0)
        close_all(case, masked_mean(*arrays, gain), [y, (y * y).mean(-1)])


def test_max_pool_with_indices(case):
    x, settings = case.values(2, 3, 9, 8), {"stride": 1, "padding": 1, "dilation": 2}
    y, gradients = evaluate(lambda x: F.max_pool2d(x, 3, **settings), x)
    found, indices = cg.max_pool(array := case.put(x), 3, return_indices=True, **settings)
    expected = F.max_pool2d(torch.tensor(x), 3, return_indices=True, **settings)[1]
    assert np.array_equal(case.framework.get(indices), expected)
    dy = case.values(*y.shape)
    dx = cg.max_pool_backward(case.put(dy), 3, x=array, indices=indices, **settings)
    close_all(case, [found, dx], [y, *gradients(dy)])


def test_complex_convolution(case):
    dtype = {"float32": "complex64", "float64": "complex128"}.get(case.dtype)
    if dtype is None:
        pytest.skip("complex numbers have 64 or 128 bits")

    def values(*shape):
        return rounded(case.values(*shape), case.dtype) + 1j * case.values(*shape)

    x, w, bias, dy = values(2, 4, 7), values(6, 2, 3), values(6), values(2, 6, 5)
    y, gradients = evaluate(partial(F.conv1d, groups=2), x, w, bias)
    transposed = F.conv_transpose1d(torch.tensor(dy), torch.tensor(w), groups=2).numpy()
    expected = [y, *gradients(dy), transposed]
    x, w, bias, dy = (case.put(each, dtype) for each in (x, w, bias, dy))
    found = [
        cg.conv(x, w, bias, groups=2),
        cg.conv_backward_data(dy, w, (2, 4, 7), groups=2),
        cg.conv_backward_filter(dy, x, (6, 2, 3), groups=2),
        cg.conv_backward_bias(dy),
        cg.conv_transpose(dy, w, groups=2),
    ]
    close_all(case, found, expected)
