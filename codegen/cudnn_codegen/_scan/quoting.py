"""Macros that turn a name into a string for `dlsym`, so that the compiler never meets it."""

import re
from itertools import islice

from .project import Project
from .reading.branches import Branch
from .reading.directives import MacroDefinition
from .reading.names import last_word
from .reading.unit import Unit

_NEARBY = 160
_MAX_COMPARED = 16  # definitions of the macro, and branches around its use


def is_only_quoted(project: Project, unit: Unit, offset: int) -> bool:
    """Whether the name at `offset` is an argument that its macro uses only as `#parameter`."""
    before = unit.source.code[max(offset - _NEARBY, 0) : offset]
    head, bracket, arguments = before.rpartition("(")
    if not bracket or ")" in arguments:
        return False
    name = last_word(head.rstrip())
    own = project.macros_in(unit.source).get(name)
    if not (files := [own] if own else project.headers_defining(name)):
        return False
    macros = list(islice((each for macros in files for each in macros), _MAX_COMPARED))
    # Such a macro often has a second form, for builds that link to cuDNN.
    around = _conditions_around(unit.build_branches.at(offset))
    chosen = [each for each in macros if each.branch and each.branch.condition in around]
    return all(_quotes(each, arguments.count(",")) for each in chosen or macros)


def _conditions_around(branch: Branch | None) -> set[str]:
    conditions: list[str | None] = []
    while branch and len(conditions) < _MAX_COMPARED:
        conditions.append(branch.condition)
        branch = branch.parent
    return set(filter(None, conditions))


def _quotes(macro: MacroDefinition, position: int) -> bool:
    if not (macro.parameters and macro.body and position < len(macro.parameters)):
        return False
    uses = re.findall(r"(#*)\s?\b(\w+)", macro.body[:4000])
    return {mark for mark, name in uses if name == macro.parameters[position]} == {"#"}
