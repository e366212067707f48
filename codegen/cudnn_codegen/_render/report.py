"""What was bound and what was not: the figures and findings of the report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._bind.model import Bindings, Gap
from .._overlay.schema import FORMAT


@dataclass(frozen=True, slots=True)
class Count:
    what: str
    bound: int
    declared: int


@dataclass(frozen=True, slots=True)
class Finding:
    title: str
    lines: tuple[str, ...]
    language: str = "text"


def counts(bindings: Bindings) -> list[Count]:
    api = bindings.declared
    bound = {each.c_name for each in bindings.functions} | {each.c_name for each in bindings.enums}
    bound |= {each.c_name for each in bindings.structs} | {each.c_name for each in bindings.handles}
    bound |= {each.c_name for enum in (*bindings.enums, *bindings.flags) for each in enum.members}
    bound |= {each.c_name for each in bindings.constants}
    declared = {
        "functions": [each.name for each in api.functions],
        "enums": [each.name for each in api.enums if each.name],
        "enumerators": [each.name for enum in api.enums for each in enum.enumerators],
        "numeric macros": [each.name for each in api.macros if each.value is not None],
        "structs": [each.name for each in api.records],
        "descriptor classes": [each.name for each in api.handles],
    }
    rows = [
        Count(what, len(bound.intersection(names)), len(names)) for what, names in declared.items()
    ]
    purposes = bindings.purposes.values()
    rows.append(Count("functions and classes with a doc", sum(map(bool, purposes)), len(purposes)))
    if backend := bindings.backend:
        typed, classes = len(backend.typed), len(backend.classes)
        rows.append(Count("backend classes", classes, classes))
        rows.append(Count("typed backend attributes", typed, typed + len(backend.untyped)))
    return rows


def findings(bindings: Bindings, left_out: Sequence[str], *, in_file: bool) -> list[Finding]:
    """A file says nothing that depends on the headers' names, or on what is locked yet."""
    reasons = tuple(
        f"{f'{gap.location}: ' if gap.location and not in_file else ''}{gap.c_name}: {gap.reason}"
        + (" (nor can `lib` call it)" if gap.c_name in left_out else "")
        for gap in bindings.gaps
    )
    found = [
        Finding("No wrapper; reach these through `lib` and `ffi`", reasons),
        Finding(
            "To wrap them, check these proposals against NVIDIA's reference and pass --overlay",
            _proposed_overlay(bindings.gaps),
            "yaml",
        ),
        Finding(
            "Pointers of new functions that a rule classified", () if in_file else bindings.inferred
        ),
        Finding(
            "Enums whose members lose only CUDNN_, for want of `prefixes` under `enums`",
            bindings.unprefixed_enums,
        ),
        Finding(
            "Bound, but with no `doc` in an overlay to say what they are for",
            tuple(name for name, purpose in bindings.purposes.items() if not purpose),
        ),
    ]
    return [each for each in found if each.lines]


def summary(bindings: Bindings, left_out: Sequence[str]) -> str:
    """The report for a terminal."""
    version = bindings.declared.version
    lines = [f"v{version.major}: cuDNN {version}"]
    lines += [f"  {row.bound:>4} of {row.declared:>4} {row.what}" for row in counts(bindings)]
    if bindings.backend:
        lines[-1] += f", and {len(bindings.backend.untyped)} by generic get and set"
    for finding in findings(bindings, left_out, in_file=False):
        indent = "" if finding.language == "yaml" else "  "  # YAML is for pasting
        lines += ["", f"{finding.title}:", *(indent + line for line in finding.lines)]
    return "\n".join(lines)


def _proposed_overlay(gaps: Sequence[Gap]) -> tuple[str, ...]:
    lines = []
    for section, parts in (("structs", "fields"), ("functions", "parameters")):
        entries = [gap for gap in gaps if gap.section == section and gap.proposals]
        lines += [f"{section}:"] if entries else []
        for gap in entries:
            lines += [f"  {gap.c_name}:", f"    {parts}:"]
            lines += [f"      {name}: {proposal}" for name, proposal in gap.proposals]
    return (f"format: {FORMAT}", *lines) if lines else ()
