"""The jobs as a user would write them. `rnns` is `torch.nn` or `cudnn_gen.torch`.

Each builds its model, and then yields a loss or an output for each batch.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from . import data
from .data import Batches

Steps = Iterator[torch.Tensor]
Program = Callable[[Any, Batches], Steps]
_LOSS_SCALE = 256.0  # so low that no step overflows, which one side might do without the other


def _over_packed(rnn: Any, x: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    return pad_packed_sequence(rnn(pack_padded_sequence(x, lengths, enforce_sorted=False))[0])[0]


def _scaled_step(loss: torch.Tensor, model: nn.Module, optimizer: Any, scaler: Any) -> None:
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()


def tagger(rnns: Any, batches: Batches, cell: str, hidden: int, dtype: torch.dtype) -> Steps:
    rnn = getattr(rnns, cell)(hidden, hidden, 2, bidirectional=True)
    head = nn.Linear(2 * hidden, data.TAGS)
    model = nn.ModuleList([rnn, head]).to("cuda", dtype)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2, momentum=0.9)
    for x, lengths, tags in batches:
        logits = head(_over_packed(rnn, x, lengths))
        loss = functional.cross_entropy(logits.flatten(0, 1).float(), tags.flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss.detach()


def speech(rnns: Any, batches: Batches, packs: bool) -> Steps:
    front = nn.Sequential(
        nn.Conv1d(data.MELS, 320, 5, stride=2, padding=2),
        nn.ReLU(),
        nn.Conv1d(320, 320, 5, stride=2, padding=2),
        nn.ReLU(),
    )
    rnn, head = rnns.LSTM(320, 320, 3, bidirectional=True), nn.Linear(640, data.LETTERS)
    model = nn.ModuleList([front, rnn, head]).to("cuda")
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    scaler = torch.amp.GradScaler(init_scale=_LOSS_SCALE)
    for frames, lengths, letters, letter_counts in batches:
        with torch.autocast("cuda"):
            x = front(frames).permute(2, 0, 1)
            logits = head(_over_packed(rnn, x, lengths) if packs else rnn(x)[0])
        loss = functional.ctc_loss(logits.float().log_softmax(-1), letters, lengths, letter_counts)
        _scaled_step(loss, model, optimizer, scaler)
        yield loss.detach()


def language_model(rnns: Any, batches: Batches) -> Steps:
    embedding, head = nn.Embedding(data.WORDS, 512), nn.Linear(512, data.WORDS)
    rnn = rnns.LSTM(512, 512, 2, dropout=0.2)
    model = nn.ModuleList([embedding, rnn, head]).to("cuda")
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    scaler = torch.amp.GradScaler(init_scale=_LOSS_SCALE)
    state = None
    for words, following in batches:
        with torch.autocast("cuda"):
            y, state = rnn(embedding(words), state)
            loss = functional.cross_entropy(head(y).flatten(0, 1), following.flatten())
        _scaled_step(loss, model, optimizer, scaler)
        state = tuple(each.detach() for each in state)
        yield loss.detach()


def time_series(rnns: Any, batches: Batches) -> Steps:
    rnn, head = rnns.LSTM(8, 64, 2, batch_first=True), nn.Linear(64, 8)
    model = nn.ModuleList([rnn, head]).to("cuda")
    optimizer = torch.optim.Adam(model.parameters())
    for window, following, trains in batches:
        if model.training != trains:
            model.train(trains)
        with torch.set_grad_enabled(trains):
            loss = functional.mse_loss(head(rnn(window)[0][:, -1]), following)
        if trains:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        yield loss.detach()


def streaming(rnns: Any, batches: Batches) -> Steps:
    rnn, state = rnns.LSTM(data.MELS, 256, 2).to("cuda").eval(), None
    for x in batches:
        with torch.no_grad():
            if state and (joined := x.shape[1] - state[0].shape[1]):  # negative if streams ended
                state = tuple(functional.pad(s, (0, 0, 0, joined)).contiguous() for s in state)
            y, state = rnn(x, state)
        yield y.cpu()


def serving(rnns: Any, batches: Batches) -> Steps:
    rnn = rnns.LSTM(64, 128).to("cuda").eval()
    for x in batches:
        with torch.no_grad():
            y, _ = rnn(x)
        yield y[-1].cpu()


def prepare(name: str, speech_batches: int) -> tuple[Program, Batches]:
    """A job's program and its data."""
    jobs: dict[str, tuple[Program, Callable[[], Batches]]] = {
        "ragged_lstm": (
            partial(tagger, cell="LSTM", hidden=256, dtype=torch.bfloat16),
            partial(data.tagging, 32, 256, torch.bfloat16),
        ),
        "ragged_gru": (
            partial(tagger, cell="GRU", hidden=384, dtype=torch.float16),
            partial(data.tagging, 16, 384, torch.float16),
        ),
        "speech_packed": (partial(speech, packs=True), partial(data.speech, speech_batches)),
        "speech_padded": (partial(speech, packs=False), partial(data.speech, speech_batches)),
        "language_model": (language_model, data.text),
        "time_series": (time_series, data.series),
        "streaming": (streaming, partial(data.frames, drifts=False)),
        "streaming_drift": (streaming, partial(data.frames, drifts=True)),
        "serving": (serving, data.requests),
    }
    program, batches = jobs[name]
    return program, batches()
