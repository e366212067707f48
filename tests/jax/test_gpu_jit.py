"""`cudnn_gen.jax` against JAX's own operations in float64 on the CPU."""

import os
import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import cudnn_gen as cg
from tests.bindings.support import run
from tests.jax.cases import (
    CASES,
    TRANSFORMS,
    arguments,
    assert_near,
    cj,
    exactly,
    jax,
    jnp,
    with_gradients,
)
from tests.operations.test_docstrings import run_examples

pytestmark = pytest.mark.gpu
TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 0.02, "bfloat16": 0.1}


@pytest.fixture(autouse=True)
def exact_float32():
    with jax.default_matmul_precision("highest"):
        yield


def check(name, transform, dtype, seeds=(0,), compiled=jax.jit):
    (change, stacked), (ours, theirs, _) = TRANSFORMS[transform], CASES[name]
    function, reference = compiled(change(ours)), change(theirs)
    for seed in seeds:
        given = arguments(name, dtype, seed, stacked)
        assert_near(function(*given), exactly(reference, *given), TOLERANCES[dtype])


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("name", CASES)
def test_each_transform(name, transform):
    check(name, transform, "float32")


@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16"])
@pytest.mark.parametrize("name", CASES)
def test_each_type_on_new_values(name, dtype):
    """Later calls are replayed, from XLA's graphs or from ours."""
    with jax.enable_x64(dtype == "float64"):
        check(name, "grad", dtype, range(6))


@pytest.mark.parametrize("name", ["batch norm", "attention", "GRU, ragged"])
def test_outside_jit(name):
    check(name, "grad of vmap", "float16", compiled=lambda function: function)
    with jax.disable_jit():
        check(name, "grad", "float16", compiled=lambda function: function)


def test_a_complex_gradient_follows_jaxs_convention():
    x, w = (np.exp(1j * np.arange(n)).astype("complex64").reshape(1, 2, -1) for n in (12, 4))
    found = jax.jit(with_gradients(cj.conv))(x, w)
    with jax.default_device(jax.devices("cpu")[0]):
        expected = with_gradients(lambda x, w: jax.lax.conv(x, w, [1], "VALID"))(x, w)
    assert_near(found, expected, 1e-5)


def test_command_buffers_replay_with_no_python_and_on_any_thread(monkeypatch):
    from cudnn_gen._runtime.executable import Executable

    def chain(functions, x):
        for _ in range(8):
            x = functions[0](functions[1](x) * 9)
        return x

    launches, launch = [], Executable.launch
    monkeypatch.setattr(Executable, "launch", lambda *a: launches.append(1) or launch(*a))
    ours = jax.jit(partial(chain, (cj.softmax, cj.rms_norm)))
    xs = np.random.default_rng(0).standard_normal((5, 3, 16)).astype("f")
    theirs = partial(
        chain, (jax.nn.softmax, lambda x: x / jnp.sqrt((x * x).mean(1)[:, None] + 1e-5))
    )
    x = jnp.asarray(xs[0])
    for _ in range(50):
        ours(x).block_until_ready()
    assert len(launches) < 16 * 25
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda x: jax.device_get(ours(x)), xs))
    assert_near(found, [exactly(theirs, x) for x in xs], 1e-3)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize(("cell", "hidden", "steps"), [("lstm", 512, 1), ("gru", 32, 20)])
def test_a_stream_of_short_rnn_calls_in_command_buffers(cell, hidden, steps, dtype):
    """Each thread's first call is captured, and new inputs lie at new addresses."""
    layer = cj.RNN(cell, 8, hidden, 2, dtype=dtype)
    weights = layer.init(jax.random.key(0))
    eager = cg.RNN(cell, 8, hidden, 2, dtype="float64", like=np.ones(1))
    eager.load_state_dict(jax.tree.map(np.float64, jax.device_get(weights)))

    def four_calls(weights, states, xs):
        ys = []
        for x in xs:
            y, *states = layer(weights, x, *states)
            ys.append(y)
        return states, jnp.stack(ys)

    @jax.jit
    def stream(weights, x):
        zeros = jnp.zeros((2, 3, hidden), dtype)
        states = [zeros, zeros if cell == "lstm" else None]
        return jax.lax.scan(partial(four_calls, weights), states, x.reshape(3, 4, steps, 3, 8))[1]

    xs = np.random.default_rng(0).standard_normal((12, 12 * steps, 3, 8)).astype(jnp.dtype(dtype))
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda x: np.asarray(stream(weights, x)), xs))
    expected = [eager(np.float64(x)).y.reshape(found[0].shape) for x in xs]
    assert_near(found, expected, max(TOLERANCES[dtype], 5e-3))  # the threads allow TF32


def test_an_empty_batch_where_xla_captures_everything():
    gradient = jax.grad(lambda x, scale: cj.layer_norm(x, scale).sum(), 1)
    compiled = jax.jit(gradient, compiler_options={"xla_gpu_graph_min_graph_size": 1})
    for _ in range(3):
        assert compiled(jnp.ones((0, 4)), jnp.ones(4)).tolist() == [0] * 4


def test_nothing_goes_through_the_host_and_new_lengths_compile_nothing():
    layer, traces = cj.RNN("lstm", 4, 8, batch_first=True), []
    weights, x = layer.init(jax.random.key(0)), jnp.ones((3, 9, 4))
    function = jax.jit(lambda w, x, n: traces.append(1) or layer(w, x, lengths=n).y)
    every = [jnp.array(each) for each in ([9, 0, 4], [1, 9, 9], [2, 10, 3])]
    with jax.transfer_guard("disallow"):
        results = [function(weights, x, lengths) for lengths in every]
    assert [np.asarray(y).any(2).sum(1).tolist() for y in results[:2]] == [[9, 0, 4], [1, 9, 9]]
    assert np.isnan(results[2]).any((1, 2)).tolist() == [False, True, False] and len(traces) == 1


@pytest.mark.parametrize("name", ["attention", "RNN"])
def test_dropout_follows_the_key_in_both_passes(name):
    """Each is linear in x for a given mask, so that `(x * dx).sum()` is `(y * dy).sum()`."""
    x = jax.random.uniform(jax.random.key(0), (2, 2, 64, 16), jnp.float16)
    layer = cj.RNN("relu", 16, 16, 3, bias=False, dropout=0.5, dtype="float16")
    weights = layer.init(jax.random.key(1))

    def function(key, v):
        if name == "RNN":
            return layer(weights, v[0], dropout_key=key).y
        return cj.attention(x, x, v, dropout=0.5, dropout_key=key)

    @jax.jit
    def sums(key):
        y, pull_back = jax.vjp(jax.checkpoint(partial(function, key)), x)
        pairs = ((y, y), (x, pull_back(y)[0]), (y, function(key, x)))
        return jnp.stack([(a.astype("f") * b).sum() for a, b in pairs])

    keys = jax.random.split(jax.random.key(2), 4)
    found = np.array([sums(key) for key in (*keys, keys[0])])
    np.testing.assert_allclose(found, found[:, [0, 0, 0]], rtol=5e-3)
    np.testing.assert_allclose(jax.vmap(sums)(keys), found[:4], rtol=1e-3)
    assert len(set(found[:, 0])) == 4


@pytest.mark.parametrize(
    "settings",
    [
        {"cell": "lstm", "proj_size": 5, "cell_clip": 0.3, "bias": "input"},
        {"cell": "tanh", "input_mode": "skip", "batch_first": True},
        {"cell": "gru", "algorithm": "persist_static"},
        {"cell": "lstm", "algorithm": "persist_dynamic"},
    ],
    ids=str,
)
def test_a_layer_has_the_settings_of_the_eager_one(settings):
    sizes = {"input_size": 32, "hidden_size": 32, "num_layers": 2}
    eager = cg.RNN(**sizes | settings | {"algorithm": "standard"}, like=np.ones(1), seed=0)
    x = np.random.default_rng(0).standard_normal((12, 12, 32)).astype("f")
    (y, _, _), saved = eager.forward_train(x)
    gradients, layer = eager.backward(y, saved), cj.RNN(**sizes | settings)
    found = jax.jit(jax.grad(lambda *a: (layer(*a).y ** 2).sum() / 2, (0, 1)))(
        eager.state_dict(), x
    )
    assert_near(found, (eager.state_dict(gradients.dweights), gradients.dx), 1e-4)


def test_float32_follows_jaxs_precision():
    x, w = (
        np.random.default_rng(0).standard_normal(s, "f") for s in ((8, 9, 9, 64), (64, 3, 3, 64))
    )
    conv = jax.jit(partial(cj.conv, channel_axis=-1))
    exact = conv(x, w)
    with jax.default_matmul_precision("default"):
        assert 1e-5 < abs(conv(x, w) - exact).max() / abs(exact).max() < 1e-2


# JAX would bring its own cuDNN first, and a process can hold only one.
PRELUDE = "import cudnn_bindings; cudnn_bindings.load()\n" * ("CUDNN_GEN_LIBRARY" in os.environ)
EXPORT = """
import jax, pickle
from tests.jax.cases import ALLOWED, CASES, arguments, with_gradients
programs = {{}}
for name in ("conv, tanh", "batch norm", "attention", "LSTM, ragged"):
    with jax.default_matmul_precision("highest"):
        function = jax.jit(with_gradients(CASES[name][0]))
        export = jax.export.export(function, platforms=["cuda"], disabled_checks=ALLOWED)
        programs[name] = export(*arguments(name, "float16")).serialize()
pickle.dump(programs, open({path!r}, "wb"))
"""


@pytest.mark.parametrize("platforms", ["cuda,cpu", "cpu"])
def test_another_process_exports_a_program(platforms, tmp_path):
    path = tmp_path / "programs"
    run(PRELUDE + EXPORT.format(path=str(path)), JAX_PLATFORMS=platforms, TF_CPP_MIN_LOG_LEVEL=3)
    for name, program in pickle.loads(path.read_bytes()).items():
        call, given = jax.jit(jax.export.deserialize(program).call), arguments(name, "float16")
        if (name, platforms) == ("LSTM, ragged", "cpu"):
            with pytest.raises(Exception, match="traced without a GPU"):
                jax.block_until_ready(call(*given))
            continue
        expected = exactly(with_gradients(CASES[name][1]), *given)
        for _ in range(3):
            assert_near(call(*given), expected, 0.02)


def test_an_error_in_a_launch_reaches_the_caller(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    x = jnp.zeros(4)
    cj.softmax(x).block_until_ready()
    with monkeypatch.context() as patch:
        patch.setattr("cudnn_gen._runtime.executable.Executable.launch", interrupt)
        with pytest.raises(Exception, match="cudnn_gen: KeyboardInterrupt"):
            cj.softmax(x).block_until_ready()
    assert cj.softmax(x).tolist() == [0.25] * 4


def test_a_process_may_end_with_work_in_flight():
    run(
        f"{PRELUDE}import jax, cudnn_gen.jax as cj; "
        "layer = cj.RNN('lstm', 256, 256, 2, bidirectional=True); "
        "w, x, f = layer.init(jax.random.key(0)), jax.numpy.ones((200, 32, 256)), jax.jit(layer); "
        "[f(w, x) for _ in range(100)]",
        TF_CPP_MIN_LOG_LEVEL=3,
    )


@pytest.mark.parametrize("name", cj.__all__)
def test_examples_run(name):
    run_examples(getattr(cj, name), cj=cj, jax=jax, jnp=jnp)


def test_the_flax_model_learns_as_flaxs_own_does():
    pytest.importorskip("flax")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/flax_gru.py"))
    (ours, _), (theirs, _) = example["compare"](60).values()
    assert ours == pytest.approx(theirs, rel=0.03)
    assert ours < 3
