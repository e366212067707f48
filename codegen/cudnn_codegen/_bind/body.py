"""The state of one wrapper while its parameters are turned into Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn, Protocol

from .._model import Function
from .._overlay import expression as tree
from .._overlay.schema import Role
from .ctypes import Kind
from .model import BoundFunction, LabelTable, Statement, Variable
from .roles import Classified
from .scope import Scope, UnboundError

_SIZED_BY_CALLER = (Role.ARRAY, Role.HOST, Role.DESTROYED, Role.ATTRIBUTE)


@dataclass(slots=True)
class Lowered:
    """One parameter's part in a wrapper. All text is Python."""

    argument: str  # what the C function gets
    value: str | None = None  # what an overlay expression that names the parameter reads
    input: Variable | None = None
    output: Variable | None = None
    result: str = ""  # the output's value
    probe_argument: str | None = None  # what a first call, which only asks for a length, gets


class Functions(Protocol):
    def wrapper(self, c_name: str) -> BoundFunction: ...

    def result_field(self, c_function: str, c_parameter: str) -> Variable | None: ...

    def destroyer(self, c_type: str) -> object: ...

    def needs_no_arguments(self, c_type: str) -> bool: ...


@dataclass
class Body:
    scope: Scope
    functions: Functions
    function: Function
    parameters: Mapping[str, Classified]
    lower_one: Callable[[Body, Classified], Lowered]
    setup: list[Statement] = field(default_factory=list)
    after_probe: list[Statement] = field(default_factory=list)
    after: list[Statement] = field(default_factory=list)
    tables: list[LabelTable] = field(default_factory=list)

    def __post_init__(self) -> None:
        # A class that fell back on its C name may be in lower case.
        self._locals = self.scope.namespace(self.scope.classes.values())
        self._lowered: dict[str, Lowered | UnboundError] = {}
        self._shared: dict[Statement, str] = {}
        self.names = {
            c_name: self._locals.claim(
                each.rule.name or self.scope.speller.snake(c_name),
                where=each.rule.where if each.rule.name else None,
            )
            for c_name, each in self.parameters.items()
        }

    def lower_all(self) -> dict[str, Lowered]:
        """Tries every parameter before it raises, so that one run shows all that do not fit."""
        errors = []
        for c_name in self.parameters:
            try:
                self.lowered(c_name)
            except UnboundError as error:
                self.scope.blame(error.where, error.reason)
                errors.append(error)
        if errors:
            raise errors[0]
        return {c_name: self.lowered(c_name) for c_name in self.parameters}

    def lowered(self, c_name: str) -> Lowered:
        """Lowering on demand puts each statement after those that it depends on."""
        if c_name not in self._lowered:
            parameter = self.parameters[c_name]
            self._lowered[c_name] = self._error(parameter, "depends on itself")
            try:
                self._lowered[c_name] = self.lower_one(self, parameter)
            except UnboundError as error:
                if error.where is None and parameter.rule.role:
                    error = self._error(parameter, f"cannot be `{parameter.role}`: {error.reason}")
                self._lowered[c_name] = error
        if isinstance(done := self._lowered[c_name], UnboundError):
            raise done
        return done

    def local(self, wanted: str) -> str:
        return self._locals.fresh(wanted)

    def shared(self, wanted: str, value: Statement) -> str:
        """A local that holds `value`, which is worked out once."""
        if value not in self._shared:
            name = self._shared[value] = self.local(wanted)
            target = f"{name} = "
            self.setup.append(
                target + value if isinstance(value, str) else replace(value, prefix=target)
            )
        return self._shared[value]

    def measured_by(self, length: Classified) -> list[Classified]:
        """The input arrays whose length this parameter is."""
        return self._naming(length, "length", _SIZED_BY_CALLER)

    def is_reported_length(self, parameter: Classified) -> bool:
        return bool(self._naming(parameter, "length", (Role.OUT_ARRAY, Role.OUT_ATTRIBUTE)))

    def probed_by(self, capacity: Classified) -> Classified | None:
        arrays = self._naming(capacity, "capacity", (Role.OUT_ARRAY,))
        return next((each for each in arrays if each.rule.probe), None)

    def descriptor_parameter(self, user: Classified, c_name: str | None) -> str:
        """The Python name of the input descriptor that an entry refers to."""
        other = self.parameters.get(c_name or "")
        if not other or (other.role, other.kind.kind) != (Role.VALUE, Kind.HANDLE):
            self.refuse(user, f"refers to {c_name}, which is no input descriptor")
        return self.names[other.c_name]

    def owner_parameter(self, user: Classified, c_name: str | None) -> str:
        """The same, for a descriptor that holds `user` and so must be there."""
        name = self.descriptor_parameter(user, c_name)
        if c_name == user.c_name or self.parameters[c_name or ""].rule.nullable:
            self.refuse(user, f"cannot be held by {c_name}, which is itself or may be None")
        return name

    def callee(self, user: Classified, c_function: str, given: Sequence[str]) -> BoundFunction:
        """The wrapper that an entry has this one call, with arguments of the `given` types."""
        try:
            callee = self.functions.wrapper(c_function)
        except UnboundError:
            self.refuse(user, f"needs {c_function}, which has no wrapper in this release")
        taken = [each.annotation.removesuffix(" | None") for each in callee.inputs]
        if taken != list(given):
            self.refuse(
                user, f"calls {c_function} with ({', '.join(given)}), not ({', '.join(taken)})"
            )
        if callee.name in self.names.values():
            self.refuse(user, f"needs {c_function}, which the parameter {callee.name} hides")
        self._locals.fresh(callee.name)
        return callee

    def refuse(self, parameter: Classified, reason: str) -> NoReturn:
        raise self._error(parameter, reason)

    def _error(self, parameter: Classified, reason: str) -> UnboundError:
        text = f"{parameter.c_name} of {self.function.name} {reason}"
        return UnboundError(text, parameter.rule.where)

    def _naming(self, named: Classified, key: str, roles: tuple[Role, ...]) -> list[Classified]:
        return [
            each
            for each in self.parameters.values()
            if each.role in roles and getattr(each.rule, key) == tree.Name(named.c_name)
        ]
