"""The GPU's time for ResNet-50's convolutions and two depthwise ones: batch 64, channels last."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

import cudnn_gen as cg

from . import frontend
from .harness import Call, channels_last, check, graph_of, replay_times
from .rows import Row

BATCH = 64
RESNET = [  # channels, size, filters, window, stride
    (3, 224, 64, 7, 2),
    (64, 56, 64, 1, 1),
    (64, 56, 64, 3, 1),
    (64, 56, 256, 1, 1),
    (128, 56, 128, 3, 2),
    (128, 28, 128, 3, 1),
    (512, 28, 128, 1, 1),
    (256, 14, 256, 3, 1),
    (1024, 14, 256, 1, 1),
    (512, 7, 512, 3, 1),
    (512, 7, 2048, 1, 1),
]
DEPTHWISE = [(96, 56, 96, 7, 1), (256, 28, 256, 3, 1)]


def _torch_graph(call: Call, benchmark: bool) -> Call:
    """On a new thread, since PyTorch keeps one choice of engine for each, however it was made."""
    with (
        torch.backends.cudnn.flags(enabled=True, benchmark=benchmark, allow_tf32=True),
        ThreadPoolExecutor(1) as pool,
    ):
        return pool.submit(graph_of, call).result()


def _directions(dtype: torch.dtype, shape: tuple[int, ...]) -> Iterator[Row]:
    channels, size, filters, window, stride = shape
    groups, padding = channels if shape in DEPTHWISE else 1, window // 2
    x = channels_last(BATCH, channels, size, size, dtype=dtype)
    w = channels_last(filters, channels // groups, window, window, dtype=dtype)
    dy = channels_last(BATCH, filters, size // stride, size // stride, dtype=dtype)
    settings = {"stride": stride, "padding": padding, "groups": groups}

    def gradient(which: int) -> Any:
        geometry = ([stride] * 2, [padding] * 2, [1, 1], False, [0, 0], groups)
        wanted = [which == 0, which == 1, False]
        return torch.ops.aten.convolution_backward(dy, x, w, None, *geometry, wanted)[which]

    for direction, ours, theirs in (
        ("forward", lambda: cg.conv(x, w, **settings), lambda: torch.conv2d(x, w, **settings)),
        ("data", lambda: cg.conv_backward_data(dy, w, x.shape, **settings), lambda: gradient(0)),
        (
            "filter",
            lambda: cg.conv_backward_filter(dy, x, w.shape, **settings),
            lambda: gradient(1),
        ),
    ):
        graphs = {
            "torch": _torch_graph(theirs, False),
            "torch, benchmark": _torch_graph(theirs, True),
        }
        for name, autotune in (("ours", False), ("ours, autotune", True)):
            with cg.options(tf32=True, autotune=autotune):
                check(ours(), theirs(), 0.02, f"{name} {direction} {shape}")
                graphs[name] = graph_of(ours)
        row = {"shape": f"{str(dtype)[6:]} {direction} {shape}"} | replay_times(graphs)
        yield row | {"torch, best": min(row["torch"], row["torch, benchmark"])}


def rows() -> Iterator[Row]:
    for dtype in (torch.float16, torch.float32):
        for shape in RESNET + DEPTHWISE:
            yield from _directions(dtype, shape)


def _fused(channels: int, size: int, filters: int, window: int, stride: int) -> Row:
    x, w = (
        channels_last(BATCH, channels, size, size),
        channels_last(filters, channels, window, window),
    )
    bias, padding = torch.randn(filters, device="cuda").half(), window // 2
    y = channels_last(BATCH, filters, size // stride, size // stride)
    calls = {
        "ours": lambda: cg.conv(x, w, bias, stride=stride, padding=padding, activation="relu"),
        "torch": lambda: torch.conv2d(x, w, bias, stride, padding).relu_(),
        "torch, fused": lambda: torch.cudnn_convolution_relu(
            x, w, bias, [stride] * 2, [padding] * 2, [1, 1], 1
        ),
        "frontend": frontend.conv(x, w, y, stride, padding, bias),
    }
    expected = torch.conv2d(x.float(), w.float(), bias.float(), stride, padding).relu()
    for name, call in calls.items():
        check(call(), expected, 0.01, f"{name} fused conv")
    graphs = {name: graph_of(call) for name, call in calls.items()}
    return {"shape": str((channels, size, filters, window, stride))} | replay_times(graphs)


def fused_rows() -> Iterator[Row]:
    return (_fused(*shape) for shape in RESNET)
