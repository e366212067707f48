"""Keeps a stream busy for a while, so that the host can queue other work behind that."""

from __future__ import annotations

from functools import cached_property

from cudnn_bindings import CudnnError

from .._adapters.base import Memory, Session
from .._core.dtypes import FLOAT32
from .._core.options import process
from .._core.routes import AS_IS, Route
from .._core.scalars import OVERWRITE
from .._lowering import deprecated
from .._lowering.builder import Builder
from .choices import Choice
from .handles import handle_for
from .program import Program

# The bias gradient's kernel adds up the batch one term after another. So it takes far longer to run
# than to launch, and needs so little memory that it leaves the GPU's caches as they are.
_SHAPE = (2048, 2, 2, 1)


class Delay:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._is_refused = False

    def launch(self, count: int) -> None:
        """Each takes some tenths of a millisecond. Should cuDNN refuse, there is no delay."""
        if self._is_refused:
            return
        session, handle = self._session, handle_for(self._session)
        try:
            program, memory = self._work
            calls = program.bound(handle, session.stream.address, (0, memory.address), ())
            program.launch(calls * count, handle, session.stream.address, session.settle)
        except CudnnError as error:
            if isinstance(error, MemoryError):
                raise
            self._is_refused = True

    @cached_property
    def _work(self) -> tuple[Program, Memory]:
        """Nothing reads the sum, so its terms may be whatever the memory holds."""
        session = self._session
        b = Builder(handle_for(session).cudnn, session.device, process.options, AS_IS)
        terms, total = b.temporary(_SHAPE, FLOAT32), b.temporary((1, _SHAPE[1], 1, 1), FLOAT32)
        deprecated.sum_by_channel(b, total, terms, OVERWRITE)
        program = Choice(Route(AS_IS.name, None, AS_IS, lambda *layouts: None), b).program
        return program, session.allocate(program.scratch_bytes)
