"""Times the ways to run a problem, of those that get it right."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from cudnn_bindings.v9 import BackendNumericalNote, Determinism, MathType, Status

from .._arrays.base import Session
from .choices import FAILURES, Choice, Task
from .program import Engine, Program
from .stand_ins import StandIns

MAX_COMPILED = 3  # each such engine takes half a second to compile, and the first is mostly best
_BATCH_MILLISECONDS = 1.0
_LAUNCH_MILLISECONDS = 0.05  # below this, one launch is too short to time
_FINALISTS, _FINAL_ROUNDS, _FINAL_MILLISECONDS = 4, 3, 5.0
_HOPELESS = 3.0  # one run that is this many times the best needs no second
_MARGIN = 1.02  # what a later choice must win by, so that noise does not overrule the heuristics


class Candidate(NamedTuple):
    """One row of `Plan.candidates()`."""

    engine: Engine
    status: Status  # EXECUTION_FAILED also where the result was wrong
    time: float  # milliseconds for each call; infinite unless the status is SUCCESS
    workspace: int  # bytes
    determinism: Determinism
    math: MathType


class Candidates(list[Candidate]):
    """A list that prints as a table."""

    def __repr__(self) -> str:
        rows = [("status", "time (ms)", "workspace", "determinism", "math", "engine")]
        rows += [
            (
                c.status.name,
                f"{c.time:.4f}",
                f"{c.workspace:,}",
                c.determinism.name,
                c.math.name,
                str(c.engine),
            )
            for c in self
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


class Trial(NamedTuple):
    candidate: Candidate
    program: Program | None


class Bench:
    def __init__(self, task: Task, session: Session, values: Sequence[Any]) -> None:
        self._task, self._session = task, session
        self._stand_ins = StandIns(task, session, values)

    def race(self, choices: Iterable[Choice]) -> tuple[Program | None, bool]:
        """The best program, and whether there was memory to try them all."""
        trials = list(self.trials(choices))
        best = self._winner(trials)
        is_whole = not any("ALLOC" in each.candidate.status.name for each in trials)
        return best.program if best else None, is_whole

    def trials(self, choices: Iterable[Choice]) -> Iterator[Trial]:
        """Of the first tier in which something runs, and of the failures before it."""
        best, tier, compiled = math.inf, None, 0
        limit = self._task.options.workspace_limit
        for choice in choices:
            if best < math.inf and choice.tier != tier:
                return
            tier = choice.tier
            if choice.option and choice.option.compiles:
                if compiled >= MAX_COMPILED and best < math.inf:
                    continue
                compiled += 1
            program, status, time = None, Status.SUCCESS, math.inf
            try:
                program = choice.program()
                if limit is not None and program.workspace_bytes > limit:
                    continue
                # Only a graph has engines to choose from.
                if choice.option and not self._stand_ins.is_right(program):
                    status = Status.EXECUTION_FAILED
                else:
                    time = self._time(program, best)
            except MemoryError:
                status = Status.INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED
            except FAILURES as error:
                status = Status(error.status or Status.NOT_SUPPORTED)
            best = min(best, time)
            workspace = program.workspace_bytes if program else 0
            yield Trial(_candidate(choice, status, time, workspace), program)

    def _winner(self, trials: Sequence[Trial]) -> Trial | None:
        """The fastest few meet the heuristics' own choice again, in turns and for longer.

        The best of many short timings is partly luck.
        """
        working = [each for each in trials if each.candidate.status is Status.SUCCESS]
        fastest = sorted(working, key=lambda each: each.candidate.time)[:_FINALISTS]
        finalists = working[:1] + [each for each in fastest if each is not working[0]]
        if len(finalists) < 2:
            return next(iter(finalists), None)
        totals = [0.0] * len(finalists)
        for _ in range(_FINAL_ROUNDS):
            for index, (candidate, program) in enumerate(finalists):
                assert program is not None
                with self._timer(program) as batch:
                    totals[index] += batch(_repeats(_FINAL_MILLISECONDS, candidate.time))
        totals[0] /= _MARGIN
        return finalists[totals.index(min(totals))]

    def _time(self, program: Program, best: float) -> float:
        with self._timer(program) as batch:
            batch(1)  # loads the kernels
            if (time := batch(1)) > _HOPELESS * best and time > _LAUNCH_MILLISECONDS:
                return time
            return batch(_repeats(_BATCH_MILLISECONDS, time))

    @contextmanager
    def _timer(self, program: Program) -> Iterator[Callable[[int], float]]:
        """Yields a function that gives the milliseconds for each of so many launches."""
        session, launch = self._session, self._stand_ins.launcher(program)

        def batch(repeats: int) -> float:
            if repeats > 1:  # keeps the GPU busy while the first timed launch is on its way
                launch(1)
            start = session.record(session.stream, timed=True)
            launch(repeats)
            return session.record(session.stream, timed=True).milliseconds_since(start) / repeats

        try:
            yield batch
        finally:
            program.bindings.clear()


def _repeats(budget: float, time: float) -> int:
    return max(2, math.ceil(budget / max(time, _LAUNCH_MILLISECONDS)))


def _candidate(choice: Choice, status: Status, time: float, workspace: int) -> Candidate:
    notes = choice.option.notes if choice.option else choice.builder.notes
    repeats = BackendNumericalNote.NONDETERMINISTIC not in notes
    return Candidate(
        choice.engine,
        status,
        time,
        workspace,
        Determinism.DETERMINISTIC if repeats else Determinism.NON_DETERMINISTIC,
        MathType.TENSOR_OP_MATH if BackendNumericalNote.TENSOR_CORE in notes else MathType.FMA_MATH,
    )
