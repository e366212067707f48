"""LSTM inference under `cg.capture`, beside PyTorch's eager call and its graph."""

import torch

import cudnn_gen as cg

from .harness import check, graph_of, wall_times
from .recurrent import SHAPES, STEPS
from .rows import Row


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


def rows() -> list[Row]:
    with (
        cg.options(tf32=True),
        torch.backends.cudnn.flags(enabled=True, allow_tf32=True),
        torch.no_grad(),
    ):
        return [
            _captured(dtype, *shape) for dtype in (torch.float32, torch.float16) for shape in SHAPES
        ]
