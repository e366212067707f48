"""A thread's first call can come while another thread is still importing a library."""

import pytest

from tests.bindings.support import run

SLOW_MODULE = """
import __main__, time, types
{first}
__main__.has_begun.set()
time.sleep(0.3)
__version__ = "99"
cuda = types.SimpleNamespace(is_available=bool)
"""
PROGRAM = """
import sys, threading
sys.path.insert(0, {folder!r})
from cudnn_gen._adapters import cuda_core, imported
cuda_core.require_gpu, has_begun = lambda: None, threading.Event()
threading.Thread(target=lambda: {begin}).start()
has_begun.wait()
assert {check}
"""


def test_cuda_core_is_waited_for(tmp_path):
    """The real one takes over the spec of a submodule, and so looks finished to Python."""
    (core := tmp_path / "cuda/core").mkdir(parents=True)
    (core / "utils.py").touch()
    first = "from . import utils; __spec__ = utils.__spec__"
    (core / "__init__.py").write_text(SLOW_MODULE.format(first=first))
    begin, check = "cuda_core.module()", "cuda_core.module().__version__ == '99'"
    run(PROGRAM.format(folder=str(tmp_path), begin=begin, check=check))


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_framework_is_waited_for(tmp_path, name):
    (tmp_path / f"{name}.py").write_text(SLOW_MODULE.format(first=""))
    begin, check = f"__import__('{name}')", "imported.imported_frameworks() == []"
    run(PROGRAM.format(folder=str(tmp_path), begin=begin, check=check))
