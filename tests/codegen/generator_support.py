"""Runs the command line, and imports and type-checks what it wrote."""

import importlib
import io
import itertools
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import cudnn_codegen
from cudnn_codegen._cli import main

ROOT = Path(__file__).parents[2]
DATA = Path(__file__).with_name("data")
PINNED = "9.29.0.40"
_PACKAGE_NUMBERS = itertools.count()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    """`cudnn-gen`, in this process. An exception that would be a traceback fails the test."""
    out, err = io.StringIO(), io.StringIO()
    argv = mock.patch.object(sys, "argv", ["cudnn-gen", *map(str, arguments)])
    with argv, redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            return Outcome(stop.code, out.getvalue(), err.getvalue())
    raise AssertionError("the command line always exits")


def generate(*arguments, out):
    return run("generate", *arguments, "--out", out)


def environment(**variables):
    """For a fresh process that finds the same cudnn-gen as this one."""
    return os.environ | {"PYTHONPATH": str(Path(cudnn_codegen.__file__).parents[1]), **variables}


def command(*arguments):
    return [sys.executable, "-m", "cudnn_codegen", *map(str, arguments)]


def tiny_header(folder, declarations="", major=12):
    """The least that a cudnn.h can hold, and `declarations`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "cudnn.h").write_text(
        f"#define CUDNN_MAJOR {major}\n#define CUDNN_MINOR 0\n#define CUDNN_PATCHLEVEL 0\n"
        "typedef enum { CUDNN_STATUS_SUCCESS = 0 } cudnnStatus_t;\n" + declarations,
        encoding="utf-8",
    )
    return folder / "cudnn.h"


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def snapshot(folder):
    """The bytes of each file, and None for each folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
        if "__pycache__" not in path.parts
    }


def imported(folder, major):
    """The bindings in `folder`, under a package name that nothing else has."""
    name = f"bindings_{next(_PACKAGE_NUMBERS)}"
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return importlib.import_module(f"{name}.v{major}")


def type_errors(folder, *targets):
    """What `mypy --strict` finds in these files and packages of `folder`."""
    # Kept between calls, for the standard library's sake, but never shared by two processes.
    cache = ROOT / ".mypy_cache" / f"generated-{os.environ.get('PYTEST_XDIST_WORKER', 'main')}"
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--config-file=", f"--cache-dir={cache}"]
        + [str(each) for each in targets],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    return [] if done.returncode == 0 else (done.stdout + done.stderr).splitlines()


def proposed_overlay(report):
    """The YAML that `generate` prints for pasting."""
    return report[report.index("format: 1") :].partition("\n\n")[0] + "\n"
