"""All of the JAX layer that needs no GPU: shapes, errors, lowering, export and XLA's interface."""

import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

import cudnn_gen as cg
from tests.jax.cases import (
    ALLOWED,
    CASES,
    TRANSFORMS,
    arguments,
    cj,
    jax,
    jnp,
    lowered,
    unescaped,
    with_gradients,
)
from tests.operations.test_docstrings import gaps

interface = pytest.importorskip("cudnn_gen.jax._ffi")
LAYER = cj.RNN("gru", 3, 4, num_layers=2)


def calls_in(text):
    """What each custom call says of itself."""
    return [json.loads(unescaped(each)) for each in re.findall(r'call = "(.*?)"}', text)]


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("name", CASES)
def test_shapes_and_types_are_those_of_jaxs_own_operations(name, transform):
    (change, stacked), (ours, theirs, _) = TRANSFORMS[transform], CASES[name]
    given = arguments(name, "bfloat16", stacked=stacked)
    found, expected = (jax.eval_shape(change(each), *given) for each in (ours, theirs))
    assert str(found) == str(expected)
    assert calls_in(text := lowered(change(ours), *given))
    if transform == "shard_map" and len(given) > 1 and jax.device_count() > 1:
        assert "all_reduce" in text  # of the gradients of what all devices share


@pytest.mark.parametrize("name", CASES)
def test_vmap_makes_one_call_of_a_larger_batch(name):
    change, stacked = TRANSFORMS["grad of vmap"]
    text = lowered(change(CASES[name][0]), *arguments(name, "float32", stacked=stacked))
    assert ("stablehlo.while" in text) == (name == "batch norm")  # each has its own statistics


def test_only_the_gradients_that_are_wanted_are_computed():
    x, w = jnp.ones((1, 2, 5)), jnp.ones((3, 2, 1))
    text = lowered(jax.grad(lambda w: cj.conv(x, w, jnp.ones(3)).sum()), w)
    assert [each["operation"] for each in calls_in(text)] == ["conv_backward_filter"]


@pytest.mark.parametrize(
    ("precision", "tf32"),
    [
        (None, True),
        ("high", True),
        ("highest", False),
        ("float32", False),
        ("TF32_TF32_F32_X3", False),
    ],
)
def test_jaxs_switches_become_options(precision, tf32, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", f"--xla_gpu_deterministic_ops={str(tf32).lower()}")
    with jax.default_matmul_precision(precision), cg.options(workspace_limit=5):
        (call,) = calls_in(lowered(lambda x: cj.conv(x, x), jnp.ones((1, 1, 3))))
    options = call["options"]
    assert (options["tf32"], options["deterministic"], options["workspace_limit"]) == (
        tf32,
        tf32,
        5,
    )


slope = jax.grad(lambda x: jnp.sin(cj.layer_norm(x)).sum())


def test_a_gradient_may_serve_as_a_constant_in_another():
    def loss(x):
        value, gradient = jax.value_and_grad(lambda x: jnp.sin(cj.layer_norm(x)).sum())(x)
        return value + (jnp.sign(gradient) * x + jax.lax.stop_gradient(slope(x))).sum()

    assert calls_in(lowered(jax.grad(loss), jnp.ones((2, 3))))


def run_layer(x, **changes):
    weights = LAYER.init(jax.random.key(0)) | changes.pop("weights", {})
    return LAYER(weights, x[0], **changes)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda x: cj.conv(x, x[:, :1]), ValueError, "each filter of w needs 2"),
        (lambda x: [cj.conv(x, x, stride=s) for s in (1, 1.0)], TypeError, "stride must be an int"),
        (lambda x: cj.conv(x, x, activation="mish"), ValueError, "activation must be one of"),
        (lambda x: cj.softmax(x, 4), ValueError, r"out of range for the shape \(1, 2, 5, 3\)"),
        (lambda x: cj.softmax(x.astype(int)), TypeError, "x is int32"),
        (lambda x: cj.softmax([1.0]), TypeError, "must be an array of JAX or NumPy"),
        (lambda x: cj.layer_norm(x, x[0, 0, :, 0]), ValueError, "scale has the shape"),
        (lambda x: cj.batch_norm(x, training=False), TypeError, "needs running_mean"),
        (lambda x: cj.attention(x, x, x, scale=x.sum()), TypeError, "pass a Python number"),
        (lambda x: cj.attention(x, x, x, dropout=0.1), ValueError, "needs a dropout_key"),
        (lambda x: cj.attention(x, x, x, kv_lengths=[6]), ValueError, "from 0 to 5"),
        (lambda x: cj.attention(x, x, x[0]), ValueError, "needs batch, heads, steps"),
        (lambda x: run_layer(x[..., :2]), ValueError, "input_size is 3"),
        (lambda x: run_layer(x.astype("float16")), ValueError, "this RNN is float32"),
        (lambda x: run_layer(x[0]), ValueError, "needs the axes time, batch"),
        (lambda x: run_layer(x, hx=x[0]), ValueError, "hx has the shape"),
        (lambda x: run_layer(x, lengths=jnp.ones(4, int)), ValueError, "has 4 entries"),
        (lambda x: run_layer(x, lengths=jnp.ones(5)), TypeError, "must hold integers"),
        (lambda x: run_layer(x, lengths=[3] * 5), ValueError, "from 0 to 2"),
        (lambda x: run_layer(x, weights={"w": x}), ValueError, "has w, which this RNN has not"),
        (lambda x: run_layer(x, weights={"bias_hh_l1": x}), ValueError, "bias_hh_l1 has the shape"),
        (jax.grad(lambda x: slope(x).sum()), NotImplementedError, "no second derivatives"),
    ],
)
def test_errors_come_while_tracing(call, kind, words):
    with pytest.raises(kind, match=words):
        jax.eval_shape(call, jnp.ones((1, 2, 5, 3)))


def test_the_cpu_is_refused():
    with pytest.raises(cg.CudnnError, match="no CPU back end"):
        cj.softmax(jax.device_put(np.ones(3, "f"), jax.devices("cpu")[0]))


def test_explicitly_sharded_arrays_are_gathered():
    devices, spec = jax.devices("cpu"), jax.sharding.PartitionSpec("data")
    mesh = jax.sharding.Mesh(devices, "data", axis_types=(jax.sharding.AxisType.Explicit,))
    with jax.set_mesh(mesh):
        x = jax.device_put(np.ones((4, 8), "f"), spec)
        gradients = [jax.eval_shape(each, x) for each in (slope, jax.vmap(slope))]
        weights = jax.device_put(LAYER.init(jax.random.key(0)), spec)
        weights["weight_hh_l0"] = jax.device_put(np.ones((12, 4), "f"), type(spec)(None, "data"))
        assert jax.eval_shape(LAYER, weights, x[..., None].repeat(3, 2)).y.shape == (4, 8, 4)
    assert [each.sharding.spec[0] for each in gradients] == ["data"] * 2


def test_an_export_serializes_and_a_symbolic_shape_is_refused():
    export = jax.export.export(jax.jit(cj.softmax), platforms=["cuda"], disabled_checks=ALLOWED)
    exported = jax.export.deserialize(export(jnp.ones((2, 3))).serialize())
    assert [call["operation"] for call in calls_in(exported.mlir_module())] == ["softmax"]
    with pytest.raises(ValueError, match="symbolic shape"):
        export(jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 3"), "float32"))


@pytest.mark.parametrize("name", CASES)
def test_a_custom_call_says_all_about_itself(name, monkeypatch):
    custom_calls = pytest.importorskip("cudnn_gen.jax._custom_calls")
    requests, plan = set(), custom_calls.planned
    monkeypatch.setattr(custom_calls, "planned", lambda each: requests.add(each) or plan(each))
    jax.clear_caches()
    text = lowered(with_gradients(CASES[name][0]), *arguments(name, "float16"))
    assert set(map(custom_calls._request_of, calls_in(text))) == requests


def test_a_layer_is_a_value_and_its_weights_have_pytorchs_names():
    layer = cj.RNN("lstm", 3, 25, 2, bidirectional=True, proj_size=2, dtype=jnp.bfloat16)
    assert {layer, pickle.loads(pickle.dumps(layer)), LAYER} == {layer, LAYER} != {layer}
    assert b"._" not in pickle.dumps(layer) and not jax.tree.leaves(layer)
    weights = layer.init(jax.random.key(0))
    eager = cg.RNN("lstm", 3, 25, 2, bidirectional=True, proj_size=2, like=np.ones(1))
    eager.load_state_dict(jax.device_get(weights))
    values = np.concatenate([np.float32(each).ravel() for each in weights.values()])
    assert {each.dtype.name for each in weights.values()} == {"bfloat16"}
    assert (abs(values).max(), values.std()) == pytest.approx((0.2, 0.2 / 3**0.5), rel=0.03)


@pytest.mark.parametrize("name", cj.__all__)
def test_docstrings_are_complete(name):
    assert gaps(getattr(cj, name)) == []


def test_an_old_jax_is_named():
    program = f"import sys, jax; sys.path += {sys.path}; jax.__version__ = '0.6.2'; "
    command = [sys.executable, "-c", program + "import cudnn_gen.jax"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "needs JAX 0.10 or later, but 0.6.2 is installed" in done.stderr


# Our name for each struct and its fields, and XLA's.
STRUCTS = {
    "Metadata": ("Metadata", "version=api_version traits"),
    "Query": ("Metadata_Extension", "kind=extension_base.type metadata"),
    "NewError": ("Error_Create_Args", "message code=errc"),
    "GetStream": ("Stream_Get_Args", "context=ctx stream"),
    "Allocate": ("DeviceMemory_Allocate_Args", "context=ctx bytes=size alignment data"),
    "Free": ("DeviceMemory_Free_Args", "context=ctx bytes=size data"),
    "Api": (
        "Api",
        "new_error=XLA_FFI_Error_Create get_stream=XLA_FFI_Stream_Get "
        "allocate=XLA_FFI_DeviceMemory_Allocate free=XLA_FFI_DeviceMemory_Free",
    ),
    "Buffer": ("Buffer", "data"),
    "Buffers": ("Args", "count=size items=args"),
    "Text": ("ByteSpan", "start=ptr length=len"),
    "Attributes": ("Attrs", "items=attrs"),
    "Frame": (
        "CallFrame",
        "query=extension_start api context=ctx operands=args results=rets attributes=attrs",
    ),
}


def test_the_declarations_agree_with_a_c_compiler():
    lines = ['#include "xla/ffi/api/c_api.h"']
    for ours, (theirs, fields) in STRUCTS.items():
        for field in (each.split("=") for each in fields.split()):
            offset = interface.ffi.offsetof(ours, field[0])
            lines.append(
                f"_Static_assert(offsetof(struct XLA_FFI_{theirs}, {field[-1]}) == {offset});"
            )
    command = ["gcc", "-fsyntax-only", "-I", jax.ffi.include_dir(), "-x", "c", "-"]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)


def test_xla_accepts_the_handler_and_hears_of_its_errors():
    """The CPU has no stream to give, so the handler passes XLA's own error on."""
    interface.register("a_handler", pytest.fail, may_be_captured=False, platform="cpu")
    x = jax.device_put(np.ones(3, "f"), jax.devices("cpu")[0])
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"(?i)gpu|stream"):
        jax.ffi.ffi_call("a_handler", x)(x, call="text").block_until_ready()
