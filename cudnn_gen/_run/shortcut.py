"""The short way, for a call like one that has run: one framework, on its current stream.

A launch costs about 10 microseconds, and a loop over a call's arrays in Python half as much again.
So each pattern of present and absent arrays gets a function with no loops, written out as
`dataclasses` writes an `__init__`. Only slot numbers and this package's own snippets enter it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from types import CodeType, FunctionType
from typing import Any

from cudnn_bindings.v9 import check

from .._arrays.base import Shortcuts
from .._checks.outputs import touching, written_slots
from .._dtypes import FLOAT32
from .._layout import dense
from .handles import Lane, this_thread
from .lifetimes import in_flight, release_finished
from .program import MAX_BINDINGS
from .request import Request, returned

# Takes the arrays, the values, and whether the arrays are already known to match.
# Returns the result, or None where the call must go the long way after all.
Run = Callable[[Sequence[Any], tuple[Any, ...], bool], Any]

# Allocating costs a third of a launch, so each thread keeps a small workspace for each stream.
_KEPT_SCRATCH_BYTES = 2**15
_KEPT_STREAMS = 64

_SOURCE = """
def run(arrays, values, matches):
    {every}, = arrays
    if not (matches or ({absent} and {guard})):
        return None
    lane = this_thread.quick_lanes.get(device)
    stream = {stream}
    if lane is None or {not_ready}:
        return None
    if in_flight:
        release_finished()
    state.used = True
    try:
        {allocations}
    except (MemoryError, RuntimeError):  # the long way tries other engines, or says what failed
        return None
    key = (lane, stream, values, {addresses})
    calls = bindings.get(key) or state.bind(key, arrays)
    if calls is None:
        return None
    if lane.stream != stream:
        if lane.has_failed:
            return None
        lane.switch_to(stream)
    {written}
    with lock:
        for function, arguments, name in calls[0]:
            if status := function(*arguments):
                lane.fail()
                check(status, name)
    return {result}
"""


class Shortcut:
    def __init__(self, request: Request, framework: Shortcuts, signature: Hashable) -> None:
        self._state = state = _State(request, framework, signature)
        task, program, arrays = state.task, state.program, request.arguments.arrays
        self.parameters = request.arguments.parameters
        names = [f"a{slot}" for slot in range(len(arrays))]
        given = {name: each for name, each in zip(names, arrays, strict=True) if each is not None}
        wanted = {
            names[slot]: each
            for slot, each in enumerate(task.layouts)
            if each and names[slot] not in given
        }
        wanted |= {"reserve": program.reserve} if program.reserve else {}
        if program.scratch_bytes > _KEPT_SCRATCH_BYTES:
            wanted["scratch"] = dense([-(-program.scratch_bytes // FLOAT32.size)], FLOAT32)
        state.addressed = [*given, *wanted]

        outs = [name for name in names[len(task.operation.inputs) :] if name in given]
        guard, scope = framework.guard(given)
        every, result = ", ".join(names), names[len(task.operation.inputs)]
        if task.operation.finish:
            result = f"finish(({every}), {'reserve' if program.reserve else None})"
        source = _SOURCE.format(
            every=every,
            absent=" and ".join(f"{name} is None" for name in names if name not in given) or "True",
            guard=guard,
            stream=framework.stream,
            not_ready=framework.not_ready,
            allocations="; ".join(f"{name} = new_{name}()" for name in wanted) or "pass",
            addresses=", ".join(framework.address.format(name) for name in state.addressed),
            written="; ".join(framework.written.format(name) for name in outs if framework.written),
            result=result,
        )
        scope |= {f"new_{name}": framework.allocator(layout) for name, layout in wanted.items()}
        scope |= {
            "state": state,
            "bindings": state.bindings,
            "device": request.device,
            "lock": program.lock,
            "finish": partial(returned, task, program),
        }
        self.run: Run = FunctionType(_compiled(source), _SCOPE | framework.scope | scope)

    @property
    def used(self) -> bool:
        return self._state.used

    @used.setter
    def used(self, value: bool) -> None:
        self._state.used = value


class _State:
    """Apart from its shortcut, so that no cycle keeps an evicted plan alive."""

    def __init__(self, request: Request, framework: Shortcuts, signature: Hashable) -> None:
        assert request.selection.program is not None
        self.used = False
        self.task, self.program = request.selection.task, request.selection.program
        self.addressed: list[str] = []  # whose addresses a key holds
        self.bindings: dict[tuple[Any, ...], tuple[list[Any], object]] = {}
        self._framework, self._signature = framework, signature
        layouts = [view and view.layout for view in request.views]
        self._written = written_slots(self.task.operation, layouts)
        self._extents = [each and each.extent for each in layouts]

    def bind(self, key: tuple[Any, ...], arrays: Sequence[Any]) -> tuple[list[Any], object] | None:
        """Check what only new addresses can change: alignment, device, storage and overlap."""
        lane, stream, values, *found = key
        named = dict(zip(self.addressed, found, strict=True))
        addresses = [named.get(f"a{slot}", 0) for slot in range(len(arrays))]
        if self._framework.glance(arrays) != self._signature:
            return None
        address_of = self._framework.address_of
        if any(
            a is not None and address_of(a) != at for a, at in zip(arrays, addresses, strict=True)
        ):
            return None
        if any(touching(self._written, self._extents, addresses)):
            return None
        kept, scratch = None, named.get("scratch", 0)
        if self.program.scratch_bytes and not scratch:
            kept, scratch = self._kept_scratch(lane, stream)
        calls = self.program.bind((*addresses, *values, named.get("reserve", 0), scratch), lane)
        if len(self.bindings) >= MAX_BINDINGS:
            self.bindings.clear()
        self.bindings[key] = bound = calls, kept
        return bound

    def _kept_scratch(self, lane: Lane, stream: int) -> tuple[Any, int]:
        key = (self._framework.glance, stream)
        if key not in lane.scratch:
            if len(lane.scratch) >= _KEPT_STREAMS:
                lane.scratch.clear()
            memory = self._framework.allocator(
                dense([_KEPT_SCRATCH_BYTES // FLOAT32.size], FLOAT32)
            )()
            lane.scratch[key] = memory, self._framework.address_of(memory)
        return lane.scratch[key]


_SCOPE = {
    "__builtins__": __builtins__,
    "check": check,
    "in_flight": in_flight,
    "release_finished": release_finished,
    "this_thread": this_thread,
}


@cache
def _code(source: str) -> CodeType:
    module = compile(source, "<cudnn_gen shortcut>", "exec")
    return next(each for each in module.co_consts if isinstance(each, CodeType))


def _compiled(source: str) -> CodeType:
    """A copy, since Python tunes a code object's look-ups to one set of globals."""
    return _code(source).replace()
