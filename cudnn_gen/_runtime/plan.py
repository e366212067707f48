"""An operation that is checked once, with its options and its engine frozen in."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from .._adapters import view_of
from .._adapters.base import DEFAULT_STREAM
from .._adapters.imported import untraced
from .._core.arguments import Array, outputs
from .._core.operation import Operation, Outcome
from .._core.options import Options, current_options
from .arguments import Arguments
from .dispatch import Caches
from .engine import Candidate, Engine
from .engine_tuning import candidates
from .rehearsal import Rehearsal
from .request import Request

F = TypeVar("F", bound=Callable[..., Any])
_MAX_VARIANTS = 64  # of strides, alignment and framework


class Call(NamedTuple):
    """What a public function hands to `dispatch`."""

    parameters: Any
    arrays: tuple[Any, ...]
    options: Options | None = None


class Plannable(NamedTuple):
    operation: Operation
    call: Callable[[Mapping[str, Any]], Call]  # from all of the function's arguments, by name
    finish: (
        Callable[[Outcome], Any] | None
    )  # makes the function's result, if that has several parts


class PlansItself:
    """A callable that has no one operation, but makes one for its arguments."""

    def _plannable(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Plannable, dict[str, Any]]:
        """Also gives the arrays, `out` and `stream` by name."""
        raise NotImplementedError


PLANNABLE: dict[Callable[..., Any], Plannable] = {}
# For a function that runs another operation if some flag is set: that flag, and the operation.
_FLAGGED: dict[Callable[..., Any], tuple[str, Plannable]] = {}


def call_by_name(operation: Operation, given: Mapping[str, Any]) -> Call:
    """For a function whose arguments are named as its operation's inputs and parameters are."""
    record, out = operation.parameters, given["out"]
    parameters = record(**{name: given[name] for name in record._fields if name in given})
    outs = (out,) if len(operation.outputs) == 1 else outputs(out, operation.outputs)
    return Call(parameters, (*map(given.__getitem__, operation.inputs), *outs))


def plannable(
    operation: Operation,
    call: Callable[[Mapping[str, Any]], Call] | None = None,
    finish: Callable[[Outcome], Any] | None = None,
    *,
    flag: str | None = None,
) -> Callable[[F], F]:
    """Let `plan` take a public function. The function itself stays as it is."""

    def register(function: F) -> F:
        kind = Plannable(operation, call or partial(call_by_name, operation), finish)
        if flag:
            _FLAGGED[function] = flag, kind
        else:
            PLANNABLE[function] = kind
        return function

    return register


def plannable_of(function: Callable[..., Any], given: Mapping[str, Any]) -> Plannable:
    flagged = _FLAGGED.get(function)
    return flagged[1] if flagged and given[flagged[0]] else PLANNABLE[function]


def by_name(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> dict[str, Any]:
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return dict(bound.arguments)


class Plan:
    """An operation whose settings, options and engine are fixed. `plan` makes one.

    It keeps none of the arrays that it was made with, and `clear_caches` does not affect it.

    Examples:
        >>> x = np.arange(4.0).reshape(1, 1, 4)
        >>> pool = cg.plan(cg.max_pool, x, 2)
        >>> pool(-x)
        array([[[-0., -2.]]])
    """

    def __init__(
        self, kind: Plannable, given: dict[str, Any], options: Options, engine: Engine | None
    ) -> None:
        operation, self._call, self._finish = kind
        parameters, arrays, own_options = self._call(given)
        self._arguments = arguments = Arguments.of(operation, parameters, own_options or options)
        self._engine, self._stream = engine, given["stream"]
        self._caches = Caches(_MAX_VARIANTS)
        inputs = [*map(id, arrays[: len(operation.inputs)])]  # a setting, too, may be an array
        self._array_names = [
            name
            for name, value in given.items()
            if value is not None
            and (name in (*operation.inputs, "saved") or (name != "out" and id(value) in inputs))
        ]
        # The user may change a list among the settings later.
        self._parameters = operation.parameters(*arguments.given)
        self._settings = given | dict.fromkeys((*self._array_names, "out"))
        self._settings |= {k: v for k, v in self._parameters._asdict().items() if k in given}
        self._recent, self._scalars = self._caches.recent.entries.get, arguments.scalars

        request = Request(arguments, arrays, self._stream, self._caches.selections, engine)
        request.prepare()
        self._first, self._runtime = request.selection, request.operands.driver.runtime()
        # Where the arrays are the operation's first inputs, a call need not match them by name.
        count = len(self._array_names)
        is_plain = isinstance(self._call, partial) and self._call.func is call_by_name
        is_plain |= not operation.dtypes.keys() & self._array_names  # floats need no converting
        is_direct = is_plain and tuple(self._array_names) == operation.inputs[:count]
        self._direct_count = count if is_direct and not self._finish else -1
        self._absent = (None,) * (len(operation.inputs) - count)

    def __call__(
        self, *arrays: Array, out: Any = None, stream: object = None, **named: Array
    ) -> Any:
        """Run the operation on new arrays.

        Args:
            *arrays: One for each array that the plan was made with, in the order of the
                operation's signature. The shapes and dtypes must be the planned ones; the strides
                and the framework may differ.
            out: Where to write the result, as in the operation.
            stream: The stream to run on, by default the planned one.
            **named: The remaining arrays, by the operation's names for them.

        Returns:
            What the operation returns.

        Raises:
            TypeError: If an array is missing, or is one too many.
            ValueError: If an array has another shape or dtype than the planned one.
        """
        if len(arrays) == self._direct_count and not named:
            every = arrays + self._absent + (out,)
        else:
            every = self._arrays(arrays, named, out)
        # There is never an entry if a stream was planned.
        entry = self._recent(out is None) if stream is None else None
        if entry is None or (result := entry.value[0](every, self._scalars, None, False)) is None:
            result = untraced(
                self._caches.run,
                self._arguments,
                every,
                self._stream if stream is None else stream,
                out is None,
                self._engine,
                self._require_planned_shapes,
            )
        return result if self._finish is None else self._finish(result)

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
        """Check and time each engine that the plan's options allow, on arrays of its own.

        This waits for the GPU, and does not change the plan's engine.

        Returns:
            A row for each engine, the fastest first. The list prints as a table.
        """
        task = self._first.task
        with self._runtime.session(task.device, DEFAULT_STREAM) as session:
            return candidates(task, session, self._scalars)

    def _arrays(
        self, arrays: tuple[Array, ...], named: dict[str, Array], out: Any
    ) -> tuple[Any, ...]:
        names = self._array_names
        if len(arrays) > len(names) or named.keys() != set(names[len(arrays) :]):
            raise TypeError(f"this plan takes {', '.join(names)}, and then `out` and `stream`")
        given = dict(zip(names, arrays, strict=False), **named, out=out)
        call = self._call(self._settings | given)
        if call.parameters != self._parameters:
            if "saved" not in names:
                raise TypeError(f"this plan takes arrays on the GPU as {', '.join(names)}")
            raise ValueError("saved comes from a call with other settings than the planned one")
        return call.arrays

    def _require_planned_shapes(self, arrays: tuple[Any, ...]) -> None:
        task = self._first.task
        for name, array, planned in zip(task.operation.inputs, arrays, task.layouts, strict=False):
            if planned is not None and name != "reserve":  # its form is cuDNN's own affair
                actual = view_of(array, name).layout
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

    Calling the plan then takes less time on the host than calling the function.

    Args:
        function: Any operation of this package that takes `out`, such as `conv`, or a function
            under `fuse`. If a decorator has wrapped an operation, the wrapper runs once, now, to
            set its arguments.
        *args: Its arguments. Of the arrays, only the shapes, dtypes, strides and device are read.
        engine: A row of `Plan.candidates()`, or its `engine` field, to use that engine alone.
        **kwargs: Its keyword arguments.

    Returns:
        The plan, to be called with the arrays alone.

    Raises:
        TypeError: If `function` or `engine` is of another kind, or as `function` would.
        ValueError: As `function` would.
        NotSupportedError: If no engine, or not the given one, can run the problem.

    Examples:
        >>> x, w = np.ones((1, 1, 4)), np.ones((1, 1, 3))
        >>> padded = cg.plan(cg.conv, x, w, padding=1)
        >>> padded(x, 2 * w)
        array([[[4., 6., 6., 4.]]])
        >>> fastest = cg.plan(cg.conv, x, w, padding=1, engine=padded.candidates()[0])
    """
    engine = engine.engine if isinstance(engine, Candidate) else engine
    if engine is not None and not isinstance(engine, Engine):
        raise TypeError(f"engine must come from a plan's candidates(), not be {engine!r}")
    if isinstance(function, PlansItself):
        return untraced(Plan, *function._plannable(args, kwargs), current_options(), engine)
    inner = inspect.unwrap(function) if inspect.isfunction(function) else None
    if not (inspect.isfunction(inner) and inner in PLANNABLE):
        raise TypeError(
            f"plan takes one of cudnn_gen's stateless operations, such as conv, not {function!r}"
        )
    given, options = by_name(inner, *args, **kwargs), current_options()
    kind = plannable_of(inner, given)
    if function is not inner:  # a decorator's wrapper, which may change the settings or the options
        rehearsal = Rehearsal()
        result = function(*args, **kwargs | {"stream": rehearsal})
        arguments = rehearsal.only_call(kind.operation, kind.call(given).arrays, result)
        passed = zip(kind.operation.parameters._fields, arguments.given, strict=False)
        given, options = given | {k: v for k, v in passed if k in given}, arguments.options
    return untraced(Plan, kind, given, options, engine)
