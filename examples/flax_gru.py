"""Trains one Flax character model twice, with Flax's own GRU and with cudnn_gen.jax's.

The text is the source of Python's argparse module. Both start from the same weights and see the
same batches, and each time includes compiling.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn

import cudnn_gen.jax as cj

BATCH, STEPS, HIDDEN, LAYERS = 32, 128, 256, 2


class GRU(nn.Module):
    """A layer of ours as a Flax module, whose parameters are the layer's weights."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        layer = cj.RNN("gru", x.shape[-1], HIDDEN, LAYERS, batch_first=True)
        return layer(self.param("weights", layer.init), x).y


class FlaxGRU(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for layer in range(LAYERS):
            x = nn.RNN(nn.GRUCell(HIDDEN, name=f"l{layer}"))(x)
        return x


class Model(nn.Module):
    recurrent: type[nn.Module]

    @nn.compact
    def __call__(self, text: jax.Array) -> jax.Array:
        return nn.Dense(256)(self.recurrent(name="gru")(nn.Embed(256, HIDDEN)(text)))


def from_flax(cells: dict[str, Any]) -> dict[str, jax.Array]:
    """Our weights, from Flax's GRU or LSTM cells under names like "l0" and "l0_reverse"."""
    weights = {}
    for name, cell in cells.items():
        for side in "ih":
            gates = [cell[side + gate] for gate in ("rzn" if "ir" in cell else "ifgo")]
            zeros = jnp.zeros_like(gates[0]["kernel"][0])  # Flax has one bias where one will do
            weights[f"weight_{side}h_{name}"] = jnp.concatenate([g["kernel"].T for g in gates])
            weights[f"bias_{side}h_{name}"] = jnp.concatenate([g.get("bias", zeros) for g in gates])
    return weights


def train(recurrent: type[nn.Module], params: Any, updates: int) -> tuple[float, float]:
    """The mean loss over the last tenth of the updates, and the seconds that all of them took."""
    text = np.frombuffer(Path(argparse.__file__).read_bytes(), np.uint8)
    starts = np.random.default_rng(0).integers(len(text) - STEPS - 1, size=(updates, BATCH, 1))
    model, optimizer = Model(recurrent), optax.adam(2e-3)

    def loss_of(params: Any, window: jax.Array) -> jax.Array:
        logits = model.apply({"params": params}, window[:, :-1])
        return optax.softmax_cross_entropy_with_integer_labels(logits, window[:, 1:]).mean()

    @jax.jit
    def update(params: Any, state: Any, window: jax.Array) -> Any:
        loss, gradients = jax.value_and_grad(loss_of)(params, window)
        changes, state = optimizer.update(gradients, state)
        return optax.apply_updates(params, changes), state, loss

    began, state, losses = time.perf_counter(), jax.jit(optimizer.init)(params), []
    for start in starts:
        window = text[start + np.arange(STEPS + 1)].astype(np.int32)
        params, state, loss = update(params, state, window)
        losses.append(loss)
    return float(np.mean(jax.device_get(losses[-updates // 10 :]))), time.perf_counter() - began


def compare(updates: int) -> dict[str, tuple[float, float]]:
    """Ours goes first, so that it is the one to pay for what both share."""
    params = jax.jit(Model(FlaxGRU).init)(jax.random.key(0), jnp.zeros((1, 1), int))["params"]
    converted = params | {"gru": {"weights": jax.jit(from_flax)(params["gru"])}}
    return {
        "cudnn_gen.jax": train(GRU, converted, updates),
        "Flax": train(FlaxGRU, params, updates),
    }


if __name__ == "__main__":
    for name, (loss, seconds) in compare(1000).items():
        print(f"{name:>13}: loss {loss:.3f} in {seconds:.1f} s")
