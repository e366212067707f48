"""Results that other bindings have got wrong, and the edges of shapes and layouts."""

import numpy as np
import pytest

import cudnn_gen as cg
from tests.operations.frameworks import DTYPES, FRAMEWORKS, assert_close

pytestmark = pytest.mark.gpu
TORCH = FRAMEWORKS["torch"]


def ones(torch, *shape, dtype="float32"):
    return torch.ones(shape, device="cuda", dtype=getattr(torch, dtype))


def near(actual, expected, dtype="float32"):
    assert_close(TORCH.get(actual), expected.double().cpu().numpy(), dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_conv_of_ones(torch, dtype):
    x, w = ones(torch, 1, 3, 6, 6, dtype=dtype), ones(torch, 2, 3, 3, 3, dtype=dtype)
    y = cg.conv(x, w)
    assert (y == 27).all()
    assert (cg.conv(x, w, alpha=2, beta=0.5, out=torch.full_like(y, 4)) == 56).all()
    assert (cg.conv(x, w, out=torch.full_like(y, np.nan)) == 27).all()


@pytest.mark.parametrize("autotune", [False, True])
@pytest.mark.parametrize("channels_last", [False, True])
def test_float32_is_not_tf32_unless_asked(torch, autotune, channels_last):
    x, w = ones(torch, 8, 64, 32, 32) + 2**-12, ones(torch, 64, 64, 1, 1)
    x = x.contiguous(memory_format=torch.channels_last) if channels_last else x
    with cg.options(tf32=True, autotune=autotune):
        rough = cg.conv(x, w)
    with cg.options(autotune=autotune):
        assert (cg.conv(x, w) == 64.015625).all()
        assert (cg.conv(x, w, w[:, 0, 0, 0], activation="relu") == 65.015625).all()
    if channels_last and not autotune:
        assert (rough == 64).all()


def test_awkward_strides(torch, cp):
    softmax = cg.softmax(cp.arange(6.0)[::2]).get()
    np.testing.assert_allclose(softmax, np.exp([0, 2, 4]) / np.exp([0, 2, 4]).sum())
    x, w = torch.randn(2, 3, 7, 7, device="cuda"), torch.randn(4, 3, 3, 3, device="cuda")
    expected = torch.conv2d(x.double(), w.flip(2, 3).double())
    near(cg.conv(x, cp.asarray(w)[:, :, ::-1, ::-1]), expected)
    dy = torch.randn(2, 1, 5, 1, device="cuda").expand(2, 4, 5, 5)
    expected = torch.nn.grad.conv2d_weight(x.double(), w.shape, dy.double())
    near(cg.conv_backward_filter(dy, x, w.shape), expected)
    gaps = cp.arange(100.0).reshape(4, 5, 5)[
        :, 3::-1, :4
    ]  # its last element is where a dense one's is
    np.testing.assert_array_equal(cg.activation(gaps, "relu").get(), gaps.get())
    windows = torch.randn(2, 3, 20, device="cuda").unfold(2, 7, 2)
    near(cg.conv(windows, w), torch.conv2d(windows.double(), w.double()))
    many = torch.randn([2] * 10, device="cuda").permute(9, 0, 8, 1, 7, 2, 6, 3, 5, 4)
    near(cg.activation(many, "tanh", out=torch.empty([2] * 10, device="cuda")), many.tanh())
    negated = torch.randn(9, device="cuda", dtype=torch.cfloat).conj().imag
    for _ in range(2):
        near(cg.activation(negated, "relu"), negated.relu())


def test_arrays_that_are_not_even_element_aligned(cp):
    values = np.random.default_rng(0).standard_normal((3, 5), dtype=np.float32)
    packed = np.zeros((3, 5), [("pad", "u1"), ("value", "f4")])
    packed["value"] = values
    memory = cp.asarray(packed.view("B"))
    x = cp.ndarray((3, 5), "f", memory.data + 1, (25, 5))
    cg.activation(x, "relu", out=x)
    np.testing.assert_array_equal(memory.get().view(packed.dtype)["value"], np.maximum(values, 0))


def test_interleaved_views_and_in_place(torch):
    both = torch.randn(2, 8, 5, 5, device="cuda")
    w = torch.randn(4, 4, 1, 1, device="cuda")
    for _ in range(2):
        cg.conv(both[:, :4], w, out=both[:, 4:])
        near(both[:, 4:], torch.conv2d(both[:, :4].double(), w.double()))
        x, residual = both[:, :4].contiguous(), torch.randn(2, 4, 5, 5, device="cuda")
        cg.conv(x, w, residual=residual, out=torch.empty_like(residual))
        expected = torch.conv2d(x.double(), w.double()) + residual
        near(cg.conv(x, w, residual=residual, out=residual), expected)
        cg.conv(x, w, out=torch.empty_like(x))
        with pytest.raises(ValueError, match="out overlaps x"):
            cg.conv(x, w, out=x)
        rows = torch.randn(7, 300, device="cuda")
        expected = rows.double().softmax(1)
        near(cg.softmax(rows, out=rows), expected)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_empty_batches(name):
    framework = FRAMEWORKS[name]
    x, w, dy = (
        framework.put(np.ones(s), "float32") for s in ((0, 5, 6, 8), (3, 5, 5, 6), (0, 3, 2, 3))
    )
    assert tuple(cg.conv(x, w).shape) == (0, 3, 2, 3)
    assert tuple(cg.softmax(x, 1).shape) == (0, 5, 6, 8)
    assert tuple(cg.max_pool(x, 2).shape) == (0, 5, 3, 4)
    np.testing.assert_array_equal(
        framework.get(cg.conv_backward_filter(dy, x, w.shape)), np.zeros(w.shape)
    )
    np.testing.assert_array_equal(framework.get(cg.conv_backward_bias(dy)), np.zeros(3))
    mean, var = (framework.put(np.full(5, 2), "float32") for _ in range(2))
    y, saved = cg.batch_norm_train(x, None, None, running_mean=mean, running_var=var)
    assert framework.get(saved.running_var).tolist() == [2] * 5
    assert framework.get(cg.batch_norm_backward(y, saved).dscale).tolist() == [0] * 5


def test_sizes_past_32_bits(torch):
    x = ones(torch, 2049, 1, 1024, 1024, dtype="float16")
    with pytest.raises(ValueError, match="split the batch"):
        cg.conv(x, 2 * ones(torch, 1, 1, 1, 1, dtype="float16"))
    x[-1] = 3
    sparse = x[::1024, :, ::512, ::512]  # few elements, far apart
    near(cg.activation(sparse, "tanh"), sparse.tanh(), "float16")
    assert cg.conv(x[2:], 2 * ones(torch, 1, 1, 1, 1, dtype="float16"))[-1].eq(6).all()


@pytest.mark.parametrize("shape", [(1_000_000, 2), (70_000, 4, 2, 2), (2, 70_000, 2, 2)])
def test_very_long_batches_and_channels(torch, shape):
    x, dy = (torch.randn(shape, device="cuda", dtype=torch.double) for _ in range(2))
    leaf = x.cpu().requires_grad_()
    expected = torch.nn.functional.batch_norm(leaf, None, None, training=True)
    expected.backward(dy.cpu())
    y, saved = cg.batch_norm_train(x, None, None)
    near(y, expected.detach())
    near(cg.batch_norm_backward(dy, saved).dx, leaf.grad)
    near(cg.batch_norm_infer(x, None, None, mean=saved.mean, var=saved.inv_std**-2, eps=0), y)
    near(cg.softmax(x, 1), x.softmax(1))
    if len(shape) == 4:
        near(cg.max_pool(x, 2), x.amax((2, 3), True))
        near(cg.avg_pool_backward(dy[..., :1, :1], 2, x=x), dy[..., :1, :1].expand(shape) / 4)
        w = torch.randn(2, shape[1], 2, 2, device="cuda", dtype=torch.double)
        near(cg.conv(x, w).flatten(1), x.flatten(1) @ w.flatten(1).T)
        near(cg.conv_backward_bias(dy), dy.sum((0, 2, 3)))


def test_depthwise(torch):
    x, w = torch.randn(5, 384, 28, 28, device="cuda"), torch.randn(384, 1, 5, 5, device="cuda")
    near(cg.conv(x, w, groups=384), torch.conv2d(x.double(), w.double(), groups=384))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "kind", ["relu", "clipped_relu", "elu", "swish", "sigmoid", "tanh", "gelu"]
)
@pytest.mark.parametrize("alpha", [1, 0.25])
def test_fused_engines_apply_every_part(torch, dtype, kind, alpha):
    ref = pytest.importorskip("tests.operations.reference")
    torch.manual_seed(0)
    x, w, z = (
        torch.randn(shape, device="cuda").to(
            getattr(torch, dtype), memory_format=torch.channels_last
        )
        for shape in ((2, 16, 9, 9), (16, 16, 3, 3), (2, 16, 9, 9))
    )
    bias = w[:, 0, 0, 0].contiguous()
    plan = cg.plan(cg.conv, x, w, bias, padding=1, residual=z, activation=kind, alpha=alpha)
    total = alpha * torch.conv2d(x.double(), w.double(), padding=1) + bias[:, None, None] + z
    expected = ref.ACTIVATIONS[kind](total).cpu().numpy()
    slack = total.abs().max().item() / np.abs(expected).max()
    assert_close(TORCH.get(plan(x, w, bias, z)), expected, dtype, slack=max(slack, 1))
    if (kind, alpha) == ("relu", 1):
        assert plan.engine.route.startswith("fused")


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize("padding", [0, 2, (1, 0), ((0, 2), (3, 1)), "valid", "same", "full"])
def test_adjoint_identities(torch, padding, flip):
    x, w = (torch.randn(s, device="cuda", dtype=torch.double) for s in ((2, 4, 9, 8), (6, 2, 3, 2)))
    settings = {"stride": (2, 1), "dilation": (1, 2), "groups": 2, "padding": padding, "flip": flip}
    y = cg.conv(x, w, **settings)
    dy = torch.randn_like(y)
    product = pytest.approx((y * dy).sum().item(), rel=1e-9)
    assert (x * cg.conv_backward_data(dy, w, x.shape, **settings)).sum().item() == product
    assert (w * cg.conv_backward_filter(dy, x, w.shape, **settings)).sum().item() == product


def test_transposed_same_padding_multiplies_the_size(torch):
    x = torch.randn(1, 2, 5, device="cuda")
    for window in (1, 4):
        w = torch.randn(2, 3, window, device="cuda")
        expected = cg.conv_backward_data(x, w, (1, 3, 15), stride=3, padding="same")
        near(cg.conv_transpose(x, w, stride=3, padding="same"), expected)


def test_batch_norm_by_hand(torch):
    x = torch.tensor([1.0, 2, 3, 4], device="cuda").reshape(4, 1, 1, 1)
    one, mean, var = ones(torch, 1), torch.zeros(1, device="cuda"), ones(torch, 1)
    y, _ = cg.batch_norm_train(x, one, 0 * one, running_mean=mean, running_var=var)
    assert y.flatten().tolist() == pytest.approx([-1.34164, -0.44721, 0.44721, 1.34164], abs=1e-5)
    assert (mean.item(), var.item()) == pytest.approx((0.25, 1.066667))
    with pytest.raises(ValueError, match="one value"):
        cg.batch_norm_train(x[:1], one, one, running_mean=mean, running_var=var)
    assert mean.item() == 0.25
    cg.batch_norm_train(x, one, 0 * one, running_mean=mean, running_var=var, momentum=1)
    assert mean.item() == 2.5

    tiny = torch.tensor([[-1e-3], [1e-3]], device="cuda", dtype=torch.double)
    y, _ = cg.batch_norm_train(tiny, None, None, eps=1e-8)
    assert y.flatten().tolist() == pytest.approx([-0.995037, 0.995037], abs=1e-6)


@pytest.mark.parametrize("activation", [None, "relu"])
@pytest.mark.parametrize(
    ("dtype", "spread"), [("float16", 1e4), ("bfloat16", 1e12), ("float32", 1e12)]
)
def test_channels_last_batch_norm_does_not_overflow(torch, dtype, spread, activation):
    x = (spread * torch.randn(32, 24, 24, 8, device="cuda")).to(getattr(torch, dtype))
    y, saved = cg.batch_norm_train(x, None, None, channel_axis=-1, activation=activation)
    wide = x.double()
    expected = (wide - wide.mean((0, 1, 2))) / wide.std((0, 1, 2), unbiased=False)
    near(y, expected.relu() if activation else expected, dtype)
    assert cg.batch_norm_backward(x, saved).dscale.isfinite().all()


def test_half_parameters_get_half_gradients(torch):
    x, scale = torch.randn(4, 3, 5, device="cuda").half(), ones(torch, 3, dtype="float16")
    mean, var = 0 * scale, 1 * scale
    y, saved = cg.batch_norm_train(x, scale, scale, running_mean=mean, running_var=var)
    near(mean, x.double().mean((0, 2)) / 10, "float16")
    dbias = cg.batch_norm_backward(y, saved).dbias
    assert dbias.dtype == torch.float16
    near(dbias, y.double().sum((0, 2)), "float16")


def test_float64_gelu_is_exact_far_out(torch):
    x = torch.cat([torch.linspace(-12, 12, 4001), torch.tensor([-1e3, 1e3])]).cuda().double()
    expected = torch.nn.functional.gelu(x)
    assert ((cg.activation(x, "gelu") - expected).abs() <= 1e-14 * x.abs()).all()


@pytest.mark.parametrize("size", [2**24, 2**24 + 1])
def test_long_flat_arrays(torch, size):
    x = torch.randn(size, device="cuda")
    torch.testing.assert_close(cg.activation(x, "gelu"), torch.nn.functional.gelu(x))
    dirty = torch.full((size + 1, 1, 1), torch.nan, device="cuda")
    for out in (dirty[1:], dirty[:-1]):
        cg.conv_backward_filter(x[:0].view(0, size, 1), x[:0].view(0, 1, 1), out.shape, out=out)
        assert not out.any()


def test_infinities_and_nans(torch):
    x = torch.tensor([[-np.inf, 0, 1], [np.nan, 0, 1]], device="cuda")
    torch.testing.assert_close(cg.softmax(x), x.softmax(1), equal_nan=True)
    torch.testing.assert_close(cg.activation(x, "relu"), x.relu(), equal_nan=True)
    assert cg.max_pool(x[None], 3).flatten().isnan().tolist() == [False, True]
