"""The record that describes an operation to the runtime and to the frameworks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from .dtypes import FLOATS, DType, require_dtype
from .gradient import Gradient
from .layout import MAX_ELEMENTS, Layout, Shape
from .options import Options
from .routes import Routes
from .scalars import OVERWRITE, Blend, Scalar, Scalars

# With fewer elements a call takes about as long as its launch, which compiling cannot shorten.
MIN_COMPILED_SIZE = 2**21


class Variant(NamedTuple):
    """Problems of one family differ only in lengths that may change from batch to batch."""

    family: Hashable
    lengths: Shape
    # Whether a call must always take the same route, as for a seed to give the same mask.
    keeps_route: bool = False
    constants: Hashable = ()  # what else a kernel is compiled for, and a program may keep changing

    def of_phase(self, phase: str) -> Variant:
        return self._replace(family=(self.family, phase))


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What `infer` finds. Each family of operations adds the fields that its lowering needs."""

    results: tuple[Layout | None, ...]  # how to allocate each output; None where there is none
    blends: tuple[Blend, ...] = (OVERWRITE,)  # of the first outputs
    variant: Variant | None = field(default=None, repr=False)  # if a route compiles for the shape
    is_tunable: bool = field(default=True, repr=False)  # else routes would not agree on random data


class Trace(NamedTuple):
    """How a call ran, which its backward call has to match."""

    parameters: Any
    route: str
    options: Options


class Outcome(NamedTuple):
    """A finished call of an operation with several outputs. One with a single output gives that."""

    inputs: tuple[Any, ...]
    results: tuple[Any, ...]
    reserve: Any  # what cuDNN left for the backward call, if anything
    trace: Trace


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Operation:
    name: str
    parameters: Any  # a NamedTuple class, for all the arguments that are no arrays
    inputs: tuple[str, ...]
    outputs: tuple[str, ...] = ("out",)
    optional: tuple[str, ...] = ()  # inputs that may be None
    updated: tuple[str, ...] = ()  # inputs that are also written, unless they are read-only
    unexpanded: tuple[str, ...] = ()  # inputs whose broadcast axes take no memory on any route
    # For an input that need not hold floats, the types that it may have.
    dtypes: Mapping[str, Collection[DType]] = field(default_factory=dict)
    # For a parameter that is bound at the launch, the check that takes its value and name.
    scalars: Mapping[str, Callable[[Any, str], float | None]] = field(default_factory=dict)
    plans_zero_and_one: bool = True  # whether those values of a scalar change the steps
    # For an output, the inputs that it may be.
    in_place: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    kernel_works_in_place: bool = False  # else such an input is copied first
    infer_problem: Callable[..., Problem]  # pure; takes each input's layout, then the parameters
    routes: Routes
    gradient: Gradient | None = None

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def arrays(self) -> tuple[str, ...]:
        return self.inputs + self.outputs

    def infer(self, layouts: Sequence[Layout | None], parameters: Any) -> Problem:
        """The results' layouts, from the inputs'. It is pure, and raises every argument error."""
        for name, layout in zip(self.inputs, layouts, strict=True):
            if layout is not None:
                require_dtype(layout.dtype, name, self.dtypes.get(name, FLOATS))
            elif name not in self.optional:
                raise TypeError(f"{name} must be an array, but is None")
        for name, check in self.scalars.items():
            if not isinstance(value := getattr(parameters, name), Scalar):
                check(value, name)
        problem = self.infer_problem(*layouts, parameters)
        names = (*self.inputs, *["the result"] * len(problem.results))
        for name, layout in zip(names, (*layouts, *problem.results), strict=True):
            # No kernel indexes an array of bytes, which is only handed over or copied in parts.
            if layout is None or layout.size <= MAX_ELEMENTS or layout.dtype.size == 1:
                continue
            if name not in self.unexpanded or layout.span > MAX_ELEMENTS:
                raise ValueError(
                    f"{name} has {layout.size:,} elements, and cuDNN can index at most "
                    f"{MAX_ELEMENTS:,}; split the batch"
                )
        return problem

    def without_scalars(self, parameters: Any) -> tuple[Any, Scalars]:
        """The parameters with a `Scalar` for each number that is bound at the launch, and those."""
        fields = list(parameters)
        scalars: list[float] = []
        for name, check in self.scalars.items():
            place = parameters._fields.index(name)
            fields[place] = value = check(fields[place], name)
            if value is not None and not (self.plans_zero_and_one and value in (0, 1)):
                fields[place] = Scalar(len(scalars))
                scalars.append(value)
        return parameters._make(fields), tuple(scalars)
