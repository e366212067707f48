"""Enters a network's schedules for the tuner, which times them on the user's own input."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from cudnn_bindings import CudnnError

from ..._adapters.base import Session
from ..._core.dtypes import FLOAT16, FLOAT32
from ..._lowering import trust
from ..._runtime import capture_state, tuning_store
from ..._runtime.capture import capture
from ..._runtime.graph_cache import RUNS_BEFORE_CAPTURE
from ..._runtime.tuner import Contender, Launcher, Tuner, Undecided, tuned
from .call import CHUNKED, DIRECT, SCHEDULES, Call, Schedule
from .plans import schedules
from .settings import DYNAMIC, SMALL, STANDARD, STATIC
from .trials import Trials


class ScheduleContender(Contender):
    fault_is_general = False  # it may come from rounding in a chaotic network
    counts_host_time = True  # launches are most of what an RNN waits for

    def __init__(
        self, schedule: Schedule, trials: Trials, for_graph: bool, session: Session
    ) -> None:
        self.schedule, self.name = schedule, schedule.name
        self._trials, self._for_graph, self._session = trials, for_graph, session
        self._is_warm = not schedule.is_chunked
        # That one compiles for each batch size.
        self.margin = 1.15 if schedule.algorithm == DYNAMIC else 1.03

    def launcher(self) -> Launcher:
        step: Callable[[], object] = partial(self._trials.step, self.schedule)
        if self._for_graph:  # there the standard algorithm's many launches cost next to nothing
            self._session.release_cached()
            step = capture(step)

        def launch(repeats: int) -> None:
            for _ in range(repeats):
                step()

        if not self._is_warm and self.schedule.algorithm == STANDARD:
            launch(RUNS_BEFORE_CAPTURE)
        self._is_warm = True
        return launch

    def is_right(self) -> bool:
        return self.schedule.algorithm == STANDARD or self._trials.is_right(self.schedule)


def recalled(session: Session, description: tuple[object, ...]) -> Schedule | None:
    return _named(tuning_store.recall(tuning_store.key(session.device, *description)))


def fastest(
    session: Session,
    trials: Trials,
    call: Call,
    description: tuple[object, ...],
    default: Schedule,
) -> tuple[Schedule | None, bool]:
    """The winner or None, and whether that answer may be kept."""
    for_graph = capture_state.current.state is not None
    entered = partial(ScheduleContender, trials=trials, for_graph=for_graph, session=session)

    def recall(name: Any) -> ScheduleContender | None:
        return entered(schedule) if (schedule := _named(name)) else None

    def race(tuner: Tuner) -> ScheduleContender | None:
        try:
            can_check = trials.can_check()
        except MemoryError:
            raise
        except CudnnError as error:  # the user's own call may yet work, or will say why not
            raise Undecided(str(error)) from None
        if not can_check:
            raise Undecided("this input gives a y on which no fault could show")
        winner = tuner.fastest(map(entered, _contenders(trials, call, default)))
        if for_graph:
            session.release_cached()
        return winner

    with capture_state.noting_in(None):
        winner, may_be_kept = tuned(session, description, recall, race)
    return winner.schedule if winner else None, may_be_kept


def _named(name: Any) -> Schedule | None:
    return SCHEDULES.get(name) if isinstance(name, str) else None


def _contenders(trials: Trials, call: Call, default: Schedule) -> list[Schedule]:
    s, algorithms = trials.settings, []
    if not s.proj_size and s.dtype in (FLOAT16, FLOAT32):
        fits_small = not call.training or trust.trains_small(s.hidden_size, s.gates)
        algorithms += [STATIC, *[SMALL] * fits_small]
    if not s.proj_size and trials.options.autotune and not call.is_ragged:
        algorithms.append(DYNAMIC)  # compiling it takes a second, and it seldom wins
    wanted = [default, DIRECT, CHUNKED, *(Schedule(each, False) for each in algorithms)]
    return list(dict.fromkeys(schedules(s, each, call)[0] for each in wanted))
