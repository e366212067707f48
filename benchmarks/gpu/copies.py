"""The GPU's time for problems that need a copy, beside PyTorch's and a like one's with none."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import cudnn_gen as cg

from .harness import Call, check, graph_of, replay_times
from .rows import Row

_AFTER = (0, 1, 0, 1)  # what "same" pads, for an even size, a window of 3 and a stride of 2


def _measured(case: str, ours: Call, uncopied: Call, theirs: Call) -> Row:
    check(ours(), theirs(), 0.02, case)
    calls = {"ours": ours, "ours, with no copy": uncopied, "torch": theirs}
    return {"case": case} | replay_times({name: graph_of(call) for name, call in calls.items()})


def _cases(memory_format: torch.memory_format) -> Iterator[Row]:
    def array(*shape: int) -> torch.Tensor:
        values = torch.randn(shape, device="cuda", dtype=torch.float16)
        return values.contiguous(memory_format=memory_format)

    x, w, dy = array(64, 128, 56, 56), array(128, 128, 3, 3), array(64, 128, 28, 28)
    half, upstream = array(64, 256, 56, 56)[:, :128], array(*x.shape)
    padded = functional.pad(x, _AFTER)

    def gradient(image: torch.Tensor, which: int) -> Any:
        geometry = ([2, 2], [0, 0], [1, 1], False, [0, 0], 1)
        wanted = [which == 0, which == 1, False]
        return torch.ops.aten.convolution_backward(dy, image, w, None, *geometry, wanted)[which]

    filter_gradient = partial(cg.conv_backward_filter, dy, x, w.shape, stride=2)
    data_gradient = partial(cg.conv_backward_data, dy, w, x.shape, stride=2)
    yield _measured(
        "the filter's gradient, padded unequally",
        lambda: filter_gradient(padding="same"),
        lambda: filter_gradient(padding=1),
        lambda: gradient(functional.pad(x, _AFTER), 1),
    )
    yield _measured(
        "the data's gradient, padded unequally",
        lambda: data_gradient(padding="same"),
        lambda: data_gradient(padding=1),
        lambda: functional.pad(gradient(padded, 0), [-each for each in _AFTER]),
    )
    yield _measured(
        "conv of half the channels",
        lambda: cg.conv(half, w, padding=1),
        lambda: cg.conv(x, w, padding=1),
        lambda: torch.conv2d(half, w, padding=1),
    )
    yield _measured(
        "the gradient of swish",
        lambda: cg.activation_backward(upstream, "swish", x=x),
        lambda: cg.activation_backward(upstream, "relu", x=x),
        lambda: torch.ops.aten.silu_backward(upstream, x),
    )


def rows() -> Iterator[Row]:
    for channels, form in (("last", torch.channels_last), ("first", torch.contiguous_format)):
        for row in _cases(form):
            yield row | {"channels": channels}
