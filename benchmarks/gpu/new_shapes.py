"""The host's time for a shape that a warm process has never seen, and for the same shape again.

cuDNN has caches of its own, so no two contenders are timed on one shape. In each round they get
neighbouring shapes, and they take turns both at which they get and at going first.
"""

import itertools
import random
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.nn import functional

import cudnn_gen as cg
import cudnn_gen.torch

from .harness import Call, check
from .rnn_problems import PASSES, Batch, Problem, check_results, through_layer, through_module
from .rows import Row, attempt

_WARM_ROUNDS, _TIMED_ROUNDS = 12, 36  # warming lets cuDNN load its kernels
_ROUNDS = _WARM_ROUNDS + _TIMED_ROUNDS
_NARROW = Problem("lstm", torch.float32, 32, 128, 1, 50)
_WIDE = Problem("lstm", torch.float16, 32, 256, 2, 50, bidirectional=True)
_RNNS = {
    "LSTM 128, steps and batch": _NARROW,
    "LSTM 128, packed lengths": replace(_NARROW, ragged=True),
    "LSTM 128, packed lengths at batch 512": replace(_NARROW, ragged=True, batch=512),
    "2 x 256 BiLSTM, steps and batch": _WIDE,
    "2 x 256 BiLSTM, packed lengths": replace(_WIDE, ragged=True),
}
_CONVS = [  # case, pass, whether it has a bias and a ReLU
    ("conv, length", "inference", False),
    ("conv + bias + ReLU, length", "inference", True),
    ("conv + bias + ReLU, length", "training", True),
]
_CONV_BATCH, _CHANNELS, _WINDOW = 16, 128, 5


def rows() -> Iterator[Row]:
    shuffled = random.Random(0).sample
    for case, problem in _RNNS.items():
        # The passes share no shape either.
        sizes = list(itertools.product(range(1, 33), range(20, 80, 3)))
        sizes = shuffled(sizes, len(PASSES) * _ROUNDS)
        for index, (name, training) in enumerate(PASSES.items()):
            label = {"family": "rnn", "what is new": case, "pass": name}
            with cg.options(tf32=True), torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
                row = attempt(label, _recurrent, problem, training, sizes[index :: len(PASSES)])
            yield row

    blocks = shuffled(range(8, 8 + len(_CONVS) * _ROUNDS), len(_CONVS) * _ROUNDS)
    for index, (case, name, is_fused) in enumerate(_CONVS):
        label = {"family": "conv", "what is new": case, "pass": name}
        yield attempt(label, _convolution, PASSES[name], is_fused, blocks[index :: len(_CONVS)])


def _host_time(call: Call) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    return 1e6 * (time.perf_counter() - start)


def _measure(
    contenders: Mapping[str, Callable[[Any], Call]],
    rounds: Sequence[Sequence[Any]],
    verify: Callable[[Any], None],
) -> Row:
    """Each round has a shape for each contender, which makes its inputs before it is timed."""
    names = list(contenders)
    times: dict[str, list[tuple[float, ...]]] = {name: [] for name in names}
    verify(rounds[0][0])
    for index, shapes in enumerate(rounds):
        for turn in range(len(names)):
            name = names[(index + turn) % len(names)]
            call = contenders[name](shapes[(index // len(names) + turn) % len(names)])
            times[name].append(tuple(_host_time(call) for _ in range(3)))
    verify(rounds[-1][0])

    row = {}
    for name in names:
        new, second, repeated = zip(*times[name][_WARM_ROUNDS:], strict=True)
        row[name] = statistics.median(new)
        row[f"{name}, mean"] = statistics.mean(new)  # which counts the rare stalls too
        row[f"{name}, second call"] = statistics.median(second)
        row[f"{name}, repeated"] = statistics.median(repeated)
    return row


def _recurrent(problem: Problem, training: bool, sizes: Sequence[tuple[int, int]]) -> Row:
    theirs = problem.rival(training)
    module, layer = problem.module(theirs), problem.layer(theirs)
    interfaces = {
        "torch": lambda batch: through_module(theirs, batch),
        "module": lambda batch: through_module(module, batch),
        "ours": lambda batch: through_layer(layer, batch, training, packs=True),
    }
    seeds = itertools.count(training * _ROUNDS * len(interfaces))

    def shape(batch: int, steps: int) -> tuple[Problem, int]:
        """A ragged problem keeps its sizes, and the seed gives it new lengths."""
        return problem if problem.ragged else replace(problem, batch=batch, steps=steps), next(
            seeds
        )

    def verify(shape: tuple[Problem, int]) -> None:
        batch = Batch(*shape)
        expected = interfaces["torch"](batch).results()
        for name in ("module", "ours"):
            check_results(problem, interfaces[name](batch).results(), expected, name)

    contenders = {
        name: lambda shape, through=through: through(Batch(*shape)).call
        for name, through in interfaces.items()
    }
    rounds = [[shape(batch, steps + k) for k in range(len(interfaces))] for batch, steps in sizes]
    return _measure(contenders, rounds, verify)


def _convolution(training: bool, is_fused: bool, blocks: Sequence[int]) -> Row:
    def values(*shape: int) -> torch.Tensor:
        return torch.randint(-1, 2, shape, device="cuda").half()

    # Whole numbers and a bias of a half keep every sum off the ReLU's kink, where rounding would
    # decide the gradient.
    w = values(_CHANNELS, _CHANNELS, _WINDOW).requires_grad_(training)
    bias = (values(_CHANNELS) + 0.5).requires_grad_(training) if is_fused else None
    conv, padding = cudnn_gen.torch.conv if training else cg.conv, _WINDOW // 2

    def theirs(x: torch.Tensor) -> torch.Tensor:
        y = functional.conv1d(x, w, bias, padding=padding)
        return y.relu_() if is_fused else y

    def ours(x: torch.Tensor) -> torch.Tensor:
        return conv(x, w, bias, padding=padding, activation="relu" if is_fused else None)

    def step(forward: Callable[[torch.Tensor], torch.Tensor], length: int) -> Call:
        torch.manual_seed(length)
        x, dy = (values(_CONV_BATCH, _CHANNELS, length) for _ in range(2))
        if not training:
            return lambda: [forward(x)]
        x.requires_grad_()
        return lambda: [y := forward(x), *torch.autograd.grad(y, (x, w, bias), dy)]

    def verify(length: int) -> None:
        for actual, expected in zip(step(ours, length)(), step(theirs, length)(), strict=True):
            check(actual, expected, 0.02, f"a convolution of length {length}")

    # The two lengths of a round are 8 apart, since alignment decides which engines can run.
    rounds = [[16 * block + block % 8 + 8 * k for k in range(2)] for block in blocks]
    contenders = {
        "torch": lambda length: step(theirs, length),
        "ours": lambda length: step(ours, length),
    }
    return _measure(contenders, rounds, verify)
