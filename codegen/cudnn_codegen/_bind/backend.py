"""Binds each backend descriptor type as a class with typed attributes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from .._errors import Location
from .._model import Enumerator
from .._overlay.schema import Access, AttributeRule, AttributeType, BackendRule, descriptor_stem
from .accepted import PARAMETER_TYPES, accepted
from .model import BackendClass, BoundAttribute, BoundBackend
from .names import Namespace, capitalized, usable
from .scope import Scope

_DESCRIPTOR_TYPES = "cudnnBackendDescriptorType_t"
_ATTRIBUTE_NAMES = "cudnnBackendAttributeName_t"
_TENSOR = "CUDNN_BACKEND_TENSOR_DESCRIPTOR"
_INHERITED = ("borrow", "close", "closed", "finalize", "finalized", "get", "ptr", "set")
_MODULE_NAMES = (
    *("Any", "Attribute", "Callable", "Descriptor", "DevicePointer", "HostScalar", "NamedTuple"),
    *("Never", "Operation", "Schema", "Sequence", "TYPE_CHECKING", "CHAR"),
    *PARAMETER_TYPES,
)
# What getting returns and what setting takes, for the types that the runtime knows by name.
_PLAIN_TYPES = {
    "BOOLEAN": ("bool", "bool"),
    "INT32": ("int", "int"),
    "INT64": ("int", "int"),
    "FLOAT": ("float", "float"),
    "DOUBLE": ("float", "float"),
    "VOID_PTR": ("int", "DevicePointer"),
    "HANDLE": ("_api.Handle", "_api.Handle"),
}


class _BackendBinder:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.attributes = {each.name: each for each in self._enumerators(_ATTRIBUTE_NAMES)}
        self.element_classes = {
            name: f"{'_structs' if c_type in scope.structs else '_enums'}.{scope.classes[c_type]}"
            for name, (c_type, _) in scope.overlay.backend_types.items()
            if f"CUDNN_TYPE_{name}" in scope.members
            and (c_type in scope.types.enums or c_type in scope.structs)
        }
        names = scope.namespace([*_MODULE_NAMES, *_PLAIN_TYPES, *self.element_classes])
        c_names = [each.name for each in self._enumerators(_DESCRIPTOR_TYPES)]
        rules = {c: self._rule(c, names) for c in scope.oldest_first(c_names, str)}
        self.rules = {c_name: rules[c_name] for c_name in c_names}
        self.class_names = {"Descriptor", "Operation", *(rule.name for rule in rules.values())}

    def bind(self) -> BoundBackend:
        classes = tuple(self._class(c_name, rule) for c_name, rule in self.rules.items())
        stated = {name for rule in self.rules.values() for name, _, _ in self._stated(rule)}
        typed = {
            c_name
            for rule in self.rules.values()
            for c_name, _, attribute in self._stated(rule)
            if self._types(attribute)
        }
        classes = tuple(
            replace(each, untyped=tuple(self._untyped(each.c_name, stated, typed)))
            for each in classes
        )
        return BoundBackend(
            classes=classes,
            element_types=tuple(self.element_classes.items()),
            typed=tuple(name for name in self.attributes if name in typed),
            untyped=tuple(name for name in self.attributes if name not in typed),
        )

    def _enumerators(self, c_type: str) -> Iterator[Enumerator]:
        enum = self.scope.types.enums.get(c_type)
        return (e for e in (enum.enumerators if enum else ()) if e.name in self.scope.members)

    def _rule(self, c_name: str, names: Namespace) -> BackendRule:
        """The overlay's entry, or what a descriptor type gets without one."""
        stem = descriptor_stem(c_name)
        rule = self.scope.overlay.backend.get(c_name) or BackendRule.default(
            c_name, Location("", 0)
        )
        return replace(
            rule,
            name=names.claim(
                rule.name or capitalized(stem.title().replace("_", "")),
                capitalized(c_name),
                rule.where if rule.name else None,
            ),
        )

    def _stated(self, rule: BackendRule) -> Iterator[tuple[str, str, AttributeRule]]:
        for key, attribute in rule.attributes.items():
            for c_name in rule.c_names(key):
                if c_name in self.attributes:
                    yield c_name, key, attribute

    def _untyped(self, descriptor: str, stated: set[str], typed: set[str]) -> Iterator[str]:
        own = {c_name for c_name, _, _ in self._stated(self.rules[descriptor])}
        for c_name in self.attributes:
            if c_name not in typed and (
                c_name in own if c_name in stated else self._owner_by_prefix(c_name) == descriptor
            ):
                yield c_name

    def _owner_by_prefix(self, attribute: str) -> str:
        owners = (
            (len(prefix), c_name)
            for c_name, rule in self.rules.items()
            for prefix in rule.prefixes
            if attribute.startswith(prefix)
        )
        return max(owners, default=(0, ""))[1]

    def _class(self, c_name: str, rule: BackendRule) -> BackendClass:
        attributes: dict[str, BoundAttribute] = {}
        places: dict[str, Location] = {}
        needed = self._needs_one_of(rule)
        for attribute_name, key, attribute in self._stated(rule):
            name, types = _attribute_name(key, attribute), self._types(attribute)
            if attribute.types and not types:
                cure = "an enum or struct needs an entry under `backend_types`"
                self.scope.blame(attribute.where, f"the type of {key} cannot be used; {cure}")
            # Of two C names for one attribute, the first that is not deprecated serves.
            earlier = attributes.get(name)
            if earlier and not self.attributes[earlier.c_name].deprecated:
                if not self.attributes[attribute_name].deprecated:
                    for where in (places[name], attribute.where):
                        self.scope.blame(where, f"two attributes are {name}; give one a `name`")
            elif types:
                doc = self.scope.docs.part("backend", c_name, key)
                about = " ".join(filter(None, (doc, *_facts(attribute, types))))
                if name not in needed and attribute.required is not None:
                    about = f"{about} {'Required' if attribute.required else 'Optional'}.".lstrip()
                attributes[name] = self._attribute(name, attribute_name, attribute, types, about)
                places[name] = attribute.where
        return BackendClass(
            name=rule.name or "",
            c_name=c_name,
            alias=self.scope.constants[c_name],
            needs=rule.needs,
            needs_one_of=tuple(name for name in needed if name in attributes),
            is_operation=c_name.startswith("CUDNN_BACKEND_OPERATION_"),
            attributes=tuple(attributes.values()),
            untyped=(),
        )

    def _needs_one_of(self, rule: BackendRule) -> list[str]:
        """An attribute's default name still stands for it after an overlay has renamed it."""
        names = {key: _attribute_name(key, each) for key, each in rule.attributes.items()}
        known = {
            _attribute_name(k, replace(e, name=None)): names[k] for k, e in rule.attributes.items()
        }
        known |= {name: name for name in names.values()}
        for name in set(rule.needs_one_of) - known.keys():
            self.scope.blame(rule.where, f"`needs_one_of` names {name}, which is no attribute")
        return [known[name] for name in rule.needs_one_of if name in known]

    def _types(self, rule: AttributeRule) -> list[AttributeType]:
        """The stated types that this release has."""
        stated = (
            rule.v8 if rule.v8 is not None and self.scope.api.version.major == 8 else rule.types
        )
        return [
            each
            for each in stated
            if each.name in self.class_names
            or each.name in self.element_classes
            or (
                each.name in (*_PLAIN_TYPES, "CHAR")
                and f"CUDNN_TYPE_{each.name}" in self.scope.members
            )
        ]

    def _attribute(
        self, name: str, c_name: str, rule: AttributeRule, types: list[AttributeType], about: str
    ) -> BoundAttribute:
        annotations = [self._annotations(each, rule) for each in types]
        arguments = [
            f"_enums.{self.scope.constants[c_name]}",
            *(f'"{t.name}{"[]" * t.many}"' for t in types),
        ]
        options = ("binary", "host", "tensors")
        arguments += [f"{option}=True" for option in options if getattr(rule, option)]
        if rule.access is not Access.BOTH:
            arguments.append(f'access="{rule.access}"')
        accepts = " | ".join(dict.fromkeys(taken for _, taken in annotations))
        return BoundAttribute(
            name=name,
            c_name=c_name,
            annotation=annotations[0][0],
            accepts=None if rule.access is Access.READ else accepts,
            keyword=None if rule.access is Access.READ else accepted(self.scope, accepts),
            arguments=tuple(arguments),
            about=about,
        )

    def _annotations(self, kind: AttributeType, rule: AttributeRule) -> tuple[str, str]:
        if kind.name == "CHAR":
            return ("bytes", "bytes") if rule.binary else ("str", "str")
        item = self.element_classes.get(kind.name, kind.name)
        got, taken = _PLAIN_TYPES.get(kind.name, (item, item))
        if rule.host and kind.name == "VOID_PTR":
            taken = "object"
        elif rule.tensors and _TENSOR in self.rules:
            taken += (
                " | HostScalar" if kind.name == "VOID_PTR" else f" | {self.rules[_TENSOR].name}"
            )
        return (f"list[{got}]", f"Sequence[{taken}]") if kind.many else (got, taken)


def _facts(rule: AttributeRule, types: list[AttributeType]) -> Iterator[str]:
    if types[0].name == "VOID_PTR":
        scalars = ", or a host scalar for a by-value tensor" * rule.tensors
        yield "Host memory." if rule.host else f"Device memory{scalars}."
    if rule.access is Access.READ:
        yield "Read-only."


def _attribute_name(key: str, rule: AttributeRule) -> str:
    stem = re.sub(r"(?<=[A-Z0-9])_?DESC$", "", key.removeprefix("CUDNN_ATTR_"))
    name = rule.name or usable(stem.lower())
    return f"{name}_" if name in _INHERITED else name


def bind_backend(scope: Scope) -> BoundBackend:
    return _BackendBinder(scope).bind()
