"""A fused function is traced again when a value changes that it read besides its arguments."""

import gc
import weakref
from array import array
from collections import deque
from dataclasses import astuple, dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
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


@dataclass(slots=True, eq=False)
class Plain:
    value: float = 2.0


class Holder(Plain):
    def __getitem__(self, key):
        return self.value

    def __rmul__(self, other):
        return other * self.value

    def scaled(self, x):
        return x * self.value


class Derived(Holder):
    def scaled(self, x):
        return super().scaled(x)


class Fresh:
    def __init__(self):
        self.own = GAIN


def set_value(holder):
    holder.value = 7.0


@pytest.mark.parametrize(
    ("make", "function", "change"),
    [
        (Holder, lambda x, h: x * h["any"], set_value),
        (Holder, lambda x, h: x * (1 * h), set_value),
        (Derived, lambda x, h: h.scaled(x), set_value),
        (partial(SimpleNamespace, value=2.0), lambda x, h: x * max(vars(h).values()), set_value),
        (
            lambda: SimpleNamespace(w1=Holder()),
            lambda x, h: getattr(h, f"w{x.ndim - 1}").scaled(x),
            lambda h: set_value(h.w1),
        ),
        (lambda: {"a"}, lambda x, h: x * (2.0 if "a" in h else 7.0), lambda h: h.__ixor__({*"ab"})),
        (lambda: deque([2.0], 1), lambda x, h: x * h[-1], lambda h: h.append(7.0)),
        (lambda: np.full(3, 2.0), lambda x, h: x * float(h[1]), lambda h: h.fill(7)),
        (Plain, lambda x, h: x * astuple(h)[0], set_value),
    ],
)
def test_a_value_that_the_code_does_not_name(gpu, cg, a, make, function, change):
    held = make()
    fused = cg.fuse(lambda x: function(x, held))
    fused(a), change(held), fused(a)
    assert gains(gpu) == [2, 7]


@pytest.mark.parametrize("how", ["constructor", "fused attribute"])
def test_a_global_that_is_read_further_in(gpu, cg, a, monkeypatch, how):
    held = SimpleNamespace(inner=cg.fuse(helper))
    fused = (
        cg.fuse(lambda x: x * Fresh().own)
        if how == "constructor"
        else cg.fuse(lambda x: held.inner(x))
    )
    fused(a)
    monkeypatch.setitem(globals(), "GAIN", 7.0)
    fused(a)
    assert gains(gpu) == [2, 7]


def test_an_attribute_that_the_code_cannot_read_brings_no_new_trace(cg, a):
    class Counting(Derived):
        def __init__(self):
            super().__init__()
            self.steps = 0

        @cg.fuse
        def scaled(self, x):
            traces.append(x.shape)
            return super().scaled(x)

    traces, own = [], Counting()
    for own.steps in range(3):
        own.scaled(a)
    assert len(traces) == 1


def test_a_variable_of_the_closure(gpu, cg, a):
    fused = cg.fuse(lambda x: x * gain)
    for gain in (1.0, 1.0, 1.0, 5.0):  # noqa: B007
        fused(a)
    assert gains(gpu) == [1, 1, 1, 5] and len(gpu.plans) == 1


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (lambda n: array("d", [n]), max),
        (lambda n: range(int(n)), lambda each: float(len(each))),
    ],
)
def test_a_new_object_at_the_address_of_the_last(gpu, cg, a, make, read):
    fused = cg.fuse(lambda x: x * read(table))
    for n in (2.0, 3.0, 4.0, 5.0):
        table = None
        table = make(n)
        fused(a)
    assert gains(gpu) == [2, 3, 4, 5]


def test_an_object_that_is_new_at_each_reading_brings_no_new_trace(cg, a):
    class Proxy:
        def __getattr__(self, name):
            return getattr(TABLE, name)

    traces, proxy = [], Proxy()
    fused = cg.fuse(lambda x: traces.append(x.shape) or x * proxy.get("gain"))
    for _ in REPEATS:
        fused(a)
    assert len(traces) == 1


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


def test_a_trace_does_not_keep_alive_what_it_watches(cg, a):
    @dataclass(slots=True)
    class Weights:
        table: object

    state = SimpleNamespace(weights=Weights(np.ones(100)))
    (fused := cg.fuse(lambda x: x * len(state.weights.table)))(a)
    table, state.weights = weakref.ref(state.weights.table), None
    assert fused and table() is None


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
