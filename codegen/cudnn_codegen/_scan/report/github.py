"""A scan as annotations for GitHub Actions."""

from ..findings import Grade, Scan
from .wording import sentence, summary

_LEVELS = {Grade.BREAKING: "error", Grade.GUARDED: "notice", Grade.WARNING: "warning"}


def as_github(scan: Scan) -> str:
    """Breaking uses come first, since GitHub shows only the first few annotations."""
    lines = []
    for each in sorted(scan.findings, key=lambda each: not each.breaking):
        path = _escaped(each.path).replace(":", "%3A").replace(",", "%2C")
        line = f",line={each.line}" if each.line else ""
        where = f"file={path}{line},title={each.rule}"
        lines.append(f"::{_LEVELS[each.grade]} {where}::{_escaped(sentence(each))}")
    return "\n".join([*lines, *summary(scan)])


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
