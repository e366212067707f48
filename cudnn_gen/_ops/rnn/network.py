"""Runs a network on any weights. The public RNN and the PyTorch modules both stand on this."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..._adapters import shape_of
from ..._adapters.imported import untraced
from ..._core.cache import Cache
from ..._core.operation import Outcome
from ..._core.options import Options
from ..._runtime import capture_state
from ..._runtime.dispatch import Caches, dispatch
from ..._runtime.operands import session_for
from . import tuning
from .descriptors import MAX_DESCRIPTORS, Descriptors, Dropout
from .infer import RNNParameters
from .operations import FORWARD, TRAIN
from .settings import STANDARD, Settings

_CAPACITY = 256  # of shapes and lengths. It is the layer's own, so ragged batches evict no other's.


class Network:
    def __init__(self, settings: Settings, seed: int) -> None:
        self.settings, self.seed = settings, seed
        self.drops = settings.dropout > 0 and settings.num_layers > 1
        self.caches = Caches(_CAPACITY, clearable=True)
        self._descriptors: Descriptors = Cache(MAX_DESCRIPTORS)
        self._algorithms: Cache[tuple[str, ...]] = Cache(_CAPACITY, clearable=True)
        self._dropouts: dict[int, Dropout] = {}
        self._lock = threading.RLock()

    def forward(
        self,
        inputs: tuple[Any, ...],
        lengths: tuple[Any, ...] | None,
        options: Options,
        *,
        training: bool,
        drops: bool,
        out: tuple[Any, ...] = (None, None, None),
        stream: object = None,
    ) -> Outcome:
        """`inputs` are x, hx, cx and the weights."""
        if not (drops and self.drops):
            return self._run(inputs, out, lengths, training, None, options, stream)
        with self._dropping(inputs, stream) as dropout:
            return self._run(inputs, out, lengths, training, dropout, options, stream)

    def reseed(self, seed: int, like: Any) -> None:
        """Restart the dropout masks on the device of `like`."""
        self.seed = seed
        with self._lock, session_for([like], None) as session:
            if dropout := self._dropouts.get(session.device):
                dropout.restart(seed, session)

    @contextmanager
    def _dropping(self, inputs: tuple[Any, ...], stream: object) -> Iterator[Dropout]:
        """Calls take turns at the one stream of masks, on the host and on the GPU."""
        with self._lock:
            with session_for(inputs, stream) as session:
                if session.device not in self._dropouts:
                    self._dropouts[session.device] = Dropout(
                        self.settings.dropout, self.seed, session
                    )
                (dropout := self._dropouts[session.device]).take_over(session)
            yield dropout
            if dropout.is_away:
                with session_for(inputs, stream) as session:
                    dropout.protect(session)

    def _run(
        self,
        inputs: tuple[Any, ...],
        out: tuple[Any, ...],
        lengths: tuple[Any, ...] | None,
        training: bool,
        dropout: Dropout | None,
        options: Options,
        stream: object,
    ) -> Outcome:
        shared = (self.settings, self._descriptors, lengths, training, dropout)
        algorithms = self._choose(inputs, shared, options, stream)
        operation, parameters = TRAIN if training else FORWARD, (*shared, algorithms)
        outcome: Outcome = dispatch(
            operation, parameters, inputs + out, stream, options, self.caches
        )
        return outcome

    def _choose(
        self, inputs: tuple[Any, ...], shared: tuple[Any, ...], options: Options, stream: object
    ) -> tuple[str, ...]:
        """The algorithms to try. `shared` are the call's parameters before those."""
        settings, descriptors, lengths, training, dropout = shared
        if settings.algorithm != "auto":
            return (settings.algorithm,)
        shape = shape_of(inputs[0], "x")
        is_ragged = lengths is not None and len(set(lengths)) != 1
        is_idle = 0 in shape or (lengths is not None and not any(lengths))
        if options.deterministic or is_ragged or is_idle or settings.proj_size or len(shape) < 2:
            return (STANDARD,)
        batch = shape[not settings.batch_first] if lengths is None else len(lengths)
        key = (training, tuning.bucket(batch), options, capture_state.current.state is None)
        if (algorithms := self._algorithms.get(key)) is None:
            with self._lock:
                if (algorithms := self._algorithms.get(key)) is None:
                    standard = RNNParameters(
                        settings, descriptors, lengths, training, dropout, (STANDARD,)
                    )
                    problem = (inputs, standard, batch, options, stream)
                    best, may_be_kept = untraced(tuning.fastest, *problem)
                    algorithms = tuple(dict.fromkeys((best, STANDARD)))
                    if may_be_kept:
                        self._algorithms.add(key, algorithms)
        return algorithms
