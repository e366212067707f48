"""The process that runs one job once: it gets ready, waits for its turn, and sends what it saw."""

import faulthandler
import os
import time
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, NamedTuple


class Run(NamedTuple):
    seconds_so_far: list[float]  # at each batch
    seconds: float
    values: list[Any]  # each batch's loss or output, in NumPy
    allocated: int  # the peak in bytes, less the data
    reserved: int


def serve(pipe: Connection, job: str, package: str, speech_batches: int, cache: str) -> None:
    """Sends None when it is ready, and later a `Run`. A traceback may replace either."""
    faulthandler.enable()
    os.environ.update(CUDNN_GEN_TUNING_CACHE="", CUDA_CACHE_PATH=cache)
    try:
        pipe.send(_run(pipe, job, package, speech_batches))
    except Exception:
        pipe.send(traceback.format_exc())
    with suppress(EOFError):
        pipe.recv()  # ending a CUDA context now would disturb the next job


def _run(pipe: Connection, job: str, package: str, speech_batches: int) -> Run:
    import torch

    from .programs import prepare

    rnns = import_module(package)
    # A process's first optimizer imports PyTorch's compiler, which takes seconds.
    torch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()
    torch.manual_seed(0)
    program, batches = prepare(job, speech_batches)
    start, *marks = (torch.cuda.Event(enable_timing=True) for _ in range(len(batches) + 1))
    for event in (start, *marks):
        event.record()  # which creates it
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    allocated, reserved = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
    pipe.send(None)
    pipe.recv()

    values, began = [], time.perf_counter()
    start.record()
    for value, mark in zip(program(rnns, batches), marks, strict=True):
        mark.record()  # the GPU notes the time when it gets here, and the host does not wait
        values.append(value)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - began
    peak = torch.cuda.max_memory_allocated() - allocated
    return Run(
        [start.elapsed_time(mark) / 1000 for mark in marks],
        seconds,
        [value.cpu().numpy() for value in values],
        peak,
        max(peak, torch.cuda.max_memory_reserved() - reserved),  # some may fit beside the data
    )
