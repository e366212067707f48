"""Enters a network's algorithms for the tuner, which times them on the user's own input."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ..._adapters import shape_of
from ..._adapters.base import Session
from ..._core.cache import Cache
from ..._core.options import Options
from ..._lowering import trust
from ..._runtime import capture_state
from ..._runtime.capture import capture
from ..._runtime.operands import session_for
from ..._runtime.tuner import Contender, Launcher, Tuner, Undecided, tuned
from .descriptors import MAX_DESCRIPTORS, Dropout
from .infer import RNNParameters
from .lowering import distrusted
from .settings import ALGORITHMS, DYNAMIC, GATES, SMALL, STANDARD
from .trials import Trials

_LENGTH_CLASSES = (4, 24)


class Algorithm(Contender):
    fault_is_general = False  # it may come from rounding in a chaotic network

    def __init__(
        self, name: str, trials: Trials, p: RNNParameters, for_graph: bool, session: Session
    ) -> None:
        self.name, self._trials, self._for_graph, self._session = name, trials, for_graph, session
        self._step = partial(trials.step, p._replace(algorithms=(name,)))
        self.margin = 1.15 if name == DYNAMIC else 1.03  # that one compiles for each batch size

    def launcher(self) -> Launcher:
        step: Callable[[], object] = self._step
        if self._for_graph:  # there the standard algorithm's many launches cost next to nothing
            self._session.release_cached()
            step = capture(step)

        def launch(repeats: int) -> None:
            for _ in range(repeats):
                step()

        return launch

    def is_right(self) -> bool:
        return self.name == STANDARD or self._trials.is_right(self.name)


def bucket(batch: int) -> int:
    """The power of two at or above."""
    return 1 << (batch - 1).bit_length()


def fastest(
    inputs: tuple[Any, ...], p: RNNParameters, batch: int, options: Options, stream: object
) -> tuple[str, bool]:
    """The algorithm, and whether that answer may be kept."""
    for_graph = capture_state.current.state is not None
    stream = capture_state.captured_stream() or stream
    trials = Trials(inputs, p, options, stream)

    def recall(name: Any) -> Algorithm | None:
        return Algorithm(name, trials, p, for_graph, session) if name in ALGORITHMS else None

    def race(tuner: Tuner) -> Algorithm | None:
        if not trials.can_check():
            raise Undecided("this input gives a y on which no fault could show")
        timed = p
        if p.dropout:  # timing must not use up the layer's own random masks
            dropout = Dropout(p.settings.dropout, 0, session)
            timed = p._replace(dropout=dropout, descriptors=Cache(MAX_DESCRIPTORS))
        entered = (
            Algorithm(name, trials, timed, for_graph, session) for name in _contenders(p, batch)
        )
        winner = tuner.fastest(entered)
        if for_graph:
            session.release_cached()
        return winner

    with session_for(inputs, stream) as session, capture_state.noting_in(None):
        settings = replace(p.settings, dropout=float(bool(p.dropout)))
        # A layer keeps its choice for any length, but a one-step trial must not bind other runs.
        steps = max(p.lengths) if p.lengths else shape_of(inputs[0], "x")[settings.batch_first]
        length_class = sum(steps > limit for limit in _LENGTH_CLASSES)
        problem = (settings, p.training, bucket(batch), length_class, options, for_graph)
        winner, may_be_kept = tuned(session, problem, recall, race)
    return winner.name if winner else STANDARD, may_be_kept


def _contenders(p: RNNParameters, batch: int) -> list[str]:
    s = p.settings
    is_too_wide = p.training and not trust.trains_small(s.hidden_size, len(GATES[s.cell]))
    left_out = distrusted(p, batch) + [SMALL] * is_too_wide
    return [each for each in ALGORITHMS if each not in left_out]
