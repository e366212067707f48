"""Which route attention takes, on which release and GPU, and what it says when none is left."""

import pytest

from tests.runtime.recording import Engine
from tests.runtime.support import functions


def arrays(cp, size=64, dtype="float16", queries=70, keys=70):
    return [cp.empty((2, 4, steps, size), dtype) for steps in (queries, keys, keys)]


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
        (9_19_00, (9, 0), {"dtype": "float32"}, {}, False, False),
        (9_19_00, (9, 0), {"dtype": "float64"}, {"dropout": 0.1}, False, False),
    ],
)
def test_flash_runs_only_where_it_is_right(
    gpu, cg, cp, release, capability, shape, settings, forward, backward
):
    gpu.version, gpu.capability = release, capability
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
