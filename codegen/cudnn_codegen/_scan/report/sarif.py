"""A scan as SARIF 2.1.0, for code scanning services and editors."""

import json
import os
import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import quote

from ... import __version__
from ..baseline import digest
from ..findings import Finding, Grade, Scan
from .json_report import overview

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_ROOT = "%SRCROOT%"


def as_sarif(scan: Scan) -> str:
    root = Path.cwd()
    artifact = cache(lambda path: _artifact(Path(path), root))

    def locations(path: str, line: int) -> list[object]:
        region = {"region": {"startLine": line}} if line else {}
        return [{"physicalLocation": {"artifactLocation": artifact(path), **region}}]

    rules = sorted({each.rule for each in scan.findings})
    seen: Counter[tuple[str, str]] = Counter()
    results = []
    for each in scan.findings:
        identity = f"{each.symbol}:{each.rule}:{digest(each)}"
        seen[each.path, identity] += 1
        results.append(
            {
                "ruleId": each.rule,
                "ruleIndex": rules.index(each.rule),
                "level": _level(each),
                "message": _message(_text(each)),
                "locations": locations(each.path, each.line),
                "partialFingerprints": {"cudnnUse/v1": f"{identity}:{seen[each.path, identity]}"},
                "properties": {"symbol": each.symbol, "grade": each.grade},
            }
        )
    notifications = [
        {"level": "warning", "message": _message(reason), "locations": locations(path, line)}
        for path, line, reason in (*scan.coverage.skipped, *scan.coverage.unjudged)
    ]
    described = [
        {"id": rule, "shortDescription": {"text": f"cuDNN: {rule.replace('-', ' ')}"}}
        for rule in rules
    ]
    run = {
        "tool": {"driver": {"name": "cudnn-gen", "version": __version__, "rules": described}},
        "originalUriBaseIds": {_ROOT: {"uri": f"{root.as_uri().removesuffix('/')}/"}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": results,
        "properties": overview(scan),
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _level(finding: Finding) -> str:
    if finding.grade is Grade.BREAKING:
        return "error"
    return "note" if finding.is_deprecation else "warning"


def _text(finding: Finding) -> str:
    advice = f"; {finding.advice}. {finding.advice.note}".rstrip() if finding.advice else "."
    doubt = " Whether this breaks could not be decided." if finding.grade is Grade.GUARDED else ""
    return f"{finding.symbol} {finding.message}{advice}{doubt}"


def _message(text: str) -> dict[str, str]:
    """In a message, braces mark a placeholder and square brackets a link."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[][]", r"\\\g<0>", text))}


def _artifact(path: Path, root: Path) -> dict[str, str]:
    whole = Path(os.path.normpath(root / path))
    if not whole.is_relative_to(root):
        return {"uri": whole.as_uri()}
    return {"uri": quote(os.fsencode(whole.relative_to(root).as_posix())), "uriBaseId": _ROOT}
