"""Finds out what a user's wrapper of an operation would have it do, and runs nothing."""

from __future__ import annotations

from typing import Any

from .._core.operation import Operation, Outcome, Trace
from .arguments import Arguments


class Rehearsal:
    """Passed as the stream, it makes an operation note its call and return this as each result."""

    def __init__(self) -> None:
        self._calls: list[tuple[Arguments, tuple[Any, ...]]] = []

    def note(self, arguments: Arguments, arrays: tuple[Any, ...]) -> Rehearsal | Outcome:
        self._calls.append((arguments, arrays))
        operation = arguments.operation
        if len(operation.outputs) == 1:
            return self
        inputs, results = arrays[: len(operation.inputs)], (self,) * len(operation.outputs)
        return Outcome(inputs, results, None, Trace(arguments.parameters, "", arguments.options))

    def only_call(self, operation: Operation, arrays: tuple[Any, ...], result: Any) -> Arguments:
        """Raises unless the wrapper passed these arrays on, and handed back what it got."""
        first: object = result[0] if isinstance(result, tuple) and len(result) > 1 else result
        if len(self._calls) == 1:
            arguments, passed = self._calls[0]
            has_same_arrays = [*map(id, passed)] == [*map(id, arrays)]
            if arguments.operation is operation and has_same_arrays and first is self:
                return arguments
        raise TypeError(
            f"a wrapper of {operation.name} can be planned only if it passes its arrays and "
            "`stream` on, and returns the result; plan the operation itself"
        )
