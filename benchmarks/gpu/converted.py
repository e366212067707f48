"""Training after `convert`: single norm layers, and torchvision's ResNet-50."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torchvision
from torch import bfloat16, float16, float32, nn
from torch.nn import functional

import cudnn_gen.torch as ct
from cudnn_gen._core.options import current_options
from cudnn_gen._ops.norm.operations import GROUP, INSTANCE
from cudnn_gen.torch._autograd import with_gradients

from .harness import ROUNDS, Call, channels_last, check, wall_times
from .rows import Row, attempt

_DEPTH = 8  # of layers in a row, so that starting the backward pass counts for little


def _by_channels(norm: Any, groups: int = 1) -> Callable[[Any, Any], Any]:
    p = norm.train.parameters(groups=groups)
    return lambda m, x: with_gradients(norm.train, p, current_options(), x, m.weight, m.bias)


def _batch_norm(m: Any, x: Any) -> Any:
    m.num_batches_tracked.add_(1)
    return ct.batch_norm(x, m.running_mean, m.running_var, m.weight, m.bias, True)


# PyTorch's layer, and our operation on its parameters, whether or not `convert` would take it.
_LAYERS = {
    "batch": (lambda: nn.BatchNorm2d(256), _batch_norm),
    "group": (lambda: nn.GroupNorm(32, 256), _by_channels(GROUP, 32)),
    "instance": (lambda: nn.InstanceNorm2d(256, affine=True), _by_channels(INSTANCE)),
    "layer": (lambda: nn.LayerNorm(1024), lambda m, x: ct.layer_norm(x, [1024], m.weight, m.bias)),
    "rms": (lambda: nn.RMSNorm(1024), lambda m, x: ct.rms_norm(x, [1024], m.weight)),
}
_FORMS = [
    *(("batch", dtype, last) for dtype in (bfloat16, float16, float32) for last in (True, False)),
    *((kind, bfloat16, last) for kind in ("group", "instance") for last in (True, False)),
    *(("group", dtype, False) for dtype in (float16, float32)),
    *((kind, dtype, False) for kind in ("layer", "rms") for dtype in (bfloat16, float32)),
]


def _layer(kind: str, dtype: torch.dtype, is_last: bool, elements: int) -> Row:
    make, ours = _LAYERS[kind]
    layer = make().to("cuda", float32 if kind == "batch" else dtype)
    x = channels_last(32, 256, 64, elements // 2**19, dtype=dtype)
    x = x if is_last else x.contiguous()
    x = (x.view(-1, 1024) if kind in ("layer", "rms") else x).requires_grad_()
    dy = torch.randn_like(x)

    def step(function: Callable[[Any], Any], depth: int = _DEPTH) -> Any:
        y = x
        for _ in range(depth):
            y = function(y)
        return y, *torch.autograd.grad(y, [x, *layer.parameters()], dy)

    for found, expected in zip(step(lambda x: ours(layer, x), 1), step(layer, 1), strict=True):
        check(found, expected, 0.05, f"{kind} norm")
    calls = {"ours": lambda: step(lambda x: ours(layer, x)), "torch": lambda: step(layer)}
    return {name: time / _DEPTH for name, time in wall_times(calls).items()}


def layer_rows() -> Iterator[Row]:
    """Forward and backward, with the host's time."""
    for kind, dtype, is_last in _FORMS:
        for power in (24, 26):
            label = {"norm": kind, "dtype": str(dtype)[6:], "channels last": is_last}
            yield attempt(
                label | {"elements": f"2^{power}"}, _layer, kind, dtype, is_last, 2**power
            )


def _trainer(model: Any, images: Any, labels: Any) -> Call:
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)

    def step() -> Any:
        optimizer.zero_grad()
        with torch.autocast("cuda", bfloat16, enabled=images.dtype is float32):
            loss = functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def _training(batch: int, dtype: torch.dtype, is_last: bool) -> Row:
    torch.manual_seed(0)
    layout = torch.channels_last if is_last else torch.contiguous_format
    # Blocks that start as the identity keep rounding from growing into another gradient.
    theirs = torchvision.models.resnet50(zero_init_residual=True)
    ours = ct.convert(copy.deepcopy(theirs.to("cuda", dtype, memory_format=layout)))
    images = channels_last(batch, 3, 224, 224, dtype=dtype).contiguous(memory_format=layout)
    labels = torch.randint(1000, (batch,), device="cuda")
    calls = {"ours": _trainer(ours, images, labels), "torch": _trainer(theirs, images, labels)}
    for _ in range(3):
        check(calls["ours"](), calls["torch"](), 0.02, "the loss")
    for name in ("bn1.running_var", "layer1.0.bn3.running_mean", "layer1.0.bn3.weight"):
        check(ours.state_dict()[name], theirs.state_dict()[name], 0.2, name)

    # A small batch waits for the host, whose time is noisy. A large one keeps the GPU's queue full.
    count, rounds = (1, 101) if batch < 256 else (3, ROUNDS)

    def steps(call: Call) -> Call:
        return lambda: [call() for _ in range(count)]

    times = wall_times({name: steps(call) for name, call in calls.items()}, rounds)
    return {name: time / count for name, time in times.items()}


def training_rows() -> Iterator[Row]:
    weights = {float32: "float32, autocast", bfloat16: "bfloat16"}
    problems = [(batch, dtype, True) for dtype in weights for batch in (64, 256)]
    for batch, dtype, is_last in (*problems, (256, float32, False)):
        label = {"weights": weights[dtype], "batch": batch, "channels last": is_last}
        yield attempt(label, _training, batch, dtype, is_last)
