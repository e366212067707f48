import os

import pytest

from tests.operations.frameworks import EVERY_KIND, Case

SEEDS = range(int(os.environ.get("CUDNN_GEN_TEST_SEEDS", "2")))


@pytest.fixture(
    params=[(*kind, seed) for kind in EVERY_KIND for seed in SEEDS],
    ids=lambda each: "-".join(map(str, each)),
)
def case(request):
    return Case(*request.param)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cp():
    return pytest.importorskip("cupy")
