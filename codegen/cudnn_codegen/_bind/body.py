"""The state of one wrapper while its parameters are turned into Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NoReturn, Protocol

from .._model import Function
from .._overlay import expression as tree
from .._overlay.schema import Role
from .ctypes import Kind
from .model import BoundFunction, Call, LabelTable, Statement, Variable
from .names import Namespace
from .roles import Classified
from .scope import Scope, UnboundError

_SIZED_BY_CALLER = (Role.ARRAY, Role.HOST, Role.DESTROYED, Role.ATTRIBUTE)
_WRITTEN = frozenset(role for role in Role if role.startswith("out"))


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

    def output_name(self, c_function: str, c_parameter: str) -> str: ...

    def destroyer(self, c_type: str) -> object: ...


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
    notes: list[str] = field(default_factory=list)
    tables: list[LabelTable] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._locals = Namespace()
        self._lowered: dict[str, Lowered | None] = {}
        self._shared: dict[str, str] = {}
        self.names = {
            c_name: self._locals.claim(each.rule.name or self.scope.speller.snake(c_name))
            for c_name, each in self.parameters.items()
        }

    def lowered(self, c_name: str) -> Lowered:
        """Lowering on demand puts each statement after those that it depends on."""
        if c_name not in self._lowered:
            self._lowered[c_name] = None
            self._lowered[c_name] = self.lower_one(self, self.parameters[c_name])
        if (done := self._lowered[c_name]) is None:
            self.refuse(self.parameters[c_name], "depends on itself")
        return done

    def local(self, wanted: str) -> str:
        return self._locals.claim(wanted)

    def shared(self, wanted: str, value: str) -> str:
        """A local that holds `value`, which is worked out once."""
        if value not in self._shared:
            self._shared[value] = self.local(wanted)
            self.setup.append(f"{self._shared[value]} = {value}")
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

    def spell(self, user: Classified, expression: tree.Expression | None) -> str:
        """Python for an overlay expression in the entry of `user`."""
        match expression:
            case tree.Name(name) if name in self.parameters:
                early = self.parameters[name].role in _WRITTEN and user.role not in _WRITTEN
                if early or (value := self.lowered(name).value) is None:
                    self.refuse(user, f"refers to {name}, which has no value to read")
                return value
            case tree.Name(name) if isinstance(self.scope.macros.get(name), int):
                return f"_enums.{name}"
            case tree.Name(name):
                self.refuse(user, f"refers to {name}, which is no parameter and no macro")
            case tree.Member(parameter, output):
                return self._member(user, parameter, output)
            case tree.Item(sequence, index):
                return f"{self.spell(user, sequence)}[{index}]"
            case tree.Minus(left, right):
                return f"{self.spell(user, left)} - {right}"
            case tree.Call(function, arguments):
                callee = function if function in tree.BUILTINS else self.callee(user, function)
                return f"{callee}({', '.join(self.spell(user, each) for each in arguments)})"
        return str(expression)

    def callee(self, user: Classified, c_function: str) -> str:
        try:
            return self.functions.wrapper(c_function).name
        except UnboundError:
            self.refuse(user, f"needs {c_function}, which has no wrapper in this release")

    def refuse(self, parameter: Classified, reason: str) -> NoReturn:
        raise UnboundError(
            f"{parameter.c_name} of {self.function.name} {reason}", parameter.rule.where
        )

    def _member(self, user: Classified, parameter: str, output: str) -> str:
        name = self.descriptor_parameter(user, parameter)
        c_type = self.parameters[parameter].kind.name
        rule = self.scope.overlay.handles.get(c_type)
        if rule is None or rule.getter is None:
            self.refuse(user, f"reads {parameter}.{output}, but {c_type} has no `getter`")
        getter = self.callee(user, rule.getter)
        if not (field_name := self.functions.output_name(rule.getter, output)):
            self.refuse(user, f"reads {parameter}.{output}, which {rule.getter} does not return")
        checked = f'_arg.checked({name}, {self.scope.classes[c_type]}, "{name}")'
        wanted = f"{name.removesuffix('_desc')}_layout"
        if checked not in self._shared:
            self._shared[checked] = self.local(wanted)
            self.setup.append(Call(getter, (checked,), f"{self._shared[checked]} = "))
        return f"{self._shared[checked]}.{field_name}"

    def _naming(self, named: Classified, key: str, roles: tuple[Role, ...]) -> list[Classified]:
        return [
            each
            for each in self.parameters.values()
            if each.role in roles and getattr(each.rule, key) == tree.Name(named.c_name)
        ]
