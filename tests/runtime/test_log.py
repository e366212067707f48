"""What the `cudnn_gen` logger tells at debug level."""

import logging

import numpy as np
import pytest

from tests.runtime.recording import Engine
from tests.runtime.support import REPEATS, set_times


@pytest.fixture
def told(caplog):
    caplog.set_level(logging.DEBUG, "cudnn_gen")

    def take():
        assert {(r.name, r.levelname) for r in caplog.records} <= {("cudnn_gen", "DEBUG")}
        lines = caplog.messages
        caplog.clear()
        return lines

    return take


def test_the_route_and_engine_are_told_once(gpu, cg, x, w, told):
    gpu.engines = [Engine(7, (("TILE_SIZE", 2),), workspace=4096)]
    for _ in REPEATS:
        cg.conv(x, w, activation="relu")
    assert told() == [
        "planning conv of x float32[2, 8, 6, 6], w float32[4, 8, 3, 3], out float32[2, 4, 4, 4]",
        "conv: 'fused, as is: 7 tile_size=2' runs, with 4,096 bytes of workspace",
    ]


@pytest.mark.parametrize(
    ("call", "line"),
    [
        (lambda cg, x, w: cg.conv(x[:, :, :, :4], w), "conv: x is copied, since it has gaps"),
        (lambda cg, x, w: cg.conv(x, w, flip=True), "conv: w is copied, since it is flipped"),
        (lambda cg, x, w: cg.conv(x, w.transpose(0, 1, 3, 2)), "w is copied, since its axes lie"),
        (lambda cg, x, w: cg.softmax(x.reshape(-1)[1:]), "x is copied, since it does not start at"),
        (lambda cg, x, w: cg.softmax_backward(x, x[::-1][::-1], out=x), "the call overwrites it"),
        (
            lambda cg, x, w: cg.conv_backward_data(
                x, w.reshape(8, 4, 3, 3)[:, :, :2, :2], (2, 4, 6, 6), padding="same"
            ),
            "out is copied, since the engine is not trusted with this padding",
        ),
    ],
)
def test_each_copy_is_told_with_its_reason(cg, x, w, told, call, line):
    call(cg, x, w)
    assert line in "\n".join(told())


def test_a_numpy_array_is_told_at_each_call(cg, told):
    for _ in REPEATS:
        cg.softmax(np.ones(3))
        assert "softmax: x is copied, since it is on the host" in told()


def test_each_refusal_is_told_with_its_reason(gpu, cg, x, w, told):
    gpu.engines = [
        Engine(1, notes=("TENSOR_CORE",)),
        Engine(2, notes=("WINOGRAD_TILE_13x13",)),
        Engine(3, refuses="NOT_SUPPORTED"),
        Engine(4, workspace=10**9),
        Engine(5, workspace=10**6),
        Engine(6, fails="BAD_PARAM"),
    ]
    gpu.memory.limit = 10**5
    with cg.options(workspace_limit=10**7):
        cg.conv(x, w)
    starts = [
        "engine 1 is left out, since it uses TF32, which is off",
        "engine 2 is left out, since it is inaccurate",
        "conv: 'as is: 3' was refused: cudnnBackendFinalize failed with CUDNN_STATUS_NOT_SUPPORTED",
        "conv: 'as is: 4' was refused: it needs 1,000,000,000 bytes, over workspace_limit",
        "conv: 'as is: 5' has no room for its 1,000,000 bytes",
        "conv: 'as is: 6' was refused: cudnnBackendExecute failed with CUDNN_STATUS_BAD_PARAM",
        "conv: 'as is: 0' runs",
    ]
    assert [line[: len(start)] for line, start in zip(told()[1:], starts, strict=True)] == starts


def test_tuning_is_told(gpu, cg, x, w, told):
    set_times(gpu.engines, 4, 2, 1)
    gpu.engines[2].wrong = True
    with cg.options(autotune=True):
        cg.conv(x, w)
        lines = told()
        cg.clear_caches()
        cg.conv(x, w)
    assert "tuning: 'as is: 1' takes 4.0000 ms" in lines
    assert "tuning: 'as is: 3' is out: its result is wrong" in lines
    assert "tuning: 'as is: 2' wins" in lines
    assert "tuning: 'as is: 2' won before" in told()
