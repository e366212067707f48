"""Trains one character model twice, with torch.nn.LSTM and with cudnn_gen.torch.LSTM.

The text is the source of Python's argparse module. Each time includes the first step's set-up.
"""

import argparse
import time
from pathlib import Path

import torch

import cudnn_gen.torch

BATCH, STEPS, HIDDEN = 16, 100, 256


def train(lstm_class: type[torch.nn.LSTM], updates: int) -> tuple[float, float]:
    """The mean loss over the last tenth of the updates, and the seconds that all of them took."""
    text = torch.tensor(list(Path(argparse.__file__).read_bytes()), device="cuda")
    torch.manual_seed(0)
    embed, lstm = torch.nn.Embedding(256, HIDDEN), lstm_class(HIDDEN, HIDDEN, num_layers=2)
    model = torch.nn.ModuleList([embed, lstm, decode := torch.nn.Linear(HIDDEN, 256)]).cuda()
    optimizer = torch.optim.Adam(model.parameters(), 2e-3, fused=True)
    starts = torch.randint(len(text) - STEPS - 1, (updates, BATCH)).cuda()
    offsets, losses = torch.arange(STEPS + 1, device="cuda")[:, None], []

    torch.cuda.synchronize()
    began = time.perf_counter()
    for start in starts:
        window = text[start + offsets]
        with torch.autocast("cuda", torch.float16):
            logits = decode(lstm(embed(window[:-1]))[0])
            loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), window[1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses[-updates // 10 :]).mean().item(), time.perf_counter() - began


if __name__ == "__main__":
    train(torch.nn.LSTM, 10)  # starts CUDA, cuBLAS and cuDNN, which neither should pay for
    for name, kind in (("torch.nn", torch.nn.LSTM), ("cudnn_gen.torch", cudnn_gen.torch.LSTM)):
        loss, seconds = train(kind, 500)
        print(f"{name:>16}.LSTM: loss {loss:.3f} in {seconds:.1f} s")
