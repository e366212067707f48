"""A program is a list of cuDNN calls that runs on any addresses of the right layouts."""

from __future__ import annotations

import threading
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from cudnn_bindings import v9 as cudnn

from .._arrays.base import Session
from .._build.steps import SCRATCH_SLOT, WORKSPACE, Bound, Step, Value
from .._layout import Layout
from .handles import Lane, lane_for

Addresses = tuple[Any, ...]  # the arrays', the values, the reserve's, the scratch memory's
MAX_BINDINGS = 32


class Engine(NamedTuple):
    """One way to run a problem: which copies and fusions, and which of cuDNN's engines.

    It is for printing and for `plan(engine=...)`. Its values hold for one installation only.
    """

    route: str
    number: int | None = None  # cuDNN's global index, where a backend graph is run
    knobs: tuple[tuple[str, int], ...] = ()

    def __str__(self) -> str:
        knobs = "".join(f" {name.lower()}={value}" for name, value in self.knobs)
        return self.route + ("" if self.number is None else f": {self.number}{knobs}")


class Program:
    def __init__(
        self,
        engine: Engine,
        steps: Sequence[Step],
        temporary_bytes: int,
        workspace_bytes: int,
        reserve: Layout | None,
    ) -> None:
        self.engine = engine
        self.workspace_bytes = workspace_bytes
        self.scratch_bytes = temporary_bytes + workspace_bytes
        self.reserve = reserve
        # Allocators hand out the same few addresses again and again, so binding is rare.
        self.bindings: dict[tuple[Lane, Addresses], list[Bound]] = {}
        self.lock = threading.RLock()  # cuDNN does not promise that a plan is thread-safe
        self._steps = steps
        self._workspace_offset = temporary_bytes

    def bind(self, addresses: Addresses, lane: Lane) -> list[Bound]:
        """The calls, with all their arguments."""
        cast = cudnn.ffi.cast

        def resolve(operand: Any) -> Any:
            if operand is WORKSPACE:
                start = addresses[SCRATCH_SLOT] + self._workspace_offset
                return cast("void *", start if self.workspace_bytes else 0)
            if type(operand) is Value:
                return addresses[operand.slot]
            return cast("void *", addresses[operand.slot] + operand.offset)

        calls = (step.bind(resolve) for step in self._steps)
        return [(function, (lane.pointer, *rest), name) for function, rest, name in calls]

    def launch(
        self, session: Session, addresses: Addresses, repeats: int = 1, kept: Collection[int] = ()
    ) -> None:
        """`kept` are the written slots whose old values another program would need."""
        lane = lane_for(session)
        if (calls := self.bindings.get((lane, addresses))) is None:
            if len(self.bindings) >= MAX_BINDINGS:
                self.bindings = {}
            calls = self.bindings[lane, addresses] = self.bind(addresses, lane)
        lane.switch_to(session.stream.address)
        done = 0
        try:
            with self.lock:
                for function, arguments, name in calls * repeats:
                    if status := function(*arguments):
                        lane.fail()
                        cudnn.check(status, name)
                    done += 1
        except cudnn.CudnnError as error:
            if not session.is_capturing():
                # Part of the work may be on cuDNN's own streams, and its memory is about to go.
                session.wait_for_device()
            if any(each.slot in kept for step in self._steps[:done] for each in step.targets):
                raise cudnn.CudnnError(
                    "cuDNN failed after it had begun to update an array in place, so no other "
                    f"engine can take over; restore that array. {error}",
                    error.status,
                    error.function,
                ) from error
            raise
