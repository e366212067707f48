"""Runs a network on any weights. The public RNN and the PyTorch modules both stand on this."""

from __future__ import annotations

from functools import partial
from typing import Any

from cudnn_bindings import NotInitializedError

from ..._adapters import shape_of
from ..._core.cache import Cache
from ..._core.operation import Outcome, Trace
from ..._core.options import Options
from ..._runtime import capture_state
from ..._runtime.choices import FAILURES
from ..._runtime.dispatch import Caches, dispatch
from ..._runtime.operands import runtime_for, session_for
from . import tuning
from .call import Call, Plan, Schedule, schedule_of
from .choosing import Choice, Chooser, may_replay
from .infer import RNNParameters, checked_call
from .operations import BACKWARD, FORWARD, TRAIN
from .plans import plan_for, schedules
from .settings import Settings
from .shortcut import NotPlain, Shortcut
from .trials import Trials

_CAPACITY = 256  # of shapes and lengths. It is the layer's own, so ragged batches evict no other's.
NEW_RESULTS, NEW_GRADIENTS = (None,) * 3, (None,) * 4


class Network:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.drops = settings.dropout > 0 and settings.num_layers > 1
        self._chooser = Chooser(settings)
        self._caches = Caches(_CAPACITY, clearable=True)
        self._plans: Cache[Plan] = Cache(_CAPACITY, clearable=True)

    def forward(
        self,
        inputs: tuple[Any, ...],
        p: RNNParameters,
        options: Options,
        out: tuple[Any, ...] = NEW_RESULTS,
        stream: object = None,
        schedule: Schedule | None = None,
    ) -> tuple[Outcome, Choice | None]:
        """`inputs` are those of the operation. Without a schedule, one is chosen."""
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
                return self._dispatch(inputs, p, options, out, stream), None
        choice = None
        if schedule is None:
            tune = partial(self._tune, inputs, p, call, options, stream)
            schedule, choice = self._chooser.choose(call, options, device, is_captured, tune)

        lacks_memory = False
        if shortcut and not shortcut.handle.has_failed:  # as it may have in tuning
            try:
                plan = self._plan(shortcut, schedule, call, options)
                results, reserve = shortcut.forward(plan, p, options.replay)
                trace = Trace(p, plan.schedule.name, options)
                return Outcome(inputs, results, reserve, trace), choice
            except (*FAILURES, MemoryError) as error:
                lacks_memory = isinstance(error, MemoryError)

        # The general path tries the other schedules too, and explains a failure.
        updates_states = any(each is not None for each in out[1:]) and not p.training
        p = p._replace(schedule=schedule.name, updates_states=updates_states)
        outcome = None
        if may_replay(options, is_captured) and not lacks_memory:
            try:
                lent = p._replace(lender=runtime_for(inputs))
                outcome = self._dispatch(inputs, lent, options, out, stream)
            except MemoryError:  # perhaps for a graph's buffers, which another schedule lacks
                lacks_memory = True
        outcome = outcome or self._dispatch(inputs, p, options, out, stream)
        if choice and call.batch and not lacks_memory:
            ran = schedule_of(outcome.trace.route)
            if ran != schedules(self.settings, schedule, call)[0]:
                choice.give_up(ran)
        return outcome, choice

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

    def _plan(self, shortcut: Shortcut, wanted: Schedule, call: Call, options: Options) -> Plan:
        key = (wanted, call, options, shortcut.device)
        if (plan := self._plans.get(key)) is None:
            s, handle = self.settings, shortcut.handle.cudnn
            schedule = schedules(s, wanted, call)[0]
            plan = plan_for(s, schedule, call, options, shortcut.device, handle)
            self._plans.add(key, plan)
            if call.training and schedule != wanted:  # the backward call asks for the one that ran
                self._plans.add((schedule, *key[1:]), plan)
        return plan

    def _dispatch(
        self,
        inputs: tuple[Any, ...],
        p: RNNParameters,
        options: Options,
        out: tuple[Any, ...],
        stream: object,
    ) -> Outcome:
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


def _place(arrays: tuple[Any, ...], stream: object) -> tuple[int, bool]:
    """The device, and whether the call is for a capture."""
    with session_for(arrays, stream) as session:
        is_captured = capture_state.current.state is not None or session.is_capturing()
        return session.device, is_captured
