"""The benchmark's parts by name. A spawned process cannot import these from `__main__`."""

import gc
from importlib import import_module

from .rows import Row, failure

SECTIONS = {
    "jobs": "jobs.runner.rows",
    "ragged": "recurrent.ragged_rows",
    "rnn": "recurrent.equal_rows",
    "small": "recurrent.small_rows",
    "new_shapes": "new_shapes.rows",
    "captured": "captured.rows",
    "host": "host.rows",
    "batch_norm": "normalization.batch_norm_rows",
    "softmax": "normalization.softmax_rows",
    "attention": "attention.rows",
    "first_calls": "attention.first_call_rows",
    "norms": "row_norms.rows",
    "fuse": "fusion.rows",
    "conv": "convolution.rows",
    "fused": "convolution.fused_rows",
    "copies": "copies.rows",
    "resnet": "resnet.rows",
    "compile": "resnet.compiled_rows",
    "layers": "converted.layer_rows",
    "training": "converted.training_rows",
    "jit_rnn": "under_jit.rnn_rows",
    "jit_host": "under_jit.host_rows",
    "memory": "memory.rows",
}

# JAX polls its streams from a thread that would break PyTorch's captures.
IN_OWN_PROCESS = ("jit_rnn", "jit_host")


def measure(section: str) -> list[Row]:
    module, _, function = SECTIONS[section].rpartition(".")
    rows: list[Row] = []
    try:
        source = getattr(import_module(f".{module}", __package__), function)
        gc.collect()
        gc.freeze()  # or each collection would walk all that PyTorch has imported
        for row in source():
            rows.append(row)
    except Exception:
        rows.append(failure())
    return rows
