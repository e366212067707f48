"""Keeps a schedule for each class of like calls, and improves it once those calls have paid."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from ..._core.cache import Cache
from ..._core.log import log
from ..._core.options import Options
from . import costs, direct, moves
from .call import DIRECT, Call, Schedule
from .chunking import bucket
from .rule import by_rule
from .settings import Settings

_MAX_CLASSES = 512
_LAUNCHES_BEFORE_COMPILING = 0.02  # seconds; compiling the kernels for chunks takes 0.05
_CALLS_BEFORE_RECALLING = 16  # what another process has measured
# Measuring takes up to 0.2 s and the time of 120 calls. It waits until ten times that is spent.
_SECONDS_BEFORE_MEASURING, _CALLS_BEFORE_MEASURING = 2.0, 1200

# Takes a description of the class, its present schedule, and whether to do more than recall.
# Gives the winner or None, and whether that answer may be kept.
Tune = Callable[[tuple[object, ...], Schedule, bool], tuple[Schedule | None, bool]]


class Choice:
    """Of one class."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.early: Schedule | None = None  # what serves until compiling has been paid for
        self.calls = 0
        self.next_review = math.inf  # in calls
        self.paying_calls = 0

    def give_up(self, instead: Schedule) -> None:
        """cuDNN has refused the schedule."""
        self.schedule, self.early = instead, None


class Chooser:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._choices: Cache[Choice] = Cache(_MAX_CLASSES, clearable=True)
        self._launch_time = 0.0  # of the early calls

    def choose(
        self, call: Call, options: Options, device: int, is_captured: bool, tune: Tune
    ) -> tuple[Schedule, Choice]:
        # A refusal of one shape must not change the bits of another.
        own = call[:2] if options.deterministic else None
        key = (typical(call), options, device, is_captured, own)
        choice = self._choices.get(key) or self._choices.add(key, self._first(*key[:4])).value
        choice.calls += 1
        if choice.calls >= choice.next_review:
            settings = replace(self._settings, dropout=float(call.drops))
            self._review(choice, (settings, key[0], options, is_captured), options, tune)
        if early := choice.early:
            is_paid = self._launch_time >= _LAUNCHES_BEFORE_COMPILING or device in moves.loaded
            if is_paid and choice.calls > 1:
                choice.early = None
            elif direct.can_run(self._settings, early.algorithm, call):
                self._launch_time += costs.launch_time(self._settings, call)
                return early, choice
        return choice.schedule, choice

    def _first(self, call: Call, options: Options, device: int, is_captured: bool) -> Choice:
        s, replays = self._settings, may_replay(options, is_captured)
        rule = (s, call, options, device)
        choice = Choice(by_rule(*rule, replays=replays, is_captured=is_captured))
        log.debug("RNN: '%s' is the rule for calls like %s", choice.schedule.name, call)
        if options.deterministic:  # nothing may depend on the calls before
            return choice
        is_paid = self._launch_time >= _LAUNCHES_BEFORE_COMPILING or device in moves.loaded
        if not (is_paid or is_captured or options.autotune):
            if call.is_packed and s.algorithm == "auto":
                choice.early = DIRECT
            elif choice.schedule.is_chunked:
                early = by_rule(*rule, replays=False, is_captured=False)
                choice.early = early._replace(is_chunked=False)
        if s.algorithm == "auto" and call.steps and call.batch:
            seconds = costs.least_time(s, call, choice.schedule.algorithm, options.tf32)
            choice.paying_calls = _CALLS_BEFORE_MEASURING + int(_SECONDS_BEFORE_MEASURING / seconds)
            choice.next_review = 0 if options.autotune else _CALLS_BEFORE_RECALLING
        return choice

    def _review(
        self, choice: Choice, description: tuple[object, ...], options: Options, tune: Tune
    ) -> None:
        measures = options.autotune or choice.calls >= choice.paying_calls
        # Set first, so that neither an error nor another thread starts it again at once.
        choice.next_review = choice.calls * 2 if measures else choice.paying_calls
        winner, is_settled = tune(description, choice.schedule, measures)
        if winner:
            choice.schedule, choice.early = winner, None
        if is_settled:
            choice.next_review = math.inf


def may_replay(options: Options, is_captured: bool) -> bool:
    """A limit on the workspace says that memory matters more than time."""
    return options.replay and not is_captured and options.workspace_limit is None


def typical(call: Call) -> Call:
    """The call that stands for its class. Tensor cores' kernels need a multiple of 8 rows."""
    steps, batch, lengths, has_gpu_lengths, *rest = call
    rows = bucket(batch) if batch else 0
    rows -= rows >= 8 and batch % 8 > 0
    is_ragged = has_gpu_lengths or lengths is not None
    return Call(1 << steps.bit_length() >> 1, rows, None, is_ragged, *rest)
