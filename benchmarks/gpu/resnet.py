"""ResNet-50 inference in float16, channels last, with seeded random weights."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import cudnn_gen as cg
from examples.resnet50 import FoldedConv, ResNet, seeded_resnet50

from .harness import channels_last, check, graph_of, wall_times
from .rows import Row, attempt

BATCHES = (1, 64)


def _half(model: Any) -> Any:
    return copy.deepcopy(model).to(torch.half, memory_format=torch.channels_last)


def _tuning() -> Any:
    return torch.backends.cudnn.flags(enabled=True, benchmark=True)


def compile_ahead(batch: int) -> None:
    """Fills torch.compile's cache on disk, which takes a minute or more."""
    with torch.no_grad(), _tuning():
        torch.compile(_half(seeded_resnet50()), dynamic=False)(channels_last(batch, 3, 224, 224))


def _fused(network: ResNet) -> Callable[[torch.Tensor], torch.Tensor]:
    """The same folded weights, through PyTorch's own fused calls."""

    def geometry(conv: FoldedConv) -> tuple[Any, ...]:
        return conv.settings["stride"], conv.settings["padding"], (1, 1), 1

    def conv_relu(conv: FoldedConv, x: torch.Tensor) -> torch.Tensor:
        return torch.cudnn_convolution_relu(x, conv.weight, conv.bias, *geometry(conv))

    # PyTorch would add a shortcut's bias in a kernel of its own, so it joins the block's last one.
    biases = [
        expand.bias + shortcut.bias if shortcut else expand.bias
        for *_, expand, shortcut in network.blocks
    ]

    def run(images: torch.Tensor) -> torch.Tensor:
        x = functional.max_pool2d(conv_relu(network.stem, images), 3, stride=2, padding=1)
        for (reduce, transform, expand, shortcut), bias in zip(network.blocks, biases, strict=True):
            z = torch.conv2d(x, shortcut.weight, None, *geometry(shortcut)) if shortcut else x
            x = conv_relu(transform, conv_relu(reduce, x))
            x = torch.cudnn_convolution_add_relu(x, expand.weight, z, 1.0, bias, *geometry(expand))
        pooled = x.mean((2, 3))
        return functional.linear(pooled, network.classifier.flatten(1), network.classifier_bias)

    return run


def _measure(model: Any, batch: int, compiles: bool) -> Row:
    images, theirs = channels_last(batch, 3, 224, 224), _half(model)
    ours, expected = ResNet(model, torch.half), model(images.float())
    calls = {"ours": cg.capture(lambda: ours(images))}
    check(calls["ours"](), expected, 0.02, "our ResNet-50")
    if compiles:
        rivals = {"torch.compile": torch.compile(theirs, dynamic=False)}
    else:
        rivals = {"torch, fused": _fused(ours), "torch": theirs}
        calls |= {"ours, eager": lambda: ours(images), "torch, eager": lambda: theirs(images)}
    for name, rival in rivals.items():
        check(rival(images), expected, 0.02, f"{name} ResNet-50")
        calls[name] = graph_of(partial(rival, images), 1)
    return wall_times(calls)


def rows(*, compiles: bool = False) -> Iterator[Row]:
    model = seeded_resnet50()
    for batch in BATCHES:
        with torch.no_grad(), _tuning():
            row = attempt({"batch": batch}, _measure, model, batch, compiles)
        yield row


def compiled_rows() -> Iterator[Row]:
    return rows(compiles=True)
