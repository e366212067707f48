"""Attention's masks, dropout, caches and plans, and the GPT-2 example."""

import logging
import math
import os
import pickle
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import cudnn_gen as cg
from cudnn_gen._core import disk
from cudnn_gen._ops.attention import unfused

pytestmark = pytest.mark.gpu
torch = pytest.importorskip("torch")
references = pytest.importorskip("tests.sweep.references")
ROOT = Path(__file__).parents[2]


def randn(*shape, dtype=torch.bfloat16, count=1):
    torch.manual_seed(sum(shape))
    return torch.randn(count, *shape, device="cuda").to(dtype).unbind()


def near(found, expected, tolerance=0.03):
    assert (found - expected).abs().max() <= tolerance * expected.abs().max()


def check_training(q, k, v, dy, bias=None, tolerance=0.03, **settings):
    reference = partial(references.attention, **settings)
    arrays = [each.double() for each in (q, k, v, bias) if each is not None]
    y, gradients = references.with_gradients(reference, *arrays)
    found, saved = cg.attention_train(q, k, v, bias=bias, **settings)
    results = [found, *cg.attention_backward(dy, saved)]
    for pair in zip(results, [y, *gradients(dy.double())], strict=False):
        near(*pair, tolerance)


def compiled():
    return len(list(disk.folder().glob("plan-*")))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_packed_projection_runs_on_flash_engines_with_no_copy(dtype, caplog):
    (packed,) = randn(2, 200, 3, 4, 64, dtype=dtype)
    q, k, v = packed.permute(2, 0, 3, 1, 4)
    cg.clear_caches()
    with caplog.at_level(logging.DEBUG, "cudnn_gen"):
        check_training(q, k, v, q, causal=True)
    assert caplog.text.count("'flash: ") == 2 and "is copied" not in caplog.text
    assert cg.attention(q, k, v).transpose(1, 2).is_contiguous()


@pytest.mark.parametrize("decodes", [False, True])
def test_a_growing_sequence_compiles_only_a_few_times(decodes):
    q, k, v = randn(1, 4, 400, 64, count=3)
    cg.clear_caches()
    for n in range(100, 400):
        arrays = q[:, :, (n - 1) * decodes : n], k[:, :, :n].clone(), v[:, :, :n].clone()
        y = cg.attention(*arrays, causal="bottom_right")
        near(y, references.attention(*(a.double() for a in arrays), causal="bottom_right"))
    assert 0 < compiled() <= 8


def test_training_on_batches_of_any_size_compiles_only_a_few_times():
    q, k, v, dy = randn(8, 2, 250, 32, count=4)
    cg.clear_caches()
    for step in range(30):
        check_training(
            *(e[: 7 + step % 2, :, : 200 + step].clone() for e in (q, k, v, dy)), causal=True
        )
    assert 0 < compiled() <= 6


@pytest.mark.parametrize("queries", [1, 3])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_a_cache_may_hold_nan_past_lengths_that_change_under_a_graph(dtype, queries):
    (q,), values = (
        randn(2, 8, queries, 64, dtype=dtype),
        randn(2, 2, 2000, 64, dtype=dtype, count=2),
    )
    k, v = (torch.full_like(each, math.nan) for each in values)
    lengths, mask = torch.ones(2, dtype=torch.int32, device="cuda"), {"causal": "bottom_right"}
    step = cg.capture(lambda: cg.attention(q, k, v, kv_lengths=lengths, **mask))
    for counts in ([3, 0], [64, 5], [129, 700], [2000, 1999]):
        lengths.copy_(torch.tensor(counts))
        for cache, source in zip((k, v), values, strict=True):
            for sample, count in enumerate(counts):
                cache[sample, :, :count] = source[sample, :, :count]
        wide = (each.double() for each in (q, *values))
        near(step(), references.attention(*wide, kv_lengths=counts, **mask), 0.004)


@pytest.mark.parametrize(("kv_heads", "size"), [(8, 64), (2, 128)])
def test_a_cache_may_hold_nan_after_growing_keys_were_padded_to_its_size(kv_heads, size):
    (q,), (k, v) = randn(2, 8, 1, size), randn(2, kv_heads, 256, size, count=2)
    cg.clear_caches()
    for count in range(200, 204):
        cg.attention(q, k[:, :, :count].contiguous(), v[:, :, :count].contiguous())
    expected = references.attention(q.double(), k.double(), v.double(), kv_lengths=[37, 150])
    k[:, :, 150:] = v[:, :, 150:] = math.nan
    near(cg.attention(q, k, v, kv_lengths=torch.tensor([37, 150], device="cuda")), expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_a_length_that_is_out_of_range_on_the_gpu_spoils_its_own_sample(dtype):
    q, k, v = randn(3, 2, 10, 8, dtype=dtype, count=3)
    y, saved = cg.attention_train(q, k, v, kv_lengths=torch.tensor([11, 4, -1], device="cuda"))
    for each in (y, *cg.attention_backward(q, saved)[:3]):
        assert each[0].isnan().all() and each[1].isfinite().all() and each[2].isnan().all()


@pytest.mark.parametrize("low", [-1e4, -1e9, torch.finfo(torch.bfloat16).min, -math.inf])
def test_left_padding_by_an_additive_mask_spoils_no_gradient(low):
    """As the transformers library makes it: the first queries see only hidden keys."""
    q, k, v, dy = randn(2, 2, 300, 64, count=4)
    is_seen = torch.ones(300, 300, device="cuda").tril().bool()
    is_seen[:, :140], dy[:, :, :140] = False, 0
    y, gradients = references.with_gradients(
        partial(references.attention, bias=is_seen), *(each.double() for each in (q, k, v))
    )
    found, saved = cg.attention_train(q, k, v, bias=torch.where(is_seen, 0, low).to(q.dtype))
    assert found.isfinite().all()
    near(found[:, :, 140:], y[:, :, 140:])
    for pair in zip(cg.attention_backward(dy, saved), gradients(dy.double()), strict=False):
        near(*pair)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_dropout_has_its_rate_and_follows_its_seed(dtype):
    q = torch.zeros(4, 4, 256, 128, device="cuda", dtype=dtype)
    k, v = q[:, :, :128], torch.eye(128, device="cuda", dtype=dtype).expand(4, 4, -1, -1)

    def kept(seed):
        return cg.attention_train(q, k, v, dropout=0.25, seed=seed).y * (128 * 0.75)

    first = kept(1)
    assert first.round().unique().tolist() == [0, 1] and abs(first.mean().item() - 0.75) < 0.005
    assert torch.equal(first, kept(1)) and torch.equal(first, kept(torch.ones(1).long().cuda()))
    replay = cg.capture(lambda: kept(None))
    others = [
        kept(0),
        kept(2),
        kept(None),
        kept(None),
        replay().clone(),
        replay(),
        first.roll(1, 0),
    ]
    for a, b in zip([first, *others], others, strict=False):  # independent masks agree on 5/8
        assert abs((a.round() == b.round()).float().mean().item() - 0.625) < 0.01


@pytest.mark.parametrize("route", ["flash", "flash, padded"])
@pytest.mark.parametrize(
    ("shape", "keys", "size"), [((3, 1), 384, 64), ((1, 4), 200, 128), ((3, 4), 77, 32)]
)
def test_a_bias_that_all_queries_share(route, shape, keys, size):
    """Only the forward engines are given it as it is."""
    (q,), (k, v) = randn(3, 4, 300, size), randn(3, 4, keys, size, count=2)
    bias = randn(*shape, 1, keys)[0] * 3
    expected = references.attention(*(each.double() for each in (q, k, v, bias)))
    near(
        cg.plan(cg.attention, q, k, v, bias=bias, engine=cg.Engine(route))(q, k, v, bias), expected
    )


@pytest.mark.parametrize("shape", [(70000, 1), (20000, 8), (1, 70000)])
def test_dropout_trains_on_more_samples_than_a_grid_has_blocks(shape):
    q, k, v, dy = randn(*shape, 8, 8, dtype=torch.float16, count=4)
    y, saved = cg.attention_train(q, k, v, dropout=0.25)
    dv = cg.attention_backward(dy, saved).dv
    near((dv.double() * v).sum((2, 3)), (dy.double() * y).sum((2, 3)), 0.01)  # y is linear in v


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_a_mask_that_is_expanded_to_more_scores_than_cudnn_can_index(dtype):
    q, k, v, dy = randn(4, 32, 4096, 8, dtype=dtype, count=4)
    (mask,) = randn(4096, 4096, dtype=dtype)
    y, saved = cg.attention_train(q, k, v, bias=mask.expand(4, 32, -1, -1))
    found = [y, *cg.attention_backward(dy, saved, bias_gradient=False)[:3]]
    reference = partial(references.attention, bias=mask.double())
    y, gradients = references.with_gradients(reference, *(a[3:, 31:].double() for a in (q, k, v)))
    for ours, exact in zip(found, [y, *gradients(dy[3:, 31:].double())], strict=True):
        near(ours[3:, 31:], exact)


@pytest.mark.parametrize(("queries", "keys", "size"), [(1, 1, 256), (1, 7, 256), (63, 63, 192)])
def test_float32_with_tf32_on_few_keys(queries, keys, size):
    (q,) = randn(3, 6, queries, size, dtype=torch.float32)
    k, v = randn(3, 3, keys, size, dtype=torch.float32, count=2)
    with cg.options(tf32=True):
        near(cg.attention(q, k, v), references.attention(q.double(), k.double(), v.double()), 0.004)


def test_the_gradient_under_a_bias_on_a_single_key():
    (q, dy), (k, v) = randn(2, 2, 2, 128, count=2), randn(2, 1, 1, 128, count=2)
    bias = torch.tensor([0.5, -1.0], device="cuda").view(2, 1, 1, 1).to(q.dtype)
    dv = cg.attention_backward(dy, cg.attention_train(q, k, v, bias=bias).saved).dv
    near(dv, dy.double().sum((1, 2), keepdim=True))


def test_the_deterministic_gradient_repeats():
    (q, dy), (k, v) = randn(2, 8, 1024, 64, count=2), randn(2, 2, 1024, 64, count=2)
    with cg.options(deterministic=True):
        saved = cg.attention_train(q, k, v).saved
        first, *others = (cg.attention_backward(dy, saved)[:3] for _ in range(5))
    assert all(all(map(torch.equal, first, each)) for each in others)


@pytest.mark.parametrize("elements", [50, 700, 5000])
def test_the_unfused_route_in_tiles(elements, monkeypatch):
    monkeypatch.setattr(unfused, "_TILE_ELEMENTS", elements)
    cg.clear_caches()
    (q, dy), (k, v) = (
        randn(3, h, n, 6, dtype=torch.float64, count=2) for h, n in ((4, 21), (2, 55))
    )
    (bias,) = randn(3, 1, 1, 55, dtype=torch.float64)
    check_training(
        q, k, v, dy, bias, 1e-12, causal="bottom_right", window=9, kv_lengths=[55, 7, 30]
    )


@pytest.mark.parametrize("shape", [(0, 2, 3, 4), (2, 2, 0, 4), (2, 2, 3, 0)])
def test_nothing_to_attend_to(shape):
    batch, heads, queries, keys = shape
    q, k = (torch.ones(batch, heads, n, 8, device="cuda").half() for n in (queries, keys))
    y, saved = cg.attention_train(q, k, k, dropout=0.1)
    found = [cg.attention(q, k, k), y, *cg.attention_backward(q, saved)[:3]]
    assert [each.shape for each in found] == [q.shape] * 3 + [k.shape] * 2
    assert not any(each.any() for each in found)


def test_saved_survives_a_pickle_and_a_plan():
    q, k, v, dy = randn(1, 2, 70, 16, count=4)
    y, saved = cg.plan(cg.attention_train, q, k, v, dropout=0.5, seed=3, scale=0.3)(q, k, v)
    assert torch.equal(y, cg.attention_train(q, k, v, dropout=0.5, seed=3, scale=0.3).y)
    again = cg.plan(cg.attention_backward, dy, saved)(dy, pickle.loads(pickle.dumps(saved)))
    assert torch.equal(again.dv, cg.attention_backward(dy, saved).dv)


def test_a_second_process_reads_the_plan_and_survives_a_damaged_one():
    program = """
import logging, numpy as np, cudnn_gen as cg
logging.basicConfig()
logging.getLogger("cudnn_gen").setLevel(logging.DEBUG)
q = np.random.default_rng(0).standard_normal((1, 2, 100, 64)).astype("float16")
print(cg.attention(q, q, q, causal=True).astype(float).sum())
"""

    def run():
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        command = [sys.executable, "-c", program]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return "compiled plan is read" in done.stderr, float(done.stdout)

    was_read, total = run()
    assert not was_read and run() == (True, total)
    (path,) = disk.folder().glob("plan-*")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert run() == (False, total)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float16", 0.01)])
def test_the_gpt2_example_gives_the_logits_of_transformers(cp, dtype, tolerance):
    transformers = pytest.importorskip("transformers")
    example = runpy.run_path(str(ROOT / "examples/gpt2.py"))
    torch.manual_seed(0)
    theirs = transformers.GPT2LMHeadModel(transformers.GPT2Config()).cuda().eval()
    for parameter in theirs.parameters():  # else the biases are zeros, and the scales ones
        parameter.data += 0.02 * torch.randn_like(parameter)
    weights = {name: each.cpu().numpy() for name, each in theirs.state_dict().items()}
    model = example["GPT2"](theirs.config.to_dict(), weights, dtype)
    model.caches[:] = np.nan

    prompt = list(range(1000, 1011))
    tokens, rate = example["generate"](model, prompt, 140)
    with torch.no_grad():
        expected = theirs.double()(torch.tensor([prompt + tokens], device="cuda")).logits[0]
    chosen = expected[10:-1].gather(1, torch.tensor(tokens, device="cuda")[:, None])[:, 0]
    near(chosen, expected[10:-1].amax(1), 2 * tolerance)  # each is the likeliest, or ties with it
    assert rate > 0 and int(model.length[0]) == 150

    model.length[:] = 0
    parts = [prompt, *([each] for each in tokens[:130]), tokens[130:]]
    found = cp.concatenate([model(cp.asarray(each)) for each in parts])
    near(torch.as_tensor(found, device="cuda"), expected, tolerance)
