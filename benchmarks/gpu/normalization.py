"""The GPU's time for batch norm in training and for softmax."""

from collections.abc import Iterator
from typing import Any

import torch

import cudnn_gen as cg

from .harness import Call, channels_last, check, graph_of, replay_times
from .rows import Row


def _measured(shape: str, ours: Call, theirs: Call, expected: Any) -> Row:
    check(ours(), expected, 0.02, shape)
    return {"shape": shape} | replay_times({"ours": graph_of(ours), "torch": graph_of(theirs)})


def _batch_norm(dtype: torch.dtype, channels: int, size: int) -> Row:
    x = channels_last(64, channels, size, size, dtype=dtype)
    scale, bias, mean, var = torch.rand(4, channels, device="cuda")
    return {"dtype": str(dtype)[6:]} | _measured(
        f"{str(dtype)[6:]} {tuple(x.shape)}",
        lambda: cg.batch_norm_train(x, scale, bias, running_mean=mean, running_var=var).y,
        lambda: torch.nn.functional.batch_norm(x, mean, var, scale, bias, True),
        torch.nn.functional.batch_norm(x.float(), None, None, scale, bias, True),
    )


def batch_norm_rows() -> Iterator[Row]:
    for dtype in (torch.float16, torch.bfloat16):
        for channels, size in ((64, 112), (256, 56), (512, 28), (1024, 14)):
            yield _batch_norm(dtype, channels, size)


def _softmax(dtype: torch.dtype, shape: tuple[int, ...]) -> Row:
    x = torch.randn(shape, device="cuda", dtype=dtype)
    label = f"{str(dtype)[6:]} {shape}"
    return _measured(label, lambda: cg.softmax(x, 1), lambda: x.softmax(1), x.double().softmax(1))


def softmax_rows() -> Iterator[Row]:
    for dtype in (torch.float16, torch.float32):
        for shape in ((16, 21, 128, 128), (32768, 128), (4096, 1000), (4096, 4096), (512, 50257)):
            yield _softmax(dtype, shape)
