"""Finds overlay entries that match nothing in any release, so that none can rot unseen."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from fnmatch import translate

from .._errors import Location, Problems, did_you_mean
from .._model import Api
from .names import RESULT, parameter_keys, words_of
from .schema import BackendRule, Doc, EnumRule, FunctionRule, Overlay, ParameterRule, Pattern

ANY_BACKEND_CLASS = ("Descriptor", "Operation")
_MAX_SUGGESTIONS = 50  # each takes milliseconds


class _Symbols:
    """Every name that any of the releases declares."""

    def __init__(self, apis: Iterable[Api]) -> None:
        self.functions: dict[str, set[str]] = defaultdict(set)
        self.structs: dict[str, set[str]] = defaultdict(set)
        self.enums: dict[str, set[str]] = defaultdict(set)
        self.handles: set[str] = set()
        self.macros: set[str] = set()
        self.other_types: set[str] = set()
        seen: set[int] = set()  # the history's releases share most declarations
        for api in apis:
            for function in api.functions:
                if id(function) not in seen:
                    seen.add(id(function))
                    self.functions[function.name].update(parameter_keys(function.signature))
            for enum in api.enums:
                if id(enum) not in seen:
                    seen.add(id(enum))
                    self.enums[enum.name] |= {each.name for each in enum.enumerators}
            for record in api.records:
                self.structs[record.name] |= {each.name for each in record.fields}
            self.handles |= {handle.name for handle in api.handles}
            self.macros |= {macro.name for macro in api.macros}
            self.other_types |= {each.name for each in (*api.callbacks, *api.typedefs)}
        self.enumerators = set().union(*self.enums.values())
        types = {*self.structs, *self.enums, *self.handles, *self.other_types}
        self.all = {*self.functions, *types, *self.macros, *self.enumerators}


class _Checker:
    def __init__(self, overlay: Overlay, symbols: _Symbols, problems: Problems) -> None:
        self.overlay, self.symbols, self.problems = overlay, symbols, problems
        self.stale = 0

    def check(self) -> None:
        overlay, symbols = self.overlay, self.symbols
        for rule in overlay.functions:
            self.function(rule, symbols.functions, "function", "parameter")
        for rule in overlay.structs:
            self.function(rule, symbols.structs, "struct", "field")
        for name, enum in overlay.enums.items():
            if self.name(name, enum.where, symbols.enums, "enum"):
                self.enum(enum, symbols.enums[name], f"enumerator of {name}")
        for flags in overlay.flags.values():
            self.enum(flags, symbols.macros, "macro")
        for name, handle in overlay.handles.items():
            self.name(name, handle.where, symbols.handles, "handle type")
            if handle.getter:
                self.name(handle.getter, handle.where, symbols.functions, "function")
        for name, descriptor in overlay.backend.items():
            kinds = symbols.enums["cudnnBackendDescriptorType_t"]
            self.name(name, descriptor.where, kinds, "backend descriptor type")
            self.backend(descriptor)
        for name, (c_type, where) in overlay.backend_types.items():
            self.name(f"CUDNN_TYPE_{name}", where, symbols.enumerators, "attribute type")
            self.name(c_type, where, {*symbols.enums, *symbols.structs}, "enum or struct")
        for replacement in overlay.replacements:
            self.pattern(replacement.pattern, symbols.all, "symbol")
            for name in replacement.use:
                self.name(name, replacement.pattern.where, symbols.all, "symbol")
        for doc in overlay.docs:
            self.doc(doc)
        self.words()

    def doc(self, doc: Doc) -> None:
        symbols, name, where = self.symbols, " ".join(doc.pattern.alternatives), doc.pattern.where
        parts = tuple((e, ParameterRule()) for e, _ in doc.parts if e.alternatives != (RESULT,))
        rule = FunctionRule(pattern=doc.pattern, parameters=parts)
        match doc.section:
            case "functions":
                self.function(rule, symbols.functions, "function", "parameter")
            case "structs":
                self.function(rule, symbols.structs, "struct", "field")
            case "enums":
                self.name(name, where, symbols.enums, "enum")
            case "flags":
                self.name(name, where, self.overlay.flags, "flags class")
            case "handles":
                self.name(name, where, symbols.handles, "handle type")
            case "backend":
                kinds = symbols.enums["cudnnBackendDescriptorType_t"]
                if self.name(name, where, kinds, "backend descriptor type"):
                    keys = self.overlay.backend.get(name, BackendRule(where=where)).attributes
                    for part, _ in doc.parts:
                        self.name(part.alternatives[0], part.where, keys, "attribute with a `type`")

    def function(
        self, rule: FunctionRule, known: Mapping[str, set[str]], what: str, part: str
    ) -> None:
        matched = self.pattern(rule.pattern, known, what)
        parts = set().union(*(known[name] for name in matched))
        for pattern, parameter in rule.parameters if matched else ():
            self.pattern(pattern, parts, f"{part} of this {what}")
            if parameter.flags:
                self.name(parameter.flags, pattern.where, self.overlay.flags, "flags class")
            if parameter.kind:
                self.name(parameter.kind, pattern.where, self.symbols.enumerators, "enumerator")
            for labels, _ in parameter.cases or ():
                self.pattern(labels, self.symbols.enumerators, "enumerator")

    def enum(self, rule: EnumRule, known: set[str], what: str) -> None:
        prefixes = Pattern(tuple(f"{prefix}*" for prefix in rule.prefixes), rule.where)
        for pattern in (prefixes, rule.sentinels, rule.macros, *(key for key, _ in rule.members)):
            if pattern:
                self.pattern(pattern, known, what)

    def backend(self, rule: BackendRule) -> None:
        enumerators = self.symbols.enums["cudnnBackendAttributeName_t"]
        types = self.symbols.enums["cudnnBackendAttributeType_t"]
        classes = {*ANY_BACKEND_CLASS, *(each.name or "" for each in self.overlay.backend.values())}
        for key, attribute in rule.attributes.items():
            c_names = rule.c_names(key)
            if enumerators.isdisjoint(c_names):
                self.name(c_names[0], attribute.where, enumerators, "attribute")
            for kind in (*attribute.types, *(attribute.v8 or ())):
                if kind.name not in classes:
                    self.name(f"CUDNN_TYPE_{kind.name}", attribute.where, types, "type or class")

    def words(self) -> None:
        symbols = self.symbols
        parts = set().union(*symbols.functions.values(), *symbols.structs.values())
        functions = (name.removeprefix("cudnn") for name in symbols.functions)
        spelled = " ".join(map(words_of, [*functions, *parts]))
        for word, (mended, where) in self.overlay.words.items():
            if f"_{word}_" not in spelled:
                self.problems.add(where, f"no name in any release has the words {word!r}")
            spelled = spelled.replace(f"_{word}_", f"_{mended}_")

    def pattern(self, pattern: Pattern, known: Collection[str], what: str) -> set[str]:
        matched: set[str] = set()
        for alternative in pattern.alternatives:
            if "*" in alternative:
                found = set(filter(re.compile(translate(alternative)).match, known))
            else:
                found = {alternative} if alternative in known else set()
            if not found:
                self.name(alternative, pattern.where, known, what)
            matched |= found
        return matched

    def name(self, name: str, where: Location, known: Collection[str], what: str) -> bool:
        if name not in known:
            self.stale += 1
            near = did_you_mean(name, known) if self.stale <= _MAX_SUGGESTIONS else ""
            cure = near or " Correct or remove it."
            self.problems.add(where, f"{name} matches no {what} in any release.{cure}")
        return name in known


def report_stale_entries(overlay: Overlay, apis: Iterable[Api], problems: Problems) -> None:
    _Checker(overlay, _Symbols(apis), problems).check()
