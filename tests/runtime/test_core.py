"""Scalars bound at the launch, integer arrays, several graphs, and launches from addresses."""

import importlib
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.runtime.recording import Engine
from tests.runtime.support import REPEATS, engines, fail, functions, was_tuned

GAINS = (2.0, 3.0, 2.0, 2.0, -0.5, 3.0, 3.0, 3.0)


@pytest.fixture
def example(cg):
    return SimpleNamespace(
        **runpy.run_path(Path(__file__).parents[1] / "operations/masked_scale.py")
    )


def test_a_by_value_scalar_changes_without_a_new_plan(gpu, cp, x, example):
    keep = cp.empty(x.shape, "bool")
    for gain in GAINS:
        example.masked_scale(x, keep, gain)
    assert tuple(each.arguments["b"] for each in gpu.launches) == GAINS
    assert len(gpu.plans) == 1
    first, second = gpu.launches[0].graph
    assert first["y"]["is_virtual"] and first["y"]["dimensions"] == (1, 1, x.size)
    assert (second["b"]["data_type"], second["y"]["data_type"]) == ("INT8", "FLOAT")
    tensors = [each[role] for each in (first, second) for role in ("x", "b", "y")]
    assert len({each["unique_id"] for each in tensors}) == 5


def test_a_new_operation_gets_plans_and_capture(gpu, cg, cp, x, example):
    keep = cp.empty(x.shape, "int32")
    plan = cg.plan(example.masked_scale, x, keep, 4)
    replay = cg.capture(lambda: plan(x, keep), warmup=0)
    example.masked_scale(x, keep, 5)
    replay()
    assert [each.arguments["b"] for each in gpu.launches] == [5, 4]


def test_integers_are_copied_as_bytes_and_only_the_listed_types_pass(gpu, cp, x, example):
    example.masked_scale(x, cp.empty((2, 8, 6, 12), "int32")[:, :, :, ::2], 2)
    copy, run = gpu.launches
    assert copy.arguments["xDesc"]["dataType"] == "DATA_INT8"
    assert run.graph[1]["b"]["data_type"] == "INT32"
    with pytest.raises(TypeError, match="keep is int64; convert it to one of bool, int32"):
        example.masked_scale(x, cp.empty(x.shape, "int64"), 2)
    with pytest.raises(TypeError, match="x is bool; convert it to one of float16"):
        example.masked_scale(*[cp.empty(x.shape, "bool")] * 2, 2)


def test_alpha_and_beta_are_bound_at_the_launch(gpu, cg, cp, x, caplog):
    caplog.set_level("DEBUG", "cudnn_gen")
    out = cp.empty(x.shape, "float32")
    for gain in GAINS:
        cg.softmax(x, alpha=gain, beta=-gain, out=out)
    factors = [(each.arguments["alpha"], each.arguments["beta"]) for each in gpu.launches]
    assert factors == [(gain, -gain) for gain in GAINS]
    assert sum(line.startswith("planning") for line in caplog.messages) == 1
    with pytest.raises(ValueError, match="alpha must be finite"):
        cg.softmax(x, alpha=float("nan"), beta=2.0, out=out)


def test_a_convolution_is_not_tuned_again_for_a_new_alpha(gpu, cg, x, w, store):
    gpu.engines[1].time = 0.5
    with cg.options(autotune=True):
        cg.conv(x, w, alpha=2)
        assert was_tuned(gpu.take())
        cg.conv(x, w, alpha=3)
    ((launch,), files) = gpu.take(), list(store.iterdir())
    assert (launch.engine.number, launch.graph[0]["alpha"], len(files)) == (2, 3, 1)
    with cg.options(autotune=True):
        cg.conv(x, w, alpha=1e-30)
    assert was_tuned(gpu.take())


def test_each_graph_of_a_route_is_tuned(gpu, cg, cp):
    rows = [Engine(1, time=4), Engine(2, time=2)]
    rest = [Engine(1, time=4), Engine(3, time=3), Engine(3, (("STAGES", 2),), time=1)]
    rest += [Engine(4, time=0.1, wrong=True)]
    gpu.heuristics = lambda graph, mode: (
        [] if mode == "FALLBACK" else rows if graph[0]["x"]["dimensions"][1] > 1 else rest
    )
    x, y = cp.empty((20, 64), "float32"), cp.empty((4096,), "float32")
    both = cg.fuse(lambda x, y, z: (x * z, -y))
    arrays = x, y, x[0]
    both(*arrays)
    assert engines(gpu.take()) == [1, 1]
    with cg.options(autotune=True):
        best = cg.plan(both, *arrays).engine
        assert best == ("fused", 2, (("GRAPH_2", 3), ("GRAPH_2_STAGES", 2)))
        cg.clear_caches()
        gpu.take()
        both(*arrays)
    cg.plan(both, *arrays, engine=best)(*arrays)
    assert [each.engine for each in gpu.take()] == [rows[1], rest[2]] * 2


@pytest.fixture
def planned(cg, cp, x):
    """A softmax with an alpha, planned from a layout."""
    module = lambda name: importlib.import_module(f"cudnn_gen._{name}")  # noqa: E731
    operation, adapters = module("ops.softmax").SOFTMAX, module("adapters")
    executable = module("runtime.executable").Executable(
        operation,
        [adapters.view_of(x[:, :, :, ::-1], "x").layout._replace(alignment=4)],
        operation.parameters(alpha=2),
        module("core.options").current_options(),
        adapters.framework_of(x, "x").runtime(),
        0,
    )
    out, scratch = cp.empty(x.shape, "float32"), cp.empty((executable.scratch_bytes,), "uint8")
    addresses = (x.data.ptr + 20, out.data.ptr, 0, scratch.data.ptr)
    return SimpleNamespace(**locals())


def test_a_launch_from_addresses_allocates_nothing_and_runs_on_the_given_stream(gpu, cp, planned):
    assert not gpu.launches and planned.executable.results[0].shape == planned.x.shape
    stream, allocated = cp.cuda.Stream(), len(gpu.memory.allocated)
    with ThreadPoolExecutor(1) as thread:
        for alpha in (None, 3, None):
            parameters = alpha and planned.operation.parameters(alpha=alpha)
            thread.submit(
                planned.executable.launch, planned.addresses, stream.ptr, parameters
            ).result()
    assert functions(gpu.launches) == ["TransformTensor", "SoftmaxForward"] * 3
    assert [each.arguments["alpha"] for each in gpu.launches[1::2]] == [2, 3, 2]
    assert {each.stream.address for each in gpu.launches} == {stream.ptr}
    assert gpu.launches[-1].writes(planned.out) and len(gpu.memory.allocated) == allocated


def test_a_launch_that_is_not_the_planned_one_is_refused(gpu, planned):
    x, out, reserve, scratch = planned.addresses
    for addresses, words in [
        ((x, out + 4, reserve, scratch), "out is at .* multiple of 16"),
        ((x, out, reserve, 0), "the scratch memory is at 0x0"),
        ((x, x - 20, reserve, scratch), "out overlaps x"),
        ((x, out), "an address for each of x, out, the reserve"),
    ]:
        with pytest.raises(ValueError, match=words):
            planned.executable.launch(addresses, 0)
    with pytest.raises(ValueError, match="plan again"):
        planned.executable.launch(planned.addresses, 0, planned.operation.parameters(0, 2))
    assert not gpu.launches


def test_after_a_failed_launch_the_gpu_is_waited_for_and_the_handle_replaced(gpu, cg, planned):
    fail(gpu, "SoftmaxForward", "EXECUTION_FAILED")
    with pytest.raises(cg.CudnnError, match="cudnnSoftmaxForward failed"):
        planned.executable.launch(planned.addresses, 0)
    assert gpu.waits == 1
    planned.executable.launch(planned.addresses, 0)
    assert gpu.launches[-1].handle is not gpu.launches[0].handle


def test_a_failure_on_the_fast_path_waits_for_the_gpu_too(gpu, cg, x):
    for _ in REPEATS:
        cg.softmax(x)
    fail(gpu, "SoftmaxForward", "EXECUTION_FAILED")
    with pytest.raises(cg.CudnnError, match="cudnnSoftmaxForward failed"):
        cg.softmax(x)
    assert gpu.waits == 1
