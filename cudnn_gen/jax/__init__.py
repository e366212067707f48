"""For JAX, under `jit`, `grad`, `vmap`, `scan` and `shard_map`.

float32 uses TF32 unless `jax.default_matmul_precision` asks for more, as in JAX's own functions.
Errors about the arguments are raised while tracing, which needs no GPU.

The examples assume `import jax`, `import jax.numpy as jnp` and `import cudnn_gen.jax as cj`.
"""

from .._core import publishing as _publishing
from ._functions import attention, batch_norm, conv, layer_norm, rms_norm, softmax
from ._recurrent import RNN

__all__ = ["RNN", "attention", "batch_norm", "conv", "layer_norm", "rms_norm", "softmax"]

_publishing.publish(__name__)
