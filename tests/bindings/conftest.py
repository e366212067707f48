"""The majors under test. All three can share one process, since their files' names differ."""

import importlib

import pytest

import cudnn_bindings
from tests.bindings.support import LIBRARIES


def _loaded(major):
    if folder := LIBRARIES[major]:
        return cudnn_bindings.load(folder)
    return importlib.import_module(f"cudnn_bindings.v{major}")


@pytest.fixture(scope="session", params=cudnn_bindings.MAJORS, ids="v{}".format)
def bindings(request):
    """Each major's package, for tests that call nothing."""
    return importlib.import_module(f"cudnn_bindings.v{request.param}")


@pytest.fixture(scope="session", params=LIBRARIES, ids="v{}".format)
def cudnn(request):
    """Each major's package whose real library is at hand."""
    return _loaded(request.param)


@pytest.fixture
def backend(cudnn):
    if cudnn.CUDNN_MAJOR < 8:
        pytest.skip("the backend API came with cuDNN 8")
    return cudnn.backend
