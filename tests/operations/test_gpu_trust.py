"""Problems that cuDNN accepts and gets wrong, or refuses only for their size."""

import itertools
import math

import pytest

import cudnn_gen as cg
from cudnn_bindings.v9 import Status
from cudnn_gen._core import disk
from cudnn_gen._lowering import trust
from cudnn_gen._ops.conv import lowering as conv
from cudnn_gen._runtime.tuner import Tuner
from tests.operations.frameworks import DTYPES
from tests.operations.test_gpu_cases import near, ones

pytestmark = pytest.mark.gpu
large = pytest.mark.xdist_group("large")  # so that pytest-xdist runs them one at a time


@pytest.fixture(autouse=True)
def fresh():
    """Some tests change the rules, and some take most of the GPU's memory."""
    cg.clear_caches()
    yield
    cg.clear_caches()
    pytest.importorskip("torch").cuda.empty_cache()


def on_each_engine(function, *arrays, **settings):
    for row in cg.plan(function, *arrays, **settings).candidates():
        assert row.status is not Status.EXECUTION_FAILED
        if row.status is Status.SUCCESS:
            plan = cg.plan(function, *arrays, **settings, engine=row)
            yield plan(*arrays, out=settings.get("out"))


def test_the_filters_gradient_with_unequal_padding(torch):
    dy, x = ones(torch, 1, 4, 6), torch.arange(1.0, 7, device="cuda").repeat(1, 4, 1)
    settings = {"w_shape": (4, 4, 2), "padding": "same"}
    results = [cg.conv_backward_filter(dy, x, **settings)]
    for dw in (*results, *on_each_engine(cg.conv_backward_filter, dy, x, **settings)):
        near(dw, torch.tensor([21, 20]).expand(4, 4, 2))


def test_the_datas_gradient_with_unequal_padding(torch):
    dy, w = torch.randn(1, 7, 5, 6, device="cuda"), torch.randn(7, 1, 5, 5, device="cuda")
    expected = torch.conv_transpose2d(dy.double().cpu(), w.double().cpu())[..., 1:-2, 3:]
    for dx in on_each_engine(cg.conv_transpose, dy, w, padding=((1, 2), (3, 0))):
        near(dx, expected, "float16")


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize(
    ("window", "settings"),
    [
        ((3, 7), {"stride": (2, 1), "dilation": (1, 3), "padding": (2, 18)}),
        ((3, 19), {"stride": (2, 1), "padding": (1, 17)}),
        ((3, 19), {"stride": (2, 1), "padding": (1, 16)}),
        ((2, 32), {"padding": (1, 31)}),
        ((3, 15), {"stride": (2, 8), "dilation": (2, 1), "padding": (3, 0)}),
        ((3, 3), {"stride": 8, "dilation": 4, "padding": (8, 7)}),
    ],
)
def test_the_datas_gradient_with_wide_padding_or_long_strides(torch, dtype, window, settings):
    x, w = (
        ones(torch, *shape, dtype=dtype).normal_().movedim(-1, 1)
        for shape in ((8, 3, 45, 64), (8, *window, 64))
    )
    dy, shape = cg.conv(x, w, **settings).normal_(), tuple(x.shape)
    expected = torch.nn.grad.conv2d_input(shape, w.double().cpu(), dy.double().cpu(), **settings)
    with cg.options(tf32=True):
        for dx in on_each_engine(cg.conv_backward_data, dy, w, x_shape=shape, **settings):
            near(dx, expected, "bfloat16")


def test_a_3d_gradient_with_a_stride_and_a_dilation(torch):
    dy, w = (
        torch.randn(s, device="cuda").movedim(-1, 1) for s in ((2, 4, 3, 5, 32), (32, 3, 3, 3, 16))
    )
    settings = {"stride": (2, 3, 2), "dilation": (3, 2, 2)}
    expected = torch.conv_transpose3d(dy.double().cpu(), w.double().cpu(), **settings)
    with cg.options(tf32=True):
        near(cg.conv_transpose(dy, w, **settings), expected, "float16")


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("length", [2**18, 524280, 2**21, 2200000])
def test_copies_that_transpose_a_long_axis(torch, dtype, length):
    for shape in ((2, length), (length, 3), (2, length, 3), (3, 2, length), (length, 2, 2)):
        for order in itertools.permutations(range(len(shape))):
            x = ones(torch, *shape, dtype=dtype).normal_().permute(order)
            out = torch.empty(x.shape, device="cuda", dtype=x.dtype)
            assert torch.equal(cg.activation(x, "relu", out=out), x.relu())
            if dtype == "float16":  # this route converts as it copies
                cg.plan(cg.activation, x, "relu", out=out, engine=cg.Engine("in float32"))(
                    x, out=out.zero_()
                )
                assert torch.equal(out, x.relu())


def test_the_tuners_check_a_result_of_one_element(torch):
    x = torch.randn(1, 1, 1, device="cuda")
    assert cg.plan(cg.conv, x, x).candidates()[0].status is Status.SUCCESS
    with cg.options(autotune=True):
        assert cg.RNN("gru", 1, 1, like=x)(x).y.isfinite().all()


def test_a_fused_convolution_of_mixed_layouts(torch):
    x = torch.randn(8, 16, 32, 32, device="cuda").contiguous(memory_format=torch.channels_last)
    w = torch.randn(32, 16, 3, 3, device="cuda")
    with cg.options(tf32=True):
        y = cg.conv(x, w, padding=1, activation="relu")
    near(y, torch.conv2d(x.double(), w.double(), padding=1).relu(), "float16")


def test_a_fused_convolution_of_a_misaligned_filter(torch):
    x = torch.randn(2, 5, 5, 5, 48, device="cuda").bfloat16().movedim(-1, 1)
    buffer = math.nan * ones(torch, 51 * 27 * 16 + 64, dtype="bfloat16")
    w = buffer[2:-62].view(51, 3, 3, 3, 16).normal_().movedim(-1, 1)
    expected = torch.conv3d(x.double(), w.double(), groups=3).relu()
    near(cg.conv(x, w, groups=3, activation="relu"), expected, "bfloat16")


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("patch", [8, 9, 14, 16])
def test_a_fused_embedding_of_patches(torch, dtype, patch):
    x, w, bias = (
        ones(torch, *shape, dtype=dtype).normal_()
        for shape in ((2, 3 * patch, 4 * patch, 8), (64, patch, patch, 8), (64,))
    )
    x, w = x.movedim(-1, 1), w.movedim(-1, 1) / (3 * patch)
    expected = torch.conv2d(x.double().cpu(), w.double().cpu(), bias.double().cpu(), patch).tanh()
    with cg.options(tf32=True):
        for y in on_each_engine(cg.conv, x, w, bias, stride=patch, activation="tanh"):
            near(y, expected, "bfloat16")


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("kind", ["sigmoid", "tanh", "elu", "swish", "gelu"])
def test_a_fused_activation_of_large_sums(torch, dtype, kind):
    x, w = (ones(torch, *s, dtype=dtype).movedim(-1, 1) for s in ((2, 5, 5, 8), (16, 3, 3, 8)))
    sums = torch.linspace(-300, 300, 16, dtype=torch.float64)
    reference = getattr(torch.nn.functional, kind.replace("swish", "silu"))
    expected = reference(sums).view(16, 1, 1).expand(2, 16, 3, 3)
    for y in on_each_engine(cg.conv, x, w, (sums - 72).to(x), activation=kind):
        near(y, expected, dtype)


def test_a_fused_convolution_to_one_pixel(torch):
    x, w, z = (
        torch.randn(s, device="cuda").bfloat16()
        for s in ((2, 16, 7, 7), (64, 16, 7, 7), (2, 64, 1, 1))
    )
    expected = torch.nn.functional.silu(torch.conv2d(x.double(), w.double()) + z)
    near(cg.conv(x, w, stride=3, residual=z, activation="swish"), expected, "bfloat16")


def test_every_engine_sums_a_filters_gradient_accurately(torch):
    for dtype, shape, window in (("bfloat16", (4097, 4, 4, 1), 3), ("float32", (8, 33, 5, 4), 5)):
        x = torch.randn(shape, device="cuda").to(getattr(torch, dtype)).movedim(-1, 1)
        settings = {"w_shape": (shape[-1], shape[-1], window, window), "padding": window // 2}
        wide = x.double().cpu()
        expected = torch.nn.grad.conv2d_weight(wide, settings["w_shape"], wide, 1, window // 2)
        for dw in on_each_engine(cg.conv_backward_filter, x, x, **settings):
            near(dw, expected, dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(("groups", "window"), [(3, (1, 3, 3)), (33, (3, 3))])
def test_no_engine_writes_past_the_gradient_of_an_odd_number_of_groups(
    torch, dtype, groups, window
):
    x = ones(torch, 2, *[5] * len(window), 4 * groups, dtype=dtype).movedim(-1, 1)
    dy = ones(torch, 2, *[6 - n for n in window], 4 * groups, dtype=dtype).movedim(-1, 1)
    buffer = math.nan * ones(torch, 4 * groups + 8, *window, 4, dtype=dtype)
    out = buffer[: 4 * groups].movedim(-1, 1)
    settings = {"w_shape": out.shape, "groups": groups, "out": out}
    with cg.options(tf32=True):
        near(cg.conv_backward_filter(dy, x, **settings), dy[:, 0].sum().expand(out.shape))
        for dw in on_each_engine(cg.conv_backward_filter, dy, x, **settings):
            near(dw, dy[:, 0].sum().expand(out.shape))
    assert buffer[4 * groups :].isnan().all()


@pytest.mark.parametrize("channels", [2, 4])
def test_no_engine_reads_or_writes_past_one_pixel_of_groups(torch, channels):
    buffer = math.nan * ones(torch, 64, dtype="bfloat16")
    y, w = buffer[:20].view(1, 20, 1, 1), ones(torch, 20, channels, 1, 3, dtype="bfloat16")
    x = ones(torch, 1, 5 * channels, 1, 3, dtype="bfloat16")
    for each in on_each_engine(cg.conv, x, w, groups=5, out=y):
        assert (each == 3 * channels).all() and buffer[20:].isnan().all()
    for dx in on_each_engine(cg.conv_backward_data, y, w, x_shape=x.shape, groups=5):
        assert (dx == 12 * channels).all()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_every_engine_adds_up_a_million_terms_of_one_sign(torch, dtype):
    torch.manual_seed(0)
    x = ones(torch, 16, 256, 256, 8, dtype=dtype).uniform_(0.5, 1.5).movedim(-1, 1)
    dy, w_shape = x.flip(0) / 1024, (8, 8, 1, 1)
    expected = torch.einsum("nkhw,nchw->kc", dy.double(), x.double()).view(w_shape)
    with cg.options(tf32=True):
        results = list(on_each_engine(cg.conv_backward_filter, dy, x, w_shape=w_shape))
        with cg.options(deterministic=True, workspace_limit=0):
            results.append(cg.conv_backward_filter(dy, x, w_shape))
    errors = [(dw / expected - 1).abs().max().item() for dw in results]
    assert max(errors) < (8e-3 if dtype == "bfloat16" else 3e-3)


@pytest.mark.parametrize("batch", [1, 4, 7, 9])
@pytest.mark.parametrize("hidden", [192, 200])
def test_a_few_sequences_of_a_float16_lstm_always_get_their_gradients(torch, hidden, batch):
    x = torch.randn(26, batch, 16, device="cuda").half()

    def gradient(rnn):
        (y, _, _), saved = rnn.forward_train(x)
        return rnn.backward(y, saved).dx

    standard, static = (
        cg.RNN("lstm", 16, hidden, dtype="float16", algorithm=algorithm, seed=0, like=x)
        for algorithm in ("standard", "persist_static")
    )
    near(
        torch.stack([gradient(static) for _ in range(20)]),
        gradient(standard).expand(20, *x.shape),
        "float16",
    )


@pytest.mark.parametrize("cell", ["lstm", "gru", "tanh"])
def test_the_algorithm_for_small_layers_is_right_at_every_width_for_tensor_cores(torch, cell):
    x = torch.randn(5, 16, 8, device="cuda").half()

    def results(hidden, algorithm):
        rnn = cg.RNN(
            cell,
            8,
            hidden,
            bidirectional=True,
            dtype="float16",
            algorithm=algorithm,
            seed=0,
            like=x,
        )
        (y, _, _), saved = rnn.forward_train(x)
        return rnn(x).y, y, rnn.backward(y, saved).dhx

    for hidden in range(8, 129, 8):
        pairs = zip(
            *(results(hidden, a) for a in ("persist_static_small_h", "standard")), strict=True
        )
        for small, standard in pairs:
            assert (small - standard).abs().max() < 0.02 * standard.abs().max(), hidden


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("fault", [2.0, math.nan])
def test_the_tuner_lets_no_wrong_engine_win(torch, monkeypatch, dtype, fault):
    """Every engine of the first tier gets a wrong alpha, which the user's x would not show."""
    honest = conv._convolve

    def convolve(problem, b, tensors, order, blend):
        is_trusted = b.form in (conv.PLAIN, conv.WIDENED)
        honest(problem, b, tensors, order, blend if is_trusted else blend._replace(alpha=fault))

    monkeypatch.setattr(conv, "_convolve", convolve)
    x, w = 0 * ones(torch, 2, 8, 9, 9, dtype=dtype), ones(torch, 8, 8, 3, 3, dtype=dtype)
    with cg.options(autotune=True):
        plan = cg.plan(cg.conv, x, w)
    assert plan.engine.route == conv.PLAIN.name
    assert (plan(x + 1, w).round() == 72).all()
    rows = [row for row in plan.candidates() if row.engine.route == "as is"]
    assert Status.EXECUTION_FAILED in {row.status for row in rows}
    assert Status.SUCCESS not in {row.status for row in rows}
    assert conv.PLAIN.name in next(disk.folder().glob("tuned-*")).read_text()


def test_swish_has_the_slope_one_far_out(torch):
    for dtype, beta in ((torch.float32, 1), (torch.float64, 0.5), (torch.bfloat16, -2)):
        x = torch.tensor([-2e18, -2e7, 30, 1e4, 2e7, 2e18], device="cuda", dtype=dtype)
        dx = cg.activation_backward(torch.ones_like(x), "swish", x=x, coefficient=beta)
        assert dx.tolist() == pytest.approx((beta * x > 0).float().tolist(), abs=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
def test_clipped_relu_is_flat_at_its_ceiling(torch, dtype):
    x = torch.tensor([0, 5.96875, 6, 7], device="cuda", dtype=getattr(torch, dtype))
    assert cg.activation_backward(x**0, "clipped_relu", x=x).tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("is_last", [False, True])
def test_max_pooling_adds_up_many_windows_in_float32(torch, is_last):
    x = ones(torch, 1, 8, 21, 21, dtype="bfloat16")
    x = x.contiguous(memory_format=torch.channels_last) if is_last else x
    x[..., 10, 10] = 2
    dx = cg.max_pool_backward(x**0, 21, x=x, stride=1, padding=10)
    assert all_near(dx[..., 10, 10], 441)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("shape", "axis"), [((2_000_000, 8, 1), 1), ((512, 256, 256, 3), -1)])
def test_the_bias_gradient_of_a_long_sum(torch, shape, axis, dtype):
    dy = ones(torch, *shape, dtype=dtype) / 1000
    total = dy.flatten()[0].item() * dy.numel() / shape[axis]
    actual = cg.conv_backward_bias(dy, channel_axis=axis).tolist()
    assert actual == pytest.approx([total] * shape[axis], 1e-4 if dy.itemsize > 2 else 5e-3)


def test_float64_gelu_is_zero_far_out(torch):
    x = torch.tensor([-1e10, -1e20], device="cuda", dtype=torch.double)
    assert cg.activation(x, "gelu").abs().max() < 1e-13


def test_tuning_with_little_memory_happens_once(cp, monkeypatch):
    x, w = cp.ones((16, 64, 64, 64), "e"), cp.ones((64, 3, 3, 64), "e")
    tuners, start = [], Tuner.__init__
    monkeypatch.setattr(Tuner, "__init__", lambda *a: tuners.append(1) or start(*a))
    for share in (2.5, 5, 8):
        cg.clear_caches(disk=True)
        tuners.clear()
        (pool := cp.cuda.MemoryPool()).set_limit(int(share * x.nbytes))
        with cp.cuda.using_allocator(pool.malloc), cg.options(autotune=True):
            for _ in range(3):
                assert cg.conv(x, w, channel_axis=-1)[-1, -1, -1, -1] == 576
        assert len(tuners) == 1


def test_the_fast_softmax_of_ordinary_float16_logits(torch):
    x = 5 * torch.randn(2, 65536, device="cuda").half()
    near(cg.softmax(x, algorithm="fast"), x.double().softmax(-1), "float16")


def test_the_differences_from_pytorch_that_the_manual_lists(torch):
    def slope(kind, x, **settings):
        x = torch.tensor([x], device="cuda")
        return cg.activation_backward(torch.ones_like(x), kind, x=x, **settings).item()

    x = torch.full((1, 1, 2), -math.inf, device="cuda")
    assert cg.max_pool(x, 2).item() == torch.finfo().min
    assert not cg.log_softmax(-1e9 * ones(torch, 1, 2000)).any()
    assert slope("elu", 0.0, coefficient=2) == 1
    assert slope("relu", math.nan) == 0


def pooled(torch, kind, x, window, **settings):
    """Both directions beside PyTorch's own kernels."""
    leaf = x.double().requires_grad_()
    expected = getattr(torch.nn.functional, f"{kind}_pool2d")(leaf, window, **settings)
    expected.backward(dy := torch.randn_like(expected))
    near(getattr(cg, f"{kind}_pool")(x, window, **settings), expected.detach())
    near(getattr(cg, f"{kind}_pool_backward")(dy.float(), window, x=x, **settings), leaf.grad)


@large
@pytest.mark.parametrize("kind", ["max", "avg"])
@pytest.mark.parametrize("shape", [(65536, 1, 28, 28), (1, 65536, 28, 28)])
def test_pooling_past_the_grid(torch, kind, shape):
    pooled(torch, kind, torch.randn(shape, device="cuda"), 2)


@large
@pytest.mark.parametrize("kind", ["max", "avg"])
def test_pooling_past_two_to_the_32_threads(torch, kind):
    x = torch.randn(1, 1, 32, 320001, device="cuda")
    pooled(torch, kind, x, (3, 257), stride=1, padding=(1, 128))


@pytest.mark.parametrize("seed", range(4))
def test_the_sweep_passes_with_everything_split(monkeypatch, seed):
    worker = pytest.importorskip("tests.sweep.worker")
    problem = pytest.importorskip("tests.sweep.problem")
    monkeypatch.setattr(problem, "THRESHOLDS", (33,))
    monkeypatch.setattr(
        problem.Problem, "chance", lambda p, odds: odds > 0.05 and p.random.random() < odds
    )
    monkeypatch.setattr(trust, "MAX_GRID", 24)
    monkeypatch.setattr(trust, "MAX_LAUNCH", 2**12)
    monkeypatch.setattr(trust, "MAX_POOLING_THREADS", 2**13)
    for number in range(25 * seed, 25 * seed + 25):
        assert worker.run(number, ["pooling.pool", "normalization.inference"]).failures == []


def all_near(array, value):
    return array.amin().item() == pytest.approx(value, 0.01, 1e-3) == array.amax().item()


@large
def test_elementwise_calls_on_nearly_two_to_the_31_elements(torch):
    x = ones(torch, 2**31 - 128, dtype="float16")
    assert all_near(cg.activation(x, "tanh"), math.tanh(1))
    assert all_near(cg.activation(x[1:], "relu"), 1)
    assert all_near(cg.activation(x, "gelu"), 0.8413)
    assert all_near(cg.activation_backward(x, "swish", x=x), 0.9277)


@pytest.mark.parametrize("shape", [(2**24 - 1, 8, 4, 4), (1, 8, 4, 2**26 - 4)])
@pytest.mark.parametrize(
    "is_last", [pytest.param(n, marks=pytest.mark.xdist_group(f"large {n}")) for n in (0, 1)]
)
@pytest.mark.parametrize("family", ["softmax", "pool", "norm", "conv"])
def test_other_calls_on_nearly_two_to_the_31_elements(torch, family, shape, is_last):
    """x is 1 but for its last few elements, which an offset that overflows would miss."""
    x = ones(torch, math.prod(shape), dtype="float16")
    x = x.view(shape[0], *shape[2:], 8).movedim(-1, 1) if is_last else x.view(shape)
    x[-1, :, -1, -4:], eight = 2, ones(torch, 8)

    def check(result, usual, last):
        tail = result[-1, :, -1, -4 * result.shape[3] // shape[3] :]
        assert all_near(tail, last)
        tail.fill_(usual)
        assert all_near(result, usual)

    if family == "softmax":
        check(cg.softmax(x, 1), 1 / 8, 1 / 8)
        check(cg.softmax_backward(x, x, 1), -7, -60)
    elif family == "pool":
        y = cg.avg_pool(x, (1, 2))
        check(cg.avg_pool_backward(y, (1, 2), x=x), 0.5, 1)
        check(y, 1, 2)
    elif family == "norm":
        check(cg.batch_norm_infer(x, eight, eight, mean=-eight, var=eight), 3, 4)
        y, saved = cg.batch_norm_train(x, eight, eight, eps=1)
        check(cg.batch_norm_backward(y, saved).dx, 0, 1)
        check(y, 1, 2)
    else:
        w = ones(torch, 8, 8, 1, 1, dtype="float16")
        check(cg.conv(x, w, eight.half(), alpha=0.5, activation="relu"), 5, 9)
        check(cg.conv_backward_data(x, w, shape), 8, 16)


@large
def test_a_large_3d_convolution(torch):
    """Tensor cores get it wrong in some releases."""
    x = torch.randn(1, 16, 124, 1282, 722, device="cuda", dtype=torch.bfloat16)
    w = torch.randn(16, 16, 1, 3, 3, device="cuda", dtype=torch.bfloat16)
    y = cg.conv(x, w)
    for depth in (0, 60, 123):
        expected = torch.conv2d(x[:, :, depth, -40:].double(), w[:, :, 0].double())
        near(y[:, :, depth, -38:], expected, "bfloat16")
