"""The fast path, for a call like one that has run: one framework, on its current stream.

It is the one piece of source text in this package. Each pattern of present and absent arrays gets a
function with no loops, written out as `dataclasses` writes an `__init__`, since a closure that
loops over them is slower; docs/performance.md has the figure. Only slot numbers and the adapters'
names of attributes enter the text.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from types import CodeType, FunctionType
from typing import Any, NamedTuple, Protocol

from .._adapters.base import FastPathHooks, Guard, Memory, Reader, Runtime
from .._adapters.imported import untraced
from .._core.cache import Cache, Entry, memoized
from .._core.dtypes import UINT8
from .._core.layout import Layout, dense
from .._core.operation import Operation, Outcome, Trace
from .._core.outputs import touching, written_slots
from .._core.scalars import Scalars
from .._lowering.steps import Bound
from .arguments import Arguments, has_type_of
from .handles import ThreadHandle, this_thread
from .lifetimes import in_flight, release_finished
from .program import MAX_BINDINGS, Program
from .request import Request
from .task import Task


class FastPath(Protocol):
    def __call__(
        self,
        arrays: Sequence[Any],
        scalars: Scalars,
        parameters: Any,
        arrays_are_known: bool,
    ) -> Any:
        """The result, or None where the call must take the general path after all.

        `parameters` equal those that were checked, but may have other types. None stands for those.
        """


# Allocating costs a third of a launch, so each thread keeps a small workspace for each stream.
_KEPT_SCRATCH_BYTES = 2**15

_SOURCE = """
def run(arrays, scalars, parameters, arrays_are_known):
    if parameters and not ({same_types}):
        return None
    {every} = arrays
    if not ((arrays_are_known or ({arrays_match})) {state_matches}):
        return None
    handle, stream = this_thread.fast_handles.get(device), {stream}
    if handle is None or handle.has_failed or (stream and is_capturing(stream)):
        return None
    if in_flight:
        release_finished()
    try:
        {allocations}
    except (MemoryError, RuntimeError):  # the general path tries other engines, or says what failed
        return None
    key = (handle, stream, scalars, {addresses})
    binding = bindings.get(key) or bind(key, arrays)
    if binding is None:
        return None
    binding.used = True
    {note_writes}
    launch(binding.value[0], handle, stream, settle, ())
    return {result}
"""


class Precedent(NamedTuple):
    """What a fast path needs of a request that has run. It holds none of the request's arrays."""

    task: Task
    program: Program
    arguments: Arguments
    layouts: tuple[Layout | None, ...]  # of the arrays that were given
    runtime: Runtime
    trace: Trace

    @classmethod
    def of(cls, request: Request) -> Precedent:
        task, program, operands = (
            request.selection.task,
            request.selection.program,
            request.operands,
        )
        assert program is not None
        runtime, trace = operands.driver.runtime(), request.trace(program)
        return cls(task, program, request.arguments, operands.layouts, runtime, trace)


def fast_path(
    precedent: Precedent,
    arrays: Sequence[Any],
    hooks: FastPathHooks,
    signature: Hashable,
    keeps_scratch: bool,
) -> FastPath:
    """The arrays have the signature that the precedent's had."""
    task, program = precedent.task, precedent.program
    given = {slot: each for slot, each in enumerate(arrays) if each is not None}
    # The reserve and the scratch memory follow the arrays, as they do among a launch's addresses.
    is_large = program.scratch_bytes > _KEPT_SCRATCH_BYTES * keeps_scratch
    scratch = dense([program.scratch_bytes], UINT8) if is_large else None
    layouts = enumerate((*task.layouts, program.reserve, scratch))
    allocated = {slot: each for slot, each in layouts if each and slot not in given}
    guards = hooks.guards(list(given.values()), task.device)
    binder = _Binder(precedent, hooks, signature, [*given, *allocated])
    scope = hooks._asdict() | {
        "__builtins__": __builtins__,
        "Outcome": Outcome,
        "bind": partial(untraced, binder.bind),
        "bindings": binder.bindings.entries,
        "device": task.device,
        "has_type_of": has_type_of,
        "in_flight": in_flight,
        "launch": program.launch,
        "new_tuple": tuple.__new__,
        "release_finished": release_finished,
        "settle": binder.settle,
        "this_thread": this_thread,
        "trace": precedent.trace,
    }
    scope |= {f"allocate{slot}": hooks.allocator(each) for slot, each in allocated.items()}
    for number, guard in enumerate(guards):
        scope |= {f"{name}{number}": value for name, value in guard._asdict().items()}
    # 1.0 equals 1, but is no stride. What equals a float or a string will do in its place.
    operation, fields = task.operation, task.operation.parameters._fields
    known = {
        place: value
        for place, value in enumerate(precedent.arguments.given)
        if isinstance(value, (int, tuple)) and fields[place] not in operation.scalars
    }
    scope |= {f"known{place}": value for place, value in known.items()}
    source = _source(operation, [*given], [*allocated], guards, hooks, [*known])
    # A copy of the code, since Python tunes a code object's look-ups to one set of globals.
    return FunctionType(_compiled(source).replace(), scope)


def _source(
    operation: Operation,
    given: list[int],
    allocated: list[int],
    guards: list[Guard],
    hooks: FastPathHooks,
    typed: list[int],
) -> str:
    """The array at slot 3 is `a3`. `given` and `allocated` are slots.

    `typed` are the places of the parameters whose types matter.
    """
    slots, count = range(len(operation.arrays)), len(operation.inputs)
    same_type = "(parameters[{0}] is known{0} or has_type_of(parameters[{0}], known{0}))"
    matches = [f"a{slot} is None" for slot in slots if slot not in given]
    states: list[str] = []
    for number, guard in enumerate(guards):
        owner = f"owner{number}" if guard.owner else ""
        subject = ", ".join(f"a{given[place]}" for place in guard.places) or owner
        test = f"{_read(guard.read, f'read{number}', subject)} == expected{number}"
        (matches if guard.places else states).append(test)
    result = f"a{count}"
    if len(operation.outputs) > 1:
        reserve = f"a{len(slots)}" if len(slots) in allocated else None
        fields_of_outcome = (
            f"({_names(slots[:count])}), ({_names(slots[count:])}), {reserve}, trace"
        )
        result = f"new_tuple(Outcome, ({fields_of_outcome}))"
    written = _names(slot for slot in given if slot >= count)
    return _SOURCE.format(
        same_types=" and ".join(map(same_type.format, typed)) or True,
        every=_names(slots),
        arrays_match=" and ".join(matches),
        state_matches="".join(f"and {each} " for each in states),
        stream=_read(hooks.stream_address, "stream_address", "current_stream(device)"),
        allocations="; ".join(f"a{slot} = allocate{slot}()" for slot in allocated) or "pass",
        addresses=", ".join(
            _read(hooks.address, "address", f"a{slot}") for slot in given + allocated
        ),
        note_writes=f"note_writes(({written}))" if written and hooks.note_writes else "",
        result=result,
    )


def _read(reader: Reader | None, name: str, subject: str) -> str:
    """`name` is the reader's own in the scope."""
    if reader is None:
        return subject
    return f"{subject}.{reader}" if isinstance(reader, str) else f"{name}({subject})"


def _names(slots: Iterable[int]) -> str:
    return "".join(f"a{slot}, " for slot in slots)


class _Binder:
    def __init__(
        self, precedent: Precedent, hooks: FastPathHooks, signature: Hashable, slots: Sequence[int]
    ) -> None:
        """`slots` are those whose addresses a key holds."""
        # The calls, and the kept scratch memory that they point to.
        self.bindings: Cache[tuple[list[Bound], Memory | None]] = Cache(MAX_BINDINGS)
        self._program, self._device = precedent.program, precedent.task.device
        self._hooks, self._signature, self._slots = hooks, signature, slots
        self._runtime = precedent.runtime
        self._written = written_slots(precedent.task.operation, precedent.layouts)
        self._extents = [each and each.extent for each in precedent.layouts]

    def bind(self, key: tuple[Any, ...], arrays: Sequence[Any]) -> Entry[Any] | None:
        """Check what only new addresses can change: alignment, device, storage and overlap."""
        handle, stream, scalars, *found = key
        addresses = [0] * (len(arrays) + 2)
        for slot, address in zip(self._slots, found, strict=True):
            addresses[slot] = address
        if self._hooks.signature(arrays) != self._signature:
            return None
        checked, placed = self._hooks.checked_address, zip(arrays, addresses, strict=False)
        if any(array is not None and checked(array) != at for array, at in placed):
            return None
        if any(touching(self._written, self._extents, addresses)):
            return None
        kept = None
        if self._program.scratch_bytes and not addresses[-1]:
            try:
                kept = self._kept_scratch(handle, stream)
            except (MemoryError, RuntimeError):
                return None
            addresses[-1] = kept.address
        calls = self._program.bind(handle, stream, tuple(addresses), scalars)
        return self.bindings.add(key, (calls, kept))

    def settle(self) -> None:
        self._runtime.settle(self._device, self._runtime.current_stream(self._device))

    def _kept_scratch(self, handle: ThreadHandle, stream: int) -> Memory:
        def allocate() -> Memory:
            array = self._hooks.allocator(dense([_KEPT_SCRATCH_BYTES], UINT8))()
            return Memory(array, self._hooks.checked_address(array))

        return handle.workspaces.get_or_make((self._runtime, stream), allocate)


@memoized(256)
def _compiled(source: str) -> CodeType:
    module = compile(source, "<cudnn_gen fast path>", "exec")
    return next(each for each in module.co_consts if isinstance(each, CodeType))
