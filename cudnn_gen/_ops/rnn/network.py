"""Runs a network on any weights. The public RNN and the PyTorch modules both stand on this."""

from __future__ import annotations

from functools import partial
from typing import Any

from cudnn_bindings import NotInitializedError

from ..._adapters import shape_of
from ..._core.cache import Cache, memoized
from ..._core.log import log
from ..._core.operation import Outcome, Trace
from ..._core.options import Options, changed
from ..._runtime import capture_state, graph_cache
from ..._runtime.choices import FAILURES
from ..._runtime.dispatch import Caches, dispatch
from ..._runtime.operands import runtime_for, session_for
from . import tuning
from .call import Call, Plan, Schedule, schedule_of
from .choosing import Chooser, may_replay
from .infer import RNNParameters, checked_call
from .operations import BACKWARD, FORWARD, TRAIN
from .plans import plan_for, schedules
from .settings import Settings
from .shortcut import NotPlain, Shortcut
from .trials import Trials

_CAPACITY = 256  # of shapes and lengths. It is the layer's own, so ragged batches evict no other's.
NEW_RESULTS, NEW_GRADIENTS = (None,) * 3, (None,) * 4


class Network:
    def __init__(self, settings: Settings, *, keeps_scratch: bool = True) -> None:
        self.settings = settings
        self.drops = settings.drops
        self._chooser = Chooser(settings)
        self._caches = Caches(_CAPACITY, clearable=True, keeps_scratch=keeps_scratch)
        self._orders: Cache[list[Schedule]] = Cache(_CAPACITY, clearable=True)
        self._plans: Cache[Plan] = Cache(_CAPACITY, clearable=True)

    def forward(
        self,
        inputs: tuple[Any, ...],
        p: RNNParameters,
        options: Options,
        out: tuple[Any, ...] = NEW_RESULTS,
        stream: object = None,
        only: Schedule | None = None,
    ) -> Outcome:
        """`inputs` are those of the operation. `only` is the tuner's schedule."""
        call = checked_call(shape_of(inputs[0], "x"), p)
        try:
            if out is not NEW_RESULTS or stream is not None or options.workspace_limit is not None:
                raise NotPlain
            (shortcut := Shortcut(self.settings, call, inputs[0])).read_forward(inputs)
            device, is_captured = shortcut.device, False
        except NotPlain:
            shortcut = None
            try:
                device, is_captured = _place(inputs, stream)
            except NotInitializedError:  # bad arguments should be named even where there is no GPU
                return self._dispatch(inputs, p, options, out, stream, False)
        if only:
            wanted, choice = only, None
        else:
            tune = partial(self._tune, inputs, p, call, options, stream)
            wanted, choice = self._chooser.choose(
                call, _fixed(options.tf32) if p.may_recur else options, device, is_captured, tune
            )

        first_error, lacks_memory = None, False
        for schedule in [only] if only else self._schedules(wanted, call):
            try:
                outcome = None
                if shortcut and not shortcut.handle.has_failed:  # as it may have in tuning
                    outcome = self._by_shortcut(shortcut, schedule, call, inputs, p, options)
                if outcome is None:
                    named, replays = (
                        p._replace(schedule=schedule.name),
                        may_replay(options, is_captured),
                    )
                    outcome = self._dispatch(inputs, named, options, out, stream, replays)
            except (*FAILURES, MemoryError) as error:
                log.debug("RNN: '%s' cannot run: %s", schedule.name, str(error))
                if first_error is None or (isinstance(error, MemoryError) and not lacks_memory):
                    first_error = _without_frames(error)
                if isinstance(error, MemoryError) and not is_captured:
                    graph_cache.clear()
                lacks_memory |= isinstance(error, MemoryError)
                if lacks_memory and p.may_recur:
                    break
            else:
                if choice and first_error and not lacks_memory:
                    choice.give_up(schedule)
                return outcome
        assert first_error is not None
        try:
            raise first_error
        finally:
            first_error = None  # its traceback holds this frame

    def backward(
        self,
        inputs: tuple[Any, ...],
        p: RNNParameters,
        options: Options,
        out: tuple[Any, ...] = NEW_GRADIENTS,
        stream: object = None,
    ) -> tuple[Any, ...]:
        """Gives dx, dhx, dcx and dweights."""
        is_usual = type(p.param_beta) is float and not p.param_beta
        if is_usual and out is NEW_GRADIENTS and stream is None and options.workspace_limit is None:
            try:
                call = checked_call(shape_of(inputs[0], "x"), p)
                shortcut = Shortcut(self.settings, call, inputs[0])
                plan = self._plan(shortcut, schedule_of(p.schedule), call, options)
                return shortcut.backward(plan, p, inputs, options.replay)
            except (NotPlain, MemoryError):  # both come before the reserve is touched
                pass
        if may_replay(options, _place(inputs, stream)[1]):
            p = p._replace(lender=runtime_for(inputs))
        outcome: Outcome = dispatch(BACKWARD, p, inputs + out, stream, options, self._caches)
        return outcome.results

    def _schedules(self, wanted: Schedule, call: Call) -> list[Schedule]:
        key = (wanted, call)
        return self._orders.get(key) or self._orders.add(key, schedules(self.settings, *key)).value

    def _plan(self, shortcut: Shortcut, schedule: Schedule, call: Call, options: Options) -> Plan:
        key = (schedule, call, options, shortcut.device)
        if (plan := self._plans.get(key)) is None:
            plan = self._plans.add(key, plan_for(self.settings, *key, shortcut.handle.cudnn)).value
        return plan

    def _by_shortcut(
        self,
        shortcut: Shortcut,
        schedule: Schedule,
        call: Call,
        inputs: tuple[Any, ...],
        p: RNNParameters,
        options: Options,
    ) -> Outcome | None:
        """None after a failure, which the general path then explains."""
        try:
            plan = self._plan(shortcut, schedule, call, options)
            results, reserve = shortcut.forward(plan, p, options.replay)
        except (*FAILURES, MemoryError):
            return None
        return Outcome(inputs, results, reserve, Trace(p, schedule.name, options))

    def _dispatch(
        self,
        inputs: tuple[Any, ...],
        p: RNNParameters,
        options: Options,
        out: tuple[Any, ...],
        stream: object,
        replays: bool,
    ) -> Outcome:
        updates_states = any(each is not None for each in out[1:]) and not p.training
        p = p._replace(
            lender=runtime_for(inputs) if replays else None, updates_states=updates_states
        )
        operation = TRAIN if p.training else FORWARD
        outcome: Outcome = dispatch(operation, p, inputs + out, stream, options, self._caches)
        return outcome._replace(trace=outcome.trace._replace(parameters=p))

    def _tune(
        self,
        inputs: tuple[Any, ...],
        p: RNNParameters,
        call: Call,
        options: Options,
        stream: object,
        description: tuple[object, ...],
        default: Schedule,
        measures: bool,
    ) -> tuple[Schedule | None, bool]:
        stream = capture_state.captured_stream() or stream
        with session_for(inputs, stream) as session:
            if not measures:
                winner = tuning.recalled(session, description)
                return winner, winner is not None
            trials = Trials(self.forward, self.backward, inputs, p, options, stream)
            return tuning.fastest(session, trials, call, description, default)


@memoized(2)
def _fixed(tf32: bool) -> Options:
    """Under these the rule alone chooses."""
    return changed(Options(), tf32=tf32, deterministic=True)


def _without_frames(error: BaseException) -> BaseException:
    """They hold the results that were allocated, and the next schedule needs that memory."""
    error.__context__ = error.__cause__ = None
    return error.with_traceback(None)


def _place(arrays: tuple[Any, ...], stream: object) -> tuple[int, bool]:
    """The device, and whether the call is for a capture."""
    with session_for(arrays, stream) as session:
        is_captured = capture_state.current.state is not None or session.is_capturing()
        return session.device, is_captured
