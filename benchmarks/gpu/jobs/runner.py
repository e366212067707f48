"""Starts all the jobs' processes side by side, and then lets one at a time run. Times are in s."""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from ..rows import Row, attempt
from .catalogue import JOBS, PACKAGES, SPEECH_BATCHES
from .comparison import compare
from .worker import Run, serve

_PATIENCE = 120  # seconds, for a process to get ready or to run its job


class JobFailed(Exception):
    """A job's process raised an exception, died or hung."""


class _Process:
    def __init__(self, stack: ExitStack, job: str, side: str, speech_batches: int) -> None:
        context = multiprocessing.get_context("spawn")
        cache = stack.enter_context(tempfile.TemporaryDirectory())
        self._name, self._fault = f"{job} with {PACKAGES[side]}", ""
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=serve, args=(far_end, job, PACKAGES[side], speech_batches, cache)
        )
        self._process.start()
        far_end.close()  # or the death of the process would go unnoticed
        stack.callback(self._process.join)

    def wait_until_ready(self) -> None:
        self._receive()

    def run(self) -> Run:
        if not self._fault:
            with suppress(OSError):  # receiving reports that it has died
                self._pipe.send(None)
            run = self._receive()
        if self._fault:
            raise JobFailed(f"{self._name} {self._fault}")
        return run

    def kill(self) -> None:
        self._process.kill()

    def _receive(self) -> Any:
        try:
            if not self._pipe.poll(_PATIENCE):
                self._fault = f"gave no answer in {_PATIENCE} s"
            elif isinstance(message := self._pipe.recv(), str):
                self._fault = f"raised an exception:\n{message}"
            else:
                return message
        except (EOFError, OSError):
            self._process.join(5)
            self._fault = f"died with the exit code {self._process.exitcode}"
        self.kill()
        return None


def _measure(job: str, sides: dict[str, _Process]) -> Row:
    theirs, ours = sides["torch"].run(), sides["ours"].run()
    print(f"{job}: PyTorch {theirs.seconds:.2f} s, ours {ours.seconds:.2f} s", file=sys.stderr)
    return compare(JOBS[job], ours, theirs)


def rows(jobs: Sequence[str] = tuple(JOBS), speech_batches: int = SPEECH_BATCHES) -> Iterator[Row]:
    with ExitStack() as joins, ExitStack() as kills:  # all are killed before any is waited for

        def start(job: str, side: str, batches: int) -> _Process:
            process = _Process(joins, job, side, batches)
            kills.callback(process.kill)
            return process

        began = time.perf_counter()
        # Without these, the first job would pay for reading the CUDA libraries from disk.
        rehearsals = [start("speech_packed", side, 2) for side in PACKAGES]
        pairs = {job: {side: start(job, side, speech_batches) for side in PACKAGES} for job in jobs}
        for process in rehearsals:
            process.wait_until_ready()
            with suppress(JobFailed):  # a real job will report it
                process.run()
        for sides in pairs.values():
            for process in sides.values():
                process.wait_until_ready()
        print(f"rehearsed and ready after {time.perf_counter() - began:.0f} s", file=sys.stderr)
        for job, sides in pairs.items():
            yield attempt({"job": job}, _measure, job, sides)
