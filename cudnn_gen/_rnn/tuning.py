"""Finds a network's fastest algorithm, by timing and checking each on the user's own input."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from cudnn_bindings import CudnnError

from .._arrays import shape_of
from .._arrays.base import Session
from .._build import trust
from .._operation import Operation
from .._options import Options
from .._run import tuning_store
from .._run.capture import capture
from .._run.handles import this_thread
from .._run.recording import recording
from .._run.request import session_for
from .checks import Mode
from .descriptors import Dropout
from .settings import ALGORITHMS, DYNAMIC, GATES, SMALL, STANDARD
from .trials import Trials

_REPEATS = 3
_LENGTH_CLASSES = (4, 24)
_HOPELESS = 2.0  # a run that is this many times the best needs no second
# What an algorithm must win by. The dynamic one compiles again for each batch size.
_MARGINS = {DYNAMIC: 1.15}
_MARGIN = 1.03


def bucket(batch: int) -> int:
    """The power of two at or above."""
    return 1 << (batch - 1).bit_length()


def fastest(
    forward: Operation,
    backward: Operation,
    inputs: tuple[Any, ...],
    mode: Mode,
    batch_bucket: int,
    options: Options,
    stream: object,
) -> tuple[str, bool]:
    """The algorithm, and whether that answer may be kept."""
    for_graph = this_thread.recording is not None
    if this_thread.recording and this_thread.recording.stream:
        stream = this_thread.recording.stream

    trials = Trials(forward, backward, inputs, mode, options, stream)
    with session_for(inputs, stream) as session, recording(None):
        settings = replace(mode.settings, dropout=float(bool(mode.dropout)))
        # A layer keeps its choice for any length, but a one-step trial must not bind other runs.
        shape = shape_of(inputs[0], "x")
        steps = max(mode.lengths) if mode.lengths else shape[settings.batch_first]
        length_class = sum(steps > limit for limit in _LENGTH_CLASSES)
        key = tuning_store.key(
            session.device, settings, mode.training, batch_bucket, length_class, options, for_graph
        )
        if (known := tuning_store.recall(key)) in ALGORITHMS:
            return known, True
        if session.is_capturing():
            return STANDARD, False
        best, is_general = STANDARD, False
        with suppress(MemoryError):
            if not trials.can_check():
                return STANDARD, False
            best, is_general = _race(trials, mode, session, for_graph)
        if is_general:
            tuning_store.remember(key, best)
        else:  # this layer still keeps the choice, or each of its calls would tune
            session.release_cached()
    return best, True


def _race(trials: Trials, mode: Mode, session: Session, for_graph: bool) -> tuple[str, bool]:
    """The fastest algorithm that is right, and whether that holds for other layers like this.

    It does not if memory was short, or if a check failed, as by rounding in a chaotic network.
    """
    # Timing must not use up the layer's own random masks.
    dropout = mode.dropout and Dropout(mode.settings.dropout, 0, session)
    best, best_time, is_general = STANDARD, math.inf, True
    try:
        for algorithm in _contenders(mode):
            run = partial(trials.step, mode._replace(dropout=dropout, algorithms=(algorithm,)))
            try:
                # In a graph the standard algorithm's many launches cost next to nothing.
                time = _time(capture(run) if for_graph else run, session, best_time)
                if time * _MARGINS.get(algorithm, _MARGIN) >= best_time:
                    continue
                if algorithm == STANDARD or trials.is_right(algorithm):
                    best, best_time = algorithm, time
                else:
                    is_general = False
            except MemoryError:
                is_general = False
            except CudnnError:
                if algorithm == STANDARD:
                    raise
    finally:
        if dropout:
            mode.descriptors.forget(dropout)
    return best, is_general


def _contenders(mode: Mode) -> list[str]:
    s = mode.settings
    is_too_wide = mode.training and not trust.trains_small(s.hidden_size, len(GATES[s.cell]))
    return [each for each in ALGORITHMS if not (each == SMALL and is_too_wide)]


def _time(step: Callable[[], object], session: Session, best: float) -> float:
    """Host and GPU together, as the user will see them: the standard algorithm is host-bound."""
    step()
    time = math.inf
    for _ in range(_REPEATS):
        session.synchronize()
        start = session.record(session.stream, timed=True)
        step()
        time = min(time, session.record(session.stream, timed=True).milliseconds_since(start))
        if time > _HOPELESS * best:
            break
    return time
