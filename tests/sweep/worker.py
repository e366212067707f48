"""Runs the sweep's problems, in a process of its own."""

import os
import random
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field
from importlib import import_module

# Each function draws a problem and checks it. The numbers are their shares of the problems.
FAMILIES = {
    "convolution.plain": 20,
    "convolution.fused": 14,
    "convolution.transposed": 4,
    "convolution.bias": 4,
    "pooling.pool": 15,
    "pointwise.activation": 10,
    "pointwise.softmax": 10,
    "normalization.training": 11,
    "normalization.inference": 6,
    "recurrent.layer": 6,
    "convolution.complex_numbers": 4,
    "pooling.indexed": 3,
    "pointwise.dropout": 1,
    "attention.forward": 4,
    "attention.backward": 4,
    "attention.dropout": 2,
    "row_norms.forward": 4,
    "row_norms.backward": 4,
    "products.matmul": 4,
    "ctc.loss": 2,
    "fusion.program": 6,
}


@dataclass
class Report:
    operation: str
    failures: list[str]
    counts: Counter = field(default_factory=Counter)
    is_fatal: bool = False  # the process may have lost its CUDA context


def serve(pipe, families):
    os.environ["CUDNN_GEN_TUNING_CACHE"] = ""
    import cudnn_bindings

    version = cudnn_bindings.load().get_version()  # before PyTorch, so CUDNN_GEN_LIBRARY decides
    import torch

    from cudnn_gen._runtime import graph_cache
    from tests.sweep import allocations

    torch.set_num_threads(1)
    torch.autograd.set_multithreading_enabled(False)
    allocations.poison()
    graph_cache.RUNS_BEFORE_CAPTURE = 1  # so that a problem's second run is a replay
    pipe.send(f"{torch.cuda.get_device_name()}, cuDNN {version}, PyTorch {torch.__version__}")
    while True:
        pipe.send(run(pipe.recv(), families))


def run(seed, families=()):
    from tests.sweep.problem import Problem

    names, start = list(families or FAMILIES), time.perf_counter()
    (family,) = random.Random(f"family {seed}").choices(names, [FAMILIES[each] for each in names])
    module, function = family.split(".")
    problem, is_fatal = Problem(seed, family), False
    try:
        with problem.running():
            getattr(import_module(f"tests.sweep.{module}"), function)(problem)
    except Exception:
        problem.failures.append(f"at or before {problem.stage}: {traceback.format_exc(limit=-3)}")
        is_fatal = not problem.gpu_works()
    problem.counts["seconds"] = time.perf_counter() - start
    failures = problem.failures and [f"  {each}" for each in (problem, *problem.failures)]
    return Report(problem.operation, failures, problem.counts, is_fatal)
