"""Scans small projects that a test writes."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from cudnn_codegen._scan import scan_paths

GONE = "cudnnRNNForwardInference"  # removed in 9.0.0


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = dedent(content).replace("GONE", GONE).encode()
        path.write_bytes(content)


def scan(folder, files, to="9", warn=lambda message: None, **options):
    write(folder, files)
    return scan_paths([folder], to, warn=warn, **options)


def run(folder, *arguments):
    command = [sys.executable, "-m", "cudnn_codegen", "scan", *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def spans(runs):
    return [tuple(map(str, each)) for each in runs]


def check(folder, files, to="9", **options):
    """Only the lines that hold BREAKS, GUARDED or WARNS must have findings, and of that grade."""
    result = scan(folder, files, to, **options)
    found = {}
    for each in sorted(result.findings, key=lambda each: each.breaking):
        grade = "BREAKS" if each.breaking else "GUARDED" if each.guarded else "WARNS"
        found[Path(each.path).relative_to(folder).as_posix(), each.line] = grade
    assert found == {
        (name, number): grade
        for name, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        for grade in ("BREAKS", "GUARDED", "WARNS")
        if grade in line
    }
    return result
