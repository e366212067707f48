"""Names are the same across majors, and a type checker sees what it should."""

import enum
import itertools
import json
import re
import subprocess
import sys

import pytest

from cudnn_bindings import v7, v8, v9
from tests.bindings.support import PACKAGE, wrappers

PAIRS = list(itertools.combinations((v7, v8, v9), 2))
# After `#`, mypy's error codes on that line.
USER_FILE = """\
import numpy as np

from cudnn_bindings import v9 as cudnn

x = cudnn.TensorDescriptor()
x.set_4d(cudnn.TensorFormat.NCHW, cudnn.DataType.FLOAT, 1, 2, 3, 4)
x.set_4d(0, np.int32(0), np.int64(1), np.bool_(True), True, 4)
x.set_4d(cudnn.DataType.FLOAT, cudnn.DataType.FLOAT, 1, 2, 3, 4)  # arg-type
x.set_4d(0, 0, 1.0, 2, 3, 4)  # arg-type
x.set_4d(0, 0, np.float32(1), 2, 3, 4)  # arg-type
x.set_nd(cudnn.CUDNN_DATA_HALF, np.array([2, 3, 4]), [np.int64(12), 4, 1])
x.set_nd(0, range(2, 5), (12, 4, 1))
x.set_nd(0, [2.0, 3.0, 4.0], (12, 4, 1))  # list-item
x.set_nd(0, "234", (12, 4, 1))  # arg-type
cudnn.set_callback(0, None, None)
cudnn.set_callback(cudnn.CUDNN_SEV_INFO_EN | cudnn.CUDNN_SEV_ERROR_EN, None, None)
cudnn.set_callback(cudnn.Severity.INFO, None, None)  # arg-type
cudnn.get_filter_4d_descriptor(x)  # arg-type deprecated
cudnn.ConvolutionDescriptor()  # deprecated
dims: list[int] = x.get_nd().dims
text: str = x.get_nd().data_type  # assignment
mode: cudnn.RNNMode = cudnn.CUDNN_LSTM
number: int = cudnn.RNNMode.LSTM + 1
tensor = cudnn.backend.Tensor(data_type=cudnn.DataType.HALF, dimensions=(1, 2))
cudnn.backend.Tensor(data_type=2, dimensions=np.array([1, 2]), unique_id=np.int64(7))
tensor.strides = np.array([2, 1])
strides: list[int] = tensor.strides
cudnn.backend.Tensor(data_type=cudnn.RNNMode.GRU)  # arg-type
cudnn.backend.OperationMatmul(a=x)  # arg-type
cudnn.no_such_function()  # attr-defined
"""


@pytest.mark.parametrize(("old", "new"), PAIRS, ids=lambda each: each.__name__[-2:])
def test_a_c_name_has_one_python_name(old, new):
    shared = [
        name
        for name, each in vars(old).items()
        if isinstance(each, enum.Enum) and isinstance(getattr(new, name, None), enum.Enum)
    ]
    assert len(shared) > 200
    for name in shared:
        member, kind = getattr(old, name), type(getattr(new, name))
        assert type(member).__name__ == kind.__name__
        assert getattr(kind, member.name) is getattr(new, name)
    before, after = wrappers(old), wrappers(new)
    assert all(before[name].__name__ == after[name].__name__ for name in before.keys() & after)


def test_a_type_checker_flags_the_marked_lines_and_no_others(tmp_path):
    (tmp_path / "user.py").write_text(USER_FILE)
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nmypy_path = {PACKAGE.parent}\n")
    options = ["--strict", "--enable-error-code=deprecated", "--follow-imports=silent"]
    command = [sys.executable, "-m", "mypy", *options, "user.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    expected = {
        (str(number), code)
        for number, line in enumerate(USER_FILE.splitlines(), 1)
        for code in line.partition("# ")[2].split()
    }
    assert set(re.findall(r"^user\.py:(\d+): error: .*\[(\S+)\]$", report, re.M)) == expected, (
        report
    )


def test_pyright_flags_the_same_lines(tmp_path):
    (tmp_path / "user.py").write_text(USER_FILE)
    settings = {"extraPaths": [str(PACKAGE.parent)], "reportDeprecated": "error"}
    (tmp_path / "pyrightconfig.json").write_text(json.dumps(settings))
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    found = {each["range"]["start"]["line"] for each in json.loads(report)["generalDiagnostics"]}
    assert found == {n for n, line in enumerate(USER_FILE.splitlines()) if "# " in line}, report
