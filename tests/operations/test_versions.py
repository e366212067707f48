"""A framework or a GPU that is too old is named as the cause."""

import sys
from types import SimpleNamespace

import pytest

import cudnn_gen as cg
from cudnn_bindings import LibraryError, NotInitializedError
from cudnn_bindings._runtime.loader import driver
from cudnn_gen._adapters import cuda_core, versions
from cudnn_gen._adapters.imported import imported_frameworks
from cudnn_gen._runtime import handles, operands


@pytest.mark.parametrize(
    ("module", "array", "version", "words"),
    [
        ("torch", "Tensor", "2.3.1+cu121", "PyTorch 2.4"),
        ("cupy", "ndarray", "12.3.0", "CuPy 13.2"),
        ("jax", "Array", "0.4.26", "JAX 0.4.30"),
    ],
)
def test_an_old_framework(monkeypatch, module, array, version, words):
    kind = type(array, (), {})
    monkeypatch.setitem(sys.modules, module, SimpleNamespace(__version__=version, **{array: kind}))
    monkeypatch.setattr(operands, "require_gpu", lambda: None)
    with pytest.raises(LibraryError, match=f"needs {words} or later, but {version[:5]}"):
        cg.softmax(kind())
    assert words.split()[0] not in [each.name for each in imported_frameworks()]


def test_an_old_cuda_core(monkeypatch):
    old = SimpleNamespace(__version__="0.7.0")
    for name in ("cuda.core", "cuda.core.utils"):
        monkeypatch.setitem(sys.modules, name, old)
    monkeypatch.setattr(cuda_core, "require_gpu", lambda: None)
    with pytest.raises(LibraryError, match=r"needs cuda-core 1\.0 or later, but 0\.7\.0"):
        cuda_core.module.__wrapped__()


@pytest.mark.parametrize("version", ["2.4.0a0+git1234.nv24.05", "2.10.0", "3.0"])
def test_builds_from_source_and_later_releases_pass(monkeypatch, version):
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(__version__=version))
    assert versions.is_supported("torch")


def test_a_gpu_that_cudnn_has_dropped(monkeypatch):
    volta = driver.Driver(12080, ("Tesla V100",) * 64, capabilities=((7, 0),) * 64)
    monkeypatch.setattr(driver, "query_driver", lambda: volta)
    monkeypatch.setattr(handles.cudnn, "get_version", lambda: 9_11_00)
    session = SimpleNamespace(device=63, stream=None, is_capturing=bool, record=bool)
    with pytest.raises(NotInitializedError, match=r"compute capability 7\.5.*Tesla V100"):
        handles.handle_for(session)
