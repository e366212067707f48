"""Picks the program for a task, and the next one when that fails."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

from cudnn_bindings import v9 as cudnn

from .._arrays.base import Session
from . import tuning_store
from .choices import FAILURES, Choice, Task, choices
from .handles import lane_for
from .program import Engine, Program
from .tuning import Bench

T = TypeVar("T")


class Selection:
    """A task, and what is known of how to run it on one device."""

    def __init__(self, task: Task, engine: Engine | None) -> None:
        self.task = task
        self.used = False
        self.program: Program | None = None  # the last that was launched, or is about to be
        self._engine = engine
        self._is_proven = False
        self._unsupported: str | None = None

    def run(
        self,
        launch: Callable[[Program], T],
        session: Session,
        values: Sequence[Any],
        *,
        proves: bool = True,
    ) -> T:
        """Call `launch` with one program after another, until one works."""
        if self._unsupported:
            raise cudnn.NotSupportedError(self._unsupported, cudnn.Status.NOT_SUPPORTED)
        refusals: list[Exception] = []
        too_large = None
        first_out_of_memory: tuple[type[MemoryError], str] | None = None
        options = self.task.options
        tunes = options.autotune and not options.deterministic and self._engine is None
        programs = self._programs(session, values, refusals, tunes)
        for program, is_final in programs:
            if too_large is not None and program.scratch_bytes >= too_large > 0:
                continue
            try:
                result = launch(program)
            except MemoryError as error:
                too_large = program.scratch_bytes
                first_out_of_memory = first_out_of_memory or (type(error), str(error))
            except FAILURES as refusal:
                if self._is_proven and program is self.program:
                    raise
                refusals.append(refusal.with_traceback(None))
            else:
                # A choice that lack of memory or a capture has forced is not the one to keep.
                if is_final and first_out_of_memory is None:
                    self.program, self._is_proven = program, self._is_proven or proves
                return result
        raise self._failure(refusals, first_out_of_memory)

    def choices(self, session: Session, refusals: list[Exception]) -> Iterator[Choice]:
        wanted = self._engine
        for choice in choices(
            self.task, lane_for(session).handle, refusals, wanted and wanted.route
        ):
            if wanted is None or wanted.number is None or choice.engine == wanted:
                yield choice

    def _programs(
        self,
        session: Session,
        values: Sequence[Any],
        refusals: list[Exception],
        tunes: bool,
    ) -> Iterator[tuple[Program, bool]]:
        """Each program to try, and whether it may be kept."""
        is_final = True
        if self.program is not None:
            yield self.program, True
        elif tunes:
            best, is_final = self._tuned(session, values, refusals)
            if best:
                yield best, is_final
        limit = self.task.options.workspace_limit
        for choice in self.choices(session, refusals):
            try:
                program = choice.program()
            except FAILURES as refusal:
                refusals.append(refusal.with_traceback(None))
                continue
            if limit is None or program.workspace_bytes <= limit:
                yield program, is_final

    def _tuned(
        self,
        session: Session,
        values: Sequence[Any],
        refusals: list[Exception],
    ) -> tuple[Program | None, bool]:
        """The fastest program, and whether that answer may be kept.

        One found while memory was short is kept too, or every call would tune, but not on disk.
        """
        task = self.task
        key = tuning_store.key(
            task.device, task.operation.name, task.problem, task.layouts, task.aliased, task.options
        )
        if recalled := self._recalled(tuning_store.recall(key), session):
            return recalled, True
        if session.is_capturing():
            return None, False
        options = self.choices(session, refusals)
        if (first := next(options, None)) is None or first.option is None:
            return None, True  # only a backend graph has engines to choose from
        best, is_whole = None, False
        with suppress(MemoryError):
            best, is_whole = Bench(task, session, values).race(chain([first], options))
        if not is_whole:
            session.release_cached()
        elif best:
            tuning_store.remember(key, best.engine)
        return best, True

    def _recalled(self, stored: Any, session: Session) -> Program | None:
        """Only an engine that cuDNN offers now, under these options, is taken from the disk."""
        try:
            route, number, knobs = stored
            engine = Engine(str(route), number, tuple(map(tuple, knobs)))
        except (TypeError, ValueError):
            return None
        limit = self.task.options.workspace_limit
        for choice in choices(self.task, lane_for(session).handle, [], engine.route):
            if choice.engine == engine:
                with suppress(*FAILURES):
                    program = choice.program()
                    return program if limit is None or program.workspace_bytes <= limit else None
        return None

    def _failure(
        self, refusals: list[Exception], out_of_memory: tuple[type[MemoryError], str] | None
    ) -> Exception:
        name, options = self.task.operation.name, self.task.options
        if out_of_memory is not None:
            status = cudnn.Status.INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED
            kind, words = out_of_memory  # a framework's class also says what it is to the framework
            kind = kind if issubclass(kind, cudnn.OutOfMemoryError) else cudnn.OutOfMemoryError
            return kind(f"no engine for {name} fits in memory: {words}", status)
        # A failed launch says nothing lasting of the problem: the GPU may be in a bad state.
        if failed := [each for each in refusals if isinstance(each, cudnn.ExecutionFailedError)]:
            return failed[0]
        arrays = zip(self.task.operation.arrays, self.task.layouts, strict=True)
        shapes = ", ".join(
            f"{name} {each.dtype}{list(each.shape)}" for name, each in arrays if each
        )
        limits = ["deterministic=True"] * options.deterministic
        limits += [f"workspace_limit={options.workspace_limit}"] * (
            options.workspace_limit is not None
        )
        limits += [f"the engine '{self._engine}'"] * (self._engine is not None)
        message = f"cuDNN has no engine for {name} of {shapes}"
        message += f" with {' and '.join(limits)}" * bool(limits)
        message += f". Its last word: {refusals[-1]}" if refusals else "."
        if not any(isinstance(each, cudnn.InternalError) for each in refusals):
            self._unsupported = message
        return cudnn.NotSupportedError(message, cudnn.Status.NOT_SUPPORTED)
