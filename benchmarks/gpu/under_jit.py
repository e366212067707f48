"""`cudnn_gen.jax` under `jit`: RNNs against Flax's and JAX's own, and the host's time."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.experimental.rnn
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax.experimental.serialize_executable import deserialize_and_load, serialize

import cudnn_gen.jax as cj
from examples.flax_gru import from_flax

from .recurrent import EQUAL, RAGGED
from .rnn_problems import PASSES, Problem
from .rows import Row, WrongResult, attempt

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the first process has memory too
_ROUNDS, _ROUND_SECONDS, _WARM_CALLS = 5, 0.01, 10
_UNROLLED, _CHAINED = 8, 100
_ALWAYS_CAPTURED = {"xla_gpu_graph_min_graph_size": 1}
_FLAXS, _JAXS = ("Flax", "Flax, unrolled"), "jax.experimental.rnn"


def _times(calls: Mapping[str, Callable[[], Any]], *, waits: bool = True) -> Row:
    """Medians in microseconds. The contenders take turns."""

    def seconds(call: Callable[[], Any], repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            results = call()
        returned = time.perf_counter()
        jax.block_until_ready(results)
        return ((time.perf_counter() if waits else returned) - start) / repeats

    for name, call in calls.items():
        seconds(call, 2 if name in _FLAXS else _WARM_CALLS)
    repeats = {name: max(2, int(_ROUND_SECONDS / seconds(call, 2))) for name, call in calls.items()}
    rounds = [{n: seconds(call, repeats[n]) for n, call in calls.items()} for _ in range(_ROUNDS)]
    return {name: 1e6 * statistics.median(each[name] for each in rounds) for name in calls}


def _check(actual: Any, expected: Any, tolerance: float, what: str) -> None:
    actual, expected = (np.asarray(each, np.float32) for each in (actual, expected))
    if not (error := abs(actual - expected).max() / abs(expected).max()) <= tolerance:
        raise WrongResult(f"{what} is wrong: off by {error:.2g} of its range")


class _Stack(nn.Module):
    problem: Problem
    unroll: int

    @nn.compact
    def __call__(self, x: Any, lengths: Any) -> Any:
        p = self.problem
        kind = nn.OptimizedLSTMCell if p.cell == "lstm" else nn.GRUCell
        # The weights come from elsewhere, and Flax's usual ones cannot be drawn in 16 bits.
        settings = {"param_dtype": x.dtype, "recurrent_kernel_init": nn.initializers.zeros}
        for layer in range(p.layers):
            directions = []
            for suffix in ("", "_reverse")[: 1 + p.bidirectional]:
                cell = kind(p.hidden, **settings, name=f"l{layer}{suffix}")
                rnn = nn.RNN(cell, True, reverse=bool(suffix), keep_order=True, unroll=self.unroll)
                directions.append(rnn(x, seq_lengths=lengths))
            x = jnp.concatenate(directions, -1)
        return x


def _flaxs(p: Problem) -> tuple[str, ...]:
    """Unrolled, all of the problems would take minutes more to compile."""
    return _FLAXS[: 1 + (p.hidden == 512 and not p.ragged)]


class _Contenders:
    """Of one problem. Each takes its weights, x and the lengths, with the same values."""

    def __init__(self, p: Problem) -> None:
        random, dtype = np.random.default_rng(0), jnp.dtype(str(p.dtype)[6:])
        lengths = random.integers(p.steps // 3, p.steps + 1, p.batch).astype(np.int32)
        lengths = lengths if p.ragged else np.full(p.batch, p.steps, np.int32)
        lengths[p.batch // 2] = p.steps
        self.mask = (np.arange(p.steps)[:, None] < lengths)[..., None]  # Flax leaves y unmasked
        x = random.standard_normal((p.steps, p.batch, p.hidden)).astype(dtype)
        dy = random.standard_normal((p.steps, p.batch, p.hidden * (1 + p.bidirectional)))
        dy, given = (dy * self.mask).astype(dtype), lengths if p.ragged else None
        bound = p.hidden**-0.5
        cells = jax.tree.map(
            lambda each: random.uniform(-bound, bound, each.shape).astype(dtype),
            jax.eval_shape(_Stack(p, 1).init, jax.random.key(0), x, given)["params"],
        )
        with jax.default_device(jax.devices("cpu")[0]):
            weights = jax.device_get(jax.jit(from_flax)(cells))
        layer = cj.RNN(
            p.cell, p.hidden, p.hidden, p.layers, bidirectional=p.bidirectional, dtype=dtype
        )

        def flax(unroll: int, cells: Any, x: Any, lengths: Any) -> Any:
            return _Stack(p, unroll).apply({"params": cells}, x, lengths)

        def experimental(flat: Any, x: Any, lengths: Any) -> Any:
            zeros = jnp.zeros((p.layers * (1 + p.bidirectional), p.batch, p.hidden))
            sizes = (p.hidden, p.hidden, p.layers, 0.0, p.bidirectional)
            return jax.experimental.rnn.lstm(x, zeros, zeros, flat, lengths, *sizes)[0]

        self.functions = {
            "Flax": (partial(flax, 1), cells, x, given, dy),
            "ours": (lambda w, x, n: layer(w, x, lengths=n).y, weights, x, given, dy),
        }
        if "Flax, unrolled" in _flaxs(p):
            self.functions["Flax, unrolled"] = (partial(flax, _UNROLLED), cells, x, given, dy)
        if (p.cell, dtype.name) == ("lstm", "float32"):  # it has the batch first
            names = [n for kind in ("weight", "bias") for n in _in_order(p, kind)]
            flat = np.concatenate([weights[name].ravel() for name in names])
            arguments = (flat, x.swapaxes(0, 1), lengths, dy.swapaxes(0, 1))
            self.functions[_JAXS] = (experimental, *arguments)

    def compiled(self, name: str, training: bool) -> Any:
        function, *arguments = self.functions[name]

        def step(weights: Any, x: Any, lengths: Any, dy: Any) -> Any:
            if not training:
                return (function(weights, x, lengths),)
            y, pull_back = jax.vjp(lambda w, x: function(w, x, lengths), weights, x)
            return y, *pull_back(dy)[::-1]

        return jax.jit(step).lower(*arguments).compile()


def _in_order(p: Problem, kind: str) -> Iterator[str]:
    for layer in range(p.layers):
        for suffix in ("", "_reverse")[: 1 + p.bidirectional]:
            yield from (f"{kind}_{side}_l{layer}{suffix}" for side in ("ih", "hh"))


def _measure(p: Problem, contenders: _Contenders, programs: Mapping[str, Any]) -> Row:
    mask = contenders.mask
    calls = {
        name: partial(program, *jax.device_put(contenders.functions[name][1:]))
        for name, program in programs.items()
    }
    tolerance, expected = 0.1 if "bfloat16" in str(p.dtype) else 0.02, calls["Flax"]()

    def check(name: str) -> None:
        found = jax.device_get(calls[name]())
        for ours, theirs, what in zip(found, jax.device_get(expected), ("y", "dx"), strict=False):
            ours = ours.swapaxes(0, 1) if name == _JAXS else ours
            _check(ours * mask, theirs * mask, tolerance, f"{what} of {name}")
        if name == "ours" and len(found) > 1:
            second = np.asarray(expected[2]["l0"]["hf" if p.cell == "lstm" else "hz"]["kernel"]).T
            _check(found[2]["weight_hh_l0"][p.hidden :][: p.hidden], second, tolerance, "dw")

    for name in calls:
        check(name)
    row = _times(calls)
    check("ours")  # later calls are replayed
    return row | {f"has {name}": name in calls for name in (_FLAXS[1], _JAXS)}


def _flax_programs(p: Problem, name: str) -> list[Any]:
    contenders = _Contenders(p)
    return [serialize(contenders.compiled(name, training)) for training in PASSES.values()]


def rnn_rows() -> Iterator[Row]:
    """Flax's programs take long to compile. Processes do that, since threads stall XLA's tuner."""
    problems, programs = (*EQUAL, *RAGGED), {}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        flaxs = {(p, n): pool.submit(_flax_programs, p, n) for p in problems for n in _flaxs(p)}
        every = {p: _Contenders(p) for p in problems}
        for p, contenders in every.items():
            others = [name for name in contenders.functions if name not in _FLAXS]
            for training in PASSES.values():
                programs[p, training] = {n: contenders.compiled(n, training) for n in others}
    for p in problems:
        for step, training in PASSES.items():
            rivals = {n: deserialize_and_load(*flaxs[p, n].result()[training]) for n in _flaxs(p)}
            lengths = "ragged" if p.ragged else "equal"
            label = {"cell": p.cell, "lengths": lengths, "pass": step, "shape": str(p)}
            yield attempt(label, _measure, p, every[p], rivals | programs[p, training])


def _host(function: Callable[[Any], Any], x: Any) -> Row:
    def chain(x: Any) -> Any:
        for _ in range(_CHAINED):
            x = function(x)
        return x

    plain = {"xla_gpu_enable_command_buffer": ""}
    programs = {
        "in a command buffer": jax.jit(chain),
        "launched one by one": jax.jit(chain, compiler_options=plain),
    }
    _check(*(each(x) for each in programs.values()), 1e-2, "a command buffer")
    row = _times({name: partial(each, x) for name, each in programs.items()}, waits=False)
    alone = {
        "a program of it alone": jax.jit(function),
        "as a command buffer": jax.jit(function, compiler_options=_ALWAYS_CAPTURED),
        "of XLA's negation": jax.jit(jnp.negative),
    }
    _check(alone["as a command buffer"](x), function(x), 1e-2, "a program's one command buffer")
    whole = _times({name: partial(each, x) for name, each in alone.items()}, waits=False)
    return {name: time / _CHAINED for name, time in row.items()} | whole


def host_rows() -> Iterator[Row]:
    """For each of many operations in a row on a tiny array, until the program's call returns."""
    x = jax.random.normal(jax.random.key(0), (2, 8, 8, 16), jnp.float16)
    w, scale = jnp.eye(16, dtype=x.dtype)[:, None, None], jnp.ones(16)
    layer = cj.RNN("gru", 16, 16, dtype=x.dtype, batch_first=True)
    weights = layer.init(jax.random.key(1))
    operations = {
        "softmax": cj.softmax,
        "conv": lambda x: cj.conv(x, w, channel_axis=-1),
        "batch norm": lambda x: cj.batch_norm(x, scale, scale, channel_axis=-1)[0],
        "layer norm": lambda x: cj.layer_norm(x, scale, scale),
        "RMS norm": lambda x: cj.rms_norm(x, scale),
        "attention": lambda x: cj.attention(x, x, x),
        "GRU": lambda x: layer(weights, x.reshape(16, 8, 16)).y.reshape(x.shape),
    }
    for name, function in operations.items():
        yield attempt({"operation": name}, _host, function, x)
