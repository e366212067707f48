"""Runs a schedule on the user's input for the tuner, and checks it against the standard one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._adapters import view_of
from ..._core.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from ..._core.operation import Operation, Problem
from ..._core.options import Options
from ..._core.routes import in_each_form
from ..._lowering import distance
from ..._runtime.dispatch import Caches, dispatch
from .call import CHUNKED, Schedule
from .infer import RNNParameters
from .operations import kept_for_backward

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
    """Every schedule draws the same dropout masks from the call's seed."""

    def __init__(
        self,
        forward: Callable[..., Any],
        backward: Callable[..., Any],
        inputs: tuple[Any, ...],
        p: RNNParameters,
        options: Options,
        stream: object,
    ) -> None:
        """The first two are a network's methods."""
        self.settings, self.options = p.settings, options
        self._forward, self._backward, self._inputs, self._parameters = forward, backward, inputs, p
        self._stream, self._caches = stream, Caches(_CAPACITY)

    def step(self, schedule: Schedule) -> list[Any]:
        """The results, and in training the gradients. y comes first."""
        p, options, stream = self._parameters, self.options, self._stream
        outcome = self._forward(self._inputs, p, options, stream=stream, only=schedule)
        results, route = list(outcome.results), outcome.trace.route
        if p.training:
            inputs = (*kept_for_backward(outcome), results[0], None, None)
            results += self._backward(
                inputs, p.backward(route, True, False), options, stream=stream
            )
        return [each for each in results if each is not None]

    def can_check(self) -> bool:
        """Whether this input gives a y that a wrong one could be told from."""
        y = self.step(CHUNKED)[0]
        return _is_telling(self._distance(y, y))

    def is_right(self, schedule: Schedule) -> bool:
        """The standard one runs anew, since timing may need the memory that its results take."""
        pairs = zip(self.step(schedule), self.step(CHUNKED), strict=True)
        distances = (self._distance(*pair) for pair in pairs)
        return all(
            distance.is_within(each, self._tolerance(place))
            for place, each in enumerate(distances)
            if _is_telling(each)
        )

    def _tolerance(self, place: int) -> float:
        if self.settings.cell == "relu" and place >= 2:  # a gradient, after y and hy
            return _RELU_TOLERANCE
        uses_tf32 = self.options.tf32 and self.settings.dtype is FLOAT32
        return _TOLERANCES[FLOAT16 if uses_tf32 else self.settings.dtype]

    def _distance(self, actual: Any, expected: Any) -> Any:
        import numpy as np

        result = distance.result_layout(view_of(expected, "expected").layout)
        arrays = (actual, expected, np.empty(result.shape, result.dtype.numpy()))
        return dispatch(
            _DISTANCE, _NoParameters(), arrays, self._stream, self.options, self._caches
        )


def _is_telling(measured: Any) -> bool:
    """Expected values that are all zero, or not finite, would hide a fault."""
    return bool(0 < measured[0].max() < math.inf)
