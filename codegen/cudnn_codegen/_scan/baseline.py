"""A file of accepted findings, so that CI fails only on new ones.

An entry knows its line by a digest of the code, not by number, and its path from the baseline's own
folder. It accepts as many findings as it counts, so a second copy of a line is new.
"""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from voluptuous import REMOVE_EXTRA, Coerce, Equal, Invalid, Schema

from .._errors import CodegenError
from .._shapes import describe, require_format, scalar
from .._text import read_text, write_atomically
from .findings import Finding, Grade, Scan, is_as_bad

FORMAT = 1
_KIND = "cudnn-gen scan baseline"
_MAX_BYTES = 256 * 2**20


class Entry(NamedTuple):
    path: str
    symbol: str
    rule: str
    grade: Grade
    code: str


Baseline = Counter[Entry]

_COUNT = scalar(int, "a positive integer", lambda count: count > 0)
_ENTRY = {**dict.fromkeys(Entry._fields, str), "grade": Coerce(Grade), "count": _COUNT}
_schema = partial(Schema, required=True, extra=REMOVE_EXTRA)


def read_baseline(path: Path) -> Baseline:
    if not os.path.lexists(path):
        raise CodegenError(f"cannot find the baseline {path}. Create it with --write-baseline.")
    try:
        document = json.loads(read_text(path, max_bytes=_MAX_BYTES))
        _schema({"kind": Equal(_KIND, "it is of another kind")})(document)
        require_format(document, FORMAT, path)
        findings = _schema({"findings": [_ENTRY]})(document)["findings"]
    except (Invalid, ValueError, RecursionError) as error:
        raise CodegenError(
            f"{path} is not a baseline, or is damaged ({describe(error)}). "
            "Name another file, restore this one, or delete it and use --write-baseline."
        ) from error
    baseline: Baseline = Counter()
    for each in findings:
        baseline[Entry._make(each[key] for key in Entry._fields)] += each["count"]
    return baseline


def write_baseline(path: Path, scan: Scan) -> Baseline:
    if os.path.exists(path):  # noqa: PTH110 - Path.exists raises on some errors
        if not path.is_file():  # reading a pipe or a terminal might never end
            raise CodegenError(f"{path} is not a regular file. Give --write-baseline a file name.")
        if path.stat().st_size:
            read_baseline(path)  # a slip of the hand must not replace some other file
    baseline = Counter(_entries(scan, path))
    # An entry on each line keeps diffs and merges small.
    lines = (json.dumps({**each._asdict(), "count": n}) for each, n in sorted(baseline.items()))
    listed = ",".join(f"\n    {line}" for line in lines)
    text = f'{{\n  "kind": "{_KIND}",\n  "format": {FORMAT},\n  "findings": [{listed}\n  ]\n}}\n'
    write_atomically(path.resolve(), text)
    return baseline


def without_accepted(scan: Scan, baseline: Baseline, path: Path) -> Scan:
    """An entry also accepts a finding that has become milder, but never one that got worse."""
    left = baseline.copy()
    new = list(zip(scan.findings, _entries(scan, path), strict=True))
    for grade in reversed(Grade):  # the mildest entries are spent first
        pending, new = new, []
        for finding, entry in sorted(pending, key=lambda each: each[0].grade is not grade):
            accepting = entry._replace(grade=grade)
            if is_as_bad(grade, finding.grade) and left[accepting] > 0:
                left[accepting] -= 1
            else:
                new.append((finding, entry))
    findings = tuple(sorted((finding for finding, _ in new), key=lambda each: each[:4]))
    accepted = len(scan.findings) - len(findings)
    return replace(scan, findings=findings, accepted=accepted, stale=left.total())


def digest(finding: Finding) -> str:
    return _digest(finding.code)


@lru_cache(maxsize=1)
def _digest(code: str) -> str:
    return hashlib.sha256("".join(code.split()).encode(errors="replace")).hexdigest()[:16]


def _entries(scan: Scan, baseline: Path) -> Iterator[Entry]:
    folder = baseline.parent.resolve()

    @cache
    def relative(name: str) -> str:
        path = Path(name).parent.resolve() / Path(name).name
        same_drive = path.drive == folder.drive
        return Path(os.path.relpath(path, folder) if same_drive else path).as_posix()

    for each in scan.findings:
        yield Entry(relative(each.path), each.symbol, each.rule, each.grade, digest(each))
