"""Warm calls of one recurrent problem: their time and their memory, with TF32 on for all."""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import torch
from torch import bfloat16, float16, float32
from torch.overrides import TorchFunctionMode

import cudnn_gen as cg

from .harness import ROUNDS, Call, held_bytes, peak_bytes, wall_times
from .rnn_problems import (
    PASSES,
    Arrays,
    Batch,
    Contender,
    Problem,
    check_results,
    through_layer,
    through_module,
)
from .rows import Row, attempt

STEPS = 100
SHAPES = [(1, 128, 1), (8, 256, 2), (32, 512, 2), (64, 1024, 2)]  # batch, hidden, layers
EQUAL = [
    Problem(cell, dtype, *shape, STEPS)
    for cell in ("lstm", "gru")
    for dtype in (float32, float16)
    for shape in SHAPES
]
RAGGED = [
    Problem("lstm", float16, 32, 256, 2, 200, bidirectional=True, ragged=True),
    Problem("lstm", float16, 16, 512, 3, 200, bidirectional=True, ragged=True),
    Problem("gru", float16, 32, 256, 2, 200, bidirectional=True, ragged=True),
    Problem("lstm", float32, 32, 256, 2, 200, bidirectional=True, ragged=True),
    Problem("lstm", bfloat16, 32, 256, 2, 200, bidirectional=True, ragged=True),
    Problem("lstm", float16, 64, 1024, 2, 100, ragged=True),
    Problem("gru", float32, 64, 128, 2, 100, ragged=True),
    Problem("lstm", float32, 8, 128, 1, 60, bidirectional=True, ragged=True),
]
SMALL = [
    Problem("lstm", float32, 1, 16, 1, 10),
    Problem("lstm", float32, 64, 64, 2, 96, batch_first=True),
    Problem("lstm", float32, 1, 128, 2, 1, given_state=True),
    Problem("lstm", float32, 32, 128, 2, 35, dropout=0.2, given_state=True),
    Problem("lstm", float16, 16, 192, 1, 50, bidirectional=True),
    Problem("gru", float32, 8, 32, 1, 20, batch_first=True),
    Problem("gru", float32, 64, 96, 1, 1, given_state=True),
    Problem("gru", float16, 32, 64, 2, 100, bidirectional=True, dropout=0.1),
    Problem("tanh", float32, 4, 48, 1, 30),
    Problem("tanh", float32, 32, 192, 2, 100, batch_first=True),
]
WARM_CALLS = 30
_CALLS_WITHOUT_REPLAY = 10  # fewer, since these are slow and are not timed
_SMALL_ROUNDS = 15  # these rows are near level, where five rounds leave too much noise


def equal_rows() -> Iterator[Row]:
    return _rows(EQUAL, ROUNDS, with_layer=True)


def ragged_rows() -> Iterator[Row]:
    return _rows(RAGGED, ROUNDS, with_layer=True)


def small_rows() -> Iterator[Row]:
    return _rows(SMALL, _SMALL_ROUNDS, with_layer=False)


def _rows(problems: Iterable[Problem], rounds: int, *, with_layer: bool) -> Iterator[Row]:
    for problem in problems:
        for name, training in PASSES.items():
            label = {"cell": problem.cell, "pass": name, "shape": str(problem)}
            with cg.options(tf32=True), torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
                row = attempt(label, _measure, problem, training, rounds, with_layer)
            yield row


def _measure(problem: Problem, training: bool, rounds: int, with_layer: bool) -> Row:
    theirs, batch = problem.rival(training), Batch(problem)
    rival = through_module(theirs, batch)
    expected = rival.results()
    their_peak = peak_bytes(rival.call)

    cg.clear_caches()  # so that all that this problem keeps is counted
    module = problem.module(theirs)
    interfaces = {"module": partial(through_module, module)}
    if with_layer:
        layer = problem.layer(theirs)
        interfaces["ours"] = partial(through_layer, layer, training=training)
    contenders = {name: through(batch) for name, through in interfaces.items()}
    first_call, kept = _warm(problem, contenders["module"], expected, WARM_CALLS, "the module")
    if with_layer:
        _warm(problem, contenders["ours"], expected, WARM_CALLS, "cg.RNN")

    # Later calls take other paths than the first. New values show up a stale result.
    other = Batch(problem)
    other_expected = through_module(theirs, other).results()

    def check_again(when: str) -> None:
        for name, through in interfaces.items():
            check_results(problem, through(other).results(), other_expected, f"{name}, {when}")

    check_again("warm")
    before = held_bytes()
    calls = {name: each.call for name, each in contenders.items()}
    row = wall_times(calls | {"torch": rival.call}, rounds)
    kept += max(0, held_bytes() - before)  # it may have begun to replay only while it was timed
    peak = kept + peak_bytes(calls["module"])
    check_again("after timing")

    row["first call (s)"] = first_call
    row["module runs PyTorch's code"] = _runs_pytorch(calls["module"])
    if with_layer and training:
        lengths = batch.lengths.to("cuda") if problem.ragged else None
        row["algorithm"] = layer.forward_train(batch.x, lengths=lengths).saved.algorithm
    plain_peak = _peak_without_replay(problem, theirs, batch, expected)
    return row | {
        "torch's peak (MB)": their_peak / 2**20,
        "peak memory": peak / their_peak,
        "peak memory, replay off": plain_peak / their_peak,
    }


def _warm(
    problem: Problem, contender: Contender, expected: Arrays, count: int, name: str
) -> tuple[float, int]:
    """Returns the seconds of the first call, and the bytes that the calls leave held."""
    before = held_bytes()
    start = time.perf_counter()
    returned = contender.call()
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    check_results(problem, contender.read(returned), expected, f"the first call of {name}")
    del returned
    for _ in range(count - 1):
        contender.call()
    return seconds, max(0, held_bytes() - before)


def _peak_without_replay(problem: Problem, theirs: Any, batch: Batch, expected: Arrays) -> int:
    cg.clear_caches()
    with cg.options(replay=False):
        contender = through_module(problem.module(theirs), batch)
        _, kept = _warm(
            problem, contender, expected, _CALLS_WITHOUT_REPLAY, "the unreplayed module"
        )
        return kept + peak_bytes(contender.call)


def _runs_pytorch(call: Call) -> bool:
    """Whether the call reaches one of PyTorch's own recurrent operators."""
    called = set()

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function: Any, _: Any, args: Any = (), kw: Any = None) -> Any:
            called.add(getattr(function, "__name__", ""))
            return function(*args, **(kw or {}))

    with Watch():
        call()
    return not called.isdisjoint({"lstm", "gru", "rnn_tanh", "_cudnn_rnn"})
