"""Assembles each function's wrapper from its lowered parameters."""

from __future__ import annotations

from dataclasses import replace

from .._model import Function
from .._overlay.expression import Name
from .._overlay.names import RESULT
from .._overlay.schema import Role
from . import inputs, outputs
from .accepted import accepted
from .body import Body, Lowered
from .ctypes import BACKEND_HANDLE, BACKEND_TYPES, STATUS, Kind
from .facts import describe
from .model import BoundFunction, Call, Gap, Statement, Variable
from .names import class_name
from .roles import Classified, classify
from .scope import Scope, UnboundError, last_stated

_LOWERINGS = inputs.LOWERINGS | outputs.LOWERINGS
_DELEGATE_INPUTS = {"create": 1, "finalize": 1, "get": 4, "set": 4}
_TUPLE_METHODS = ("count", "index")


class FunctionBinder:
    """Binds on demand, since one wrapper may call another, such as a descriptor's getter."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.roles: dict[str, list[Classified]] = {}
        self._declared = {each.name: each for each in scope.api.functions}
        self._done: dict[str, BoundFunction | UnboundError] = {}
        self._result_fields: dict[tuple[str, str], Variable] = {}
        self._names: dict[str, str] = {}
        for c_name in scope.oldest_first(self._declared, str):
            stated, where = last_stated(scope.function_rules[c_name], "name")
            self._names[c_name] = scope.claim(
                stated or scope.speller.function(c_name), c_name, where
            )
            try:
                self.roles[c_name] = classify(scope, self._declared[c_name])
            except UnboundError as error:
                self._done[c_name] = error

    def bind_all(self) -> tuple[list[BoundFunction], list[Gap]]:
        wrappers, gaps = [], []
        for c_name, function in self._declared.items():
            try:
                wrappers.append(self.wrapper(c_name))
            except UnboundError as error:
                self.scope.blame(error.where, error.reason)
                gaps.append(
                    Gap(
                        c_name=c_name,
                        location=function.location,
                        reason=error.reason,
                        proposals=error.proposals,
                    )
                )
        return wrappers, gaps

    def wrapper(self, c_name: str) -> BoundFunction:
        if c_name not in self._done:
            self._done[c_name] = UnboundError(f"{c_name} is missing, or its wrapper needs itself")
            try:
                if c_name in self._declared:
                    self._done[c_name] = self._bind(self._declared[c_name])
            except UnboundError as error:
                self._done[c_name] = error
        if isinstance(done := self._done[c_name], UnboundError):
            raise done
        return done

    def result_field(self, c_function: str, c_parameter: str) -> Variable | None:
        return self._result_fields.get((c_function, c_parameter))

    def with_role(self, role: Role, c_type: str) -> list[tuple[str, Classified]]:
        """The functions in which a handle of this type has this role."""
        return [
            (c_name, each)
            for c_name, parameters in self.roles.items()
            for each in parameters
            if each.role is role and each.kind.name == c_type
        ]

    def destroyer(self, c_type: str) -> tuple[str, Classified] | None:
        return next(iter(self.with_role(Role.DESTROYED, c_type)), None)

    def creator(self, c_type: str) -> tuple[BoundFunction, bool] | None:
        """The wrapper that a class's constructor calls, and whether that makes a list."""
        for c_name, created in self.with_role(Role.CREATED, c_type):
            try:
                wrapper = self.wrapper(c_name)
            except UnboundError:
                continue
            many = created.rule.capacity is not None
            others = [Name(each.c_name) for each in self.roles[c_name] if each is not created]
            takes_count = others == [created.rule.capacity] and len(wrapper.inputs) == 1
            if len(wrapper.outputs) == 1 and (takes_count or not many):
                return wrapper, many
        return None

    def needs_no_arguments(self, c_type: str) -> bool:
        """Whether the class's constructor can be called with none."""
        creator = self.creator(c_type) if c_type != BACKEND_HANDLE else None
        return creator is not None and (creator[1] or not creator[0].inputs)

    def _bind(self, function: Function) -> BoundFunction:
        parameters = {each.c_name: each for each in self.roles[function.name]}
        delegate = last_stated(self.scope.function_rules[function.name], "delegate").value
        body = Body(self.scope, self, function, parameters, lambda b, p: _LOWERINGS[p.role](b, p))
        for each in parameters.values():
            if delegate and self.scope.overlay.is_users(each.rule.where):
                body.refuse(each, "is handled by the runtime, so it takes no entry of yours")
            if not delegate and each.role in (Role.ATTRIBUTE, Role.OUT_ATTRIBUTE):
                body.refuse(each, f"has the role `{each.role}`, which needs a `delegate`")
        lowered = body.lower_all()
        for c_name, part in lowered.items():
            about = describe(body, parameters[c_name]) if part.input or part.output else ""
            part.input = part.input and replace(part.input, about=about)
            part.output = part.output and replace(part.output, about=about)
        results = {c_name: each for c_name, each in lowered.items() if each.output}
        roles = {each.role for each in parameters.values()}
        arguments = _inputs(body, lowered)

        if delegate:
            statements = [self._delegation(delegate, _passed_on(body, lowered), bool(results))]
        elif Role.DESTROYED in roles:
            statements = body.after
        else:
            statements, returned = self._c_call(body, list(lowered.values()))
            results = ({"": returned} if returned else {}) | results
            statements = [*body.setup, *statements, *body.after]

        if needs := last_stated(self.scope.function_rules[function.name], "needs").value:
            check = Call("_library.require_with_gpu", (f'"{needs}"', f'"{function.name}"'))
            statements = [check, *statements]

        fields = [each.output for each in results.values() if each.output]
        result_class = None
        if len(fields) > 1:
            names = self.scope.namespace(_TUPLE_METHODS)
            fields = [replace(each, name=names.fresh(each.name)) for each in fields]
            stem = class_name(function.name).replace("_v", "V")
            result_class = self.scope.claim(f"{stem}Result", function.name)
            pairs = list(zip(results.items(), fields, strict=True))
            self._result_fields |= {(function.name, c): field for (c, _), field in pairs}
            values = tuple(f"{field.name}={each.result}" for (_, each), field in pairs)
            statements.append(Call(result_class, values, "return "))
        elif fields and not delegate:
            statements = _returning(statements, next(iter(results.values())).result)
        return BoundFunction(
            name=self._names[function.name],
            c_name=function.name,
            c_declaration=function.signature.declare(function.name),
            c_parameters=tuple(each.name for each in function.signature.parameters),
            inputs=arguments,
            outputs=tuple(fields),
            result_class=result_class,
            body=tuple(statements),
            tables=tuple(body.tables),
        )

    def _c_call(self, body: Body, lowered: list[Lowered]) -> tuple[list[Statement], Lowered | None]:
        """The call with its status check, and the C result where that is no status."""
        c_name = body.function.name
        callee, arguments = f"_c.{c_name}", tuple(each.argument for each in lowered)
        result = self.scope.types.resolve(body.function.signature.result)
        if (result.kind, result.depth) == (Kind.VOID, 0):
            return [Call(callee, arguments)], None
        if (result.name, result.depth) != (STATUS, 0):
            name = body.local("result")
            annotation, value = self.scope.read(result, name)
            about = self.scope.docs.part("functions", c_name, RESULT)
            returned = Lowered("", output=Variable(name, annotation, about=about), result=value)
            return [Call(callee, arguments, f"{name} = ")], returned
        status = body.local("status")
        check: list[Statement] = [
            f"if {status}:",
            Call("_library.error", (status, f'"{c_name}"'), "    raise "),
        ]
        statements = [Call(callee, arguments, f"{status} = "), *check]
        if body.after_probe:
            probe = tuple(each.probe_argument or each.argument for each in lowered)
            first: list[Statement] = [
                "# This call only asks for the length.",
                Call(callee, probe, f"{status} = "),
            ]
            statements = [*first, *check, *body.after_probe, *statements]
        return statements, None

    def _delegation(self, method: str, arguments: tuple[str, ...], returns: bool) -> Statement:
        has_types = all(each in self.scope.classes for each in BACKEND_TYPES)
        if not has_types or len(arguments) != _DELEGATE_INPUTS[method]:
            raise UnboundError("this is not the backend API that the runtime knows")
        kind, first = self.scope.classes[BACKEND_HANDLE], arguments[0]
        prefix = "return " if returns else ""
        if method == "create":
            return Call(f"{kind}._create", arguments, prefix)
        return Call(f'_arg.checked({first}, {kind}, "{first}").{method}', arguments[1:], prefix)


def _passed_on(body: Body, lowered: dict[str, Lowered]) -> tuple[str, ...]:
    """The inputs as the runtime's methods take them, which is enums as ints."""
    return tuple(
        each.argument if body.parameters[c_name].kind.kind is Kind.ENUM else each.input.name
        for c_name, each in lowered.items()
        if each.input
    )


def _returning(statements: list[Statement], value: str) -> list[Statement]:
    last = statements[-1]
    if isinstance(last, Call) and last.prefix == f"{value} = ":
        return [*statements[:-1], replace(last, prefix="return ")]
    return [*statements, f"return {value}"]


def _inputs(body: Body, lowered: dict[str, Lowered]) -> tuple[Variable, ...]:
    """The Python parameters, in C's order. Only trailing ones can keep a default."""
    capacities = {
        getattr(each.rule.capacity, "name", None)
        for each in body.parameters.values()
        if each.role is Role.OUT_ATTRIBUTE
    }
    variables: list[Variable] = []
    for c_name, each in reversed(lowered.items()):
        if variable := each.input:
            if c_name in capacities:  # the runtime asks cuDNN for the count
                variable = replace(variable, annotation="int | None", default="None")
            else:
                variable = replace(variable, accepts=accepted(body.scope, variable.annotation))
            trailing = all(later.default for later in variables)
            variables.append(variable if trailing else replace(variable, default=None))
    return tuple(reversed(variables))
