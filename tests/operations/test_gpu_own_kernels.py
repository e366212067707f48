"""The edges of the operations that run on our own kernels."""

import math
from itertools import pairwise

import numpy as np
import pytest

import cudnn_gen as cg

pytestmark = pytest.mark.gpu
torch = pytest.importorskip("torch")
F = torch.nn.functional


@pytest.mark.parametrize("shape", [(300, 500, 260), (1, 3000, 700), (700, 3000, 1), (130, 0, 130)])
def test_a_float32_product_is_exact_without_tf32(shape):
    rows, terms, columns = shape
    a, b = torch.randn(rows, terms, device="cuda"), torch.randn(columns, terms, device="cuda").T
    assert (cg.matmul(a, b) - a.double() @ b.double()).abs().max() < 3e-4


@pytest.mark.parametrize("route", ["general", "compiled"])
@pytest.mark.parametrize("kind", ["layer", "instance"])
def test_a_norm_of_data_far_from_zero(kind, route):
    x, ones = torch.randn(2, 4, 8192, device="cuda") + 1000, torch.ones(8192, device="cuda")
    scale = ones if kind == "layer" else ones[:4]
    plan = cg.plan(getattr(cg, f"{kind}_norm"), x, scale, scale, engine=cg.Engine(route))
    assert (plan(x, scale, scale) - F.layer_norm(x.double(), [8192]) - 1).abs().max() < 2e-3


def test_a_norm_of_an_outlier_in_a_long_row_and_of_constant_rows():
    x = torch.randn(1, 4, 1024, 1024, device="cuda") / 20
    x[0, 0, 0, 0] = 1000.3
    assert (cg.group_norm(x, 1) - F.group_norm(x.double(), 1)).abs().median() < 1e-5
    for width in (768, 777):
        rows = torch.tensor([[0.1], [3.3], [-1000.1]], device="cuda").repeat(1, width)
        assert not cg.layer_norm(rows, eps=1e-12).any()


@pytest.mark.parametrize("width", [6, 64])
def test_a_norms_gradients_over_millions_of_rows(width):
    x, dy = torch.randn(2, 2**22 + 1, width, device="cuda")
    ones = torch.ones(width, device="cuda")
    _, dscale, dbias = cg.layer_norm_backward(dy, cg.layer_norm_train(x, ones, ones).saved)
    assert (dscale - (dy * F.layer_norm(x.double(), [width])).sum(0)).abs().max() < 0.5
    assert (dbias - dy.double().sum(0)).abs().max() < 0.5


def test_a_long_dot_product_does_not_drift():
    x = torch.full([2**25], 0.1, device="cuda")
    assert cg.matmul(x, x).item() == pytest.approx(2**25 / 100, 1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("channels", [1, 255, 257, 70_000])
def test_narrow_parameters_of_batch_norm_round_as_pytorch_does(channels, dtype):
    def step(*vectors):
        scale, bias, mean, var = vectors
        y, saved = cg.batch_norm_train(x, scale, bias, running_mean=mean, running_var=var)
        return [each.to(dtype) for each in (y, *cg.batch_norm_backward(dy, saved)[:3], *vectors)]

    x, dy = torch.randn(2, 8, channels, 3, device="cuda", dtype=dtype)
    vectors = torch.rand(4, channels, device="cuda", dtype=dtype)
    expected = step(*vectors.float())
    torch.testing.assert_close(step(*vectors), expected, atol=0, rtol=0)


def test_norms_of_nothing():
    x, scale = torch.ones(0, 4, device="cuda"), torch.ones(4, device="cuda")
    y, saved = cg.layer_norm_train(x, scale)
    dx, dscale, dbias = cg.layer_norm_backward(y, saved)
    assert (dx.shape, dscale.tolist(), dbias) == (x.shape, [0] * 4, None)


def test_dropout_has_its_rate_and_follows_its_seed():
    x = torch.ones(1000, 1000, device="cuda")
    first, replay = cg.dropout(x, 0.25, seed=0).y, cg.capture(lambda: cg.dropout(x, 0.25).y)
    assert abs((first == 0).float().mean().item() - 0.25) < 0.002
    assert torch.equal(first, cg.dropout(x.T, 0.25, seed=torch.zeros(1).int().cuda()).y)
    others = [cg.dropout(x, 0.25, seed=each).y for each in (1, 2, None, None)]
    others = [first.roll(1), first, *others, replay().clone(), replay()]
    for a, b in pairwise(others):  # independent masks agree on 5/8
        assert abs((a == b).float().mean().item() - 0.625) < 0.003


def test_ctc_on_confident_mistakes_and_on_labels_that_cannot_fit():
    """cuDNN's own gives infinity for the first, and 0 for the second."""
    logits, labels = torch.randn(200, 3, 20, device="cuda") * 60, torch.randint(1, 20, (3, 30))
    given = labels, [200, 5, 0], [30, 10, 0]
    expected = F.ctc_loss(logits.cpu().double().log_softmax(2), *given, reduction="none")
    losses, dlogits = cg.ctc_loss(logits, *given)
    torch.testing.assert_close(losses.cpu(), expected.float())
    assert losses[1] == math.inf and not dlogits[:, 1:].any()


@pytest.mark.parametrize(
    ("which", "value"), [(0, 0), (0, 5), (0, -1), (1, 7), (1, -1), (2, 3), (2, -1)]
)
def test_ctc_with_a_value_that_is_out_of_range_on_the_gpu(which, value):
    given = [torch.tensor(each, device="cuda") for each in ([[1, 2], [3, 4]], [6, 6], [2, 2])]
    given[which][0] = value
    for each in cg.ctc_loss(torch.randn(6, 2, 5, device="cuda"), *given):
        first, second = each.unbind(each.ndim // 2)
        assert first.isnan().all() and second.isfinite().all()


def test_indices_of_nan_and_minus_infinity_are_pytorchs():
    x = torch.tensor([[[-math.inf, -math.inf, 1, math.nan, math.nan, math.nan, 2, 2]]])
    expected = F.max_pool1d(x, 2, return_indices=True)
    found = cg.plan(cg.max_pool, x.cuda(), 2, return_indices=True)(x.cuda())
    torch.testing.assert_close([each.cpu() for each in found], expected, equal_nan=True)


@pytest.mark.parametrize("size", [5, 2**21 + 5])
def test_the_tanh_gelu_and_its_slope_far_out(size):
    x = np.resize(np.array([-1e4, -30, 0.5, 30, 1e4], np.float32), size)
    np.testing.assert_allclose(cg.activation(x, "gelu_tanh")[:5], [0, 0, 0.345714, 30, 1e4], 1e-4)
    slope = cg.activation_backward(np.ones_like(x), "gelu_tanh", x=x)
    np.testing.assert_allclose(slope[:5], [0, 0, 0.86737, 1, 1], 1e-4)


def test_a_conjugated_view_is_not_taken_for_its_base():
    x, w = (torch.randn(s, device="cuda", dtype=torch.complex64) for s in ((1, 2, 9), (2, 2, 3)))
    for each in (w, w, w, w.conj(), w):
        torch.testing.assert_close(cg.conv(x, each).cpu(), F.conv1d(x.cpu(), each.cpu()))
