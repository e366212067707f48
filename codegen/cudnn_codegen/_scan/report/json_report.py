"""A scan as JSON."""

import json

from ..compiled.libraries import major_of
from ..coverage import LeftOut
from ..findings import Runs, Scan

FORMAT = 1


def as_json(scan: Scan) -> str:
    findings = [
        {
            "path": each.path,
            "line": each.line,
            "symbol": each.symbol,
            "rule": each.rule,
            "grade": each.grade,
            "breaking": each.breaking,
            "guarded": each.guarded,
            "replacement": ", ".join(each.advice.use) or None if each.advice else None,
            "message": f"{each.symbol} {each.message}",
            "note": each.advice.note or None if each.advice else None,
        }
        for each in scan.findings
    ]
    # A finding on each line suits grep and diff, and `indent` is several times slower.
    head = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in overview(scan).items())
    # One call is faster than many. No string can hold this opening, since its quotes are escaped.
    listed = json.dumps(findings)[1:-1].replace('{"path": ', '\n    {"path": ').replace(" \n", "\n")
    return f'{{\n{head}  "findings": [{listed}\n  ]\n}}'


def overview(scan: Scan) -> dict[str, object]:
    """All but the findings."""
    coverage = scan.coverage
    return {
        "format": FORMAT,
        "from": str(scan.start),
        "to": str(scan.target),
        "files": scan.files,
        "supported": _runs(scan.supported),
        "undecided": _runs(scan.undecided),
        "complete": not coverage.has_gaps,
        "skipped": [{"path": each.path, "reason": each.reason} for each in coverage.skipped],
        "unjudged": [each._asdict() for each in coverage.unjudged],
        "left_out": {kind: coverage.left_out[kind] for kind in LeftOut},
        "baseline": {"accepted": scan.accepted, "stale": scan.stale},
        "binaries": [
            {
                "path": str(each.path),
                "libraries": [{"name": name, "major": major_of(name)} for name in each.libraries],
                "imports": [symbol.name for symbol in each.imports],
            }
            for each in scan.binaries
        ],
    }


def _runs(runs: Runs) -> list[dict[str, str]]:
    return [{"first": str(first), "last": str(last)} for first, last in runs]
