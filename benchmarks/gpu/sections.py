"""The benchmark's parts by name. A spawned process cannot import these from `__main__`."""

from importlib import import_module
from typing import Any

SECTIONS = {
    "host": "host.rows",
    "batch_norm": "normalization.batch_norm_rows",
    "softmax": "normalization.softmax_rows",
    "conv": "convolution.rows",
    "fused": "convolution.fused_rows",
    "copies": "copies.rows",
    "rnn": "recurrent.rows",
    "captured": "recurrent.captured_rows",
    "resnet": "resnet.rows",
    "memory": "memory.rows",
}


def measure(section: str) -> list[dict[str, Any]]:
    module, _, function = SECTIONS[section].partition(".")
    return list(getattr(import_module(f".{module}", __package__), function)())
