"""Checks the type of an overlay's expression, and spells it in Python."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NoReturn

from .._overlay import expression as tree
from .._overlay.schema import Role
from .body import Body
from .ctypes import Kind
from .model import Call
from .roles import Classified

_DATA_TYPE = "cudnnDataType_t"
_LIST = re.compile(r"list\[(.*)\]")


@dataclass(frozen=True, slots=True)
class _Value:
    text: str
    annotation: str


def integer(
    body: Body, user: Classified, expression: tree.Expression | None, *, after_call: bool = False
) -> str:
    """Python for a number in the entry of `user`. Outputs can be read only `after_call`."""
    return _Speller(body, user, after_call).typed(expression, "int")


def data_type(body: Body, user: Classified, *, after_call: bool = False) -> str:
    """Python for the `DataType` member that decides the type of a host scalar."""
    wanted = body.scope.classes.get(_DATA_TYPE, _DATA_TYPE)
    return _Speller(body, user, after_call).typed(user.rule.data_type, wanted)


@dataclass(frozen=True, slots=True)
class _Speller:
    body: Body
    user: Classified
    after_call: bool

    def typed(self, expression: tree.Expression | None, wanted: str) -> str:
        value = self._spell(expression)
        if value.annotation != wanted:
            self._refuse(f"has an expression of the type {value.annotation} where {wanted} belongs")
        return value.text

    def _refuse(self, reason: str) -> NoReturn:
        self.body.refuse(self.user, reason)

    def _spell(self, expression: tree.Expression | None) -> _Value:
        scope = self.body.scope
        match expression:
            case tree.Name(name) if name in self.body.parameters:
                return self._parameter(self.body.parameters[name])
            case tree.Name(name) if isinstance(scope.macros.get(name), int):
                return _Value(f"_enums.{scope.constants[name]}", "int")
            case tree.Name(name):
                self._refuse(f"refers to {name}, which is no parameter and no integer macro")
            case tree.Member(parameter, output):
                return self._member(parameter, output)
            case tree.Item(sequence, index):
                text, item = self._list(sequence)
                return _Value(f"{text}[{index}]", item)
            case tree.Minus(left, right):
                return _Value(f"{self.typed(left, 'int')} - {right}", "int")
            case tree.Call("len", (sequence,)):
                return _Value(f"len({self._list(sequence)[0]})", "int")
            case tree.Call("sum", (sequence,)):
                return _Value(f"sum({self.typed(sequence, 'list[int]')})", "int")
            case tree.Call(function, arguments):
                values = [self._spell(each) for each in arguments]
                callee = self.body.callee(self.user, function, [e.annotation for e in values])
                return _Value(f"{callee.name}({', '.join(e.text for e in values)})", callee.returns)
        return _Value(str(expression), "int")

    def _list(self, expression: tree.Expression) -> tuple[str, str]:
        """Python for a list, and the annotation of its items."""
        value = self._spell(expression)
        if not (found := _LIST.fullmatch(value.annotation)):
            self._refuse(f"has an expression of the type {value.annotation} where a list belongs")
        return value.text, found[1]

    def _parameter(self, named: Classified) -> _Value:
        readable = (Role.VALUE, Role.COMPUTED, Role.ARRAY, *[Role.OUT] * self.after_call)
        if named.rule.nullable:
            self._refuse(f"refers to {named.c_name}, which may be None")
        if named.role not in readable or not (text := self.body.lowered(named.c_name).value):
            self._refuse(f"refers to {named.c_name}, which has no value to read at that point")
        if named.role is Role.ARRAY:  # by now a C array, whose items are plain
            return _Value(text, "list[int]" if named.kind.kind is Kind.INTEGER else "list[object]")
        plain = "int" if named.kind.kind is Kind.INTEGER else "float"
        by_class = self.body.scope.classes.get(named.kind.name)
        return _Value(text, by_class or (plain if named.kind.is_number else named.kind.name))

    def _member(self, parameter: str, output: str) -> _Value:
        body = self.body
        name = body.descriptor_parameter(self.user, parameter)
        c_type = body.parameters[parameter].kind.name
        kind, rule = body.scope.classes[c_type], body.scope.overlay.handles.get(c_type)
        if rule is None or rule.getter is None:
            self._refuse(f"reads {parameter}.{output}, but {c_type} has no `getter`")
        getter = body.callee(self.user, rule.getter, [kind])
        if not (field := body.functions.result_field(rule.getter, output)):
            self._refuse(f"reads {parameter}.{output}, which {rule.getter} does not return")
        call = Call(getter.name, (f'_arg.checked({name}, {kind}, "{name}")',))
        layout = body.shared(f"{name.removesuffix('_desc')}_layout", call)
        return _Value(f"{layout}.{field.name}", field.annotation)
