"""Runs an algorithm on the user's input for the tuner, and checks it against the standard one."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..._adapters import view_of
from ..._core.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from ..._core.operation import Operation, Problem
from ..._core.options import Options
from ..._core.routes import in_each_form
from ..._lowering import distance
from ..._runtime.dispatch import Caches, dispatch
from .infer import RNNParameters
from .operations import BACKWARD, FORWARD
from .settings import STANDARD

_CAPACITY = 32
# How far an algorithm may be from the standard one. Rounding adds up over the steps.
_TOLERANCES = {FLOAT16: 3e-2, BFLOAT16: 0.15, FLOAT32: 1e-3, FLOAT64: 1e-9}
_RELU_TOLERANCE = 0.5  # rounding moves sums across the kink, which switches whole terms


class _NoParameters(NamedTuple):
    pass


_DISTANCE = Operation(
    name="distance",
    parameters=_NoParameters,
    inputs=("actual", "expected"),
    infer_problem=lambda actual, expected, _: Problem(results=(distance.result_layout(expected),)),
    routes=in_each_form(lambda problem, b, *layouts: distance.lower(b, *layouts)),
)


class Trials:
    def __init__(
        self, inputs: tuple[Any, ...], p: RNNParameters, options: Options, stream: object
    ) -> None:
        self._inputs, self._parameters = inputs, p
        self._options, self._stream, self._caches = options, stream, Caches(_CAPACITY)

    def step(self, p: RNNParameters) -> list[Any]:
        """The results, and in training the gradients. y comes first."""
        outcome = self._run(FORWARD, p, (*self._inputs, None, None, None))
        results, y = list(outcome.results), outcome.results[0]
        if p.training:
            arrays = (*self._inputs, y, outcome.reserve, None, y, *[None] * 6)
            results += self._run(BACKWARD, p, arrays).results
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
        settings = self._parameters.settings
        if settings.cell == "relu" and place >= 2:  # a gradient, after y and hy
            return _RELU_TOLERANCE
        uses_tf32 = self._options.tf32 and settings.dtype is FLOAT32
        return _TOLERANCES[FLOAT16 if uses_tf32 else settings.dtype]

    def _without_dropout(self, algorithm: str) -> list[Any]:
        """Algorithms need not draw the same masks."""
        return self.step(self._parameters._replace(dropout=None, algorithms=(algorithm,)))

    def _distance(self, actual: Any, expected: Any) -> Any:
        import numpy as np

        result = distance.result_layout(view_of(expected, "expected").layout)
        out = np.empty(result.shape, result.dtype.numpy())
        return self._run(_DISTANCE, _NoParameters(), (actual, expected, out))

    def _run(self, operation: Operation, parameters: Any, arrays: tuple[Any, ...]) -> Any:
        return dispatch(operation, parameters, arrays, self._stream, self._options, self._caches)


def _is_telling(measured: Any) -> bool:
    """Expected values that are all zero, or not finite, would hide a fault."""
    return bool(0 < measured[0].max() < math.inf)
