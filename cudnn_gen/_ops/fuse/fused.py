"""The decorator, and what it makes of a function."""

from __future__ import annotations

import inspect
import weakref
from collections import namedtuple
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, partial, update_wrapper
from numbers import Real
from typing import Any, NamedTuple, cast

from ..._adapters import framework_of, view_of
from ..._adapters.imported import untraced
from ..._core.arguments import outputs
from ..._core.cache import Cache
from ..._core.dtypes import EVERY_DTYPE
from ..._core.operation import Operation, Outcome
from ..._core.options import current_options
from ..._runtime.arguments import Arguments
from ..._runtime.dispatch import SHARED, dispatch
from ..._runtime.plan import Call, Plannable, PlansItself
from ..._runtime.request import Request
from ..._runtime.tracing import Traced
from . import infer, lowering
from .explanation import explanation
from .guards import Guards
from .nodes import Argument
from .numbers import Arithmetic, OpenNumber
from .trace import Trace
from .tracer import Tracer, refuse_inner

_NUMBER, _ARRAY, _SETTING, _OBJECT = range(4)
_MAX_TRACES = 256
_kinds: dict[type, int] = {}


class _Traced(NamedTuple):
    operation: Operation
    places: Sequence[int]  # of the arrays among the arguments
    arithmetic: Arithmetic
    guards: Guards
    container: Callable[..., Any] | None  # of the results, unless the function returns one array

    def call(self, given: Sequence[Any], out: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """The parameters and the arrays."""
        outs = outputs(out, self.operation.outputs) if self.container else (out,)
        return self.arithmetic.evaluate(given), (*[given[p] for p in self.places], *outs)

    def finish(self, found: Any) -> Any:
        if self.container is None:
            return found
        return self.container(found.results if type(found) is Outcome else [found])


class Fused(PlansItself):
    """A function that `fuse` has wrapped.

    Examples:
        >>> squared = cg.fuse(lambda x: x * x)
        >>> squared(np.array([3.0]))
        array([9.])
    """

    __module__ = "cudnn_gen"

    def __init__(self, function: Callable[..., Any], *, compiles: bool = True) -> None:
        update_wrapper(self, function)
        self._function, self._compiles = function, compiles
        self._traces: Cache[_Traced] = Cache(_MAX_TRACES)
        self._fixed: set[int] = set()  # the places of the numbers whose values a trace depends on
        # Traces that differ only in their numbers share an operation, and so its plans.
        self._operations: Cache[Operation] = Cache(_MAX_TRACES)

    def __call__(self, /, *args: Any, out: Any = None, stream: object = None, **kwargs: Any) -> Any:
        """Run the function.

        Args:
            *args: Its arguments: arrays, Python numbers, and any hashable settings.
            out: Where to write the result, as a tuple if there are several. It may be an argument.
            stream: As in every operation.
            **kwargs: Its keyword arguments.

        Returns:
            What the function returns, as arrays of the first array's framework.

        Raises:
            TypeError: If the function does something that cannot be traced.
            ValueError: If shapes do not fit together.
        """
        given = (*args, *kwargs.values())
        if (traced := self._traced(given, tuple(kwargs))) is None:  # within another fused function
            refuse_inner(out, stream)
            return self._function(*args, **kwargs)
        return traced.finish(dispatch(traced.operation, *traced.call(given, out), stream))

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """Plan a call, without running it, and describe it.

        Args:
            *args: The call's arguments.
            **kwargs: Its keyword arguments.

        Returns:
            A line for each graph or kernel, with its steps and its engine, and why it ends there.

        Raises:
            TypeError: As the call would.
            ValueError: As the call would.
        """
        kind, given = self._plannable(args, kwargs)
        parameters, arrays, _ = kind.call(given)
        arguments = Arguments.of(kind.operation, parameters, current_options())
        request = Request(arguments, arrays, given["stream"], SHARED.selections, may_vary=True)
        return explanation(request.selection, request.prepare())

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _Method(self, instance)

    def __reduce__(self) -> str:
        """By name, as a function is."""
        return str(self.__qualname__)  # type: ignore[attr-defined]

    def _plannable(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Plannable, dict[str, Any]]:
        own = {name: value for name, value in kwargs.items() if name not in ("out", "stream")}
        given = (*args, *own.values())
        if (traced := self._traced(given, tuple(own))) is None:
            raise TypeError("a fused function cannot be planned or explained inside another")
        operation, (scalars, arrays) = traced.operation, traced.call(given, None)

        def call(named: Mapping[str, Any]) -> Call:
            inputs, out = map(named.__getitem__, operation.inputs), named["out"]
            outs = outputs(out, operation.outputs) if traced.container else (out,)
            return Call(operation.parameters(*scalars), (*inputs, *outs))

        named = dict(zip(operation.inputs, arrays, strict=False))
        named |= {name: kwargs.get(name) for name in ("out", "stream")}
        return Plannable(operation, call, traced.finish), named

    def _traced(self, given: tuple[Any, ...], names: tuple[str, ...]) -> _Traced | None:
        if (key := self._key(given, names)) is None:
            return None
        try:
            traced = self._traces.get(key)
        except TypeError:
            raise TypeError(
                "a fused function takes arrays, numbers and hashable settings. Pass a tuple for a "
                "list, and each array as an argument of its own"
            ) from None
        if traced is None or not traced.guards.hold((*given, self._function)):
            traced = untraced(self._trace, given, names)
            self._traces.add(self._key(given, names), traced)  # tracing may have fixed a number
        return traced

    def _key(self, given: tuple[Any, ...], names: tuple[str, ...]) -> Hashable | None:
        key: list[Any] = [names]
        for place, value in enumerate(given):
            if (kind := _kinds.get(type(value))) is None:
                if isinstance(value, (Traced, OpenNumber)):
                    return None
                kind = _kinds[type(value)] = _kind_of(value)
            if kind == _ARRAY:
                try:
                    key.append((value.shape, value.dtype))
                except AttributeError:
                    key.append(view_of(value, "an argument").layout[:3:2])
            elif kind == _OBJECT:  # such as `self`, which may hold a model's weights
                key.append(weakref.ref(value))
            else:
                is_open = kind == _NUMBER and place not in self._fixed
                key.append(type(value) if is_open else (type(value), value))
        return tuple(key)

    def _trace(self, given: tuple[Any, ...], names: tuple[str, ...]) -> _Traced:
        trace, count = Trace(arithmetic := Arithmetic(len(given))), len(given) - len(names)
        labels, stand_ins, places = [*_labels(self._function, count), *names], list(given), []
        for place, value in enumerate(given):
            if _kinds[type(value)] == _ARRAY:
                layout = view_of(value, labels[place]).layout
                argument = Argument(name=labels[place], shape=layout.shape, dtype=layout.dtype)
                stand_ins[place] = Tracer(trace, trace.add(argument))
                places.append(place)
            elif _kinds[type(value)] == _NUMBER and place not in self._fixed:
                own = frozenset([place])
                stand_ins[place] = OpenNumber(arithmetic, place, value, own, self._fixed)
        if not places:
            raise TypeError("a fused function needs at least one array among its arguments")
        roots = (*given, self._function)
        guards = Guards(roots, [place for place in range(len(roots)) if place not in places])
        found = self._function(
            *stand_ins[:count], **dict(zip(names, stand_ins[count:], strict=True))
        )
        guards.ignore_changes(roots)
        is_several = isinstance(found, (tuple, list))
        results = list(found) if is_several else [found]
        if not results or not all(isinstance(e, Tracer) and e._trace is trace for e in results):
            raise TypeError(
                "a fused function must return an array that it has computed from its arguments, or "
                f"a tuple of them, but returned {found!r}"
            )
        family = (self, tuple((stand_ins[p].dtype, stand_ins[p].ndim) for p in places))
        function = infer.Recorded(trace.values, [each._value for each in results], family)
        written = tuple(f"out[{n}]" for n in range(len(results))) if is_several else ("out",)
        parts = (function, written, len(arithmetic.scalars))
        operation = self._operations.get_or_make(repr(parts), partial(self._operation, *parts))
        container = getattr(type(found), "_make", type(found)) if is_several else None
        return _Traced(operation, places, arithmetic, guards, container)

    def _operation(
        self, function: infer.Recorded, written: tuple[str, ...], count: int
    ) -> Operation:
        inputs, record = tuple(each.name for each in function.arguments), _record(count)
        return Operation(
            name=getattr(self._function, "__name__", "a fused function"),
            parameters=record,
            inputs=inputs,
            outputs=written,
            dtypes=dict.fromkeys(inputs, EVERY_DTYPE),
            scalars=dict.fromkeys(record._fields, lambda value, name: float(value)),
            plans_zero_and_one=False,
            in_place=dict.fromkeys(written, inputs),
            infer_problem=partial(infer.infer, function),
            routes=partial(lowering.routes, self._compiles),
        )


class _Method(partial[Any], PlansItself):
    """A fused function with `self` bound."""

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        return cast(Fused, self.func).explain(*self.args, *args, **kwargs)

    def _plannable(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Plannable, dict[str, Any]]:
        return cast(Fused, self.func)._plannable((*self.args, *args), kwargs)


def fuse(function: Callable[..., Any]) -> Fused:
    """Have a function run as few of cuDNN's graphs, each of which is one kernel.

    The function is traced once for each set of shapes and dtypes, with stand-ins for its arrays. On
    those it may use arithmetic, comparisons, `cudnn_gen.math`, views, and the operations that have
    one result. What no engine takes as a whole is split. There are no gradients.

    It is traced again when a value changes that it reads from a global, its closure or an object
    such as `self`. Its side effects, such as drawing a random number, happen only as it is traced.

    Args:
        function: It takes all its arrays as arguments, and returns an array or a tuple of them. A
            Python number among its arguments is bound at the launch, so a new value costs nothing.

    Returns:
        A callable with the same arguments, and `out` and `stream`. Its `explain` says what runs.

    Raises:
        TypeError: If `function` is not callable, or has a parameter named `out` or `stream`.

    Examples:
        >>> @cg.fuse
        ... def leaky(x, slope):
        ...     return cg.math.where(x > 0, x, slope * x)
        >>> leaky(np.array([-2.0, 3.0], np.float32), 0.25)
        array([-0.5,  3. ], dtype=float32)
    """
    if taken := {"out", "stream"} & set(inspect.signature(function).parameters):
        raise TypeError(f"a fused function gets its own `{min(taken)}`; rename that parameter")
    return Fused(function)


def _kind_of(value: Any) -> int:
    if isinstance(value, Real):
        return _SETTING if isinstance(value, bool) else _NUMBER
    try:
        framework_of(value, "an argument")
    except TypeError:
        kind: Any = type(value)
        return _OBJECT if kind.__hash__ is object.__hash__ and kind.__weakrefoffset__ else _SETTING
    return _ARRAY


def _labels(function: Callable[..., Any], count: int) -> list[str]:
    """The names of the positional arguments."""
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return [*names[:count], *(f"argument {n + 1}" for n in range(len(names), count))]


@cache
def _record(count: int) -> Any:
    return namedtuple("Scalars", [f"number{n}" for n in range(count)])
