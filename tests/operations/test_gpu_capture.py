"""CUDA graphs, ours and the frameworks', and tuning results on disk."""

import gc
import runpy
from pathlib import Path

import numpy as np
import pytest

import cudnn_gen as cg
from cudnn_gen._core import disk
from cudnn_gen._runtime.tuner import Tuner
from tests.operations.frameworks import FRAMEWORKS, assert_close

pytestmark = pytest.mark.gpu
RANDOM = np.random.default_rng(0)
X, W = RANDOM.standard_normal((2, 4, 8, 12, 12)), RANDOM.standard_normal((8, 8, 3, 3)) / 8


def model(x, w):
    y = cg.conv(x, w[:, :, :, :], padding=1, activation="relu")
    y = cg.batch_norm_train(cg.conv(y, w, padding=1), None, None).y
    return cg.softmax(cg.max_pool(y, 2), 1)


def overwrite(target, values):
    cg.activation(np.asarray(values, "f"), "elu", out=target)


def dirty(framework):
    cg.clear_caches()
    gc.collect()
    return [framework.put(np.full(size, np.nan), "float32") for size in (10, 300, 4608, 10**6) * 4]


@pytest.mark.parametrize("warmup", [0, 1])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("torch",) * 2,
        ("cupy",) * 2,
        ("DeviceArray",) * 2,
        ("cupy", "torch"),
        ("DeviceArray", "cupy"),
    ],
)
def test_a_replay_outlives_the_caches_and_follows_its_inputs(first, second, warmup):
    framework = FRAMEWORKS[first]
    x = framework.put(X[0], "float32")
    weights = [FRAMEWORKS[second].put(W, "float32")]
    replay = cg.capture(lambda: model(x, weights[0]), warmup=warmup)
    weights.clear()
    junk = dirty(framework) + dirty(FRAMEWORKS[second])
    for values in X:
        overwrite(x, values)
        expected = model(cg.activation(values, "elu"), W)
        assert_close(framework.get(replay()), expected, "float32")
    assert replay() is replay()
    assert all(np.isnan(framework.get(each)).all() for each in junk[:16])


def test_warm_up_has_effects_and_capturing_has_none(torch):
    x, total = torch.ones(3, device="cuda"), torch.zeros(3, device="cuda")
    replay = cg.capture(lambda: cg.activation(x * 2, "relu", beta=1, out=total), warmup=3)
    assert total.tolist() == [6] * 3
    x.fill_(5)
    assert replay().tolist() == [16] * 3


@pytest.mark.parametrize("lengths", [None, [4, 9, 1]])
def test_an_rnn_training_step_is_captured(torch, lengths):
    x = torch.randn(9, 3, 4, device="cuda")
    rnn = cg.RNN("lstm", 4, 6, 2, like=x)

    def step():
        (y, _, _), saved = rnn.forward_train(x, lengths=lengths)
        return rnn.backward(y, saved).dweights

    replay = cg.capture(step)
    dirty(FRAMEWORKS["torch"])
    x.normal_()
    torch.testing.assert_close(replay(), step(), atol=1e-4, rtol=1e-4)


def test_what_cannot_be_captured(torch):
    x = torch.ones(5, 2, 4, device="cuda")
    rnn, lengths = cg.RNN("gru", 4, 6, like=x), torch.tensor([5, 2], device="cuda").short()
    for warmup in (0, 1):
        with pytest.raises(ValueError, match="x is a NumPy array"):
            cg.capture(lambda: cg.softmax(np.ones(3)), warmup=warmup)
        with pytest.raises(ValueError, match="lengths on the GPU"):
            cg.capture(lambda: rnn(x, lengths=lengths), warmup=warmup)
    assert (cg.capture(lambda: cg.softmax(x))() == 0.25).all()


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_inside_a_frameworks_own_capture(torch, cp, name):
    framework = FRAMEWORKS[name]
    x, w = framework.put(X[0], "float32"), framework.put(W, "float32")
    model(x, w)
    with cg.options(autotune=True):  # new problems, which must be planned but not timed
        if name == "torch":
            graph = torch.cuda.CUDAGraph()
            # In the default mode, the thread that an earlier test's JAX has started could break it.
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                y = model(x, w)
            launch = graph.replay
        else:
            with cp.cuda.Stream(non_blocking=True) as stream:
                stream.begin_capture()
                y = model(x, w)
                launch = stream.end_capture().launch
                junk = dirty(framework)
                stream.synchronize()
    junk = dirty(framework)
    overwrite(x, X[1])
    launch()
    assert_close(framework.get(y), model(cg.activation(X[1], "elu"), W), "float32")
    assert all(np.isnan(framework.get(each)).all() for each in junk)


def test_tuning_results_last_on_disk(torch, monkeypatch):
    x, w = (torch.tensor(each, device="cuda") for each in (X[0], W))
    timed, time = [], Tuner._timed
    monkeypatch.setattr(Tuner, "_timed", lambda *a: timed.append(1) or time(*a))

    def measures():
        cg.clear_caches()
        timed.clear()
        with cg.options(autotune=True):
            torch.testing.assert_close(cg.conv(x, w), torch.conv2d(x, w))
            cg.RNN("tanh", 12, 4, like=x, dtype="float64")(x[0])
        return bool(timed)

    assert [measures(), measures()] == [True, False]
    files = list(disk.folder().glob("tuned-*"))
    assert len(files) == 2
    for path in files:
        path.write_text(path.read_text().replace('"choice": ', '"choice": ["gone", 7, []], "_": '))
    assert [measures(), measures()] == [True, False]
    cg.clear_caches(disk=True)
    assert not list(disk.folder().iterdir())


def test_the_resnet_example_matches_torchvision(torch):
    pytest.importorskip("torchvision")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/resnet50.py"))
    reference = example["seeded_resnet50"]().double()
    images = torch.randn(2, 3, 64, 64, device="cuda", dtype=torch.double)
    with torch.no_grad():
        torch.testing.assert_close(
            example["ResNet"](reference, torch.double)(images), reference(images)
        )
