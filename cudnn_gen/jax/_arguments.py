"""Brings JAX's arguments and switches to the form that the operations take."""

from __future__ import annotations

import os
import re
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._core.arguments import Array
from .._core.operation import Operation
from .._core.options import Options, changed, current_options
from .._ops.integers import integers
from .._runtime.arguments import frozen
from ._primitive import whole

# The values of `jax.default_matmul_precision` that ask for no more bits than TF32 has.
_COARSE = re.compile(r"None|default|high|bfloat16|tensorfloat32|(ANY|B?F16|TF32).*(?<!_X\d)")
_DETERMINISTIC = re.compile(
    r"--xla_gpu_(deterministic|exclude_nondeterministic)_ops(=true|=1|\s|$)"
)


def jax_options() -> Options:
    """`cudnn_gen.options` can add determinism, tuning and a limit."""
    ours, precision = current_options(), str(jax.config.jax_default_matmul_precision)
    is_asked_for = bool(_DETERMINISTIC.search(os.environ.get("XLA_FLAGS", "")))
    tf32 = bool(_COARSE.fullmatch(precision))
    return changed(ours, tf32=tf32, deterministic=ours.deterministic or is_asked_for)


def parameters_of(operation: Operation, **fields: Any) -> Any:
    for name, value in fields.items():
        if any(isinstance(each, jax.Array) for each in jax.tree.leaves(value)):
            raise TypeError(
                f"{name} is a JAX array, but is compiled into the call; pass a Python number, "
                "as a static argument if it comes through jit"
            )
    return frozen(operation.parameters(**fields), operation.name)


def array_of(value: Any, name: str) -> Array:
    if not (isinstance(value, (jax.Array, np.ndarray)) or hasattr(value, "__jax_array__")):
        raise TypeError(f"{name} must be an array of JAX or NumPy, not {type(value).__name__}")
    return whole(jnp.asarray(value))


def arrays_of(**values: Any) -> dict[str, Array]:
    """Without those that are None."""
    return {name: array_of(each, name) for name, each in values.items() if each is not None}


def lengths_of(given: Any, name: str, most: int) -> Array | None:
    """Those on the host are checked now."""
    if given is None:
        return None
    if not any(isinstance(each, jax.Array) for each in jax.tree.leaves(given)):
        given = integers(given, name, most)
    if not jnp.issubdtype((lengths := jnp.asarray(given)).dtype, jnp.integer):
        raise TypeError(f"{name} must hold integers, not {lengths.dtype}")
    return lengths.astype(jnp.int64 if lengths.dtype.itemsize == 8 else jnp.int32)


def seed_of(key: Array, words: int) -> Array:
    return jax.lax.bitcast_convert_type(jax.random.bits(key, (words,), jnp.uint32), jnp.int32)
