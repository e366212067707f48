"""A scan for a person: grouped by symbol, with the worst first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..._text import printable
from ..compiled.libraries import major_of
from ..compiled.model import Binary
from ..coverage import place
from ..findings import Finding, Grade, Scan
from .wording import counted, sentence, summary

_HEADINGS = {Grade.BREAKING: "Breaking", Grade.GUARDED: "Guarded", Grade.WARNING: "Warnings"}


def as_text(scan: Scan, *, show_deprecated: bool) -> str:
    lines: list[str] = []
    told = {""}  # a note on porting is given once
    for grade, heading in _HEADINGS.items():
        graded = [e for e in scan.findings if e.grade is grade and not e.is_deprecation]
        lines += _section(heading, graded, told)
    deprecated = [each for each in scan.findings if each.is_deprecation]
    if show_deprecated:
        lines += _section("Deprecated", deprecated, told)
    elif deprecated:
        symbols = counted(len({each.symbol for each in deprecated}), "symbol")
        uses = counted(len(deprecated), "use")
        lines += [f"Deprecated: {uses} of {symbols}. Add --show-deprecated to list them.", ""]
    if scan.binaries:
        lines += ["Binaries", *(f"  {e.path}: {_linkage(e)}" for e in scan.binaries), ""]
    return "\n".join(map(printable, [*lines, *summary(scan)]))


def _section(heading: str, findings: Sequence[Finding], told: set[str]) -> Iterator[str]:
    groups = defaultdict(list)
    for each in findings:
        groups[each.symbol, each.rule, each.message].append(each)
    if not groups:
        return
    yield heading
    for _, group in sorted(groups.items()):
        yield f"  {sentence(group[0])}"
        if (advice := group[0].advice) and advice.note not in told:
            told.add(advice.note)
            yield f"    {advice.note}"
        yield from (f"    {place(each.path, each.line)}" for each in group)
    yield ""


def _linkage(binary: Binary) -> str:
    imports = counted(len(binary.imports), "import")
    if not binary.libraries:
        return f"not linked to a cuDNN library, {imports}"
    majors = " and ".join(map(str, sorted(set(filter(None, map(major_of, binary.libraries))))))
    return f"linked to cuDNN {majors or 'of any major'} ({', '.join(binary.libraries)}), {imports}"
