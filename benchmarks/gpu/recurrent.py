"""LSTM and GRU over 100 steps, with input size equal to hidden size, and TF32 on for both."""

import time
from collections.abc import Iterator
from typing import Any

import torch

import cudnn_gen as cg
import cudnn_gen.torch

from .harness import Call, Row, check, graph_of, peak_bytes, wall_times

STEPS = 100
SHAPES = [(1, 128, 1), (8, 256, 2), (32, 512, 2), (64, 1024, 2)]  # batch, hidden, layers


def rows() -> Iterator[Row]:
    for cell in ("lstm", "gru"):
        for dtype in (torch.float32, torch.float16):
            for shape in SHAPES:
                with (
                    cg.options(tf32=True),
                    torch.backends.cudnn.flags(enabled=True, allow_tf32=True),
                ):
                    yield from _measure(cell, dtype, *shape)


def _measure(cell: str, dtype: torch.dtype, batch: int, hidden: int, layers: int) -> Iterator[Row]:
    x, dy = torch.randn(2, STEPS, batch, hidden, device="cuda", dtype=dtype)
    theirs, module = (
        getattr(package, cell.upper())(hidden, hidden, layers).to("cuda", dtype)
        for package in (torch.nn, cudnn_gen.torch)
    )
    rnn = cg.RNN(cell, hidden, hidden, layers, dtype=dtype, like=x)
    for each in (module, rnn):
        each.load_state_dict(theirs.state_dict())
    leaf = x.detach().requires_grad_()

    def infer(network: Any) -> Call:
        def call() -> Any:
            with torch.no_grad():
                return network(x)[:1]

        return call

    def train(network: Any) -> Call:
        wanted = (leaf, *network.parameters())
        return lambda: torch.autograd.grad(network(leaf)[0], wanted, dy)[:2]

    def train_directly() -> Any:
        gradients = rnn.backward(dy, rnn.forward_train(x).saved)
        return gradients.dx, gradients.dweights[: theirs.weight_ih_l0.numel()].view(-1, hidden)

    passes = {
        "inference": {"ours": infer(rnn), "module": infer(module), "torch": infer(theirs)},
        "training": {"ours": train_directly, "module": train(module), "torch": train(theirs)},
    }
    for name, calls in passes.items():
        theirs.train(name == "training")
        module.train(name == "training")
        label = f"{str(dtype)[6:]} {batch}x{hidden}x{layers}"
        start = time.perf_counter()
        calls["ours"]()
        torch.cuda.synchronize()
        row = {
            "cell": cell,
            "pass": name,
            "shape": label,
            "first call (s)": time.perf_counter() - start,
        }
        for contender in ("ours", "module"):
            for actual, expected in zip(calls[contender](), calls["torch"](), strict=True):
                check(actual, expected, 0.02, f"{label} {name}")
        row["algorithm"] = next(reversed(rnn._network._algorithms.entries.values())).value[0]
        row |= wall_times(calls)
        peaks = {contender: peak_bytes(call) for contender, call in calls.items()}
        yield row | {
            "peak memory over torch's": max(peaks["ours"], peaks["module"]) / peaks["torch"]
        }


def _captured(dtype: torch.dtype, batch: int, hidden: int, layers: int) -> Row:
    x = torch.randn(STEPS, batch, hidden, device="cuda", dtype=dtype)
    theirs = torch.nn.LSTM(hidden, hidden, layers).to("cuda", dtype).eval()
    rnn = cg.RNN("lstm", hidden, hidden, layers, dtype=dtype, like=x)
    rnn.load_state_dict(theirs.state_dict())
    label, replay = f"{str(dtype)[6:]} {batch}x{hidden}x{layers}", cg.capture(lambda: rnn(x).y)
    check(replay(), theirs(x)[0], 0.02, f"captured LSTM {label}")
    calls = {
        "ours": replay,
        "torch": lambda: theirs(x),
        "torch, captured": graph_of(lambda: theirs(x), 1),
    }
    return {"shape": label} | wall_times(calls)


def captured_rows() -> list[Row]:
    with (
        cg.options(tf32=True),
        torch.backends.cudnn.flags(enabled=True, allow_tf32=True),
        torch.no_grad(),
    ):
        return [
            _captured(dtype, *shape) for dtype in (torch.float32, torch.float16) for shape in SHAPES
        ]
