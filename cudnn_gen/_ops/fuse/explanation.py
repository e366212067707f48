"""Describes how a fused function runs."""

from __future__ import annotations

from ..._runtime.program import Program
from ..._runtime.selection import Selection
from .lowering import FUSED


def explanation(selection: Selection, program: Program) -> str:
    task, engines, done = selection.task, program.engines, 0
    lines = [f"{task} runs as {len(engines)} graph{'s' * (len(engines) != 1)}"]
    if program.route != FUSED and program.remarks:
        cause = (
            "its shapes keep changing" if selection.varies() else "a graph failed to build or run"
        )
        lines.append(f"  No step is fused with another, since {cause}.")
    for number, (steps, reason, graphs) in enumerate(program.remarks, 1):
        names = [f"engine {e.index}{' (compiled)' * e.compiles}" for e in engines[done:graphs]]
        lines.append(f"  {number}. {steps}: {', '.join(names) or 'no graph, but a general kernel'}")
        lines += [f"     No more is fused, since {reason}."] * bool(reason)
        done = graphs
    for slot, reason in sorted(program.copies.items()):
        lines.append(f"  {task.operation.arrays[slot]} is copied, since {reason}.")
    return "\n".join(lines)
