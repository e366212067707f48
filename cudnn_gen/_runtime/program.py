"""A program is a list of calls that runs on any addresses of the right layouts."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any

from cudnn_bindings import v9 as cudnn

from .._adapters import libcuda
from .._core.cache import Cache
from .._core.layout import Layout
from .._core.scalars import Scalar, Scalars
from .._lowering.builder import Builder
from .._lowering.engines import EngineOption
from .._lowering.steps import HANDLE, SCRATCH_SLOT, STREAM, WORKSPACE, Bound, Step
from .engine import Engine
from .handles import ThreadHandle

Addresses = tuple[int, ...]  # the arrays', the reserve's, and the scratch memory's
MAX_BINDINGS = 32
# By device, for the programs that share their plans.
_shared_locks: defaultdict[int, threading.RLock] = defaultdict(threading.RLock)


class Program:
    def __init__(
        self,
        route: str,
        name_engine: Callable[[], Engine],
        engines: Sequence[EngineOption],
        steps: Sequence[Step],
        builder: Builder,
        workspace_bytes: int,
    ) -> None:
        self.route, self._name_engine = route, name_engine
        self.workspace_bytes = workspace_bytes
        self.scratch_bytes = builder.temporary_bytes + workspace_bytes
        self.reserve = builder.reserve
        self.engines, self.copies, self.remarks = engines, builder.copies, builder.remarks
        # Allocators hand out the same few addresses again and again, so binding is rare.
        self.bindings: Cache[list[Bound]] = Cache(MAX_BINDINGS)
        # cuDNN does not promise that a plan is thread-safe.
        shares = any(graph.recurs for graph in builder.graphs)
        self._lock = _shared_locks[builder.device] if shares else threading.RLock()
        self._steps = steps
        self._workspace_offset = builder.temporary_bytes

    @property
    def engine(self) -> Engine:
        """Made only on demand, since reading the knobs would add a fifth to a new shape's cost."""
        return self._name_engine()

    def bind(
        self, handle: ThreadHandle, stream: int, addresses: Addresses, scalars: Scalars
    ) -> list[Bound]:
        """The calls, with all their arguments."""
        cast = cudnn.ffi.cast

        def resolve(operand: Any) -> Any:
            if type(operand) is Layout:
                return cast("void *", addresses[operand.slot] + operand.offset)
            if operand is HANDLE:
                return handle.pointer
            if operand is STREAM:
                return stream
            if operand is WORKSPACE:
                start = addresses[SCRATCH_SLOT] + self._workspace_offset
                return cast("void *", start if self.workspace_bytes else 0)
            return scalars[operand.index] if type(operand) is Scalar else operand.pointer(scalars)

        return [step.bind(resolve) for step in self._steps]

    def bound(
        self, handle: ThreadHandle, stream: int, addresses: Addresses, scalars: Scalars
    ) -> list[Bound]:
        """The same, but cached."""
        calls = self.bindings.get(key := (handle, stream, addresses, scalars))
        return self.bindings.add(key, self.bind(*key)).value if calls is None else calls

    def launch(
        self,
        calls: Sequence[Bound],
        handle: ThreadHandle,
        stream: int,
        settle: Callable[[], None],
        kept: Collection[int] = (),
    ) -> None:
        """The one launcher: all of the operations' work reaches the GPU from here.

        `settle` waits for the GPU after a failure. `kept` are the written slots whose old values
        another program would need in order to take over.
        """
        if handle.stream != stream:
            handle.switch_to(stream)
        try:
            # `with` would add 1% to a small call. Within the `try`, no interrupt leaves it held.
            self._lock.acquire()
            for function, arguments, name in calls:
                if status := function(*arguments):
                    handle.fail()
                    libcuda.fail(status, name)
        except cudnn.CudnnError as error:
            settle()
            if self._has_written(kept, calls, arguments):
                raise cudnn.CudnnError(
                    "cuDNN failed after it had begun to update an array in place, so no other "
                    f"engine can take over; restore that array. {error}",
                    error.status,
                    error.function,
                ) from error
            raise
        finally:
            try:  # noqa: SIM105
                self._lock.release()
            except RuntimeError:  # an interrupt came while it waited for the lock
                pass

    def _has_written(self, slots: Collection[int], calls: Sequence[Bound], failed: object) -> bool:
        """Whether a step before the one with the `failed` arguments writes any of the slots."""
        done = next(place for place, call in enumerate(calls) if call[1] is failed)
        return any(each.slot in slots for step in self._steps[:done] for each in step.targets)
