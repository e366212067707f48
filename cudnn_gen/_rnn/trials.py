"""Runs an algorithm on the user's input for the tuner, and checks it against the standard one."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

from .._arrays import framework_of
from .._arrays.base import DEFAULT_STREAM
from .._build import distance
from .._build.builder import in_each_form
from .._dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from .._operation import Operation, Problem
from .._options import Options
from .._run.dispatch import Caches, dispatch
from .checks import Mode
from .settings import STANDARD

_CAPACITY = 32
# How far an algorithm may be from the standard one. Rounding adds up over the steps.
_TOLERANCES = {FLOAT16: 3e-2, BFLOAT16: 0.15, FLOAT32: 1e-3, FLOAT64: 1e-9}

_DISTANCE = Operation(
    name="distance",
    inputs=("actual", "expected"),
    check=lambda actual, expected: Problem(results=(distance.result_layout(expected),)),
    routes=in_each_form(lambda problem, b, *layouts: distance.build(b, *layouts)),
)


class Trials:
    def __init__(
        self,
        forward: Operation,
        backward: Operation,
        inputs: tuple[Any, ...],
        mode: Mode,
        options: Options,
        stream: object,
    ) -> None:
        self._forward, self._backward, self._inputs, self._mode = forward, backward, inputs, mode
        self._options, self._stream, self._caches = options, stream, Caches(_CAPACITY)

    def step(self, mode: Mode) -> list[Any]:
        """The results, and in training the gradients. y comes first."""
        outcome = self._run(self._forward, tuple(mode), (*self._inputs, None, None, None))
        results, y = list(outcome.results), outcome.results[0]
        if mode.training:
            arrays = (*self._inputs, y, outcome.reserve, None, y, *[None] * 6)
            results += self._run(self._backward, (True, False, 0.0, *mode), arrays)
        return [each for each in results if each is not None]

    @property
    def can_check(self) -> bool:
        """Whether this input gives a y that a wrong one could be told from."""
        return 0 in self._expected

    def is_right(self, algorithm: str) -> bool:
        dtype, actual = self._mode.settings.dtype, self._without_dropout(algorithm)
        tolerance = _TOLERANCES[FLOAT16 if self._options.tf32 and dtype is FLOAT32 else dtype]
        return all(
            distance.is_within(self._distance(actual[place], expected), tolerance)
            for place, expected in self._expected.items()
        )

    @cached_property
    def _expected(self) -> dict[int, Any]:
        """The standard algorithm's results by place, but for those that are zero or not finite."""
        return {
            place: each
            for place, each in enumerate(self._without_dropout(STANDARD))
            if 0 < self._distance(each, each)[0].max() < math.inf
        }

    def _without_dropout(self, algorithm: str) -> list[Any]:
        """Algorithms need not draw the same masks."""
        return self.step(self._mode._replace(dropout=None, algorithms=(algorithm,)))

    def _distance(self, actual: Any, expected: Any) -> Any:
        import numpy as np

        view = framework_of(expected, "expected").view(expected, "expected", DEFAULT_STREAM)
        result = distance.result_layout(view.layout)
        out = np.empty(result.shape, result.dtype.numpy())
        return self._run(_DISTANCE, (), (actual, expected, out))

    def _run(
        self, operation: Operation, parameters: tuple[Any, ...], arrays: tuple[Any, ...]
    ) -> Any:
        return dispatch(
            operation, parameters, arrays, self._stream, (), self._options, self._caches
        )
