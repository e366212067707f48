"""Which route attention takes, on which release and GPU, and what it says when none is left."""

from functools import partial
from types import SimpleNamespace

import pytest

from tests.runtime.recording import Engine
from tests.runtime.support import functions, scratch_bytes


def arrays(cp, size=64, dtype="float16", queries=70, keys=70, kv_heads=4):
    shapes = (4, queries), (kv_heads, keys), (kv_heads, keys)
    return [cp.empty((2, *each, size), dtype) for each in shapes]


def is_flash(launches):
    return any(len(each.graph or ()) > 1 for each in launches)


@pytest.mark.parametrize(
    ("release", "capability", "shape", "settings", "forward", "backward"),
    [
        (9_19_00, (9, 0), {}, {"causal": True, "window": 9}, True, True),
        (9_10_00, (9, 0), {}, {}, False, False),
        (9_10_01, (9, 0), {}, {}, False, False),
        (9_10_02, (9, 0), {}, {}, True, True),
        (9_08_00, (9, 0), {}, {"causal": True}, True, True),
        (9_08_00, (9, 0), {}, {"window": 9}, False, False),
        (9_19_00, (7, 5), {}, {}, False, False),
        (9_19_00, (8, 0), {"size": 256}, {}, True, False),
        (9_19_00, (8, 0), {"size": 256}, {"dropout": 0.1}, False, False),
        (9_19_00, (9, 0), {"size": 256}, {"dropout": 0.1}, True, True),
        (9_19_00, (9, 0), {"size": 36}, {}, True, True),
        (9_19_00, (8, 0), {"keys": 90}, {"causal": "bottom_right", "dropout": 0.1}, False, False),
        (9_19_00, (9, 0), {}, {"scale": -1}, False, False),
        (9_19_00, (8, 0), {"queries": 1}, {"causal": True}, True, True),
        (9_19_00, (8, 0), {"queries": 1, "kv_heads": 2}, {"causal": True}, False, False),
        (9_19_00, (8, 0), {"queries": 1, "kv_heads": 2}, {"causal": "bottom_right"}, True, True),
        (9_19_00, (9, 0), {"keys": 1}, {}, False, False),
        (9_19_00, (9, 0), {"dtype": "float32"}, {}, False, False),
        (9_19_00, (9, 0), {"dtype": "float64"}, {"dropout": 0.1}, False, False),
    ],
)
def test_flash_runs_only_where_it_is_right(
    gpu, cg, cp, release, capability, shape, settings, forward, backward
):
    gpu.version, gpu.capability = release, capability
    cg.set_options(tf32=True)
    y, saved = cg.attention_train(*arrays(cp, **shape), **settings)
    assert is_flash(gpu.take()) == forward
    cg.attention_backward(y, saved)
    assert is_flash(gpu.take()) == backward


@pytest.mark.parametrize(
    ("release", "keys", "is_masked"),
    [(9_15_00, 200, True), (9_15_00, 256, False), (9_15_01, 200, False)],
)
def test_older_backward_engines_get_lengths_for_a_partial_tile(
    gpu, cg, cp, release, keys, is_masked
):
    gpu.version = release
    cg.attention_backward(*cg.attention_train(*arrays(cp, keys=keys)))
    assert ("clamp_lengths" in functions(gpu.take())) == is_masked


def test_views_are_read_in_place_unless_they_are_misaligned(gpu, cg, cp):
    packed = cp.empty((2, 70, 3, 4, 72), "float16")
    q, k, v = (packed[:, :, part, :, :64].transpose(0, 2, 1, 3) for part in range(3))
    cg.attention(q, k, v)
    (launch,) = gpu.take()
    assert all(map(launch.reads, (q, k, v)))
    cg.attention(q, packed[:, :, 1, :, 4:68].transpose(0, 2, 1, 3), v)
    assert functions(gpu.take()) == ["move_steps_float", "BackendExecute"]


@pytest.mark.parametrize(
    ("queries", "engine", "is_copied"), [(1, 1, False), (1, 2, True), (2, 1, True)]
)
def test_a_cache_is_read_in_place_only_by_the_engine_that_stops_at_its_length(
    gpu, cg, cp, queries, engine, is_copied
):
    gpu.engines, gpu.fallbacks = [Engine(engine)], []
    q, k, v = arrays(cp, queries=queries)
    cg.attention(q, k, v, kv_lengths=cp.asarray([3, 4], "int32"))
    assert any(each.reads(v) for each in gpu.take()) != is_copied


@pytest.mark.parametrize("names", [("q_lengths", "kv_lengths"), ("kv_lengths", "q_lengths")])
def test_calls_with_one_graph_each_get_an_engine_that_they_trust(gpu, cg, cp, names):
    gpu.engines, gpu.fallbacks = [Engine(2), Engine(1)], []
    given, lengths = arrays(cp, queries=1), cp.asarray([1, 1], "int32")
    found = {name: cg.plan(cg.attention, *given, **{name: lengths}).engine.number for name in names}
    assert found == {"q_lengths": 2, "kv_lengths": 1}


def test_the_gradient_of_dropout_never_moves_to_a_route_with_another_mask(gpu, cg, cp):
    results = [cg.attention_train(*arrays(cp), dropout=rate) for rate in (0, 0.1)]
    gpu.take()
    gpu.heuristics = lambda graph, mode: [] if len(graph) > 1 else gpu.fallbacks
    cg.attention_backward(*results[0])
    assert "softmax_float" in functions(gpu.take())
    with pytest.raises(cg.NotSupportedError, match="flash: cuDNN's heuristics offer no engine"):
        cg.attention_backward(*results[1])


def test_own_kernels_follow_the_stream_on_the_fast_path_too(gpu, cg, cp):
    x, streams = cp.empty((8, 64), "float16"), [cp.cuda.Stream(), cp.cuda.Stream()]
    out = cp.empty((8, 64), "float16")
    for stream in streams * 4:
        with stream:
            cg.layer_norm(x, out=out)
        stream.synchronize()
    assert [each.stream for each in gpu.take()] == [each.stream for each in streams] * 4


def test_a_kernel_that_fails_to_launch_names_the_drivers_error(gpu, cg, cp):
    gpu.driver_failure = lambda name: name == "cuLaunchKernel" and "UNKNOWN"
    with pytest.raises(cg.CudnnError, match="cuLaunchKernel failed with CUDA_ERROR_UNKNOWN"):
        cg.dropout(cp.empty((8,), "float32"), 0.5)


@pytest.mark.parametrize(
    ("options", "engine", "words"),
    [
        ({"workspace_limit": 10}, Engine(1, workspace=4096), "needs 4,096 bytes, over workspace"),
        ({"deterministic": True}, Engine(1, notes=("NONDETERMINISTIC",)), "is not deterministic"),
        ({}, Engine(1, notes=("TENSOR_CORE",)), "uses TF32, which is off"),
    ],
)
def test_a_refusal_names_the_limit(gpu, cg, x, w, options, engine, words):
    gpu.engines, gpu.fallbacks = [engine], []
    with cg.options(**options), pytest.raises(cg.NotSupportedError, match=words):
        cg.conv(x, w)


def test_dropout_takes_no_route_whose_gradient_would_not_fit(gpu, cg, cp):
    q, bias = cp.empty((5, 8, 4202, 8), "float16"), cp.empty((4202, 4202), "float16")
    with pytest.raises(cg.NotSupportedError, match="the backward call may need"):
        padded = cg.Engine("flash, padded")
        cg.plan(cg.attention_train, q, q, q, bias=bias, dropout=0.1, engine=padded)


def test_a_plan_takes_a_seed_that_is_on_the_gpu(gpu, cg, cp):
    q, seeds = arrays(cp)[0], [cp.asarray([n], "int64") for n in range(2)]
    cg.plan(cg.dropout, q, 0.5, seed=seeds[0])(q, seeds[1])
    cg.plan(cg.attention_train, q, q, q, dropout=0.1, seed=seeds[0])(q, q, q, seed=seeds[1])
    draws = [each.arguments["int64"] for each in gpu.take() if each.function == "draw_seed"]
    assert [fields[1] for fields in draws] == [seeds[1].data.ptr] * 2


@pytest.mark.parametrize("differentiates", [False, True])
def test_the_unfused_routes_memory_does_not_grow_with_the_scores(gpu, cg, cp, differentiates):
    def beyond_the_arrays(steps):
        q = cp.empty((1, 4, steps, 128), "float32")
        y, saved = cg.attention_train(q, q, q)
        call = (cg.attention_backward, y, saved) if differentiates else (cg.attention, q, q, q)
        return scratch_bytes(cg.plan(*call)) - 4 * steps * 128 * 4

    assert beyond_the_arrays(32768) <= 1.05 * beyond_the_arrays(8192)


@pytest.mark.parametrize(("batch", "steps", "is_padded"), [(4100, 8, False), (410, 60, True)])
def test_many_short_sequences_are_not_padded(gpu, cg, cp, batch, steps, is_padded):
    for more in range(3):
        gpu.take()
        q = cp.empty((batch + more, 16, steps, 64), "float16")
        cg.attention_backward(*cg.attention_train(q, q, q, dropout=0.1))
    assert is_flash(gpu.take()) == is_padded


def padded_training(cg, cp, **settings):
    """A call that takes the padded route, since two like it have come before."""
    for steps in (200, 201, 202):
        q = cp.empty((8, 4, steps, 64), "float16")
        (call := partial(cg.attention_train, q, q, q, dropout=0.1, **settings))()
    return call


@pytest.mark.parametrize("is_on_gpu", [False, True])
def test_a_seed_keeps_its_route_through_clear_caches(gpu, cg, cp, is_on_gpu):
    call = padded_training(cg, cp, seed=cp.asarray([3], "int64") if is_on_gpu else 3)
    gpu.take()
    cg.clear_caches()
    call()
    assert "move_steps_float" in functions(gpu.take())


def test_lack_of_memory_changes_the_mask_only_where_there_is_no_seed(gpu, cg, cp):
    seeded, unseeded = (padded_training(cg, cp, seed=seed) for seed in (3, None))
    gpu.memory.limit = gpu.memory.used + 2**20  # room for the results alone
    unseeded()
    with pytest.raises(cg.OutOfMemoryError, match="no engine for attention_train fits"):
        seeded()


def test_an_expanded_bias_counts_by_its_memory(gpu, cg, cp):
    q, mask = cp.empty((4, 32, 4096, 8), "float16"), cp.empty((4096, 4096), "float16")
    interface = mask.__cuda_array_interface__ | {
        "shape": (4, 32, 4096, 4096),
        "strides": (0, 0, 8192, 2),
    }
    y, saved = cg.attention_train(q, q, q, bias=SimpleNamespace(__cuda_array_interface__=interface))
    cg.attention_backward(y, saved, bias_gradient=False)
    assert sum(each.reads(mask) for each in gpu.take()) == 2
    with pytest.raises(ValueError, match="pass bias_gradient=False"):
        cg.attention_backward(y, saved)


def test_a_plan_for_a_seed_on_the_gpu_takes_no_int(gpu, cg, cp, x):
    with pytest.raises(TypeError, match="takes arrays on the GPU as x, seed"):
        cg.plan(cg.dropout, x, 0.5, seed=cp.asarray([1], "int64"))(x, 3)


def test_ragged_labels_get_the_cure(gpu, cg, cp):
    with pytest.raises(ValueError, match="labels has rows of unequal length; pad them"):
        cg.ctc_loss(cp.empty((5, 2, 4), "float32"), [[1, 2], [1]], [5, 5], [2, 1])
