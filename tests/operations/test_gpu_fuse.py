"""What `fuse` computes at the edges, and how far it fuses."""

import math
from functools import partial
from itertools import product

import numpy as np
import pytest

import cudnn_gen as cg

pytestmark = pytest.mark.gpu
torch = pytest.importorskip("torch")
F = torch.nn.functional
_EDGES = [0, -0.0, 1, -1, 2.5, -3, 1e-20, 88, -100, 1e4, 1e30, -1e30, math.inf, -math.inf, math.nan]
_PAIRS = ("maximum", "minimum", "pow", "fmod", "atan2")
_OTHERS = ("cast", "clip", "where", "sum", "mean", "max", "min")


def randn(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device="cuda").to(dtype)


def near(found, expected, tolerance=0.02):
    assert found.shape == expected.shape
    assert (found - expected).abs().max() <= tolerance * expected.abs().max()


@pytest.mark.parametrize("name", sorted({*cg.math.__all__} - {*_OTHERS}))
def test_each_function_at_the_edges_alone_fused_and_after_a_product(name):
    edges = torch.tensor([*_EDGES, -0.5], device="cuda")
    arrays = [e.contiguous() for e in torch.meshgrid(edges, edges, indexing="ij")][
        : 1 + (name in _PAIRS)
    ]
    expected = getattr(F if name == "softplus" else torch, name)(
        *(e.double() for e in arrays)
    ).float()
    alone, zeros = getattr(cg.math, name), torch.zeros_like(arrays[0]).half()
    after_product = cg.fuse(lambda z, first, *rest: alone(first - z @ z, *rest))
    for function in (alone, cg.fuse(lambda *given: alone(*given)), partial(after_product, zeros)):
        torch.testing.assert_close(
            function(*arrays), expected, rtol=1e-5, atol=1e-6, equal_nan=True
        )


def test_a_gated_product_is_two_graphs_and_binds_its_number():
    @cg.fuse
    def gated(x, a, b, gain):
        return cg.activation(cg.matmul(x, a), "swish") * cg.matmul(x, b) * gain

    x, a, b = randn(2, 100, 64), randn(64, 128) / 8, randn(64, 128) / 8
    expected = F.silu(x.double() @ a.double()) * (x.double() @ b.double())
    for gain in (0.5, 0, 1, -3):
        near(gated(x, a, b, gain), expected * gain)
    words = gated.explain(x, a, b, 7)
    assert "as 2 graphs" in words and "general kernel" not in words


def test_a_convolution_and_a_norm_are_fused_with_their_neighbours():
    x, w, row = randn(2, 9, 9, 16), randn(16, 3, 3, 16) / 12, randn(16)
    conv = cg.fuse(lambda x, w, b: cg.conv(x, w, b, padding=1, channel_axis=-1) * x)
    wide = [each.double().movedim(-1, 1) for each in (x, w)]
    near(conv(x, w, row), (F.conv2d(*wide, row.double(), padding=1) * wide[0]).movedim(1, -1))
    x, y, row = randn(64, 1024), randn(64, 1024), randn(1024)
    norm = cg.fuse(lambda x, y, s: (total := x + y, cg.rms_norm(total, s)))
    near(norm(x, y, row)[1], F.rms_norm(x.double() + y, [1024], row.double(), 1e-5))
    near(norm(x, y, row)[0], x.double() + y)
    assert "1. add, rms_norm: engine" in norm.explain(x, y, row)
    assert "1. conv, add, mul: engine" in conv.explain(wide[0].movedim(1, -1).to(x), w, row[:16])


@pytest.mark.parametrize("form", ["pointwise", "product", "sum"])
@pytest.mark.parametrize("kept", list(product((0, 1), repeat=3)), ids=str)
@pytest.mark.parametrize(
    ("dtype", "width"), [(torch.bfloat16, 64), (torch.float32, 16), (torch.half, 7)]
)
def test_every_way_to_broadcast(kept, form, dtype, width):
    """Engines accept them all, and misread some. `other` keeps the three axes apart."""
    x, w, other = (randn(3, rows, width, dtype=dtype) for rows in (40, width, 1))
    z = randn(*(n if is_kept else 1 for n, is_kept in zip(x.shape, kept, strict=True)), dtype=dtype)

    def function(where, x, w, z, flags, other):
        y = x @ w if form == "product" else x if form == "sum" else x * other
        y = where(flags, y - z, y * z)
        return y.sum(-1) if form == "sum" else y

    arrays = x, w, z, randn(*z.shape) > 0, other
    wide = (each.double() if each.is_floating_point() else each for each in arrays)
    near(cg.fuse(function)(cg.math.where, *arrays), function(torch.where, *wide))


def _operands(form):
    """The function that starts a graph, its arrays, and an operand of each kind."""
    shape = (2, 5, 7, 64) if form == "conv" else (72, 64)
    x, w = randn(*shape, dtype=torch.half), randn(64, 64, dtype=torch.half) / 8
    sizes = {"whole": shape, "row": (64,), "column": (*shape[:-1], 1), "one": (1,)}

    def start(x, w):
        if form == "conv" and not torch.is_tensor(x):
            return cg.conv(x, w[:, None, None], channel_axis=-1)
        return x @ w.T if form in ("product", "conv") else x

    def draw(kind):
        return 0.625 if kind == "number" else randn(*sizes[kind], dtype=torch.float32)

    return start, (x, w), draw


def _wide(each):
    return torch.as_tensor(each, device="cuda").double()


_KINDS, _FORMS = ("whole", "row", "column", "number"), ("pointwise", "product", "sum", "conv")


@pytest.mark.parametrize("form", _FORMS)
@pytest.mark.parametrize("kinds", list(product((*_KINDS[:3], "one"), _KINDS)), ids="-".join)
def test_a_selection_among_operands_of_every_kind(kinds, form):
    start, arrays, draw = _operands(form)
    condition, others = draw(kinds[0]).relu(), [*map(draw, (kinds[1], *_KINDS))]

    def function(where, x, w, condition, first, *seconds):
        y = start(x, w)
        for second in seconds:
            y = y + where(condition, first, second)
        return y.sum(-1) if form == "sum" else y

    wide = map(_wide, (*arrays, condition, *others))
    expected = function(lambda c, a, b: a.where(c != 0, b), *wide)
    near(cg.fuse(function)(cg.math.where, *arrays, condition, *others), expected, 2e-3)


@pytest.mark.parametrize("form", _FORMS)
@pytest.mark.parametrize("kinds", list(product(_KINDS, repeat=2))[:-1], ids="-".join)
def test_functions_of_two_operands_of_every_kind(kinds, form):
    start, arrays, draw = _operands(form)
    pair = [abs(draw(kind)) + 0.5 for kind in kinds]

    def function(m, x, w, a, b):
        y = start(x, w) + (a - b) + a / b + (a > b) + m.maximum(a, b) - m.minimum(a, b)
        y = y + m.atan2(a, b) + m.fmod(a, b) + a**b / 64
        return y.sum(-1) if form == "sum" else y

    expected = function(torch, *map(_wide, (*arrays, *pair)))
    near(cg.fuse(function)(cg.math, *arrays, *pair), expected, 2e-3)


@pytest.mark.parametrize("function", [lambda x: x @ x - x, lambda x: x @ x.T * x + x.T])
def test_a_factor_may_be_another_operand_too(function):
    x = randn(264, 264, dtype=torch.half) / 8
    near(cg.fuse(function)(x), function(x.double()), 2e-3)


@pytest.mark.parametrize("reader", ["residual", "bias", "conv", "norm"])
def test_an_operand_is_not_read_before_the_previous_kernel_has_written_it(reader):
    """Without a fence, each of these fails in nearly every round on cuDNN 9.14 or 9.19."""
    x, w, other, taps = randn(256, 64), randn(64, 128) / 8, randn(256, 128), randn(128, 1, 1, 128)
    y, fused = torch.empty_like(other), cg.Engine("fused")
    write = cg.plan(cg.matmul, x, w, activation="swish", out=y, engine=fused)
    images = other.view(1, 16, 16, 128) / 11, taps, taps[0, 0, 0], y.view(1, 16, 16, 128)
    read = {
        "residual": lambda: partial(cg.plan(cg.matmul, x, w, residual=y, engine=fused), x, w, y),
        "bias": lambda: partial(cg.plan(cg.matmul, x, w, y[-1], engine=fused), x, w, y[-1]),
        "conv": lambda: partial(
            cg.conv, *images[:3], residual=images[3], activation="swish", channel_axis=-1
        ),
        "norm": lambda: partial(cg.fuse(lambda a, b, s: cg.rms_norm(a + b, s)), other, y, other[0]),
    }[reader]()
    write(x, w, out=y)
    torch.cuda.synchronize()
    expected, found = read(), []
    torch.cuda._sleep(10**8)  # so that the launches queue up
    for _ in range(50):
        y.fill_(7)
        write(x, w, out=y)
        found.append(read())
    assert all(torch.equal(each, expected) for each in found)


def test_a_split_does_not_overflow_float16():
    x = torch.full((4, 64), 3000.0, device="cuda").half()
    scaled = cg.fuse(lambda x: (square := x * x) / square.max(-1, keepdims=True))
    assert torch.equal(scaled(x), torch.ones_like(x))


def test_a_cast_rounds():
    x = randn(8, 64, dtype=torch.float32)
    assert torch.equal(cg.fuse(lambda x: x - x.astype("bfloat16"))(x), x - x.bfloat16())


def test_views_integers_and_other_operations():
    @cg.fuse
    def mixed(x, count, places):
        gate, up = x[..., ::-1][..., :4], x[..., 4:]
        y = cg.math.where(places[:, None] < count, gate * up, -math.inf)
        return cg.softmax(y.swapaxes(0, 2), 1).reshape(4, -1).T, x, y.max((0, 2))

    x, places = np.random.default_rng(0).random((2, 5, 8), np.float32), np.arange(5) + 2**30
    y = np.where(places[:, None] < 2**30 + 3, x[..., :3:-1] * x[..., 4:], -np.inf)
    shares = (np.exp(y) / np.exp(y).sum(1, keepdims=True)).swapaxes(0, 2).reshape(4, -1).T
    for pair in zip(mixed(x, 2**30 + 3, places), (shares, x, y.max((0, 2))), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-5)


@pytest.mark.parametrize(
    "shape", [(), (0, 3), (1,), (65537,), (3, 70001), (2**20 + 8,), (70001, 2, 3)]
)
def test_any_shape(shape):
    x, row = randn(*shape, dtype=torch.float32), randn(*shape[-1:], dtype=torch.float32)
    found = cg.fuse(lambda x, row: (x * row + 1, (x * x).sum()))(x, row)
    torch.testing.assert_close(found, (x * row + 1, (x * x).sum()), rtol=1e-4, atol=1e-5)


def test_in_place_under_a_plan_and_a_graph():
    x, y = randn(32, 64, dtype=torch.float32), randn(32, 64, dtype=torch.float32)
    expected, blend = x / 8 + y * 7 / 8, cg.fuse(lambda x, y, share: x * (1 - share) + y * share)
    assert cg.plan(blend, x, y, 0.5, out=x)(x, y, out=x) is x
    cg.capture(lambda: blend(x, y, share=0.5, out=x))()
    torch.testing.assert_close(x, expected)


def test_a_number_on_the_gpu_is_watched_and_can_be_captured():
    gain, x = torch.nn.Parameter(torch.ones((), device="cuda")), randn(64, 64, dtype=torch.float32)
    optimizer = torch.optim.AdamW([gain], lr=0.1, fused=True)  # which leaves its version as it is
    scaled = cg.fuse(lambda x: x * gain.item())
    for _ in range(3):
        gain.grad = torch.ones_like(gain)
        optimizer.step()
        torch.testing.assert_close(scaled(x), x * gain.item())
    torch.testing.assert_close(cg.capture(lambda: scaled(x))(), x * gain.item())
