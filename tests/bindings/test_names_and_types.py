"""Names are the same across majors, and a type checker sees what it should."""

import enum
import itertools
import re
import subprocess
import sys

import pytest

from cudnn_bindings import v7, v8, v9
from tests.bindings.support import PACKAGE, wrappers

PAIRS = list(itertools.combinations((v7, v8, v9), 2))
USER_FILE = """\
from cudnn_bindings import v9 as cudnn

x = cudnn.TensorDescriptor()
x.set_4d(cudnn.TensorFormat.NCHW, cudnn.DataType.FLOAT, 1, 2, 3, 4)
x.set_4d(cudnn.DataType.FLOAT, cudnn.DataType.FLOAT, 1, 2, 3, 4)  # arg-type
cudnn.get_filter_4d_descriptor(x)  # arg-type deprecated
cudnn.ConvolutionDescriptor()  # deprecated
dims: list[int] = x.get_nd().dims
text: str = x.get_nd().data_type  # assignment
mode: cudnn.RNNMode = cudnn.CUDNN_LSTM
tensor = cudnn.backend.Tensor(data_type=cudnn.DataType.HALF, dimensions=(1, 2))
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
