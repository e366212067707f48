"""Runs a network on any weights. The public RNN and the PyTorch modules both stand on this."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from .._arrays import shape_of
from .._operation import Operation, Outcome
from .._options import Options
from .._run.dispatch import Caches, dispatch, on_clear
from .._run.handles import this_thread
from .._run.request import session_for
from . import build, checks, tuning
from .checks import Mode
from .descriptors import Descriptors, Dropout
from .settings import ALGORITHMS, STANDARD, Settings

_CAPACITY = 256  # of shapes and lengths. It is the layer's own, so ragged batches evict no other's.
_NO_DROPOUT: AbstractContextManager[Dropout | None] = nullcontext()
_STATES = ("hx", "cx")

FORWARD = Operation(
    name="RNN",
    inputs=("x", *_STATES, "weights"),
    outputs=("y", "hy", "cy"),
    optional=_STATES,
    in_place={"hy": ("hx",), "cy": ("cx",)},
    check=checks.check_forward,
    routes=build.routes(build.build_forward),
    finish=lambda outcome: outcome,
)
# The backward call reads the first states, so a training call must not overwrite them.
TRAIN = replace(FORWARD, name="RNN.forward_train", in_place={})
BACKWARD = Operation(
    name="RNN.backward",
    inputs=(*FORWARD.inputs, "y", "reserve", "cy", "dy", "dhy", "dcy"),
    outputs=("dx", "dhx", "dcx", "dweights"),
    optional=(*_STATES, "reserve", "cy", "dy", "dhy", "dcy"),
    in_place={"dhx": ("dhy",), "dcx": ("dcy",)},
    check=checks.check_backward,
    routes=build.routes(build.build_backward),
    finish=lambda outcome: outcome.results,
)


class Trace(NamedTuple):
    """What a backward call needs of its forward call, besides arrays."""

    mode: Mode
    options: Options

    @classmethod
    def of(cls, forward: Outcome) -> Trace:
        algorithm = forward.route if forward.route in ALGORITHMS else STANDARD  # for an empty batch
        return cls(forward.problem.mode._replace(algorithms=(algorithm,)), forward.options)


def kept_for_backward(forward: Outcome) -> tuple[Any, ...]:
    y, _, cy = forward.results
    return (
        *forward.inputs,
        y,
        forward.reserve,
        cy if forward.problem.mode.settings.cell_clip else None,
    )


class Network:
    def __init__(self, settings: Settings, seed: int) -> None:
        self.settings, self.seed = settings, seed
        self.descriptors = Descriptors()
        self.drops = settings.dropout > 0 and settings.num_layers > 1
        self._caches = Caches(_CAPACITY)
        self._algorithms: dict[tuple[Any, ...], tuple[str, ...]] = {}
        self._dropouts: dict[int, Dropout] = {}
        self._lock = threading.RLock()
        _networks.add(self)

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
        with self._dropping(inputs, stream) if drops and self.drops else _NO_DROPOUT as dropout:
            mode = (self.settings, self.descriptors, lengths, training, dropout)
            parameters = (*mode, self._choose(inputs, mode, options, stream))
            operation, arrays = TRAIN if training else FORWARD, inputs + out
            outcome: Outcome = dispatch(
                operation, parameters, arrays, stream, (), options, self._caches
            )
        return outcome

    def backward(
        self,
        trace: Trace,
        saved: tuple[Any, ...],
        gradients: tuple[Any, ...],
        *,
        wants_weights: bool = True,
        keeps_reserve: bool = False,
        param_beta: float = 0.0,
        out: tuple[Any, ...] = (None, None, None, None),
        stream: object = None,
    ) -> Any:
        """`saved` is from `kept_for_backward`; `gradients` are dy, dhy and dcy."""
        parameters = (wants_weights, keeps_reserve, param_beta, *trace.mode)
        arrays = saved + gradients + out
        return dispatch(BACKWARD, parameters, arrays, stream, (), trace.options, self._caches)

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

    def _choose(
        self, inputs: tuple[Any, ...], mode: tuple[Any, ...], options: Options, stream: object
    ) -> tuple[str, ...]:
        settings, _, lengths, training, _ = mode
        if settings.algorithm != "auto":
            return (settings.algorithm,)
        shape = shape_of(inputs[0], "x")
        is_ragged = lengths is not None and len(set(lengths)) != 1
        is_idle = 0 in shape or (lengths is not None and not any(lengths))
        if options.deterministic or is_ragged or is_idle or settings.proj_size or len(shape) < 2:
            return (STANDARD,)
        batch = shape[not settings.batch_first] if lengths is None else len(lengths)
        key = (training, tuning.bucket(batch), options, this_thread.recording is None)
        if (algorithms := self._algorithms.get(key)) is None:
            with self._lock:
                algorithms = self._algorithms.get(key)
                if not algorithms:
                    whole = Mode._make((*mode, (STANDARD,)))
                    best, is_final = tuning.fastest(
                        FORWARD, BACKWARD, inputs, whole, key[1], options, stream
                    )
                    algorithms = tuple(dict.fromkeys((best, STANDARD)))
                    if is_final:
                        self._algorithms[key] = algorithms
        return algorithms


_networks: weakref.WeakSet[Network] = weakref.WeakSet()


@on_clear
def _clear_networks() -> None:
    for network in list(_networks):
        network._caches.clear()
        network._algorithms.clear()
