"""Runs an algorithm on the user's input for the tuner, and checks it against the standard one."""

from __future__ import annotations

import math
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
_RELU_TOLERANCE = 0.5  # rounding moves sums across the kink, which switches whole terms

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

    def can_check(self) -> bool:
        """Whether this input gives a y that a wrong one could be told from."""
        y = self._without_dropout(STANDARD)[0]
        return _is_telling(self._distance(y, y))

    def is_right(self, algorithm: str) -> bool:
        """The standard one runs anew, since timing may need the memory that its results take."""
        pairs = zip(self._without_dropout(algorithm), self._without_dropout(STANDARD), strict=True)
        distances = (self._distance(*pair) for pair in pairs)
        return all(
            distance.is_within(each, self._tolerance(place))
            for place, each in enumerate(distances)
            if _is_telling(each)
        )

    def _tolerance(self, place: int) -> float:
        settings = self._mode.settings
        if settings.cell == "relu" and place >= 2:  # a gradient, after y and hy
            return _RELU_TOLERANCE
        uses_tf32 = self._options.tf32 and settings.dtype is FLOAT32
        return _TOLERANCES[FLOAT16 if uses_tf32 else settings.dtype]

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


def _is_telling(measured: Any) -> bool:
    """Expected values that are all zero, or not finite, would hide a fault."""
    return bool(0 < measured[0].max() < math.inf)
