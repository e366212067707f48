"""A call of each of our functions, beside the same in JAX's own operations."""

import os
from functools import partial

import numpy as np
import pytest

os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
jax = pytest.importorskip("jax", minversion="0.10")
jnp, cj = jax.numpy, pytest.importorskip("cudnn_gen.jax")


def conv(x, w, bias, z, activation):
    layout = ("NHWC", "OHWI", "NHWC")
    return activation(
        jax.lax.conv_general_dilated(x, w, (2, 1), "SAME", None, None, layout) + bias + z
    )


def normalized(x, axis, centers=True):
    x = x - x.mean(axis, keepdims=True) * centers
    return x / jnp.sqrt((x * x).mean(axis, keepdims=True) + 1e-5)


def batch_norm(x, scale, bias):
    y = jax.nn.relu(normalized(x, (0, 1, 2)) * scale + bias + x)
    mean, var = jax.lax.stop_gradient((x.mean((0, 1, 2)), x.var((0, 1, 2), ddof=1)))
    return y + 0.1 * mean + (0.9 + 0.1 * var)


def our_batch_norm(x, scale, bias):
    running = jnp.zeros(8, x.dtype), jnp.ones(8, x.dtype)
    y, mean, var = cj.batch_norm(
        x, scale, bias, *running, residual=x, activation="relu", channel_axis=-1
    )
    return y + mean + var


def lengths_of(x, axis, steps):
    """They are traced, and differ from row to row."""
    return 1 + (jnp.moveaxis(x, axis, 0).reshape(x.shape[axis], -1)[:, :steps][:, 1:] > 0).sum(1)


def attention(q, k, bias):
    lengths, k = lengths_of(q, 0, 6), k.repeat(2, 1)
    sees = jnp.tri(6, dtype=bool) & (jnp.arange(6) < lengths[:, None, None, None])
    return jax.nn.softmax(q @ k.mT / 8**0.5 + bias, where=sees) @ k


def recurrent(cell, x, weights, hx, lengths):
    """Two bidirectional layers, time first."""
    inside, last = (jnp.arange(len(x))[:, None] < lengths)[..., None], []

    def step(name, states, inputs):
        (h, c), (x, is_inside) = states, inputs
        a, b = (
            v @ weights[f"weight_{s}_{name}"].T + weights[f"bias_{s}_{name}"]
            for v, s in ((x, "ih"), (h, "hh"))
        )
        if cell == "lstm":
            i, f, g, o = jnp.split(a + b, 4, -1)
            new_c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            new_h = jax.nn.sigmoid(o) * jnp.tanh(new_c)
        else:
            r, z, _ = jnp.split(jax.nn.sigmoid(a + b), 3, -1)
            new = jnp.tanh(jnp.split(a, 3, -1)[2] + r * jnp.split(b, 3, -1)[2])
            new_h, new_c = (1 - z) * new + z * h, c
        return (jnp.where(is_inside, new_h, h), jnp.where(is_inside, new_c, c)), new_h * is_inside

    for layer in range(2):
        ys = []
        for reverse in (False, True):
            name, h = f"l{layer}{'_reverse' * reverse}", hx[2 * layer + reverse] + 0 * x[0, :, :1]
            states, y = jax.lax.scan(partial(step, name), (h, 0 * h), (x, inside), reverse=reverse)
            ys.append(y)
            last.append(states[0] + states[1])
        x = jnp.concatenate(ys, -1)
    return x.sum(-1, keepdims=True) + jnp.stack(last).sum(0)


def our_recurrent(cell, x, weights, hx, lengths):
    layer = cj.RNN(cell, 4, 8, 2, bidirectional=True, dtype=x.dtype)
    y, hy, cy = layer(weights, x, hx, lengths=lengths)
    return y.sum(-1, keepdims=True) + (hy if cy is None else hy + cy).sum(0)


def rnn_case(cell, is_ragged):
    def call(function, x, weights, hx):
        lengths = lengths_of(x, 1, len(x)) if is_ragged else None
        if function is recurrent and not is_ragged:
            lengths = jnp.full(x.shape[1], len(x))
        return function(cell, x, weights, hx, lengths)

    weights = jax.eval_shape(cj.RNN(cell, 4, 8, 2, bidirectional=True).init, jax.random.key(0))
    shapes = ((40, 3, 4), {name: each.shape for name, each in weights.items()}, (4, 3, 8))
    return partial(call, our_recurrent), partial(call, recurrent), shapes


def conv_case(kind, activation):
    def ours(x, w, bias, z):
        settings = {"stride": [2, 1], "padding": "same", "channel_axis": -1}
        return cj.conv(x, w, bias, residual=z, activation=kind, **settings)

    shapes = ((2, 6, 5, 8), (16, 2, 3, 8), (16,), (2, 3, 5, 16))
    return ours, partial(conv, activation=activation), shapes


# Ours, the reference, and the arguments' shapes.
CASES = {
    "conv, tanh": conv_case("tanh", jnp.tanh),
    "conv, swish": conv_case("swish", jax.nn.swish),
    "batch norm": (our_batch_norm, batch_norm, ((4, 3, 5, 8), (8,), (8,))),
    "batch norm, inference": (
        lambda x, s: cj.batch_norm(x, s, s, *jnp.full((2, 3), 2, x.dtype), training=False)[0],
        lambda x, s: (x - 2) / (2 + 1e-5) ** 0.5 * s[:, None] + s[:, None],
        ((4, 3, 5), (3,)),
    ),
    "softmax": (
        lambda x: cj.softmax(x, (0, -1)),
        lambda x: jax.nn.softmax(x, (0, 2)),
        ((2, 3, 4),),
    ),
    "layer norm": (
        cj.layer_norm,
        lambda x, scale, bias: normalized(x, -1) * scale + bias,
        ((3, 5, 16), (16,), (16,)),
    ),
    "RMS norm": (
        lambda x, scale: cj.rms_norm(x, scale, axis=0),
        lambda x, scale: normalized(x, 0, False) * scale[:, None],
        ((16, 3), (16,)),
    ),
    "attention": (
        lambda q, k, b: cj.attention(q, k, k, bias=b, causal=True, kv_lengths=lengths_of(q, 0, 6)),
        attention,
        ((3, 4, 6, 8), (3, 2, 6, 8), (4, 6, 6)),
    ),
    "LSTM": rnn_case("lstm", False),
    "LSTM, ragged": rnn_case("lstm", True),
    "GRU, ragged": rnn_case("gru", True),
}


def arguments(name, dtype, seed=0, stacked=()):
    """Those at the places `stacked` get a first axis of 2. Each value fits in any float type."""
    random = np.random.default_rng(seed)

    def drawn(lead, shape, scale=1):
        if isinstance(shape, dict):
            return {key: drawn(lead, each, 0.25) for key, each in shape.items()}
        return (random.integers(-64, 65, lead + shape) / 64 * scale).astype(jnp.dtype(dtype))

    return [drawn((2,) * (place in stacked), each) for place, each in enumerate(CASES[name][2])]


def with_gradients(function):
    def both(*arguments):
        y, pull_back = jax.vjp(function, *arguments)
        return y, pull_back(jnp.cos(jnp.arange(y.size) % 7).reshape(y.shape).astype(y.dtype))

    return both


def first_mapped(function):
    return lambda x, *others: jax.vmap(lambda x: function(x, *others))(x)


def scanned(function):
    return lambda x, *others: jax.lax.map(lambda x: jax.checkpoint(function)(x, *others), x)


def sharded(function):
    """Over all devices of the default kind. The other arguments are on each of them."""

    def call(x, *others):
        devices = (
            [jax.config.jax_default_device] if jax.config.jax_default_device else jax.devices()
        )
        mesh, spec = jax.sharding.Mesh(devices[:2], "data"), jax.sharding.PartitionSpec
        specs = {"in_specs": (spec("data"), *[spec()] * len(others)), "out_specs": spec("data")}
        return jax.shard_map(first_mapped(function), mesh=mesh, **specs)(x, *others)

    return call


# A transform, and the places of the arguments that it maps over.
TRANSFORMS = {
    "plain": (lambda f: f, ()),
    "grad": (with_gradients, ()),
    "grad of vmap": (lambda f: with_gradients(first_mapped(f)), (0,)),
    "vmap of grad": (lambda f: first_mapped(with_gradients(f)), (0,)),
    "vmap of all": (lambda f: with_gradients(jax.vmap(f)), range(4)),
    "scan": (lambda f: with_gradients(scanned(f)), (0,)),
    "shard_map": (lambda f: with_gradients(sharded(f)), (0,)),
}


TARGETS = ("cudnn_gen", "cudnn_gen_uncaptured")
ALLOWED = [*map(jax.export.DisabledSafetyCheck.custom_call, TARGETS)]


def lowered(function, *arguments):
    return jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()


def unescaped(attribute):
    return attribute.replace("\\22", '"').replace("\\\\", "\\")


def assert_near(found, expected, tolerance):
    """Within that share of each array's largest value."""
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        ours, theirs = (np.asarray(each).astype(complex) for each in (ours, theirs))
        bound = tolerance * max(abs(theirs).max(initial=0), 1e-3)
        np.testing.assert_allclose(ours, theirs, atol=bound, rtol=0, strict=True)


def exactly(function, *arguments):
    """In float64 on the CPU."""
    with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]):
        return jax.device_get(jax.jit(function)(*jax.tree.map(np.float64, arguments)))
