"""Each job's batches, made from PyTorch's generator on the host and then moved to the GPU.

Lengths stay on the host, as PyTorch needs them there. Where it is cheap, the targets can be
learned, so that a wrong gradient shows in the losses.
"""

import math
from typing import Any

import torch

Batches = list[Any]
TAGS, LETTERS, WORDS, MELS = 8, 29, 2000, 80


def _between(low: int, high: int) -> int:
    return int(torch.randint(low, high + 1, ()))


def _lengths(batch: int, steps: int) -> torch.Tensor:
    lengths = torch.randint(steps // 3, steps + 1, (batch,))
    lengths[_between(0, batch - 1)] = steps
    return lengths


def tagging(batch: int, features: int, dtype: torch.dtype) -> Batches:
    """A step's tag is the largest of some features of the step before it, with noise."""
    batches = []
    for _ in range(120):
        steps = _between(60, 300)
        x, lengths = torch.randn(steps, batch, features), _lengths(batch, steps)
        tags = (x.roll(1, 0)[..., :TAGS] + 0.5 * torch.randn(steps, batch, TAGS)).argmax(-1)
        x[..., :TAGS] *= 5  # or little would be learned in so few batches
        tags[torch.arange(steps)[:, None] >= lengths] = -100  # which the loss ignores
        batches.append((x.to(dtype).to("cuda"), lengths, tags.to("cuda")))
    return batches


def speech(count: int) -> Batches:
    """Four frames make a step. The spectrograms are overlapping parts of one array."""
    noise, batches = torch.randn(2**23).to("cuda"), []
    for _ in range(count):
        batch, steps = _between(8, 32), _between(75, 200)
        start, shape = 2**10 * _between(0, 2**12), (batch, MELS, 4 * steps)
        frames, lengths = (
            noise[start : start + math.prod(shape)].view(shape),
            _lengths(batch, steps),
        )
        letters = torch.randint(1, LETTERS, (batch, steps // 4))
        batches.append((frames, lengths, letters.to("cuda"), lengths // 4))
    return batches


def text() -> Batches:
    """Each word is one of four that can follow the word before it."""
    words = (torch.randint(1, 5, (35 * 1000 + 1, 32)).cumsum(0) + 60 * torch.arange(32)) % WORDS
    words = words.to("cuda")
    return list(zip(words[:-1].split(35), words[1:].split(35), strict=True))


def series() -> Batches:
    """Windows of noisy waves with the next values: three epochs, and then an evaluation."""
    waves = (torch.arange(7596)[:, None] * torch.linspace(0.05, 0.6, 8)).sin()
    windows = (waves + 0.3 * torch.randn_like(waves)).unfold(0, 97, 1).transpose(1, 2)
    epochs = (windows[torch.randperm(6500)].split(64) for _ in range(3))
    parts = [(each, True) for epoch in epochs for each in epoch]
    parts += [(each, False) for each in windows[6500:].split(256)]
    return [
        (each[:, :-1].contiguous().to("cuda"), each[:, -1].contiguous().to("cuda"), trains)
        for each, trains in parts
    ]


def frames(*, drifts: bool) -> Batches:
    """One step at a time. A drifting batch wanders up from 1 to 32, and changes every ten calls."""
    sizes = [min(max(1 + n // 6 + _between(-2, 2), 1), 32) if drifts else 1 for n in range(200)]
    return [x for size in sizes for x in torch.randn(10, size, MELS).to("cuda").split(1)]


def requests() -> Batches:
    return [torch.randn(_between(20, 100), _between(1, 32), 64).to("cuda") for _ in range(300)]
