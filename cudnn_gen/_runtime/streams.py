"""Orders a launch with the work that other streams do on its arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._adapters.base import Session, Stream
from . import lifetimes
from .operands import Operands
from .task import Task


def wait_for_producers(operands: Operands, task: Task, session: Session) -> None:
    for producer in _other_streams(operands, task):
        session.wait_for(producer)


def protect(operands: Operands, task: Task, session: Session, *, stream_was_named: bool) -> None:
    """Keep other streams' memory from being reused or overwritten under the new work."""
    exposed = [
        framework.holder(view.array)
        for _, framework, view in operands.present()
        if not view.on_host and view.freed_on != operands.stream.address
    ]
    # A stream that the user named runs beside theirs. Ours must look like theirs.
    followers = [] if stream_was_named else _other_streams(operands, task)
    if exposed or followers:
        event = session.record(operands.stream)
        lifetimes.hold_until(event, exposed)
        for stream in followers:
            event.hold_back(stream)


def note_uses(operands: Operands, task: Task, arrays: Sequence[Any]) -> None:
    for slot, framework, _ in operands.present():
        if slot not in task.written:
            framework.note_read(arrays[slot], operands.stream)
        elif slot < len(task.operation.inputs):
            framework.note_update(arrays[slot], operands.stream)
        else:
            framework.note_write(arrays[slot], operands.stream)


def _other_streams(operands: Operands, task: Task) -> list[Stream]:
    """Those that write any of the arrays, or read one that this call writes."""
    streams = {v.stream.address: v.stream for v in operands.views if v and v.stream}
    for slot, framework, view in operands.present():
        if slot in task.written:
            streams |= {each.address: each for each in framework.readers_of(view.array)}
    return [each for address, each in streams.items() if address != operands.stream.address]
