"""What the first release pickled, on a GPU, still opens. Never regenerate the files in data/."""

import copy
import inspect
import os
import pickle
import pickletools
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pytest

import cudnn_gen as cg
from cudnn_bindings.v9 import Determinism, MathType, Status
from tests.operations.frameworks import assert_close

DATA = Path(__file__).parent / "data"
ON_THE_HOST = [
    *("names", "engine", "candidates", "errors", "rnn_numpy"),
    *("batch_norm_result", "batch_norm_result_fused", "batch_norm_result_double"),
    *("batch_norm_gradients", "rnn_result", "rnn_training_result", "rnn_gradients"),
]


def released(name):
    return pickle.loads((DATA / f"{name}.pickle").read_bytes())


def ramp(*shape, dtype="f"):
    """Every input of the pickled calls was made by this."""
    return np.sin(np.arange(np.prod(shape))).reshape(shape).astype(dtype)


@pytest.mark.parametrize("name", ["batch_norm_result", "candidates", "names"])
def test_a_pickle_opens_before_the_package_is_imported(name):
    program = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-c", program, DATA / f"{name}.pickle"]
    subprocess.run(command, env=environment, check=True)


def test_functions_and_classes():
    names = released("names")["cudnn_gen"]
    assert len(names) == 41
    assert names == {name: getattr(cg, name) for name in names}


def test_methods():
    assert pickle.loads(b"\x80\x04ccudnn_gen._api.rnn\nRNN.backward\n.") is cg.RNN.backward
    for method in (cg.RNN.backward, cg.Plan.candidates, cg.DeviceArray.to_numpy):
        assert b"._" not in pickle.dumps(method)


@pytest.mark.parametrize("kind", [cg.Candidate, cg.DeviceArray, cg.Plan, cg.RNNResult])
def test_a_class_under_its_former_module_can_be_inspected(kind):
    assert f"class {kind.__name__}" in Path(inspect.getfile(kind)).read_text()
    assert typing.get_type_hints(kind).keys() == inspect.get_annotations(kind).keys()


def test_engines_and_candidates():
    engine, table = released("engine"), released("candidates")
    assert engine == cg.Engine("as is", 28, (("TILE_SIZE", 4), ("USE_TEX", 0)))
    assert str(engine) == "as is: 28 tile_size=4 use_tex=0"
    time = pytest.approx(0.0075, abs=1e-4)
    row = (engine, Status.SUCCESS, time, 0, Determinism.DETERMINISTIC, MathType.FMA_MATH)
    assert (len(table), type(table[0]), table[0]) == (3, cg.Candidate, row)
    assert repr(table).startswith("status ")


def test_errors():
    errors = released("errors")
    assert list(map(type, errors)) == [cg.NotSupportedError, cg.OutOfMemoryError, cg.CudnnError]
    assert "unequal length" in str(errors[0])
    assert (errors[2].status, errors[2].function) == (Status.EXECUTION_FAILED, "cudnnRNNForward")


@pytest.mark.parametrize("again", [lambda each: each, copy.deepcopy])
def test_batch_norm_results(again):
    (y, saved), x = again(released("batch_norm_result")), ramp(3, 4, 5, dtype="d")
    mean, var = x.mean((0, 2)), x.var((0, 2))
    assert_close(saved.mean, mean, "float32")
    assert_close(saved.inv_std, (var + 1e-3) ** -0.5, "float32")
    assert_close(saved.running_mean, 0.9 * ramp(4) + 0.1 * mean, "float32")
    assert_close(saved.running_var, 0.9 * (ramp(4) + 2) + 0.1 * var * 15 / 14, "float32")
    assert_close(y.mean((0, 2)), ramp(4), "float32")
    gradients = again(released("batch_norm_gradients"))
    assert type(gradients) is cg.BatchNormGradients and gradients.dresidual is None
    assert_close(gradients.dbias, (x**2).sum((0, 2)), "float32")


def test_rnn_results():
    result, gradients = released("rnn_result"), released("rnn_gradients")
    assert (type(result), type(gradients)) == (cg.RNNResult, cg.RNNGradients)
    assert np.array_equal(result.y[-1], result.hy[0]) and result.cy.shape == (1, 2, 2)
    assert [each.shape for each in gradients] == [(3, 2, 1), (1, 2, 2), (1, 2, 2), (40,)]
    training = released("rnn_training_result")
    assert type(training) is cg.RNNTrainingResult and np.array_equal(training.result.y, result.y)
    for value in released("rnn_numpy").state_dict().values():
        assert np.array_equal(value, ramp(*value.shape))


@pytest.mark.parametrize("name", ON_THE_HOST)
def test_todays_pickles_name_no_module_that_may_move(name):
    again = pickle.dumps(released(name))
    texts = {text for _, text, _ in pickletools.genops(again) if isinstance(text, str)}
    modules = {each for each in texts if each.startswith("cudnn_gen.")}
    assert all(each.encode() in (DATA / f"{name}.pickle").read_bytes() for each in modules)
    assert type(pickle.loads(again)) is type(released(name))


def test_a_saved_of_a_later_format_is_refused():
    saved = released("batch_norm_result").saved
    with pytest.raises(ValueError, match="upgrade to load it"):
        saved.__setstate__(saved.__getstate__() | {"format": 3})


@pytest.mark.gpu
@pytest.mark.parametrize(
    "again", [lambda each: each, lambda each: pickle.loads(pickle.dumps(each))]
)
@pytest.mark.parametrize(
    ("name", "axes", "eps", "dtype"),
    [
        ("batch_norm_result", (0, 2), 1e-3, "float32"),
        ("batch_norm_result_fused", (0, 1, 2), 1e-5, "float16"),
        ("batch_norm_result_double", (0,), 1e-5, "float64"),
    ],
)
def test_a_released_saved_still_gives_gradients(name, axes, eps, dtype, again):
    y, saved = again(released(name))
    x, dy = ramp(*y.shape, dtype=dtype).astype("d"), (ramp(*y.shape) ** 2).astype(dtype)
    passed = dy.astype("d") * (1 if dtype == "float32" else y > 0)
    scale = 1 if dtype == "float64" else np.expand_dims(ramp(4) + 2, axes)
    deviation = np.sqrt(x.var(axes, keepdims=True) + eps)
    unit = (x - x.mean(axes, keepdims=True)) / deviation
    centred = passed - passed.mean(axes, keepdims=True)
    dx = scale / deviation * (centred - unit * (passed * unit).mean(axes, keepdims=True))
    gradients = cg.batch_norm_backward(dy, saved)
    assert_close(gradients.dx, dx, dtype)
    assert_close(gradients.dscale, (passed * unit).sum(axes), dtype)
    if dtype == "float16":
        assert_close(gradients.dresidual, passed, dtype)
        x, settings = ramp(*y.shape, dtype=dtype), {"activation": "relu", "channel_axis": -1}
        fresh = cg.batch_norm_train(x, ramp(4) + 2, ramp(4), residual=x**2, **settings).saved
        assert_close(cg.plan(cg.batch_norm_backward, dy, saved)(dy, fresh).dx, dx, dtype)


@pytest.mark.gpu
def test_what_was_pickled_on_the_gpu_goes_back_there(torch, cp):
    assert np.array_equal(released("device_array").to_numpy(), ramp(2, 3))
    expected = released("rnn_result").y
    for name, kind in (("torch", torch.Tensor), ("cupy", cp.ndarray), ("numpy", np.ndarray)):
        rnn = released(f"rnn_{name}")
        assert type(rnn.weights) is kind
        assert_close(rnn(ramp(3, 2, 1)).y, expected, "float32")
    weights = released("rnn_device_array").weights
    assert (type(weights), weights.dtype.name) == (cg.DeviceArray, "bfloat16")
    assert_close(weights.to_numpy().astype("f"), rnn.weights, "bfloat16")
    y, saved = released("batch_norm_result_torch")
    assert cg.batch_norm_backward(y**0, saved).dbias.tolist() == [[3] * 5] * 4
