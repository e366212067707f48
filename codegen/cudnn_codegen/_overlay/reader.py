"""Reads one overlay's YAML tree into the schema, collecting every mistake."""

from __future__ import annotations

import enum
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from .._errors import Problems, did_you_mean
from .._model.names import is_word
from .docs import PARTS, split_docs
from .document import Node
from .expression import Expression, parse_expression
from .names import is_reserved
from .schema import (
    FORMAT,
    Access,
    AttributeRule,
    AttributeType,
    BackendRule,
    Doc,
    EnumRule,
    FunctionRule,
    HandleRule,
    Overlay,
    ParameterRule,
    Pattern,
    Replacement,
    Role,
    keys_of,
)

Choice = TypeVar("Choice", bound=enum.StrEnum)
ValueReader = Callable[[Node], Any]

DELEGATES = ("create", "finalize", "get", "set")
# The hand-written runtime knows these types, and their members, by their Python names.
_KNOWN_TO_RUNTIME = (
    *("cudnnStatus_t", "cudnnDataType_t", "cudnnHandle_t", "cudnnBackendDescriptor_t"),
    *("cudnnBackendDescriptorType_t", "cudnnBackendAttributeName_t", "cudnnBackendAttributeType_t"),
)
COMPANIONS = ("cuBLAS",)  # what cuDNN opens late, and aborts the process without


class Reader:
    """A method that meets a mistake reports it and returns None, or nothing."""

    def __init__(self, overlay: Overlay, problems: Problems) -> None:
        self.overlay = overlay
        self.problems = problems

    def read(self, root: Node) -> None:
        # An overlay with no `format` is of format 1, now and in later releases.
        version = root.value.get("format") if isinstance(root.value, dict) else None
        if version is not None and version.value != str(FORMAT):
            self.problems.add(
                version.where,
                f"this cudnn-gen reads overlay format {FORMAT}; upgrade it, or correct `format`",
            )
            return
        sections: dict[str, Callable[[str, Node], None]] = {
            "words": self.word,
            "functions": self.function,
            "structs": self.struct,
            "enums": self.enum,
            "flags": self.flags,
            "handles": self.handle,
            "backend": self.backend,
            "backend_types": self.backend_type,
            "replacements": self.replacement,
        }
        for section, node in self.known_items(root, ["format", *sections]):
            if section != "format":
                for key, entry in self.items(node):
                    if rest := self.docs(section, key, entry) if section in PARTS else entry:
                        sections[section](key, rest)

    def docs(self, section: str, key: str, entry: Node) -> Node | None:
        """Takes in the entry's `doc` keys, and returns what else it says."""
        text, parts, rest = split_docs(entry, PARTS[section], self.problems)
        if text is not None or parts:
            by_pattern = section in ("functions", "structs")

            def named(name: str, node: Node) -> Pattern:
                return self.pattern(name, node) if by_pattern else Pattern((name,), node.where)

            docs = tuple((named(name, node), doc) for name, (node, doc) in parts.items())
            self.overlay.docs.append(Doc(section, named(key, entry), text, docs))
        return rest

    # Sections

    def word(self, key: str, node: Node) -> None:
        mended = self.text(node)
        if mended is None:
            return
        if all(re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)*", each) for each in (key, mended)):
            self.overlay.words[key] = (mended, node.where)
        else:
            self.problems.add(node.where, "write words in lower case, like `work_space: workspace`")

    def function(self, key: str, node: Node) -> None:
        values = self.record(
            node,
            name=self.lower_name,
            method=self.lower_name,
            delegate=self.delegate,
            needs=lambda each: self.one_of(each, COMPANIONS),
            parameters=self.parameters,
        )
        self.overlay.functions.append(FunctionRule(pattern=self.pattern(key, node), **values))

    def struct(self, key: str, node: Node) -> None:
        values = self.record(node, name=self.upper_name, fields=self.parameters)
        values["parameters"] = values.pop("fields", ())
        self.overlay.structs.append(FunctionRule(pattern=self.pattern(key, node), **values))

    def enum(self, key: str, node: Node) -> None:
        values = self.record(
            node,
            name=self.upper_name,
            prefixes=self.names,
            sentinels=self.pattern_value,
            members=lambda each: self.by_pattern(each, self.upper_name),
        )
        if self.is_open(key, node):
            earlier = self.overlay.enums.get(key, EnumRule(where=node.where))
            values["members"] = earlier.members + values.get("members", ())
            self.overlay.enums[key] = replace(earlier, where=node.where, **values)

    def flags(self, key: str, node: Node) -> None:
        values = self.record(node, prefixes=self.names, macros=self.pattern_value)
        earlier = self.overlay.flags.get(key, EnumRule(where=node.where))
        if not earlier.macros and "macros" not in values:
            self.problems.add(node.where, "a flags class needs `macros`")
        elif self.upper_name(Node(node.where, key)):
            self.overlay.flags[key] = replace(earlier, where=node.where, **values)

    def handle(self, key: str, node: Node) -> None:
        values = self.record(node, name=self.upper_name, getter=self.name)
        if self.is_open(key, node):
            earlier = self.overlay.handles.get(key, HandleRule(where=node.where))
            self.overlay.handles[key] = replace(earlier, where=node.where, **values)

    def backend(self, key: str, node: Node) -> None:
        earlier = self.overlay.backend.get(key, BackendRule(where=node.where))
        values = self.record(
            node,
            name=self.upper_name,
            prefixes=self.names,
            needs=lambda each: self.one_of(each, COMPANIONS),
            needs_one_of=self.names,
            attributes=lambda each: self.attributes(each, earlier.attributes),
        )
        if earlier.name and values.setdefault("name", earlier.name) != earlier.name:
            self.problems.add(node.where, f"attribute types refer to {earlier.name}; keep its name")
        elif self.name(Node(node.where, key)):
            prefixes = tuple(dict.fromkeys(earlier.prefixes + values.get("prefixes", ())))
            values["prefixes"] = prefixes or BackendRule.default(key, node.where).prefixes
            self.overlay.backend[key] = replace(earlier, where=node.where, **values)

    def backend_type(self, key: str, node: Node) -> None:
        if (c_type := self.name(node)) and self.name(Node(node.where, key)):
            self.overlay.backend_types[key] = (c_type, node.where)

    def replacement(self, key: str, node: Node) -> None:
        values = self.record(self.short_for("use", node), use=self.names, note=self.text)
        use = tuple(name for name in values.get("use", ()) if name != "none")
        note = " ".join(values.get("note", "").split())
        self.overlay.replacements.append(Replacement(self.pattern(key, node), use, note))

    def is_open(self, c_type: str, node: Node) -> bool:
        """Whether this file may have an entry for the type."""
        if c_type in _KNOWN_TO_RUNTIME and self.overlay.is_users(node.where):
            self.problems.add(node.where, f"the runtime depends on {c_type} as it is; remove this")
            return False
        return self.name(Node(node.where, c_type.removeprefix("enum "))) is not None

    def delegate(self, node: Node) -> str | None:
        if self.overlay.is_users(node.where):
            self.problems.add(node.where, "`delegate` is for the built-in overlays; remove it")
            return None
        return self.one_of(node, DELEGATES)

    # Parts of entries

    def parameters(self, node: Node) -> tuple[tuple[Pattern, ParameterRule], ...]:
        return tuple(
            (self.pattern(key, rule), self.parameter(rule)) for key, rule in self.items(node)
        )

    def parameter(self, node: Node) -> ParameterRule:
        values = self.record(
            self.short_for("role", node),
            role=lambda each: self.choice(each, Role),
            name=self.lower_name,
            cases=lambda each: self.by_pattern(each, self.name),
            **dict.fromkeys(("nullable", "probe", "written"), self.boolean),
            **dict.fromkeys(("retained_by", "flags", "kind", "label", "copy", "owner"), self.name),
            **dict.fromkeys(("default", "value", "data_type"), self.expression),
            **dict.fromkeys(("length", "at_least", "at_most", "capacity"), self.expression),
        )
        if role := values.get("role"):
            for key in values.keys() - keys_of(role):
                del values[key]
                self.problems.add(node.where, f"the role `{role}` takes no `{key}`; remove it")
        return ParameterRule(where=node.where, **values)

    def attributes(
        self, node: Node, earlier: Mapping[str, AttributeRule]
    ) -> dict[str, AttributeRule]:
        rules = dict(earlier)
        for key, entry in self.items(node):
            entry = self.short_for("type", entry)
            values = self.record(
                entry,
                type=self.attribute_types,
                v8=self.attribute_types,
                name=self.lower_name,
                access=lambda each: self.choice(each, Access),
                binary=self.boolean,
                host=self.boolean,
                tensors=self.boolean,
                required=self.boolean,
            )
            if "type" in values:
                values["types"] = values.pop("type")
            elif key not in rules:
                self.problems.add(entry.where, "an attribute needs a `type`, or `type: unknown`")
            base = rules.get(key, AttributeRule(where=entry.where))
            rule = replace(base, where=entry.where, **values)
            for option, needs in (("binary", "CHAR"), ("host", "VOID_PTR")):
                if values.get(option) and all(each.name != needs for each in rule.types):
                    self.problems.add(entry.where, f"`{option}` is for the type {needs}; remove it")
            if self.name(Node(entry.where, f"_{key}")):
                rules[key] = rule
        return rules

    def attribute_types(self, node: Node) -> tuple[AttributeType, ...] | None:
        if (text := self.text(node)) is None:
            return None
        if not re.fullmatch(r"\w+(\[\])?(\|\w+(\[\])?)*", text, re.ASCII):
            self.problems.add(node.where, f"{text!r} is no type; write it like INT64[]|Tensor")
            return None
        parts = [] if text == "unknown" else text.split("|")
        return tuple(AttributeType(part.removesuffix("[]"), part.endswith("[]")) for part in parts)

    # Shapes

    def items(self, node: Node) -> Iterator[tuple[str, Node]]:
        if isinstance(node.value, dict):
            yield from node.value.items()
        elif node.value != "":
            self.problems.add(node.where, "expected `key: value` pairs here")

    def known_items(self, node: Node, known: list[str]) -> Iterator[tuple[str, Node]]:
        for key, value in self.items(node):
            if key in known:
                yield key, value
            else:
                cure = did_you_mean(key, known) or f" The keys here are {', '.join(known)}."
                self.problems.add(value.where, f"unknown key {key!r}.{cure}")

    def record(self, node: Node, /, **readers: ValueReader) -> dict[str, Any]:
        # Whatever has a name takes a `doc`. That is split off by now, but a misspelt one is not.
        known = [*readers, *["doc"] * ("name" in readers or "macros" in readers)]
        values = {key: readers[key](value) for key, value in self.known_items(node, known)}
        return {key: value for key, value in values.items() if value is not None}

    def by_pattern(self, node: Node, read: ValueReader) -> tuple[tuple[Pattern, str], ...]:
        pairs = ((self.pattern(key, value), read(value)) for key, value in self.items(node))
        return tuple((pattern, value) for pattern, value in pairs if value is not None)

    @staticmethod
    def short_for(key: str, node: Node) -> Node:
        """`x: device` is short for `x: {role: device}`."""
        return node if isinstance(node.value, dict) else Node(node.where, {key: node})

    # Values

    def text(self, node: Node) -> str | None:
        if isinstance(node.value, str):
            return node.value
        self.problems.add(node.where, "expected a single value here")
        return None

    def one_of(self, node: Node, allowed: tuple[str, ...]) -> str | None:
        text = self.text(node)
        if text is None or text in allowed:
            return text
        cure = did_you_mean(text, allowed) or f" Use one of {', '.join(allowed)}."
        self.problems.add(node.where, f"{text!r} is not allowed here.{cure}")
        return None

    def choice(self, node: Node, kind: type[Choice]) -> Choice | None:
        text = self.one_of(node, tuple(each.value for each in kind))
        return None if text is None else kind(text)

    def boolean(self, node: Node) -> bool | None:
        text = self.one_of(node, ("true", "false", "True", "False"))
        return None if text is None else text.lower() == "true"

    def name(self, node: Node) -> str | None:
        text = self.text(node)
        if text is None or is_word(text):
            return text
        self.problems.add(node.where, f"{text!r} is no name; use letters, digits and _")
        return None

    def lower_name(self, node: Node) -> str | None:
        """Of a function, method, parameter, field or attribute."""
        return self.public_name(node, str.islower, "a lower-case")

    def upper_name(self, node: Node) -> str | None:
        """Of a class or member. The case keeps it apart from parameters and `int`'s methods."""
        return self.public_name(node, str.isupper, "an upper-case")

    def public_name(self, node: Node, has_case: Callable[[str], bool], case: str) -> str | None:
        if (text := self.name(node)) is None:
            return None
        if is_reserved(text):
            self.problems.add(node.where, f"Python or the bindings need the name {text}; change it")
        elif not has_case(text[0]):
            self.problems.add(node.where, f"the name {text} must start with {case} letter")
        else:
            return text
        return None

    def names(self, node: Node) -> tuple[str, ...]:
        nodes = node.value if isinstance(node.value, list) else [node]
        return tuple(name for each in nodes if (name := self.name(each)))

    def pattern(self, text: str, node: Node) -> Pattern:
        if not re.fullmatch(r"\s*[\w*][\w*\s]*", text, re.ASCII):
            self.problems.add(node.where, f"{text!r} is no pattern; use names, spaces and *")
            return Pattern((), node.where)
        return Pattern(tuple(text.split()), node.where)

    def pattern_value(self, node: Node) -> Pattern:
        nodes = node.value if isinstance(node.value, list) else [node]
        return self.pattern(" ".join(self.text(each) or "" for each in nodes), node)

    def expression(self, node: Node) -> Expression | None:
        if (text := self.text(node)) is None:
            return None
        try:
            return parse_expression(text)
        except ValueError as error:
            self.problems.add(node.where, str(error))
            return None
