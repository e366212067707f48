"""The sentences that several formats share."""

from collections import Counter
from collections.abc import Iterator

from ..coverage import LeftOut
from ..findings import Finding, Grade, Runs, Scan

_LEFT_OUT = {
    LeftOut.OTHER_FILES: ("file", " of another kind"),
    LeftOut.EXCLUDED: ("excluded path", ""),
    LeftOut.ENVIRONMENTS: ("virtual environment", ""),
    LeftOut.CUDNN_COPIES: ("file", " of cuDNN itself"),
    LeftOut.GENERATED: ("file", " of generated bindings"),
    LeftOut.SILENCED: ("silenced use", ""),
    LeftOut.SWITCHED_OFF: ("use", " under a condition that is always false"),
}


def sentence(finding: Finding) -> str:
    advice = f"; {finding.advice}" if finding.advice else ""
    return f"{finding.symbol} {finding.message}{advice} [{finding.rule}]"


def summary(scan: Scan) -> Iterator[str]:
    grades = Counter(each.grade for each in scan.findings)
    counts = (
        f"{grades[Grade.BREAKING]} breaking, {grades[Grade.GUARDED]} guarded, "
        f"{counted(grades[Grade.WARNING], 'warning')}"
    )
    none = "no new findings" if scan.accepted else "no findings"
    yield f"cuDNN {scan.target}, {counted(scan.files, 'file')}: {counts if grades else none}."
    if scan.accepted or scan.stale:
        stale = f", and lists {scan.stale} that this scan did not find" if scan.stale else ""
        yield f"The baseline accepts {counted(scan.accepted, 'finding')}{stale}."
    coverage = scan.coverage
    gaps = [
        f"{counted(len(listed), noun)} {verb}"
        for listed, noun, verb in (
            (coverage.skipped, "file", "skipped"),
            (coverage.unjudged, "place", "not judged"),
        )
        if listed
    ]
    if gaps:
        yield f"Incomplete: {' and '.join(gaps)}. The warnings say why."
    left_out = [
        counted(coverage.left_out[kind], noun) + rest
        for kind, (noun, rest) in _LEFT_OUT.items()
        if coverage.left_out[kind]
    ]
    if left_out:
        yield f"Left out: {', '.join(left_out)}."
    yield from _support(scan)


def _support(scan: Scan) -> Iterator[str]:
    subject = "the code that was checked" if scan.coverage.has_gaps else "the code"
    if not scan.uses_cudnn:
        yield "No use of cuDNN was found in what was checked."
    elif scan.supported:
        yield f"As written, {subject} supports {_releases(scan.supported)}."
    elif not scan.undecided:
        yield f"As written, {subject} supports none of the known releases."
    if scan.undecided:
        yield f"Whether the code supports {_releases(scan.undecided)} could not be decided."


def _releases(runs: Runs) -> str:
    spans = (f"{first} to {last}" if first != last else str(first) for first, last in runs)
    return f"cuDNN {', '.join(spans)}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
