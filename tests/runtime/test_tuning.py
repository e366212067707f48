"""Choosing a convolution's engine by checking and timing."""

import math

import numpy as np
import pytest

from tests.runtime.recording import Engine, restart
from tests.runtime.support import REPEATS, block_of, engines, fail, functions, set_times, was_tuned

MB = 2**20


@pytest.fixture(autouse=True)
def second_is_fastest(gpu, cg):
    set_times(gpu.engines, 3.0, 1.0, 2.0)
    gpu.engines[1].knobs = (("TILE_SIZE", 5), ("STAGES", 3))
    cg.set_options(autotune=True)


def second_process(**options):
    cg = restart()
    cg.set_options(autotune=True, **options)
    return cg


@pytest.mark.parametrize("times, winner", [((3, 1, 2), 2), ((1, 2, 3), 1), ((90, 20, 0.5), 3)])
def test_the_fastest_engine_wins_and_only_the_first_call_tunes(gpu, cg, x, w, times, winner):
    set_times(gpu.engines, *times)
    y = cg.conv(x, w)
    last = gpu.take()[-1]
    assert last.writes(y) and last.engine.number == winner
    waits = gpu.waits
    for _ in REPEATS:
        cg.conv(x, w)
    assert engines(gpu.launches) == [winner] * len(REPEATS) and gpu.waits == waits


def test_noise_does_not_overrule_the_heuristics(gpu, cg, x, w):
    set_times(gpu.engines, 1.0, 0.995, 2.0)
    cg.conv(x, w)
    assert engines(gpu.launches)[-1] == 1


@pytest.fixture
def second_is_slow_to_launch(gpu):
    """It is the fastest on the GPU, and the slowest in a loop."""
    gpu.classic_time = 0.3
    set_times(gpu.engines, 0.008, 0.004, 0.006)
    for engine, time in zip(gpu.engines, (0.012, 0.05, 0.01), strict=True):
        engine.host_time = time


@pytest.mark.usefixtures("second_is_slow_to_launch")
def test_engines_rank_by_their_time_on_the_gpu_alone(gpu, cg, x, w):
    plan = cg.plan(cg.conv, x, w)
    assert plan.engine.number == 2 and not gpu.captured
    assert [each.time for each in plan.candidates()] == pytest.approx([0.004, 0.006, 0.008])


@pytest.mark.usefixtures("second_is_slow_to_launch")
def test_a_delay_that_the_host_outlasts_is_made_longer(gpu, cg, x, w):
    gpu.engines[1].host_time = 0.2
    best = cg.plan(cg.conv, x, w).candidates()[0]
    assert (best.engine.number, best.time) == (2, pytest.approx(0.004))


@pytest.mark.usefixtures("second_is_slow_to_launch")
def test_a_contender_can_have_the_hosts_time_counted(cg, x, w):
    from cudnn_gen._runtime.tuner import Contender

    Contender.counts_host_time = True  # in this test's own copy of the package
    assert cg.plan(cg.conv, x, w).engine.number == 3


def test_tuning_goes_on_if_cudnn_refuses_the_delay(gpu, cg, x, w):
    fail(gpu, "ConvolutionBackwardBias", times=100)
    cg.conv(x, w)
    assert engines(gpu.launches)[-1] == 2
    assert functions(gpu.launches).count("ConvolutionBackwardBias") == 1


def test_tuning_runs_on_arrays_of_its_own_and_frees_them(gpu, cg, cp, x, w):
    out = cp.empty((2, 4, 4, 4), "float32")
    before, users = gpu.memory.used, {block_of(gpu, each) for each in (x, w, out)}
    cg.conv(x, w, beta=1.0, out=out)
    *trials, last = gpu.launches
    assert was_tuned(trials) and last.writes(out)
    assert not any(each.block in users for launch in trials for each in launch.pointers)
    assert gpu.memory.used == before


def test_tuning_runs_on_the_calls_stream(gpu, cg, cp, x, w):
    cg.conv(x, w, stream=(stream := cp.cuda.Stream()))
    assert {each.stream.address for each in gpu.launches + gpu.transfers} == {stream.ptr}


def test_a_numpy_call_is_tuned_too(gpu, cg):
    cg.conv(np.zeros((2, 8, 6, 6)), np.zeros((4, 8, 3, 3)))
    assert engines(gpu.launches)[-1] == 2


@pytest.mark.parametrize(
    "fault", [{"wrong": True}, {"fails": "EXECUTION_FAILED"}, {"refuses": "NOT_SUPPORTED"}]
)
def test_an_engine_that_is_wrong_or_fails_never_wins(gpu, cg, x, w, fault):
    vars(gpu.engines[1]).update(fault)
    cg.conv(x, w)
    assert engines(gpu.launches)[-1] == 3


def test_results_are_checked_against_an_unfused_run_without_tensor_cores(gpu, cg, cp):
    x, w = cp.empty((2, 6, 6, 8), "float16"), cp.empty((4, 3, 3, 8), "float16")
    fused = Engine(7, time=0.1, wrong=True)
    gpu.engines[0].notes, gpu.engines[0].time, gpu.engines[0].wrong = ["TENSOR_CORE"], 0.1, True
    gpu.heuristics = lambda graph, mode: [fused] if len(graph) > 1 else gpu.engines
    with cg.options(tf32=True):
        cg.conv(x, w, activation="relu", channel_axis=-1)
    assert engines(gpu.launches)[-1] == 2
    plain = [each for each in gpu.launches if each.graph and each.arguments["x"].dtype == "float32"]
    assert plain and all(len(each.graph) == 1 and not each.engine.notes for each in plain)


def test_the_check_survives_a_failure_of_its_own_first_engine(gpu, cg, x, w):
    gpu.engines[0].fails, gpu.engines[2].time, gpu.engines[2].wrong = "NOT_SUPPORTED", 0.1, True
    gpu.engines.append(Engine(4, time=0.5))
    cg.conv(x, w)
    assert engines(gpu.launches)[-1] == 4


def test_fused_and_separate_kernels_compete(gpu, cg, x, w):
    fused = Engine(7, time=5.0)
    gpu.heuristics = lambda graph, mode: [fused] if len(graph) > 1 else gpu.engines
    cg.conv(x, w, activation="relu")
    assert 7 in engines(gpu.launches) and engines(gpu.launches)[-1] == 2


def test_engines_of_last_resort_are_timed_only_if_no_other_runs(gpu, cg, x, w):
    gpu.fallbacks = [Engine(10, time=0.2), Engine(11, time=0.1)]
    cg.conv(x, w)
    assert set(engines(gpu.take())) == {1, 2, 3}
    gpu.engines = [Engine(1, refuses="NOT_SUPPORTED")]
    cg.conv(x[:1], w)
    assert engines(gpu.launches)[-1] == 11


def test_only_a_few_engines_are_compiled(gpu, cg, x, w):
    gpu.engines += [Engine(number, compiles=True) for number in range(10, 30)]
    cg.conv(x, w)
    assert 0 < len({each.engine for each in gpu.plans if each.engine.compiles}) <= 5


def test_tuning_keeps_to_the_workspace_limit(gpu, cg, x, w):
    gpu.engines[0].workspace = gpu.engines[1].workspace = MB
    gpu.engines.append(Engine(4, time=1.5))
    with cg.options(workspace_limit=MB - 1):
        cg.conv(x, w)
    assert set(engines(gpu.launches)) == {3, 4} and engines(gpu.launches)[-1] == 4


@pytest.mark.parametrize("options", [{"deterministic": True}, {"autotune": False}])
def test_nothing_is_chosen_by_timing_unless_the_options_allow(gpu, cg, x, w, options):
    cg.conv(x, w)
    gpu.take()
    with cg.options(**options):
        cg.conv(x, w)
    assert engines(gpu.launches) == [1]


def test_an_operation_with_no_engines_is_not_tuned(gpu, cg, x):
    cg.softmax(x)
    assert (len(gpu.launches), gpu.waits) == (1, 0)


def test_a_second_process_takes_the_stored_engine_with_its_knobs(gpu, cg, x, w):
    gpu.engines.insert(1, Engine(2, (("TILE_SIZE", 1), ("STAGES", 3)), time=9.0))
    cg.conv(x, w)
    gpu.take()
    second_process().conv(x, w)
    assert [each.engine for each in gpu.launches] == [gpu.engines[2]]


@pytest.mark.parametrize(
    "machine, options, settings",
    [
        ({"gpus": ("Other GPU",)}, {}, {}),
        ({"version": 91700}, {}, {}),
        ({}, {"tf32": True}, {}),
        ({}, {}, {"padding": 1}),
    ],
)
def test_the_store_answers_only_the_same_question(gpu, cg, x, w, machine, options, settings):
    cg.conv(x, w)
    gpu.take()
    vars(gpu).update(machine)
    second_process(**options).conv(x, w, **settings)
    assert was_tuned(gpu.launches)


@pytest.mark.parametrize("change", [{"number": 9}, {"refuses": "NOT_SUPPORTED"}])
def test_a_stored_engine_that_cudnn_no_longer_offers_is_tuned_again(gpu, cg, x, w, change):
    cg.conv(x, w)
    gpu.take()
    vars(gpu.engines[1]).update(change, time=9.0)
    second_process().conv(x, w)
    assert engines(gpu.launches)[-1] == 3


@pytest.mark.parametrize("damage", [b"", b"\xff\x00", b"[]", b'{"format": 3}'])
def test_a_damaged_store_costs_one_measurement(gpu, cg, x, w, store, damage):
    cg.conv(x, w)
    (file,) = store.iterdir()
    file.write_bytes(damage)
    for tunes in (True, False):
        gpu.take()
        second_process().conv(x, w)
        assert was_tuned(gpu.launches) == tunes and engines(gpu.launches)[-1] == 2


def test_a_store_that_cannot_be_written_is_no_error(gpu, cg, x, w, store):
    store.write_text("a file in the folder's place")
    cg.conv(x, w)
    assert engines(gpu.launches)[-1] == 2


def test_the_store_lies_in_the_cache_unless_it_is_turned_off(cg, x, w, tmp_path, monkeypatch):
    with monkeypatch.context() as environment:
        environment.setenv("CUDNN_GEN_CACHE", str(tmp_path / "cache"))
        environment.setenv("CUDNN_GEN_TUNING_CACHE", "")
        cg.conv(x, w)
        assert not list(tmp_path.iterdir())
        environment.delenv("CUDNN_GEN_TUNING_CACHE")
        cg.conv(x[:1], w)
        assert len(list((tmp_path / "cache" / "tuning").iterdir())) == 1


@pytest.mark.parametrize("disk", [False, True])
def test_clearing_the_caches_empties_the_store_only_when_asked(gpu, cg, x, w, store, disk):
    cg.conv(x, w)
    (store / "notes.json").write_text("the user's")
    cg.clear_caches(disk=disk)
    gpu.take()
    cg.conv(x, w)
    assert was_tuned(gpu.launches) == disk and (store / "notes.json").exists()


def test_with_no_room_to_tune_the_heuristics_choose_and_nothing_is_stored(gpu, cg, x, w, store):
    gpu.memory.limit = gpu.memory.used + 1024
    cg.conv(x, w)
    assert engines(gpu.launches) == [1]
    gpu.memory.limit = None
    cg.conv(x, w)
    assert engines(gpu.launches) == [1, 1] and not list(store.glob("*"))


def test_with_little_room_the_best_that_fits_is_kept_but_not_stored(gpu, cg, x, w, store):
    gpu.engines[1].workspace, gpu.memory.limit = 64 * MB, 32 * MB
    cg.conv(x, w)
    assert engines(gpu.take())[-1] == 3
    cg.conv(x, w)
    assert engines(gpu.launches) == [3] and not list(store.glob("*"))


def test_results_are_still_checked_if_the_plainest_way_does_not_fit(gpu, cg, x, w):
    def heuristics(graph, mode):
        is_the_check = graph[0]["conv"]["pre_paddings"] == (0, 0)
        return [Engine(5, workspace=64 * MB)] if is_the_check else gpu.engines

    gpu.heuristics, gpu.memory.limit = heuristics, 32 * MB
    gpu.engines[1].wrong = True
    cg.conv(x, w, padding=1)
    assert engines(gpu.launches)[-1] == 3


def test_no_engine_wins_if_there_is_no_room_to_check_it(gpu, cg, x, w, store):
    for each in gpu.engines:
        each.notes = ["TENSOR_CORE"]
    gpu.fallbacks[0].workspace, gpu.memory.limit = 64 * MB, 32 * MB
    with cg.options(tf32=True):
        cg.conv(x, w)
    assert engines(gpu.launches)[-1] == 1 and not list(store.glob("*"))


def test_a_capture_does_not_tune_and_its_choice_is_not_kept(gpu, cg, cp, x, w):
    cg.softmax(x)
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        cg.conv(x, w)
        stream.end_capture()
    assert engines(gpu.captured) == [1] and not engines(gpu.launches)
    cg.conv(x, w)
    assert engines(gpu.launches)[-1] == 2


def test_the_warm_up_of_a_capture_tunes(gpu, cg, x, w):
    cg.capture(lambda: cg.conv(x, w))
    assert engines(gpu.captured) == [2]


def test_making_a_plan_tunes(gpu, cg, x, w):
    plan = cg.plan(cg.conv, x, w)
    assert plan.engine.number == 2 and str(plan.engine).endswith("2 stages=3 tile_size=5")
    gpu.take()
    plan(x, w)
    assert engines(gpu.launches) == [2]


def test_candidates_list_each_allowed_engine_with_the_fastest_first(gpu, cg, cp):
    gpu.engines[1].notes, gpu.engines[1].workspace = ["TENSOR_CORE"], 4096
    gpu.engines[2].notes = ["NONDETERMINISTIC"]
    gpu.engines += [
        Engine(4, time=0.1, wrong=True),
        Engine(5, refuses="NOT_SUPPORTED"),
        Engine(6, notes=["DOWN_CONVERT_INPUTS"]),
    ]
    x, w = cp.empty((2, 8, 6, 6), "float16"), cp.empty((4, 8, 3, 3), "float16")
    with cg.options(autotune=False):
        table = cg.plan(cg.conv, x, w).candidates()
    assert [(each.engine.number, each.status.name) for each in table] == [
        *((number, "SUCCESS") for number in (2, 3, 1)),
        (4, "EXECUTION_FAILED"),
        (5, "NOT_SUPPORTED"),
    ]
    assert [each.time for each in table] == pytest.approx([1, 2, 3, math.inf, math.inf])
    assert [each.workspace for each in table[:2]] == [4096, 0]
    assert [each.math.name for each in table[:2]] == ["TENSOR_OP_MATH", "FMA_MATH"]
    assert [each.determinism.name for each in table[:2]] == ["DETERMINISTIC", "NON_DETERMINISTIC"]
    assert len(repr(table).splitlines()) == 6 and "4,096" in repr(table)


def test_a_classic_call_is_a_candidate_too(gpu, cg, x):
    (candidate,) = cg.plan(cg.softmax, x).candidates()
    assert (candidate.status.name, candidate.engine.number) == ("SUCCESS", None)


def test_a_forced_engine_is_neither_tuned_nor_replaced(gpu, cg, x, w):
    slowest = cg.plan(cg.conv, x, w).candidates()[-1]
    cg.clear_caches(disk=True)
    gpu.take()
    plan = cg.plan(cg.conv, x, w, engine=slowest)
    for _ in REPEATS:
        plan(x, w)
    assert set(engines(gpu.take())) == {1}
    gpu.engines[0].fails = "NOT_SUPPORTED"
    with pytest.raises(cg.NotSupportedError, match=str(slowest.engine)):
        cg.plan(cg.conv, x, w, engine=slowest.engine)(x, w)
    assert set(engines(gpu.launches)) == {1}
