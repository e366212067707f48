"""Each test gets its own recording GPU and its own copy of `cudnn_gen`."""

import gc
import importlib

import pytest

from tests.runtime.recording import recording


@pytest.fixture
def store(tmp_path):
    return tmp_path / "tuning"


@pytest.fixture
def gpu(store):
    gc.freeze()  # else each collection would go through all the earlier copies
    try:
        with recording(store) as gpu:
            yield gpu
    finally:
        gc.unfreeze()


@pytest.fixture
def cg(gpu):
    return importlib.import_module("cudnn_gen")


@pytest.fixture
def cp(gpu):
    return importlib.import_module("cupy")


@pytest.fixture
def x(cp):
    return cp.empty((2, 8, 6, 6), "float32")


@pytest.fixture
def w(cp):
    return cp.empty((4, 8, 3, 3), "float32")
