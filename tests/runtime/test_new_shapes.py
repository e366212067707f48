"""A new shape does no more work than its one call needs."""

import gc
import sys
from unittest import mock

import pytest

from tests.runtime.recording import Engine
from tests.runtime.support import REPEATS, engines, functions


@pytest.fixture
def many(gpu):
    gpu.engines = [Engine(number, (("TILE_SIZE", 2),)) for number in range(1, 41)]
    return gpu.engines


@pytest.mark.usefixtures("many")
def test_only_the_first_engine_is_fetched_if_it_serves(gpu, cg, x, w):
    cg.conv(x, w)
    assert gpu.fetched == [1]


@pytest.mark.parametrize("count", [1, 2, 40])
def test_each_engine_is_tried_once_and_in_order(gpu, cg, x, w, many, count):
    gpu.engines = many[:count]
    for each in gpu.engines:
        each.fails = "NOT_SUPPORTED"
    cg.conv(x, w)
    assert engines(gpu.launches) == [*range(1, count + 1), 0]
    assert sum(gpu.fetched) <= count + 2


def test_knobs_are_read_only_when_someone_asks_for_them(cg, cp, many):
    many[0].notes = ["TENSOR_CORE"]
    x, w = cp.empty((2, 8, 6, 6), "float16"), cp.empty((4, 8, 3, 3), "float16")
    plan = cg.plan(cg.conv, x, w)
    option = sys.modules["cudnn_gen._lowering.engines"].EngineOption
    with mock.patch.object(option, "knobs", property(lambda self: pytest.fail("read"))):
        cg.conv(x[:1], w)
    assert plan.engine.knobs == (("TILE_SIZE", 2),)


def test_a_fast_path_is_built_once_and_only_for_a_shape_that_comes_again(cg, x, w):
    cg.softmax(x)  # the first call of all only finds CuPy's adapter
    dispatch = sys.modules["cudnn_gen._runtime.dispatch"]
    with mock.patch.object(dispatch, "fast_path", wraps=dispatch.fast_path) as build:
        cg.conv(x, w)
        assert not build.called
        with mock.patch.object(dispatch, "Request", side_effect=AssertionError):
            for _ in REPEATS:
                cg.conv(x, w)
        assert build.call_count == 1


def test_a_shape_that_ran_once_keeps_none_of_its_arrays(gpu, cg, cp, w):
    cg.softmax(w)
    before = gpu.memory.used
    cg.conv(cp.empty((64, 8, 32, 32), "float32"), w)
    gc.collect()
    assert gpu.memory.used == before


def test_the_gradient_of_a_sum_is_spread_by_one_call(gpu, cg, cp, x):
    dy = cp.ndarray(x.shape, x.dtype, x.data, (0, 0, 0, 0))
    cg.activation_backward(dy, "relu", y=x)
    assert functions(gpu.launches) == ["TransformTensor", "AddTensor", "ActivationBackward"]


def test_shared_descriptors_never_stand_for_other_settings(gpu, cg, cp, x, w):
    wide = cp.empty((4, 8, 3, 3), "float64")
    cg.conv(x, w)
    cg.conv(x, w, padding=1)
    cg.conv(x, w, dilation=2)
    cg.conv(x, cp.empty((4, 3, 3, 8), "float32").transpose(0, 3, 1, 2)[:2])
    cg.conv(cp.empty(x.shape, "float64"), wide)
    found = [
        (conv["pre_paddings"], conv["dilations"], conv["comp_type"], each["w"]["dimensions"][0])
        for launch in gpu.launches
        for each in launch.graph or ()
        for conv in [each["conv"]]
    ]
    assert found == [
        ((0, 0), (1, 1), "FLOAT", 4),
        ((1, 1), (1, 1), "FLOAT", 4),
        ((0, 0), (2, 2), "FLOAT", 4),
        ((0, 0), (1, 1), "FLOAT", 2),
        ((0, 0), (1, 1), "DOUBLE", 4),
    ]
