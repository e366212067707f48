"""Gives each function and class its docstring, from the overlays' `doc` keys and the history."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from .ctypes import STATUS
from .deprecations import Successors
from .model import (
    BackendClass,
    Bindings,
    BoundAttribute,
    BoundEnum,
    BoundFunction,
    BoundHandle,
    BoundStruct,
    Docstring,
    Variable,
)
from .releases import Lifetime, Releases
from .scope import Scope, last_stated

_PRIVATE_MODULE = re.compile(r"\b_\w+\.")
_FINALIZE = (
    "Whether to check and freeze the attributes at once. By default that happens if any is "
    "given; pass False to set more first, and then call `finalize`."
)


def with_docstrings(
    bindings: Bindings, scope: Scope, releases: Releases, successors: Successors
) -> Bindings:
    writer = _Writer(bindings, scope, releases, successors)
    if backend := bindings.backend:
        classes = tuple(replace(each, doc=writer.backend(each)) for each in backend.classes)
        backend = replace(backend, classes=classes)
    return replace(
        bindings,
        functions=tuple(
            replace(each, doc=writer.function(each), result_doc=writer.result(each))
            for each in bindings.functions
        ),
        handles=tuple(replace(each, doc=writer.handle(each)) for each in bindings.handles),
        structs=tuple(replace(each, doc=writer.struct(each)) for each in bindings.structs),
        enums=tuple(replace(each, doc=writer.enum(each)) for each in bindings.enums),
        flags=tuple(replace(each, doc=writer.flags(each)) for each in bindings.flags),
        backend=backend,
    )


class _Writer:
    def __init__(
        self, bindings: Bindings, scope: Scope, releases: Releases, successors: Successors
    ) -> None:
        self.scope, self.releases, self.successors = scope, releases, successors
        self.handles = bindings.handles
        self.differences = dict(bindings.differences)
        self.declared = {each.name: each for each in scope.api.functions}

    def function(self, function: BoundFunction) -> Docstring:
        methods = [
            f"`{handle.name}.{method}`"
            for handle in self.handles
            for method, target in handle.methods
            if target == function.name
        ]
        notes = [self._history(function.c_name)]
        if methods:
            first = function.inputs[0].name
            notes.insert(
                0, f"As the method {' or '.join(methods)}, it takes the object for `{first}`."
            )
        return Docstring(
            purpose=self.scope.docs.purpose("functions", function.c_name),
            notes=tuple(notes),
            args=_described(function.inputs),
            returns=_returns(function),
            raises=tuple(self._raises(function)),
            in_c=function.c_declaration,
        )

    def result(self, function: BoundFunction) -> Docstring:
        if not function.result_class:
            return Docstring()
        return Docstring(
            purpose=f"The values that `{function.name}` returns.",
            attributes=_described(function.outputs),
        )

    def handle(self, handle: BoundHandle) -> Docstring:
        ownership = (
            "It owns its C object until `close`, the end of a `with` block or garbage collection."
            if handle.destroy
            else "It refers to a C object that it does not own."
        )
        # The headers deprecate the calls on a descriptor, and seldom its type.
        deprecated = handle.create.c_name if handle.create and handle.create.deprecation else None
        inputs = handle.create.inputs if handle.create and not handle.creates_many else ()
        return Docstring(
            purpose=self.scope.docs.purpose("handles", handle.c_name),
            notes=(ownership, self._history(handle.c_name, deprecated)),
            args=_described(inputs),
            in_c=handle.c_name,
        )

    def struct(self, struct: BoundStruct) -> Docstring:
        return Docstring(
            purpose=self.scope.docs.purpose("structs", struct.c_name),
            notes=(self._history(struct.c_name),),
            attributes=_described(each.variable for each in struct.fields),
            in_c=struct.c_name,
        )

    def enum(self, enum: BoundEnum) -> Docstring:
        return Docstring(
            purpose=self.scope.docs.purpose("enums", enum.c_name),
            notes=(self._history(enum.c_name),),
            in_c=enum.c_name,
        )

    def flags(self, flags: BoundEnum) -> Docstring:
        return Docstring(
            purpose=self.scope.docs.purpose("flags", flags.name),
            notes=(self._history(flags.members[0].c_name),),
            in_c=", ".join(each.c_name for each in flags.members),
        )

    def backend(self, descriptor: BackendClass) -> Docstring:
        notes = ["It keeps alive whatever is set on it."]
        if descriptor.untyped:
            names = ", ".join(f"`{each}`" for each in descriptor.untyped)
            notes.append(f"Only `get` and `set` reach these attributes of unknown type: {names}.")
        settable = [each for each in descriptor.attributes if each.accepts]
        read_only = [each for each in descriptor.attributes if not each.accepts]
        life = self.releases.lifetime(descriptor.c_name)
        args = [self._attribute(descriptor, life, each) for each in settable]
        return Docstring(
            purpose=self.scope.docs.purpose("backend", descriptor.c_name),
            notes=(*notes, self._history(descriptor.c_name)),
            args=(*args, ("finalize (bool)", _FINALIZE)),
            attributes=tuple(self._attribute(descriptor, life, each) for each in read_only),
            raises=(("CudnnError", "If cuDNN refuses an attribute, or refuses to finalize."),),
            in_c=descriptor.c_name,
        )

    def _attribute(
        self, descriptor: BackendClass, whole: Lifetime | None, attribute: BoundAttribute
    ) -> tuple[str, str]:
        facts = [attribute.about]
        if attribute.name in descriptor.needs_one_of:
            others = [f"`{each}`" for each in descriptor.needs_one_of if each != attribute.name]
            facts.append(
                f"Required, unless {' or '.join(others)} is set." if others else "Required."
            )
        own = self.releases.lifetime(attribute.c_name)
        if own and whole:
            facts += [_availability(own)] * (own.since > whole.since)
            facts += self._retirement(attribute.c_name, own)
        kind = _PRIVATE_MODULE.sub("", attribute.accepts or attribute.annotation)
        return f"{attribute.name} ({kind})", _joined(facts) or f"In C, `{attribute.c_name}`."

    def _history(self, c_name: str, deprecated_with: str | None = None) -> str:
        if not (life := self.releases.lifetime(c_name)):
            return ""
        if deprecated_with and (other := self.releases.lifetime(deprecated_with)):
            life = replace(life, deprecated=other.deprecated)
            c_name = c_name if self.successors.of(c_name) else deprecated_with
        return _joined([_availability(life), *self._retirement(c_name, life)])

    def _retirement(self, c_name: str, life: Lifetime) -> Iterator[str]:
        if life.deprecated:
            yield f"Deprecated since cuDNN {life.deprecated}."
        if life.removed:
            yield f"cuDNN {life.removed} and later do not have it."
        if life.deprecated or life.removed:
            names = self.successors.of(c_name)
            if names is None:
                yield "It has no replacement."
            elif names:
                yield f"Use {' and '.join(f'`{each}`' for each in names)} instead."
            if names != []:
                yield self.successors.note(c_name)

    def _raises(self, function: BoundFunction) -> Iterator[tuple[str, str]]:
        result = self.scope.types.resolve(self.declared[function.c_name].signature.result)
        destroys = any(function.c_name == each.destroy for each in self.handles)
        if (result.name, result.depth) == (STATUS, 0) and not destroys:
            yield "CudnnError", "If cuDNN reports a failure. The subclass tells which kind."
        if needs := last_stated(self.scope.function_rules[function.c_name], "needs").value:
            yield "LibraryError", f"If {needs} is not installed."
        match self.differences.get(function.c_name):
            case [span] if span.until and span.how is None and span.first[1:] == (0, 0):
                yield "VersionError", f"If the loaded cuDNN is older than {span.until}."
            case [_, *_]:
                yield "VersionError", "If the loaded cuDNN lacks this call, or differs in it."


def _availability(life: Lifetime) -> str:
    return f"Available since cuDNN {life.since}{' or earlier' * life.is_as_old_as_history}."


def _returns(function: BoundFunction) -> str:
    if function.result_class:
        *first, last = (f"`{each.name}`" for each in function.outputs)
        return f"The named tuple `{function.result_class}`, of {', '.join(first)} and {last}."
    return _joined(text for _, text in _described(function.outputs))


def _described(variables: Iterable[Variable]) -> tuple[tuple[str, str], ...]:
    return tuple(
        (
            each.name,
            each.about or f"A value of the type `{_PRIVATE_MODULE.sub('', each.annotation)}`.",
        )
        for each in variables
    )


def _joined(sentences: Iterable[str]) -> str:
    return " ".join(filter(None, sentences))
