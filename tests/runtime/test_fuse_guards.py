"""A fused function is traced again when a value changes that it read besides its arguments."""

import gc
import weakref
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import pytest

from tests.runtime.recording import Engine
from tests.runtime.support import REPEATS

GAIN, PAIR, TABLE, SETTINGS, LATER = 2.0, (2.0, 0.0), {"gain": 2.0}, SimpleNamespace(gain=2.0), None


@pytest.fixture
def a(gpu, cp):
    gpu.engines = [Engine(1, compiles=True)]
    return cp.empty((64, 64), "float16")


def gains(gpu):
    return [v for each in gpu.take() for v in each.arguments.values() if isinstance(v, float)]


def helper(x):
    return x * GAIN


def recursive(x, depth=2):
    return recursive(x, depth - 1) if depth else helper(x)


@pytest.mark.parametrize(
    ("function", "where", "name", "value"),
    [
        (helper, globals(), "GAIN", 7.0),
        (recursive, globals(), "GAIN", 7.0),
        (partial(recursive, depth=1), globals(), "GAIN", 7.0),
        (lambda x: next(x * GAIN for _ in "."), globals(), "GAIN", 7.0),
        (lambda x: x * PAIR[0], globals(), "PAIR", (7.0, 0.0)),
        (lambda x: x * (LATER or 2.0), globals(), "LATER", 7.0),
        (lambda x: helper(x), globals(), "helper", lambda x: x * 7.0),
        (lambda x: x * TABLE["gain"], TABLE, "gain", 7.0),
        (lambda x: x * TABLE.get("absent", 2.0), TABLE, "absent", 7.0),
        (lambda x, table=TABLE: x * table["gain"], TABLE, "gain", 7.0),
        (lambda x: x * SETTINGS.gain, vars(SETTINGS), "gain", 7.0),
        (lambda x: x * getattr(SETTINGS, "absent", 2.0), vars(SETTINGS), "absent", 7.0),
    ],
)
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_global(gpu, cg, a, monkeypatch, function, where, name, value, is_nested):
    inner = cg.fuse(function)
    fused = cg.fuse(lambda x: inner(x)) if is_nested else inner
    for _ in REPEATS:
        fused(a)
    monkeypatch.setitem(where, name, value)
    fused(a)
    assert gains(gpu)[-2:] == [2, 7]


def test_a_variable_of_the_closure(gpu, cg, a):
    fused = cg.fuse(lambda x: x * gain)
    for gain in (1.0, 1.0, 1.0, 5.0):  # noqa: B007
        fused(a)
    assert gains(gpu) == [1, 1, 1, 5] and len(gpu.plans) == 1


def test_another_of_the_packages_functions(gpu, cg, a):
    fused = cg.fuse(lambda x: function(x))
    for function in (cg.math.exp, cg.math.log):  # noqa: B007
        fused(a)
    graphs = [each.graph for each in gpu.take() if each.graph]
    assert [graph[0]["pointwise"]["mode"] for graph in graphs] == ["EXP", "LOG"]


@pytest.fixture
def model(cg):
    @dataclass(slots=True)
    class Settings:
        gain: float = 2.0

    class Model:
        def __init__(self):
            self.settings = Settings()

        @property
        def gain(self):
            return self.settings.gain

        def scaled(self, x):
            return x * self.gain

        @cg.fuse
        def inner(self, x):
            return self.scaled(x)

        @cg.fuse
        def forward(self, x):
            return self.inner(x)

    return Model


def test_an_attribute_of_self(gpu, cg, a, model):
    first, second = model(), model()
    second.settings.gain = 3.0
    first.forward(a), second.forward(a)
    first.settings.gain = 7.0
    first.forward(a), cg.plan(second.forward, a)(a)
    assert gains(gpu) == [2, 3, 7, 3] and "1. mul" in first.forward.explain(a)


def test_a_trace_does_not_keep_self_alive(a, model):
    (own := model()).forward(a)
    own = weakref.ref(own)
    gc.collect()
    assert own() is None


def test_what_the_function_changes_itself_brings_no_new_trace(cg, a):
    shapes, count = [], 0

    @cg.fuse
    def function(x):
        nonlocal count
        count += 1
        shapes.append(x.shape)
        return -x

    for x in (a, a[:8], a[:4]) * 3:
        function(x)
    assert count == len(shapes) == 3
