"""The conditionals and macros of a C file."""

import re
from dataclasses import dataclass
from pathlib import Path

from .branches import Branch, Branches, set_by_build
from .includes import with_header_tests
from .languages import is_template
from .source import Source, Span

# Matching the line end, in a text that has one put in front, is much quicker than `^`.
_DIRECTIVE = re.compile(r"\n[ \t\f\v]*#[ \t]*(\w*)([^\n]*)")
_DEFINITION = re.compile(r"\s*(\w+)(?:\(([^)]*)\))?(.*)")
_NOT_DEFINED = re.compile(r"\s*!\s*defined\b[\s(]*(\w+)[\s)]*")
_SWITCH = re.compile(
    r"\s*(?:defined\b[\s(]*)?(?:\w*(?:USE|HAVE|HAS|WITH|ENABLE)_CUD(?:NN|A)|CUDNN|\w*CUDNN_ENABLED)"
    r"[\s()]*(?:==\s*1\s*)?"
)
_OPENERS = {"if": "", "ifdef": "defined ", "ifndef": "!defined "}
# What CMake, Autoconf, Meson, Make, Bazel and Jinja fill in.
_PLACEHOLDER = re.compile(r"@\w+@|[$%]\{\w+\}|\$\(\w+\)|%[A-Z_]\w*%|\{\{[\w .|]+\}\}")
_OPERATORS = {"and": "&&", "or": "||", "not": "!", "not_eq": "!="}
_OPERATOR_WORD = re.compile(rf"\b(?:{'|'.join(_OPERATORS)})\b")
_DEFINERS = frozenset({"define", "undef", "cmakedefine", "cmakedefine01", "mesondefine"})


@dataclass(frozen=True, slots=True)
class MacroDefinition:
    name: str
    parameters: tuple[str, ...] | None
    body: str | None  # None for an `#undef`
    path: Path
    offset: int
    branch: Branch | None
    is_default: bool = False  # it stands under an `#ifndef` of itself, so a build can override it
    is_configured: bool = False  # a template leaves it to the build whether to define it at all


@dataclass(frozen=True)
class Directives:
    branches: Branches
    macros: dict[str, list[MacroDefinition]]  # in the order of the text
    inert: list[Span]  # directives in which a name is not a use
    errors: list[int]  # where each `#error` stands


def read_directives(source: Source) -> Directives:
    found = Directives(Branches(source), {}, [], [])
    branches = found.branches
    just_opened = None
    for index, line in enumerate(_DIRECTIVE.finditer(f"\n{source.code}")):
        word, rest = line.groups()
        start, end = line.start(1) - 1, line.end() - 1
        if "__has_include" in rest:
            rest = with_header_tests(source, line.start(2) - 1, end)
        opened = None
        if word in _OPENERS:
            opened = branches.enter(end, _OPENERS[word] + in_symbols(_filled_in(rest)))
            opened.enables_cudnn = word != "ifndef" and bool(_SWITCH.fullmatch(rest))
        elif word == "else" or (word.startswith("el") and word[2:] in _OPENERS):
            if previous := branches.leave(start):
                test = in_symbols(_filled_in(rest))
                branches.enter(end, None if word == "else" else _OPENERS[word[2:]] + test, previous)
        elif word == "endif":
            branches.leave(start)
        elif word == "error" or (word == "pragma" and rest.split()[:2] == ["GCC", "error"]):
            found.errors.append(start)
        elif word == "include" and branches.current:
            if re.search(r"""[<"/]cudnn\.h[>"]""", source.text[start:end]):
                branches.current.enables_cudnn = True
        elif word in _DEFINERS and (parts := _DEFINITION.match(rest)):
            name, listed, body = parts.groups()
            is_include_guard = False
            if just_opened and word == "define":
                just_opened.is_default = _is_default(name, just_opened)
                is_include_guard = just_opened.is_default and index <= 2 and not body.strip()
            if not is_include_guard:
                parameters = None if listed is None else tuple(listed.replace(",", " ").split())
                # Autoconf turns a template's `#undef` into a `#define`.
                is_autoconf = name not in found.macros and is_template(source.path)
                macro = MacroDefinition(
                    name,
                    parameters,
                    in_symbols(_filled_in(body, name)).strip() if word == "define" else None,
                    source.path,
                    line.start(2) - 1 + parts.start(1),
                    branches.current,
                    is_default=_is_default(name, branches.current),
                    is_configured=is_autoconf if word == "undef" else word != "define",
                )
                found.macros.setdefault(name, []).append(macro)
            if word == "define":
                end = line.start(2) - 1 + parts.start(3)
        found.inert.append(Span(start, end))
        just_opened = opened
    return found


def in_symbols(expression: str) -> str:
    """C++ may spell `&&` as `and`."""
    return _OPERATOR_WORD.sub(lambda word: _OPERATORS[word[0]], expression)


def _is_default(name: str, branch: Branch | None) -> bool:
    tested = _NOT_DEFINED.fullmatch(branch.condition or "") if branch else None
    return tested is not None and tested[1] == name


def _filled_in(text: str, macro: str = "") -> str:
    """With an unknown value for each placeholder. Its name shows whether it may be a version."""
    return _PLACEHOLDER.sub(
        lambda found: set_by_build("_".join([macro, *re.findall(r"\w+", found[0])])), text
    )
