"""Lets an operation be called on values that stand for arrays, as inside `fuse`."""

from __future__ import annotations

from typing import Any

from .._core.operation import Operation


class Traced:
    """`dispatch` hands it any call that has one among its arrays."""

    def _record(
        self, operation: Operation, parameters: Any, arrays: tuple[Any, ...], stream: object
    ) -> Any:
        raise NotImplementedError
