"""An operation that is checked once, with its options and its engine frozen in."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from .._arrays import framework_of
from .._arrays.base import DEFAULT_STREAM
from .._run.dispatch import ARGUMENTS_ONLY, Caches
from .._run.program import Engine
from .._run.request import Arguments, Request
from .._run.selection import Selection
from .._run.tuning import Bench, Candidate, Candidates
from .common import Array

_MAX_VARIANTS = 64  # of strides, alignment and framework


class Plan:
    """Call it with new arrays of the planned shapes and dtypes, and nothing else but `out`."""

    def __init__(
        self, function: Callable[..., Any], given: dict[str, Any], engine: Engine | None
    ) -> None:
        arguments: Arguments = function(**{**given, "stream": ARGUMENTS_ONLY})
        operation = arguments.operation
        self._function, self._engine = function, engine
        self._caches = Caches(_MAX_VARIANTS)
        self._stream = given.pop("stream", None)
        # The plan keeps none of the arrays that it was shown.
        self._array_names = [
            name
            for name, value in given.items()
            if name in (*operation.inputs, "saved") and value is not None
        ]
        self._settings = {k: v for k, v in given.items() if k not in (*self._array_names, "out")}
        self._recent, self._values = self._caches.recent.get, arguments.values
        self._template = arguments._replace(arrays=())

        request = Request(arguments, self._stream, self._caches.selections, engine)
        request.prepare()
        self._first, self._device, self._runtime = (
            request.selection,
            request.device,
            request.framework.runtime(),
        )
        # Where the arrays are the operation's first inputs, a call need not go through `function`.
        count = len(self._array_names)
        is_direct = (
            tuple(self._array_names) == operation.inputs[:count] and len(operation.outputs) == 1
        )
        self._direct_count = count if is_direct else -1
        self._absent = (None,) * (len(operation.inputs) - count)

    def __call__(
        self, *arrays: Array, out: Any = None, stream: object = None, **named: Array
    ) -> Any:
        if len(arrays) == self._direct_count and not named:
            every = arrays + self._absent + (out,)
        else:
            every = self._arrays(arrays, named, out)
        if stream is None and (known := self._recent(out is None)):  # never with a planned stream
            result = known.run(every, self._values, False)
            if result is not None:
                return result
        stream = self._stream if stream is None else stream
        arguments = self._template._replace(arrays=every)
        return self._caches.run(
            arguments,
            stream,
            out is None,
            self._engine,
            self._require_planned_shapes,
        )

    def __repr__(self) -> str:
        task = self._first.task
        inputs = zip(task.operation.inputs, task.layouts, strict=False)
        shapes = ", ".join(
            f"{name}={each.dtype}{list(each.shape)}" for name, each in inputs if each
        )
        return f"<Plan {task.operation.name}({shapes})>"

    @property
    def engine(self) -> Engine:
        """The one in use for arrays like those that it was planned with."""
        if self._first.program is None:
            raise RuntimeError(
                "no engine is settled yet, since tuning was cut short; call the plan"
            )
        return self._first.program.engine

    def candidates(self) -> list[Candidate]:
        """Check and time each engine that the options allow. The fastest is first."""
        with self._runtime.session(self._device, DEFAULT_STREAM) as session:
            task = self._first.task
            bench = Bench(task, session, self._template.values)
            trials = bench.trials(Selection(task, None).choices(session, []))
            return Candidates(sorted((each.candidate for each in trials), key=lambda c: c.time))

    def _arrays(
        self, arrays: tuple[Array, ...], named: dict[str, Array], out: Any
    ) -> tuple[Any, ...]:
        names = self._array_names
        if len(arrays) > len(names) or named.keys() != set(names[len(arrays) :]):
            raise TypeError(f"this plan takes {', '.join(names)}, and then `out` and `stream`")
        given = dict(zip(names, arrays, strict=False)) | named
        arguments: Arguments = self._function(
            **self._settings, **given, out=out, stream=ARGUMENTS_ONLY
        )
        if arguments.parameters != self._template.parameters:
            raise ValueError("saved comes from a call with other settings than the planned one")
        return arguments.arrays

    def _require_planned_shapes(self, arrays: tuple[Any, ...]) -> None:
        task = self._first.task
        for name, array, planned in zip(task.operation.inputs, arrays, task.layouts, strict=False):
            if planned is not None:
                actual = framework_of(array, name).view(array, name, DEFAULT_STREAM).layout
                if (actual.shape, actual.dtype) != (planned.shape, planned.dtype):
                    raise ValueError(
                        f"{name} is {actual.dtype} of shape {actual.shape}, but the plan is for "
                        f"{planned.dtype} of shape {planned.shape}; make another plan"
                    )


def plan(
    function: Callable[..., Any],
    /,
    *args: Any,
    engine: Engine | Candidate | None = None,
    **kwargs: Any,
) -> Plan:
    """Check and prepare `function(*args, **kwargs)` under the current options, without running it.

    `engine` is a row of `Plan.candidates()`, or its `engine` field.
    """
    is_ours = inspect.isfunction(function) and function.__module__.startswith(__package__)
    if not is_ours or not {"out", "alpha"} <= inspect.signature(function).parameters.keys():
        raise TypeError(
            f"plan takes one of cudnn_gen's stateless operations, such as conv, not {function!r}"
        )
    engine = engine.engine if isinstance(engine, Candidate) else engine
    if engine is not None and not isinstance(engine, Engine):
        raise TypeError(f"engine must come from a plan's candidates(), not be {engine!r}")
    return Plan(function, dict(inspect.signature(function).bind(*args, **kwargs).arguments), engine)
