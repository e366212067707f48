"""Enters a task's routes and engines for the tuner."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from cudnn_bindings.v9 import BackendNumericalNote, Determinism, MathType

from .._adapters.base import Session
from .._core.scalars import Blend, Number, Scalar, Scalars
from .choices import FAILURES, Choice, choices, choices_named
from .engine import Candidate, Candidates, Engine
from .handles import handle_for
from .program import Program
from .task import Task
from .trial_operands import TrialOperands
from .tuner import Contender, Launcher, Trial, Tuner, tuned


class EngineContender(Contender):
    def __init__(self, choice: Choice, operands: TrialOperands, graph: int = 0) -> None:
        """`graph` is the one whose engines are racing."""
        self.choice, self.name, self.tier = choice, choice.engine, choice.tier
        self.compiles = bool(choice.engines) and choice.chosen[graph].compiles
        self.workspace_bytes = 0
        self._operands = operands

    def launcher(self) -> Launcher | None:
        self.workspace_bytes = (program := self.choice.program).workspace_bytes
        fits = self._operands.task.options.fits(self.workspace_bytes)
        return self._operands.launcher(program) if fits else None

    def is_right(self) -> bool:
        """Only a graph has engines that could differ."""
        return not self.choice.engines or self._operands.is_right(self.choice.program)


def fastest_program(task: Task, session: Session, scalars: Scalars) -> tuple[Program | None, bool]:
    """The program, or None for the heuristics' choice, and whether that answer may be kept."""
    operands = TrialOperands(task, session, scalars)

    def entered(options: Iterable[Choice], graph: int = 0) -> Iterable[EngineContender]:
        return (EngineContender(each, operands, graph) for each in options)

    def recall(stored: Any) -> EngineContender | None:
        """Only an engine that cuDNN offers now, under these options, is taken from the disk."""
        try:
            route, number, knobs = stored
            engine = Engine(str(route), number, tuple((name, value) for name, value in knobs))
        except (TypeError, ValueError):
            return None
        for each in entered(choices_named(engine, task, handle_for(session).cudnn, [])):
            with suppress(*FAILURES):
                if each.name == engine and task.options.fits(each.choice.program.workspace_bytes):
                    return each
        return None

    def race(tuner: Tuner) -> EngineContender | None:
        options = choices(task, handle_for(session).cudnn, [])
        if (first := next(options, None)) is None or not first.engines:
            return None  # only a backend graph has engines to choose from
        operands.allocate()
        if not operands.can_check():
            return None
        winner = tuner.fastest(entered(chain([first], options)))
        # The graphs' times add up, so each can be tuned with the others fixed.
        for graph in range(1, len(winner.choice.engines) if winner else 0):
            assert winner is not None
            others = winner.choice.variations(graph, handle_for(session).cudnn)
            winner = tuner.fastest(entered(chain([winner.choice], others), graph)) or winner
        return winner

    winner, may_be_kept = tuned(session, _description(task), recall, race)
    return (winner.choice.program if winner else None), may_be_kept


def candidates(task: Task, session: Session, scalars: Scalars) -> Candidates:
    """Each engine checked and timed, the fastest first."""
    operands = TrialOperands(task, session, scalars)
    operands.allocate()
    options = choices(task, handle_for(session).cudnn, [])
    trials = Tuner(session).trials(EngineContender(each, operands) for each in options)
    return Candidates(sorted(map(_candidate, trials), key=lambda each: each.time))


def _description(task: Task) -> tuple[object, ...]:
    """A convolution's plan fixes alpha and beta, but the best engine does not depend on them."""
    blends = tuple(Blend(*map(_magnitude, blend)) for blend in task.problem.blends)
    problem = replace(task.problem, blends=blends)
    return task.operation.name, problem, task.layouts, task.aliased, task.options


def _magnitude(factor: Number) -> Number:
    """A power of 256 near it. A check at a factor that underflows must not vouch for others."""
    if isinstance(factor, Scalar) or factor in (0, 1):
        return factor
    return math.ldexp(0.5, math.frexp(factor)[1] // 8 * 8)


def _candidate(trial: Trial[EngineContender]) -> Candidate:
    choice = trial.contender.choice
    notes = choice.builder.notes.union(*(each.notes for each in choice.chosen))
    repeats = BackendNumericalNote.NONDETERMINISTIC not in notes
    return Candidate(
        choice.engine,
        trial.status,
        trial.time,
        trial.contender.workspace_bytes,
        Determinism.DETERMINISTIC if repeats else Determinism.NON_DETERMINISTIC,
        MathType.TENSOR_OP_MATH if BackendNumericalNote.TENSOR_CORE in notes else MathType.FMA_MATH,
    )
