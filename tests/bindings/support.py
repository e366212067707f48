"""What the tests of the generated bindings share."""

import contextlib
import inspect
import json
import os
import re
import subprocess
import sys
import textwrap
from collections import Counter
from functools import cache
from pathlib import Path

import cudnn_bindings

PACKAGE = Path(cudnn_bindings.__file__).parent
# The folder of each major's library. That of 9 is the installed wheel; `make test-old` sets more.
LIBRARIES = {9: None} | {
    major: folder for major in (8, 7) if (folder := os.environ.get(f"CUDNN_TEST_LIBRARY_{major}"))
}


@cache
def header(major):
    """The real cudnn.h that a major was generated from."""
    from cudnn_codegen._sources import resolve

    manifest = json.loads((PACKAGE / "cudnn-gen.json").read_text())
    return resolve(manifest["majors"][f"v{major}"]["source"]).header


def in_c(documented):
    """The C name or prototype in a docstring, on one line."""
    return " ".join(re.search(r"In C: `(.*?)`", documented.__doc__, re.S)[1].split())


def wrappers(cudnn):
    """Each wrapper, by the C name in its docstring."""
    functions = (getattr(cudnn, name) for name in cudnn._api.__all__)
    return {
        re.search(r"(\w+)\(", in_c(each))[1]: each for each in functions if inspect.isfunction(each)
    }


def run(code, **variables):
    """The output of `code` in a new process, which must end well and say nothing on stderr."""
    env = os.environ | {name: str(value) for name, value in variables.items()}
    roots = [str(PACKAGE.parent), str(Path(__file__).parents[2]), env.get("PYTHONPATH")]
    env["PYTHONPATH"] = os.pathsep.join(filter(None, roots))
    command = [sys.executable, "-c", textwrap.dedent(code)]
    child = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (child.returncode, child.stderr) == (0, ""), (child.returncode, child.stderr)
    return child.stdout.strip()


def run_with(cudnn, code):
    """Like `run`, with the same major loaded as `cudnn`."""
    folder = LIBRARIES[cudnn.CUDNN_MAJOR]
    prelude = f"import cudnn_bindings\ncudnn = cudnn_bindings.load({folder!r})\n"
    return run(prelude + textwrap.dedent(code))


@contextlib.contextmanager
def logged_calls(cudnn):
    """Counts the C calls that cuDNN's own log reports."""
    calls = Counter()

    def count(severity, context, debug, message):
        calls.update(re.findall(r"function (cudnn\w+)\(\) called", message))

    cudnn.set_callback(cudnn.CUDNN_SEV_INFO_EN, None, count)
    try:
        yield calls
    finally:
        cudnn.set_callback(0, None, None)


def set_rnn(cudnn, rnn, dropout, mode=None):
    """Set a two-layer RNN by the call that needs no handle in this major."""
    mode = cudnn.RNNMode.LSTM if mode is None else mode
    single = cudnn.DataType.FLOAT
    direction, input_mode = cudnn.CUDNN_UNIDIRECTIONAL, cudnn.CUDNN_LINEAR_INPUT
    if cudnn.CUDNN_MAJOR == 7:
        cudnn.set_rnn_descriptor_v5(rnn, 8, 2, dropout, input_mode, direction, mode, single)
    else:
        kinds = (cudnn.RNNAlgo.STANDARD, mode, cudnn.CUDNN_RNN_DOUBLE_BIAS, direction, input_mode)
        rnn.set_v8(*kinds, single, single, cudnn.CUDNN_DEFAULT_MATH, 4, 8, 8, 2, dropout, 0)
