"""The fast path, for a call like one that has run: one framework, on its current stream.

It is the one piece of source text in this package. Each pattern of present and absent arrays gets
a function with no loops, written out as `dataclasses` writes an `__init__`, since a closure that
loops over the arrays is measurably slower (see docs/performance.md). Only slot numbers enter the
text, and all that it calls is ordinary code.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from types import CodeType, FunctionType
from typing import Any, Protocol

from .._adapters.base import FastPathHooks, Guard, Memory
from .._core.cache import Cache, Entry, memoized
from .._core.dtypes import UINT8
from .._core.layout import dense
from .._core.operation import Operation, Outcome
from .._core.outputs import touching, written_slots
from .._core.scalars import Scalars
from .._lowering.steps import Bound
from .arguments import have_types_of
from .handles import ThreadHandle, this_thread
from .lifetimes import in_flight, release_finished
from .program import MAX_BINDINGS
from .request import Request


class FastPath(Protocol):
    def __call__(
        self,
        arrays: Sequence[Any],
        scalars: Scalars,
        parameters: Any,
        known: Any,
        arrays_are_known: bool,
    ) -> Any:
        """The result, or None where the call must take the general path after all.

        `parameters` equal the `known` ones, which have been checked, but may have other types.
        """


# Allocating costs a third of a launch, so each thread keeps a small workspace for each stream.
_KEPT_SCRATCH_BYTES = 2**15

_SOURCE = """
def run(arrays, scalars, parameters, known, arrays_are_known):
    if parameters is not known:
        [{parameters}], [{known}] = parameters, known
        if not ({identical} or have_types_of(parameters, known)):
            return None
    {every} = arrays
    try:
        if not (arrays_are_known or ({arrays_match})) or {state_differs}:
            return None
    except AttributeError:  # it is no array of this framework
        return None
    handle, stream = this_thread.fast_handles.get(device), stream_address(current_stream(device))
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
    launch(binding.value[0], handle, stream, settle)
    return {result}
"""


def fast_path(request: Request, hooks: FastPathHooks, signature: Hashable) -> FastPath:
    """For a request that has run, and may be repeated."""
    task, program = request.selection.task, request.selection.program
    assert program is not None
    given = {slot: each for slot, each in enumerate(request.arrays) if each is not None}
    # The reserve and the scratch memory follow the arrays, as they do among a launch's addresses.
    is_large = program.scratch_bytes > _KEPT_SCRATCH_BYTES
    scratch = dense([program.scratch_bytes], UINT8) if is_large else None
    layouts = enumerate((*task.layouts, program.reserve, scratch))
    allocated = {slot: each for slot, each in layouts if each and slot not in given}
    guards = hooks.guards(list(given.values()), task.device)
    binder = _Binder(request, hooks, signature, [*given, *allocated])
    scope = hooks._asdict() | {
        "__builtins__": __builtins__,
        "Outcome": Outcome,
        "bind": binder.bind,
        "bindings": binder.bindings.entries,
        "device": task.device,
        "have_types_of": have_types_of,
        "in_flight": in_flight,
        "launch": program.launch,
        "new_tuple": tuple.__new__,
        "release_finished": release_finished,
        "settle": binder.settle,
        "this_thread": this_thread,
        "trace": request.trace(program),
    }
    scope |= {f"allocate{slot}": hooks.allocator(each) for slot, each in allocated.items()}
    for number, guard in enumerate(guards):
        scope |= {f"guard{number}": guard.function, f"expected{number}": guard.expected}
    parameter_count = len(request.arguments.given)
    source = _source(task.operation, [*given], [*allocated], guards, hooks, parameter_count)
    # A copy of the code, since Python tunes a code object's look-ups to one set of globals.
    return FunctionType(_compiled(source).replace(), scope)


def _source(
    operation: Operation,
    given: list[int],
    allocated: list[int],
    guards: list[Guard],
    hooks: FastPathHooks,
    parameter_count: int,
) -> str:
    """The array at slot 3 is `a3`. `given` and `allocated` are slots."""
    slots, count, fields = (
        range(len(operation.arrays)),
        len(operation.inputs),
        range(parameter_count),
    )
    matches = [f"a{slot} is None" for slot in slots if slot not in given]
    differences = []
    for number, (_, places, _) in enumerate(guards):
        call = f"guard{number}({_names(given[place] for place in places)})"
        if places:
            matches.append(f"{call} == expected{number}")
        else:
            differences.append(f"{call} != expected{number}")
    result = f"a{count}"
    if len(operation.outputs) > 1:
        reserve = f"a{len(slots)}" if len(slots) in allocated else None
        fields_of_outcome = (
            f"({_names(slots[:count])}), ({_names(slots[count:])}), {reserve}, trace"
        )
        result = f"new_tuple(Outcome, ({fields_of_outcome}))"
    written = _names(slot for slot in given if slot >= count)
    return _SOURCE.format(
        parameters=_names(fields, "p"),
        known=_names(fields, "k"),
        identical=" and ".join(f"p{each} is k{each}" for each in fields) or True,
        every=_names(slots),
        arrays_match=" and ".join(matches),
        state_differs=" or ".join(differences) or False,
        allocations="; ".join(f"a{slot} = allocate{slot}()" for slot in allocated) or "pass",
        addresses=", ".join(f"address(a{slot})" for slot in given + allocated),
        note_writes=f"note_writes(({written}))" if written and hooks.note_writes else "",
        result=result,
    )


def _names(numbers: Iterable[int], letter: str = "a") -> str:
    return "".join(f"{letter}{each}, " for each in numbers)


class _Binder:
    """Holds none of the request's arrays."""

    def __init__(
        self, request: Request, hooks: FastPathHooks, signature: Hashable, slots: Sequence[int]
    ) -> None:
        """`slots` are those whose addresses a key holds."""
        assert request.selection.program is not None
        # The calls, and the kept scratch memory that they point to.
        self.bindings: Cache[tuple[list[Bound], Memory | None]] = Cache(MAX_BINDINGS)
        self._program, self._device = request.selection.program, request.selection.task.device
        self._hooks, self._signature, self._slots = hooks, signature, slots
        self._runtime = request.operands.driver.runtime()
        self._written = written_slots(request.arguments.operation, request.operands.layouts)
        self._extents = [each and each.extent for each in request.operands.layouts]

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
        return self.bindings.add(key, (self._program.bind(handle, tuple(addresses), scalars), kept))

    def settle(self) -> None:
        stream = self._runtime.current_stream(self._device)
        with self._runtime.session(self._device, stream) as session:
            session.settle()

    def _kept_scratch(self, handle: ThreadHandle, stream: int) -> Memory:
        def allocate() -> Memory:
            array = self._hooks.allocator(dense([_KEPT_SCRATCH_BYTES], UINT8))()
            return Memory(array, self._hooks.address(array))

        return handle.workspaces.get_or_make((self._runtime, stream), allocate)


@memoized(256)
def _compiled(source: str) -> CodeType:
    module = compile(source, "<cudnn_gen fast path>", "exec")
    return next(each for each in module.co_consts if isinstance(each, CodeType))
