"""Merges one overlay's entries into those before it, collecting every mistake."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from voluptuous import Invalid

from .._errors import Problems
from .._shapes import Check
from . import syntax
from .document import Pairs, Text
from .schema import (
    FORMAT,
    AttributeRule,
    BackendRule,
    Doc,
    EnumRule,
    FunctionRule,
    HandleRule,
    Overlay,
    ParameterRule,
    Pattern,
    Replacement,
    keys_of,
)

# The hand-written runtime knows these types, and their members, by their Python names.
_KNOWN_TO_RUNTIME = (
    *("cudnnStatus_t", "cudnnDataType_t", "cudnnHandle_t", "cudnnBackendDescriptor_t"),
    *("cudnnBackendDescriptorType_t", "cudnnBackendAttributeName_t", "cudnnBackendAttributeType_t"),
)
# The key under which the parts of a section's entries take a `doc` too.
_PARTS = {"functions": "parameters", "structs": "fields", "backend": "attributes"}


class Reader:
    def __init__(self, overlay: Overlay, problems: Problems) -> None:
        self.overlay = overlay
        self.problems = problems

    def read(self, document: Pairs) -> None:
        # An overlay with no `format` is of format 1, now and in later releases.
        if document.get("format", str(FORMAT)) != str(FORMAT):
            self.problems.add(
                next(key.where for key in document if key == "format"),
                f"this cudnn-gen reads overlay format {FORMAT}; upgrade it, or correct `format`",
            )
            return
        sections: dict[str, Callable[[Text, Any], None]] = {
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
        for section, entries in syntax.checked(document, self.problems).items():
            for key, entry in entries.items() if section in sections else ():
                if not (isinstance(entry, dict) and self.take_docs(section, key, entry)):
                    sections[section](key, entry)

    def take_docs(self, section: str, key: Text, entry: Pairs) -> bool:
        """Moves out the `doc` keys. True if the entry had no others, and so changes no rule."""

        def named(name: Text) -> Pattern:
            is_pattern = section in ("functions", "structs")
            return _pattern(name) if is_pattern else Pattern((name,), name.where)

        parts = entry.get(_PARTS.get(section), {})
        docs = {name: part.pop("doc") for name, part in parts.items() if "doc" in part}
        for name in docs:
            if not parts[name]:
                del parts[name]
        if docs and not parts:
            del entry[_PARTS[section]]
        if (text := entry.pop("doc", None)) is None and not docs:
            return False
        listed = tuple((named(name), doc) for name, doc in docs.items())
        self.overlay.docs.append(Doc(section, named(key), text, listed))
        return not entry

    def word(self, key: Text, mended: str) -> None:
        self.overlay.words[key] = (mended, key.where)

    def function(self, key: Text, values: Pairs) -> None:
        for each in list(values):
            if each == "delegate" and self.overlay.is_users(each.where):
                self.problems.add(each.where, "`delegate` is for the built-in overlays; remove it")
                del values[each]
        values["parameters"] = self.parameters(values.get("parameters", {}))
        self.overlay.functions.append(FunctionRule(pattern=_pattern(key), **values))

    def struct(self, key: Text, values: Pairs) -> None:
        values["parameters"] = self.parameters(values.pop("fields", {}))
        self.overlay.structs.append(FunctionRule(pattern=_pattern(key), **values))

    def enum(self, key: Text, values: Pairs) -> None:
        if self.is_open(key):
            earlier = self.overlay.enums.get(key, EnumRule(where=key.where))
            values["members"] = earlier.members + _by_pattern(values.get("members", {}))
            self.overlay.enums[key] = replace(earlier, where=key.where, **_with_patterns(values))

    def flags(self, key: Text, values: Pairs) -> None:
        earlier = self.overlay.flags.get(key, EnumRule(where=key.where))
        if not earlier.macros and "macros" not in values:
            self.problems.add(key.where, "a flags class needs `macros`")
        elif self.passes(syntax.upper_name, key, key):
            self.overlay.flags[key] = replace(earlier, where=key.where, **_with_patterns(values))

    def handle(self, key: Text, values: Pairs) -> None:
        if self.is_open(key):
            earlier = self.overlay.handles.get(key, HandleRule(where=key.where))
            self.overlay.handles[key] = replace(earlier, where=key.where, **values)

    def backend(self, key: Text, values: Pairs) -> None:
        earlier = self.overlay.backend.get(key, BackendRule(where=key.where))
        values["attributes"] = self.attributes(values.get("attributes", {}), earlier.attributes)
        if earlier.name and values.setdefault("name", earlier.name) != earlier.name:
            self.problems.add(key.where, f"attribute types refer to {earlier.name}; keep its name")
        elif self.passes(syntax.name, key, key):
            prefixes = tuple(dict.fromkeys(earlier.prefixes + values.get("prefixes", ())))
            values["prefixes"] = prefixes or BackendRule.default(key, key.where).prefixes
            self.overlay.backend[key] = replace(earlier, where=key.where, **values)

    def backend_type(self, key: Text, c_type: str) -> None:
        self.overlay.backend_types[key] = (c_type, key.where)

    def replacement(self, key: Text, values: Pairs) -> None:
        use = tuple(name for name in values.get("use", ()) if name != "none")
        note = " ".join(values.get("note", "").split())
        self.overlay.replacements.append(Replacement(_pattern(key), use, note))

    def parameters(self, entries: Pairs) -> tuple[tuple[Pattern, ParameterRule], ...]:
        return _by_pattern({key: self.parameter(key, values) for key, values in entries.items()})

    def parameter(self, key: Text, values: Pairs) -> ParameterRule:
        if "cases" in values:
            values["cases"] = _by_pattern(values["cases"])
        if role := values.get("role"):
            for each in values.keys() - keys_of(role):
                del values[each]
                self.problems.add(key.where, f"the role `{role}` takes no `{each}`; remove it")
        return ParameterRule(where=key.where, **values)

    def attributes(
        self, entries: Pairs, earlier: Mapping[str, AttributeRule]
    ) -> dict[str, AttributeRule]:
        rules = dict(earlier)
        for key, values in entries.items():
            if "type" in values:
                values["types"] = values.pop("type")
            elif key not in rules:
                self.problems.add(key.where, "an attribute needs a `type`, or `type: unknown`")
            base = rules.get(key, AttributeRule(where=key.where))
            rule = replace(base, where=key.where, **values)
            for option, needs in (("binary", "CHAR"), ("host", "VOID_PTR")):
                if values.get(option) and all(each.name != needs for each in rule.types):
                    self.problems.add(key.where, f"`{option}` is for the type {needs}; remove it")
            if self.passes(syntax.name, f"_{key}", key):
                rules[key] = rule
        return rules

    def is_open(self, c_type: Text) -> bool:
        """Whether this file may have an entry for the type."""
        where = c_type.where
        if c_type in _KNOWN_TO_RUNTIME and self.overlay.is_users(where):
            self.problems.add(where, f"the runtime depends on {c_type} as it is; remove this")
            return False
        return self.passes(syntax.name, c_type.removeprefix("enum "), c_type)

    def passes(self, check: Check, name: str, key: Text) -> bool:
        """For the keys that the schema leaves free, since a `doc` alone may have any."""
        try:
            check(name)
        except Invalid as error:
            self.problems.add(key.where, error.msg)
            return False
        return True


def _pattern(key: Text) -> Pattern:
    return Pattern(tuple(key.split()), key.where)


def _by_pattern(entries: Pairs) -> tuple[tuple[Pattern, Any], ...]:
    return tuple((_pattern(key), value) for key, value in entries.items())


def _with_patterns(values: Pairs) -> Pairs:
    return {
        key: Pattern(tuple(each.split()), key.where) if key in ("sentinels", "macros") else each
        for key, each in values.items()
    }
