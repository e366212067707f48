"""Keeps on disk the plans whose kernels cuDNN has compiled, so that a later process starts warm.

A file is the plan's JSON under gzip, whose checksum keeps a damaged kernel from being run.
"""

from __future__ import annotations

import gzip
import zlib
from contextlib import suppress

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import backend

from .._core import disk
from .._core.log import log

_FILES = "plan-1-*.json.gz"  # with the format's number
MAX_FILES = 4096


def recall(key: str, handle: cudnn.Handle) -> backend.ExecutionPlan | None:
    if path := disk.path_for(_FILES, key):
        with suppress(OSError, EOFError, ValueError, zlib.error, cudnn.CudnnError):
            its_key, _, text = gzip.decompress(path.read_bytes()).decode().partition("\n")
            if its_key == key:
                plan = backend.ExecutionPlan(handle=handle, json_representation=text)
                log.debug("a compiled plan is read from %s", path)
                return plan
    return None


def remember(key: str, plan: backend.ExecutionPlan) -> None:
    if path := disk.path_for(_FILES, key):
        with suppress(cudnn.CudnnError):  # some engines cannot save their plans
            disk.write(path, gzip.compress(f"{key}\n{plan.json_representation}".encode(), 1))
            disk.erase(_FILES, keep=MAX_FILES)


def erase() -> None:
    disk.erase(_FILES)
