"""A scan as text, as JSON, or as annotations for GitHub Actions."""

import json

from .findings import Finding, Scan

FORMAT = 1


def as_text(scan: Scan) -> str:
    lines = []
    told = {""}  # a note on porting is given once
    for each in scan.findings:
        lines.append(f"{each.path}:{each.line}: {_grade(each)}: {_sentence(each)}")
        if each.advice and each.advice.note not in told:
            told.add(each.advice.note)
            lines.append(f"    {each.advice.note}")
    return "\n".join([*lines, "", *_summary(scan)] if lines else _summary(scan))


def as_json(scan: Scan) -> str:
    findings = [
        {
            "path": each.path,
            "line": each.line,
            "symbol": each.symbol,
            "rule": each.rule,
            "breaking": each.breaking,
            "guarded": each.guarded,
            "replacement": ", ".join(each.advice.use) or None if each.advice else None,
            "message": f"{each.symbol} {each.message}",
            "note": each.advice.note or None if each.advice else None,
        }
        for each in scan.findings
    ]
    document = {
        "format": FORMAT,
        "from": str(scan.start),
        "to": str(scan.target),
        "files": scan.files,
        "supported": [{"first": str(first), "last": str(last)} for first, last in scan.supported],
    }
    # A finding on each line suits grep and diff, and `indent` is several times slower.
    head = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in document.items())
    # One call is faster than many. No string can hold this opening, since its quotes are escaped.
    listed = json.dumps(findings)[1:-1].replace('{"path": ', '\n    {"path": ').replace(" \n", "\n")
    return f'{{\n{head}  "findings": [{listed}\n  ]\n}}'


def as_github(scan: Scan) -> str:
    """Breaking uses come first, since GitHub shows only the first few annotations."""
    lines = []
    for each in sorted(scan.findings, key=lambda each: not each.breaking):
        level = {"breaking": "error", "guarded": "notice"}.get(_grade(each), "warning")
        path = _escaped(each.path).replace(":", "%3A").replace(",", "%2C")
        where = f"file={path},line={each.line},title={each.rule}"
        lines.append(f"::{level} {where}::{_escaped(_sentence(each))}")
    return "\n".join([*lines, *_summary(scan)])


def _grade(finding: Finding) -> str:
    return "breaking" if finding.breaking else "guarded" if finding.guarded else "warning"


def _sentence(finding: Finding) -> str:
    advice = f"; {finding.advice}" if finding.advice else ""
    return f"{finding.symbol} {finding.message}{advice} [{finding.rule}]"


def _summary(scan: Scan) -> list[str]:
    grades = [_grade(each) for each in scan.findings]
    counts = (
        f"{grades.count('breaking')} breaking, {grades.count('guarded')} guarded, "
        f"{_counted(grades.count('warning'), 'warning')}"
    )
    scope = f"cuDNN {scan.target}, {_counted(scan.files, 'file')}"
    runs = [f"{first} to {last}" if first != last else str(first) for first, last in scan.supported]
    supported = f"cuDNN {', '.join(runs)}" if runs else "none of the known releases"
    return [
        f"{scope}: {counts if grades else 'no findings'}.",
        f"As written, the code supports {supported}.",
    ]


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
