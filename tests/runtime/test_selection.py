"""Which engine runs, and what happens when it cannot."""

import pytest

from tests.runtime.recording import Engine
from tests.runtime.support import REPEATS, engines, fail, functions

MB = 2**20


@pytest.mark.parametrize("status", ["NOT_SUPPORTED", "BAD_PARAM", "INTERNAL_ERROR"])
def test_an_engine_with_no_plan_is_passed_over_for_good(gpu, cg, x, w, status):
    gpu.engines[0].refuses = status
    cg.conv(x, w)
    gpu.engines[0].refuses = None
    for _ in REPEATS:
        cg.conv(x, w)
    assert set(engines(gpu.launches)) == {2}
    assert (len(gpu.plans), len(gpu.handles), gpu.waits) == (1, 1, 0)


@pytest.mark.parametrize("status", ["NOT_SUPPORTED", "INTERNAL_ERROR", "EXECUTION_FAILED"])
def test_after_a_failed_launch_the_next_engine_runs_and_is_remembered(gpu, cg, x, w, status):
    gpu.engines[0].fails = status
    y = cg.conv(x, w)
    assert engines(gpu.launches) == [1, 2] and gpu.take()[-1].writes(y)
    for _ in REPEATS:
        cg.conv(x, w)
    assert set(engines(gpu.launches)) == {2}


def test_a_failed_launch_is_waited_for_and_its_handle_replaced(gpu, cg, cp, x, w):
    gpu.stalled, gpu.engines[0].fails, gpu.engines[0].workspace = True, "EXECUTION_FAILED", MB
    with cp.cuda.Stream() as stream:
        for _ in REPEATS:
            cg.softmax(x)
        gpu.take()
        cg.conv(x, w)
        cg.softmax(x)
    failed, *later = gpu.launches
    assert gpu.finished.covers(failed.clock)
    assert [each.stream.address for each in later] == [stream.ptr] * 2
    assert all(each.handle is not failed.handle for each in later)


def test_a_failure_of_an_engine_that_has_worked_is_raised_and_costs_only_that_call(gpu, cg, x, w):
    for _ in REPEATS:
        cg.conv(x, w)
    fail(gpu, "BackendExecute", "EXECUTION_FAILED")
    with pytest.raises(cg.CudnnError, match="CUDNN_STATUS_EXECUTION_FAILED"):
        cg.conv(x, w)
    failed = gpu.take()[-1]
    for _ in REPEATS:
        cg.conv(x, w)
        (launch,) = gpu.take()
        assert launch.handle is not failed.handle
        assert (launch.engine.number, launch.stream.address) == (1, 0)


def test_engines_of_last_resort_come_after_the_others(gpu, cg, x, w):
    for each in gpu.engines:
        each.fails = "NOT_SUPPORTED"
    cg.conv(x, w)
    assert engines(gpu.launches) == [1, 2, 3, 0]


def test_16_bit_data_runs_in_float32_if_nothing_else_works(gpu, cg, cp):
    gpu.heuristics = lambda graph, mode: gpu.engines * (graph[0]["x"]["data_type"] == "FLOAT")
    x, w = cp.empty((2, 8, 6, 6), "float16"), cp.empty((4, 8, 3, 3), "float16")
    y = cg.conv(x, w)
    *copies, convolution, back = gpu.launches
    assert any(each.reads(x) for each in copies) and any(each.reads(w) for each in copies)
    assert back.arguments["x"].address == convolution.arguments["y"].address
    assert back.writes(y) and y.dtype == "float16"


def test_a_convolution_is_fused_if_it_can_be_and_else_runs_as_separate_kernels(gpu, cg, cp, x, w):
    bias = cp.empty((4,), "float32")
    cg.conv(x, w, bias, activation="relu")
    (fused,) = gpu.take()
    assert [each["pointwise"]["mode"] for each in fused.graph[1:]] == ["ADD", "RELU_FWD"]
    assert fused.reads(bias) and fused.graph[0]["y"]["is_virtual"]

    cg.clear_caches()
    gpu.heuristics = lambda graph, mode: gpu.engines * (len(graph) == 1)
    y = cg.conv(x, w, bias, activation="relu")
    assert functions(gpu.launches) == ["BackendExecute", "AddTensor", "ActivationForward"]
    assert all(each.writes(y) for each in gpu.launches)


def test_a_classic_call_that_refuses_gaps_gets_a_dense_copy(gpu, cg, cp):
    x = cp.empty((4, 16), "float32")[:, :8]
    fail(gpu, "SoftmaxForward")
    y = cg.softmax(x)
    refused, copy, second = gpu.launches
    assert refused.reads(x) and copy.reads(x) and not second.reads(x) and second.writes(y)


def test_an_engine_that_ran_for_lack_of_memory_is_not_remembered(gpu, cg, x, w):
    gpu.engines[0].workspace, gpu.engines[1].workspace = 2 * MB, MB // 2
    gpu.memory.limit = MB
    for _ in REPEATS:
        cg.conv(x, w)
    assert set(engines(gpu.take())) == {2}
    gpu.memory.limit = None
    cg.conv(x, w)
    assert engines(gpu.launches) == [1]


def test_calls_that_lack_memory_plan_their_engines_only_once(gpu, cg, x, w):
    gpu.engines[0].workspace = gpu.engines[1].workspace = 2 * MB
    gpu.memory.limit = MB
    for _ in REPEATS:
        cg.conv(x, w)
    assert set(engines(gpu.take())) == {3} and len(gpu.plans) == 3


def test_a_remembered_engine_gives_way_only_while_memory_is_short(gpu, cg, x, w):
    gpu.engines[0].workspace = 2 * MB
    for _ in REPEATS:
        cg.conv(x, w)
    gpu.take()
    for gpu.memory.limit in (MB, MB, None):
        cg.conv(x, w)
    assert engines(gpu.launches) == [2, 2, 1]


def test_lack_of_memory_for_every_engine_is_an_error_that_passes(gpu, cg, x, w):
    for each in (*gpu.engines, *gpu.fallbacks):
        each.workspace = 2 * MB
    gpu.memory.limit = MB
    with pytest.raises(cg.OutOfMemoryError, match="no engine for conv fits in memory"):
        cg.conv(x, w)
    assert not gpu.launches
    gpu.memory.limit = None
    cg.conv(x, w)
    assert engines(gpu.launches) == [1]


@pytest.mark.parametrize("limit, engine", [(None, 1), (1000, 1), (999, 2), (0, 3)])
def test_the_workspace_limit_counts_no_copies(gpu, cg, x, w, limit, engine):
    gpu.engines[0].workspace, gpu.engines[1].workspace = 1000, 1
    with cg.options(workspace_limit=limit):
        cg.conv(x, w, flip=True)
    assert len(gpu.launches) > 1 and engines(gpu.launches) == [engine]


@pytest.mark.parametrize(
    "notes, dtype, options, is_used",
    [
        (["TENSOR_CORE"], "float32", {}, False),
        (["TENSOR_CORE"], "float32", {"tf32": True}, True),
        (["TENSOR_CORE"], "float16", {}, True),
        (["NONDETERMINISTIC"], "float32", {}, True),
        (["NONDETERMINISTIC"], "float32", {"deterministic": True}, False),
        (["DOWN_CONVERT_INPUTS"], "float32", {"tf32": True}, False),
        (["NONDETERMINISTIC", "REDUCED_PRECISION_REDUCTION"], "float16", {}, False),
        (["WINOGRAD_TILE_13x13"], "float32", {}, False),
    ],
)
def test_an_engines_notes_decide_whether_it_is_used(gpu, cg, cp, notes, dtype, options, is_used):
    gpu.engines[0].notes = notes
    with cg.options(**options):
        cg.conv(cp.empty((2, 8, 6, 6), dtype), cp.empty((4, 8, 3, 3), dtype))
    assert engines(gpu.launches) == [1 if is_used else 2]


@pytest.mark.parametrize("version, engine", [(90700, 1), (90800, 2), (91500, 2), (91600, 1)])
def test_some_releases_run_a_huge_3d_convolution_without_tensor_cores(gpu, cg, cp, version, engine):
    gpu.version, gpu.engines[0].notes = version, ["TENSOR_CORE"]
    cg.conv(cp.empty((8, 8, 256, 256, 256), "float16"), cp.empty((8, 8, 1, 1, 1), "float16"))
    assert engines(gpu.launches) == [engine]


@pytest.mark.parametrize(
    ("groups", "channels", "engine"), [(3, 4, 2), (33, 4, 2), (1, 4, 1), (6, 4, 1), (3, 8, 1)]
)
def test_an_odd_number_of_small_groups_goes_without_tensor_cores(
    gpu, cg, cp, groups, channels, engine
):
    gpu.engines[0].notes = ["TENSOR_CORE"]
    x = cp.empty((2, groups * channels, 5, 5), "float16")
    w = cg.conv_backward_filter(x, x, (x.shape[1], channels, 1, 1), groups=groups)
    cg.conv(x, w, groups=groups)
    cg.conv_backward_data(x, w, x.shape, groups=groups)
    assert engines(gpu.launches) == [engine] * 3


@pytest.mark.parametrize(
    ("batch", "size", "groups", "engine"),
    [(1, 3, 5, 2), (1, 1, 5, 2), (2, 3, 5, 1), (1, 5, 5, 1), (1, 3, 1, 1)],
)
def test_one_pixel_of_groups_goes_without_tensor_cores(gpu, cg, cp, batch, size, groups, engine):
    gpu.engines[0].notes = ["TENSOR_CORE"]
    x, w = cp.empty((batch, 2 * groups, size), "float16"), cp.empty((20, 2, 3), "float16")
    cg.conv(x, w, groups=groups, padding=2 if size == 1 else 0)
    assert engines(gpu.launches) == [engine]


@pytest.mark.parametrize(
    ("batch", "note", "knobs", "is_used"),
    [
        (4, "TENSOR_CORE", {}, True),
        (5, "TENSOR_CORE", {}, False),
        (5, "TENSOR_CORE", {"SPLIT_K": 1}, False),
        (8, "TENSOR_CORE", {"SPLIT_K": 2}, True),
        (9, "TENSOR_CORE", {"SPLIT_K": 2}, False),
        (5, "TENSOR_CORE", {"SPLIT_K_SLC": 9}, True),
        (5, "TENSOR_CORE", {"WORKSPACE": 0}, False),
        (5, "TENSOR_CORE", {"WORKSPACE": 1}, True),
        (5, "TENSOR_CORE", {"WORKSPACE": 0, "TILE_SIZE": 5}, True),
        (5, "TENSOR_CORE", {"WORKSPACE": 1, "TILE_SIZE": 5}, False),
        (5, "FFT", {}, True),
        (1, "REDUCED_PRECISION_REDUCTION", {"SPLIT_K": 4}, True),
        (1, "REDUCED_PRECISION_REDUCTION", {"SPLIT_K": 5}, False),
    ],
)
def test_how_an_engine_splits_a_sum_decides_whether_it_is_used(
    gpu, cg, cp, batch, note, knobs, is_used
):
    gpu.engines[0].notes, gpu.engines[0].knobs = [note], tuple(knobs.items())
    x = cp.empty((batch, 8, 256, 256), "float16")
    cg.conv_backward_filter(x, x, (8, 8, 1, 1))
    assert engines(gpu.launches) == [1 if is_used else 2]


@pytest.mark.parametrize(("dtype", "engine"), [("bfloat16", 2), ("float32", 47)])
def test_an_engine_that_sums_in_bfloat16_without_a_note_is_left_out(gpu, cg, cp, dtype, engine):
    gpu.engines[0] = Engine(47, (("SPLIT_K", 90),))
    x = cp.empty((2, 8, 6, 6), dtype)
    cg.conv_backward_filter(x, x, (8, 8, 1, 1))
    assert engines(gpu.launches) == [engine]


@pytest.mark.parametrize(
    ("faulty", "settings", "is_used"),
    [
        (73, {"padding": 16, "stride": (2, 4), "dilation": 3}, True),
        (73, {"padding": (0, 17)}, False),
        (73, {"stride": 3}, False),
        (76, {"padding": (17, 0)}, False),
        (74, {"padding": 17, "stride": 3}, True),
    ],
)
def test_a_gradient_with_wide_padding_or_long_strides_avoids_two_engines(
    gpu, cg, cp, faulty, settings, is_used
):
    gpu.engines[0] = Engine(faulty, notes=("TENSOR_CORE",))
    x, w = cp.empty((2, 8, 9, 9), "float16"), cp.empty((4, 8, 3, 3), "float16")
    cg.conv_backward_data(cg.conv(x, w, **settings), w, x.shape, **settings)
    assert engines(gpu.launches) == [faulty, faulty if is_used else 2]


@pytest.mark.parametrize(
    ("kind", "notes", "compiles", "is_fused"),
    [
        ("relu", (), False, True),
        ("tanh", (), False, False),
        ("tanh", (), True, False),
        ("sigmoid", ("TENSOR_CORE",), False, False),
        ("tanh", ("TENSOR_CORE",), True, True),
    ],
)
def test_only_relu_is_fused_on_every_engine(gpu, cg, cp, kind, notes, compiles, is_fused):
    gpu.engines[:] = [Engine(1, notes=notes, compiles=compiles)]
    x, w = cp.empty((2, 5, 5, 8), "float16"), cp.empty((8, 3, 3, 8), "float16")
    cg.conv(x, w, activation=kind, channel_axis=-1)
    assert len(gpu.launches) == (1 if is_fused else 2)


@pytest.mark.parametrize(("stride", "engine"), [(8, 1), ((1, 9), 2)])
def test_a_stride_above_8_avoids_the_engines_that_compile(gpu, cg, cp, stride, engine):
    gpu.engines[0] = Engine(1, notes=("TENSOR_CORE",), compiles=True)
    x, w = cp.empty((2, 20, 20, 8), "float16"), cp.empty((8, 3, 3, 8), "float16")
    cg.conv(x, w, stride=stride, activation="relu", channel_axis=-1)
    assert engines(gpu.launches) == [engine]


@pytest.mark.parametrize(
    ("stride", "dilation", "asked"),
    [
        ((8, 6), (4, 1), ((2, 6), (1, 1))),
        ((4, 3), (6, 3), ((2, 1), (3, 1))),
        ((4, 2), (2, 2), ((4, 2), (2, 2))),
        ((8, 8), (3, 1), ((8, 8), (3, 1))),
    ],
)
def test_cudnn_never_sees_a_gradient_whose_long_stride_shares_a_factor_with_its_dilation(
    gpu, cg, cp, stride, dilation, asked
):
    x, w = cp.empty((2, 8, 30, 30), "float16"), cp.empty((4, 8, 3, 3), "float16")
    y = cg.conv(x, w, stride=stride, dilation=dilation)
    seen, heuristics = [], gpu.heuristics
    gpu.heuristics = lambda graph, mode: seen.append(graph[0]["conv"]) or heuristics(graph, mode)
    cg.conv_backward_data(y, w, x.shape, stride=stride, dilation=dilation)
    assert {(each["filter_strides"], each["dilations"]) for each in seen} == {asked}


def test_no_engine_takes_over_an_update_that_is_half_done(gpu, cg, cp, x, w):
    bias, out = cp.empty((4,), "float32"), cp.empty((2, 4, 4, 4), "float32")
    fail(gpu, "AddTensor")
    with pytest.raises(cg.CudnnError, match="in place"):
        cg.conv(x, w, bias, beta=1.0, out=out)
    assert functions(gpu.launches) == ["BackendExecute", "AddTensor"]


def test_an_engine_takes_over_an_update_that_has_not_begun(gpu, cg, cp, x, w):
    gpu.engines[0].fails = "NOT_SUPPORTED"
    cg.conv(x, w, beta=1.0, out=cp.empty((2, 4, 4, 4), "float32"))
    assert engines(gpu.launches) == [1, 2]


def test_an_engine_takes_over_an_out_whose_old_values_do_not_matter(gpu, cg, cp, x, w):
    gpu.heuristics = lambda graph, mode: gpu.engines * (len(graph) == 1)
    fail(gpu, "AddTensor")
    cg.conv(x, w, cp.empty((4,), "float32"), out=cp.empty((2, 4, 4, 4), "float32"))
    assert engines(gpu.launches) == [1, 2]


def test_running_statistics_are_never_updated_twice(gpu, cg, cp, x):
    scale, bias, mean, var = (cp.empty((8,), "float32") for _ in range(4))
    fail(gpu, "ActivationForward")
    with pytest.raises(cg.CudnnError, match="in place"):
        cg.batch_norm_train(x, scale, bias, running_mean=mean, running_var=var, activation="relu")
    assert sum(each.writes(mean) for each in gpu.launches) == 1


def test_the_error_for_no_engine_names_the_problem_the_limits_and_the_reason(gpu, cg, x, w):
    gpu.engines, gpu.fallbacks = [Engine(1, refuses="NOT_SUPPORTED_SHAPE")], []
    for _ in range(2):
        limits = cg.options(deterministic=True, workspace_limit=64)
        with limits, pytest.raises(cg.NotSupportedError) as caught:
            cg.conv(x, w)
        for words in ("conv", "float32[2, 8, 6, 6]", "deterministic=True", "workspace_limit=64"):
            assert words in str(caught.value)
        assert "NOT_SUPPORTED_SHAPE" in str(caught.value)


@pytest.mark.parametrize("status", ["EXECUTION_FAILED", "INTERNAL_ERROR"])
def test_a_gpu_in_a_bad_state_does_not_mark_a_problem_as_unsupported(gpu, cg, x, w, status):
    gpu.failure = lambda launch: status
    with pytest.raises(cg.CudnnError, match=status):
        cg.conv(x, w)
    gpu.failure = lambda launch: None
    y = cg.conv(x, w)
    assert gpu.launches[-1].writes(y) and gpu.launches[-1].engine.number == 1


@pytest.mark.parametrize("earlier_calls", [0, len(REPEATS)])
def test_an_invalidated_capture_is_named_and_blames_no_engine(gpu, cg, cp, x, w, earlier_calls):
    cg.softmax(x)
    with cp.cuda.Stream() as stream:
        for _ in range(earlier_calls):
            cg.conv(x, w)
        stream.begin_capture()
        gpu.stream(stream.ptr).capture.is_invalidated = True
        with pytest.raises(cg.CudnnError, match=r"capture has been invalidated.*thread_local"):
            cg.conv(x, w)
        stream.end_capture()
    y = cg.conv(x, w)
    assert gpu.launches[-1].writes(y) and gpu.launches[-1].engine.number == 1


def test_a_stream_of_another_context_is_named_and_blames_no_engine(gpu, cg, cp, x, w):
    stream = cp.cuda.Stream()
    gpu.stream(stream.ptr).is_foreign = True
    with pytest.raises(cg.CudnnError, match="another GPU or CUDA context") as caught:
        cg.conv(x, w, stream=stream)
    assert caught.value.status.name == "BAD_PARAM_STREAM_MISMATCH"
    y = cg.conv(x, w)
    assert gpu.launches[-1].writes(y) and gpu.launches[-1].engine.number == 1


def test_what_is_refused_during_a_capture_is_tried_again_after_it(gpu, cg, cp, x, w):
    cg.softmax(x)
    engine = Engine(1, refuses="NOT_SUPPORTED")
    gpu.engines, gpu.fallbacks = [engine], []
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        with pytest.raises(cg.NotSupportedError):
            cg.conv(x, w)
        stream.end_capture()
    engine.refuses = None
    y = cg.conv(x, w)
    assert gpu.launches[-1].writes(y)


@pytest.mark.parametrize(
    "machine, words",
    [
        ({"gpus": None}, "no NVIDIA driver"),
        ({"gpus": ()}, "finds no GPU"),
        ({"driver_error": "SOME_ERROR"}, "CUDA cannot start .SOME_ERROR"),
        ({"capability": (6, 1), "version": 91100}, "needs compute capability 7.5"),
    ],
)
def test_a_machine_that_cannot_run_says_why(gpu, cg, x, machine, words):
    vars(gpu).update(machine)
    with pytest.raises(cg.CudnnError, match=words):
        cg.softmax(x)
    assert not gpu.handles


def test_a_prepared_engine_that_fails_is_not_launched_again(gpu, cg, x, w):
    gpu.engines[0].fails = "NOT_SUPPORTED"
    cg.plan(cg.conv, x, w)(x, w)
    assert engines(gpu.launches) == [1, 2]
