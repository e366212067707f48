"""A thread's first call can come while another thread is still importing a library."""

import os
import subprocess
import sys

import pytest

SLOW_MODULE = """
import __main__, time, types
{first}
__main__.has_begun.set()
time.sleep(0.3)
__version__ = "99"
cuda = types.SimpleNamespace(is_available=bool)
"""
PROGRAM = """
import threading
from cudnn_gen._adapters import cuda_core, imported
cuda_core.require_gpu, has_begun = lambda: None, threading.Event()
threading.Thread(target=lambda: {begin}).start()
has_begun.wait()
assert {check}
"""


def run(folder, begin, check):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}
    command = [sys.executable, "-c", PROGRAM.format(begin=begin, check=check)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=60)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


def test_cuda_core_is_waited_for(tmp_path):
    """The real one takes over the spec of a submodule, and so looks finished to Python."""
    (core := tmp_path / "cuda/core").mkdir(parents=True)
    (core / "utils.py").touch()
    first = "from . import utils; __spec__ = utils.__spec__"
    (core / "__init__.py").write_text(SLOW_MODULE.format(first=first))
    run(tmp_path, "cuda_core.module()", "cuda_core.module().__version__ == '99'")


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_framework_is_waited_for(tmp_path, name):
    (tmp_path / f"{name}.py").write_text(SLOW_MODULE.format(first=""))
    run(tmp_path, f"__import__('{name}')", "imported.imported_frameworks() == []")
