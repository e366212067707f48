"""Picks the program for a task, and the next one when that fails."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from typing import TypeVar

from cudnn_bindings import v9 as cudnn

from .._adapters.base import Session
from .._core.log import log
from .._core.scalars import Scalars
from .._lowering.descriptors import unsupported
from .choices import FAILURES, Refusals, choices, choices_named, refuse
from .engine import Engine
from .engine_tuning import fastest_program
from .handles import handle_for
from .program import Program
from .task import Task
from .variety import is_worth_compiling

T = TypeVar("T")
_MAX_REASONS = 8


class Selection:
    """A task, and what is known of how to run it."""

    def __init__(self, task: Task, engine: Engine | None = None, may_vary: bool = False) -> None:
        """Unless the shapes `may_vary` from call to call, it compiles for these in any case."""
        self.task, self._may_vary = task, may_vary
        self.program: Program | None = None  # the last that was launched, or is about to be
        # While memory is short: the program that lacked it, and the one that ran in its place.
        self._stopgaps: tuple[Program, ...] = ()
        self._engine = engine
        self._is_proven = False
        self._unsupported: str | None = None

    def prepare(self, session: Session, scalars: Scalars) -> Program:
        """Choose a program, and write none of the user's arrays."""
        return self.run(lambda program: program, session, scalars, proves=False)

    def run(
        self,
        launch: Callable[[Program], T],
        session: Session,
        scalars: Scalars,
        *,
        proves: bool = True,
    ) -> T:
        """Call `launch` with one program after another, until one works."""
        if self._unsupported:
            raise cudnn.NotSupportedError(self._unsupported, cudnn.Status.NOT_SUPPORTED)
        refusals: Refusals = []
        too_large: list[Program] = []
        first_out_of_memory: tuple[type[MemoryError], str] | None = None
        keeps_route = (variant := self.task.problem.variant) and variant.keeps_route
        for program, is_final in self._programs(session, scalars, refusals):
            if too_large and keeps_route and program.route != too_large[0].route:
                break
            if too_large and program.scratch_bytes >= too_large[-1].scratch_bytes > 0:
                continue
            try:
                result = launch(program)
            except MemoryError as error:
                too_large.append(program)
                first_out_of_memory = first_out_of_memory or (type(error), str(error))
                self._log(program, f"has no room for its {program.scratch_bytes:,} bytes")
            except FAILURES as refusal:
                if self._is_proven and program is self.program:
                    raise
                refuse(self.task, program.engine, refusal, refusals)
            else:
                if program is not self.program and log.isEnabledFor(logging.DEBUG):
                    self._log_choice(program)
                # A choice that lack of memory or a capture has forced is not the one to keep.
                if is_final and not too_large:
                    self.program, self._is_proven = program, self._is_proven or proves
                self._stopgaps = (too_large[0], program) if is_final and too_large else ()
                return result
        raise self._failure(refusals, first_out_of_memory, session)

    def _programs(
        self, session: Session, scalars: Scalars, refusals: Refusals
    ) -> Iterator[tuple[Program, bool]]:
        """Each program to try, and whether it may be kept."""
        task, engine, best, is_final = self.task, self._engine, self.program, True
        varies = self.varies()
        if best is None:
            log.debug("planning %s%s", task, ", whose shapes keep changing" * varies)
            is_tunable = task.problem.is_tunable and engine is None and not varies
            if task.options.autotune and not task.options.deterministic and is_tunable:
                best, is_final = fastest_program(task, session, scalars)
        if best:
            yield best, is_final
        for program in self._stopgaps:  # else each call would plan all the engines between them
            if program is not best:
                yield program, is_final
        scope = (task, handle_for(session).cudnn, refusals)
        named = engine and choices_named(engine, *scope)
        for choice in named or choices(*scope, avoids_compiling=varies):
            if best and choice.engine == best.engine:
                continue
            try:
                program = choice.program
            except FAILURES as refusal:
                refuse(task, choice.engine, refusal, refusals)
                continue
            if task.options.fits(program.workspace_bytes):
                yield program, is_final
            else:
                words = f"it needs {program.workspace_bytes:,} bytes, over workspace_limit"
                refuse(task, choice.engine, unsupported(words), refusals)

    def varies(self) -> bool:
        """Whether problems like it keep changing their shapes."""
        task, variant = self.task, self.task.problem.variant
        if not (self._may_vary and variant):
            return False
        strides = tuple(each and each.strides for each in task.layouts)
        return not is_worth_compiling(variant, strides, task.device)

    def _log(self, program: Program, words: str) -> None:
        log.debug("%s: '%s' %s", self.task.operation.name, program.engine, words)

    def _log_choice(self, program: Program) -> None:
        self._log(program, f"runs, with {program.workspace_bytes:,} bytes of workspace")
        operation = self.task.operation
        for slot, reason in sorted(program.copies.items()):
            log.debug("%s: %s is copied, since %s", operation.name, operation.arrays[slot], reason)

    def _failure(
        self,
        refusals: Refusals,
        out_of_memory: tuple[type[MemoryError], str] | None,
        session: Session,
    ) -> Exception:
        name, options = self.task.operation.name, self.task.options
        if out_of_memory is not None:
            status = cudnn.Status.INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED
            kind, words = out_of_memory  # a framework's class also says what it is to the framework
            kind = kind if issubclass(kind, cudnn.OutOfMemoryError) else cudnn.OutOfMemoryError
            return kind(f"no engine for {name} fits in memory: {words}", status)
        # A failed launch says nothing lasting of the problem: the GPU may be in a bad state.
        if failed := [each for _, each in refusals if isinstance(each, cudnn.ExecutionFailedError)]:
            return failed[0]
        limits = ["deterministic=True"] * options.deterministic
        limits += [f"workspace_limit={options.workspace_limit}"] * (
            options.workspace_limit is not None
        )
        limits += [f"the engine '{self._engine}'"] * (self._engine is not None)
        message = f"cuDNN has no engine for {self.task}"
        message += f" with {' and '.join(limits)}" * bool(limits)
        message += "." + _account(refusals)
        # Nor does an internal error, or a refusal during a capture, which forbids some calls.
        has_erred = any(isinstance(each, cudnn.InternalError) for _, each in refusals)
        if not (has_erred or session.is_capturing()):
            self._unsupported = message
        return cudnn.NotSupportedError(message, cudnn.Status.NOT_SUPPORTED)


def _account(refusals: Refusals) -> str:
    """A line for each different reason, with the first route or engine that it stopped."""
    reasons: dict[str, str] = {}
    for what, refusal in refusals:
        reasons.setdefault(str(refusal), what)
    return "".join([f"\n  {what}: {why}" for why, what in reasons.items()][:_MAX_REASONS])
