"""The one tuner. It finds the fastest of some contenders that is also right, and remembers it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Generic, TypeVar

from cudnn_bindings import CudnnError
from cudnn_bindings.v9 import Status

from .._adapters.base import Session
from .._core.log import log
from . import tuning_store
from .delay import Delay

MAX_COMPILED = 3  # each such engine takes half a second to compile, and the first is mostly best
_BATCH_MILLISECONDS = 1.0
_LAUNCH_MILLISECONDS = 0.05  # below this, one launch is too short to time
_FINALISTS, _FINAL_ROUNDS, _FINAL_MILLISECONDS = 4, 3, 5.0
_CLOSE = 1.5  # what is this many times the best time is no finalist
_HOPELESS = 3.0  # one run that is this many times the best needs no second
_LAUNCHES_PER_DELAY = 16  # about as many as the host can queue during one
_DELAY_FACTORS = (1, 4, 16)  # of each attempt to get ahead of the GPU

Launcher = Callable[[int], None]  # launches so many times


class Contender(ABC):
    """One way to run a problem, such as an engine or an RNN algorithm. The default comes first."""

    name: Any  # what the log and the store call it; JSON must be able to hold it
    tier: object = None  # a later tier is tried only if nothing in the earlier ones is right
    compiles = False
    margin = 1.02  # what it must beat the default by, so that noise does not overrule that
    fault_is_general = True  # whether a failed check also tells of other inputs
    counts_host_time = False  # whether it is timed as a loop would run it, or on the GPU alone

    @abstractmethod
    def launcher(self) -> Launcher | None:
        """None if the options rule it out. Its memory is free again once it is dropped."""

    @abstractmethod
    def is_right(self) -> bool: ...


C = TypeVar("C", bound=Contender)


@dataclass(eq=False)
class Trial(Generic[C]):
    contender: C
    status: Status = Status.SUCCESS
    time: float = math.inf  # milliseconds for each launch
    is_checked: bool = False

    @property
    def score(self) -> float:
        return self.time * self.contender.margin


class Undecided(Exception):
    """Raised by a race that cannot be held now, so that a later call tries again."""


def tuned(
    session: Session,
    problem: tuple[object, ...],
    recall: Callable[[Any], C | None],
    race: Callable[[Tuner], C | None],
) -> tuple[C | None, bool]:
    """The winner, or None for the default, and whether that answer may be kept.

    `recall` takes a stored name, which is untrusted JSON. An answer that was found while memory was
    short may be kept too, or every call would tune, but it does not go to the disk.
    """
    key = tuning_store.key(session.device, *problem)
    if (stored := tuning_store.recall(key)) is not None and (known := recall(stored)):
        log.debug("tuning: '%s' won before", known.name)
        return known, True
    if session.is_capturing():
        log.debug("tuning: nothing can be timed during a capture")
        return None, False
    tuner, winner = Tuner(session), None
    try:
        winner = race(tuner)
    except Undecided as reason:
        log.debug("tuning: %s", str(reason))
        return None, False
    except MemoryError:
        tuner.is_general = False
    if not tuner.is_general:
        session.release_cached()
    elif winner:
        tuning_store.remember(key, winner.name)
    return winner, True


class Tuner:
    def __init__(self, session: Session) -> None:
        self._session, self._delay = session, Delay(session)
        self.is_general = True  # whether what it has found holds for other processes too

    def fastest(self, contenders: Iterable[C]) -> C | None:
        """Only those that are fast enough to win are checked."""
        for trials in self._tiers(contenders):
            if winner := self._winner([each for each in trials if each.time < math.inf]):
                log.debug("tuning: '%s' wins", winner.name)
                return winner
        return None

    def trials(self, contenders: Iterable[C]) -> list[Trial[C]]:
        """All of the first tier in which something is right, and the failures before it."""
        every = []
        for trials in self._tiers(contenders):
            every += trials
            if [each for each in trials if self._passes(each)]:
                break
        return every

    def _tiers(self, contenders: Iterable[C]) -> Iterator[list[Trial[C]]]:
        for _, tier in groupby(contenders, key=lambda each: each.tier):
            trials, best, compiled = [], math.inf, 0
            for contender in tier:
                compiled += contender.compiles
                if contender.compiles and compiled > MAX_COMPILED and best < math.inf:
                    continue
                if trial := self._timed(contender, best):
                    trials.append(trial)
                    best = min(best, trial.time)
            yield trials

    def _timed(self, contender: C, best: float) -> Trial[C] | None:
        with self._trying(trial := Trial(contender)):
            if (launch := contender.launcher()) is None:
                return None
            self._loop_time(launch, 1)  # loads the kernels
            measure = self._loop_time if contender.counts_host_time else self._gpu_time
            time = measure(launch, 1)
            if time <= max(_HOPELESS * best, _LAUNCH_MILLISECONDS):
                time = min(time, measure(launch, _repeats(_BATCH_MILLISECONDS, time)))
            trial.time = time
            log.debug("tuning: '%s' takes %.4f ms", contender.name, time)
        return trial

    def _passes(self, trial: Trial[C]) -> bool:
        if trial.status is Status.SUCCESS and not trial.is_checked:
            with self._trying(trial):
                if not trial.contender.is_right():
                    self.is_general &= trial.contender.fault_is_general
                    raise CudnnError("its result is wrong", Status.EXECUTION_FAILED)
            trial.is_checked = True
        return trial.status is Status.SUCCESS

    def _winner(self, trials: list[Trial[C]]) -> C | None:
        """The fastest few meet the default again, in turns and for longer.

        The best of many short timings is partly luck.
        """
        ranked = sorted(trials, key=lambda each: each.score)
        if (leader := next(filter(self._passes, ranked), None)) is None:
            return None
        close = [t for t in ranked[ranked.index(leader) :] if t.score <= _CLOSE * leader.score]
        default = trials[:1] if trials[0].time <= _HOPELESS * leader.time else []
        finalists = list(filter(self._passes, dict.fromkeys(default + close[:_FINALISTS])))
        times: dict[Trial[C], list[float]] = {each: [] for each in finalists}
        for _ in range(_FINAL_ROUNDS * (len(finalists) > 1)):
            for each in filter(self._passes, finalists):
                with self._trying(each):
                    times[each].append(self._final_time(each))

        def score(trial: Trial[C]) -> float:
            margin = 1.0 if trial is trials[0] else trial.contender.margin
            rounds = sorted(times[trial] or [trial.time])
            return rounds[len(rounds) // 2] * margin

        winner = min(filter(self._passes, finalists), key=score, default=None)
        return winner.contender if winner else None

    def _final_time(self, trial: Trial[C]) -> float:
        launch = trial.contender.launcher()
        assert launch is not None
        measure = self._loop_time if trial.contender.counts_host_time else self._gpu_time
        return measure(launch, _repeats(_FINAL_MILLISECONDS, trial.time))

    def _gpu_time(self, launch: Launcher, repeats: int) -> float:
        """The launches queue up behind a delay, so that the GPU never waits for the host."""
        session, best = self._session, math.inf
        for factor in _DELAY_FACTORS:
            self._delay.launch(factor * math.ceil(repeats / _LAUNCHES_PER_DELAY))
            start = session.record(session.stream, timed=True)
            launch(repeats)
            end = session.record(session.stream, timed=True)
            was_ahead = not start.is_done()
            best = min(best, end.milliseconds_since(start) / repeats)
            # No delay is long enough for a launch that waits for the GPU, or that fills its queue.
            if was_ahead or best >= _FINAL_MILLISECONDS:
                break
        return best

    def _loop_time(self, launch: Launcher, repeats: int) -> float:
        """Host and GPU together, as the user will see them in a loop."""
        session = self._session
        if repeats > 1:  # keeps the GPU busy while the first timed launch is on its way
            launch(1)
        start = session.record(session.stream, timed=True)
        launch(repeats)
        return session.record(session.stream, timed=True).milliseconds_since(start) / repeats

    @contextmanager
    def _trying(self, trial: Trial[C]) -> Iterator[None]:
        """A failure puts the contender out of the race."""
        try:
            yield
        except (MemoryError, CudnnError) as error:
            log.debug("tuning: '%s' is out: %s", trial.contender.name, str(error))
            if isinstance(error, MemoryError):
                trial.status, self.is_general = (
                    Status.INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
                    False,
                )
            else:
                trial.status = Status(error.status or Status.NOT_SUPPORTED)
            trial.time = math.inf


def _repeats(budget: float, time: float) -> int:
    """A launch that takes longer than a whole final round is timed alone."""
    least = 2 if time < _FINAL_MILLISECONDS else 1
    return max(least, math.ceil(budget / max(time, _LAUNCH_MILLISECONDS)))
