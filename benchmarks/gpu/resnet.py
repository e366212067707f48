"""ResNet-50 inference in float16, channels last, with seeded random weights."""

import copy
from collections.abc import Iterator
from typing import Any

import torch

import cudnn_gen as cg
from examples.resnet50 import ResNet, seeded_resnet50

from .harness import Row, channels_last, check, graph_of, wall_times

BATCHES = (1, 64)


def _half(model: Any) -> Any:
    return copy.deepcopy(model).to(torch.half, memory_format=torch.channels_last)


def _tuning() -> Any:
    return torch.backends.cudnn.flags(enabled=True, benchmark=True)


def compile_ahead(batch: int) -> None:
    """Fills torch.compile's cache on disk, which takes a minute or more."""
    with torch.no_grad(), _tuning():
        torch.compile(_half(seeded_resnet50()), dynamic=False)(channels_last(batch, 3, 224, 224))


def _measure(model: Any, batch: int) -> Row:
    images, theirs, ours = (
        channels_last(batch, 3, 224, 224),
        _half(model),
        ResNet(model, torch.half),
    )
    compiled = torch.compile(theirs, dynamic=False)
    replay = cg.capture(lambda: ours(images))
    for name, logits in (("ours", replay()), ("torch.compile", compiled(images))):
        check(logits, model(images.float()), 0.02, f"{name} ResNet-50")
    calls = {
        "ours": replay,
        "ours, eager": lambda: ours(images),
        "torch, eager": lambda: theirs(images),
        "torch.compile": graph_of(lambda: compiled(images), 1),
        "torch": graph_of(lambda: theirs(images), 1),
    }
    return {"batch": batch} | wall_times(calls)


def rows() -> Iterator[Row]:
    model = seeded_resnet50()
    for batch in BATCHES:
        with torch.no_grad(), _tuning():
            row = _measure(model, batch)
        yield row
