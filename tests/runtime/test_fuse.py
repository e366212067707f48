"""How `fuse` traces, splits and explains."""

import math
import random

import numpy as np
import pytest

from tests.runtime.recording import Engine
from tests.runtime.support import functions, scratch_bytes


@pytest.fixture(autouse=True)
def compiling(gpu):
    gpu.engines, gpu.capability = [Engine(1, compiles=True)], (8, 0)  # which needs no fences


@pytest.fixture
def a(cp):
    return cp.empty((64, 64), "float16")


def steps(launch):
    return [
        each["pointwise"]["mode"] if "pointwise" in each else each["kind"] for each in launch.graph
    ]


def numbers(launch):
    return [each for each in launch.arguments.values() if isinstance(each, float)]


def gated(cg):
    return cg.fuse(lambda x, a, b, gain: cg.activation(x @ a, "swish") * cg.matmul(x, b) * gain)


def test_each_product_takes_what_follows_it_into_its_graph(gpu, cg, a):
    y = gated(cg)(a, a, a, 0.5)
    launches = gpu.take()
    assert [*map(steps, launches)] == [["Matmul", "SWISH_FWD"], ["Matmul", "MUL", "MUL"]]
    assert launches[1].writes(y)


def test_it_is_split_where_no_engine_takes_the_whole(gpu, cg, a):
    gpu.heuristics = lambda graph, mode: gpu.engines * (len(graph) < 3)
    assert gated(cg).explain(a, a, a, 0.5).splitlines()[1:] == [
        "  1. matmul, swish: engine 1 (compiled)",
        "     No more is fused, since matmul runs faster in a graph of its own.",
        "  2. matmul, mul: engine 1 (compiled)",
        "     No more is fused, since as one graph up to mul, cuDNN's heuristics offer no engine.",
        "  3. mul: engine 1 (compiled)",
    ]
    assert not gpu.take()
    gated(cg)(a, a, a, 0.5)
    assert [len(each.graph) for each in gpu.take()] == [2, 2, 1]


@pytest.mark.parametrize("trouble", ["no engine", "refuses", "fails"])
def test_it_runs_even_if_no_graph_does(gpu, cg, a, trouble):
    gpu.engines = (
        [Engine(1, compiles=True, **{trouble: "NOT_SUPPORTED"})] if " " not in trouble else []
    )
    gpu.fallbacks = []
    gated(cg)(a, a, a, 0.5)
    ran = [each.function for each in gpu.take() if not each.status]
    assert ran.count("tiles_float") == 2 and ran.count("map_float") == 3


def test_small_values_come_first_and_unused_ones_never(gpu, cg, a):
    @cg.fuse
    def function(x, row):
        cg.math.exp(x)
        return -x * (row + 1) - x

    function(a, a[0])
    assert [*map(steps, gpu.take())] == [["ADD"], ["NEG", "MUL", "SUB"]]


def test_numbers_and_what_follows_from_them_are_bound_at_the_launch(gpu, cg, a):
    traces = []

    @cg.fuse
    def blend(x, share):
        traces.append(x.shape)
        return x * share + (1 - share) / 2

    for share in (0.25, 0.0, 1.0, 0.25, 3.0):
        blend(a, share)
        assert numbers(gpu.take()[0]) == [share, (1 - share) / 2]
    assert len(traces) == len(gpu.plans) == 1
    blend(a[:8], 0.5)
    assert traces == [(64, 64), (8, 64)]


@pytest.mark.parametrize(
    "decides",
    [lambda n: n > 2, lambda n: bool(n - 1), lambda n: np.sqrt(n) > 1, lambda n: [0, 0, 0, 1][n]],
)
def test_a_number_that_python_looks_at_gets_a_trace_for_each_value(gpu, cg, a, decides):
    function = cg.fuse(lambda x, n: -x if decides(n) else abs(x))
    for n in (1, 3, 1, 3, 1):
        function(a, n)
    assert [steps(each)[0] for each in gpu.take()] == ["ABS", "NEG"] * 2 + ["ABS"]


@pytest.mark.parametrize(
    "number",
    [
        lambda n: (1 << n) + (n << 1) + (n >> 1) + (99 >> n),
        lambda n: (n & 3) + (5 & n) + (n | 8) + (8 | n) + (n ^ 6) + (6 ^ n) + ~n,
        lambda n: divmod(n, 2)[1] + 2 * divmod(23, n)[0],
        lambda n: math.trunc(n / 2) + math.floor(n / 3) + math.ceil(n / 4),
    ],
)
def test_an_int_takes_all_of_pythons_operators(gpu, cg, a, number):
    function = cg.fuse(lambda x, n: x * number(n))
    for n in (3, 4, 7, 3):
        function(a, n)
        assert numbers(gpu.take()[0]) == [number(n)]


def test_a_fused_function_inside_another_joins_its_graph(gpu, cg, a):
    inner = cg.fuse(lambda x, *, gain: x * gain)
    cg.fuse(lambda x, n: inner(x, gain=n) + x)(a, 3.0)
    assert [*map(steps, gpu.take())] == [["MUL", "ADD"]]


def test_math_outside_a_fused_function_compiles_nothing(gpu, cg, a):
    assert cg.math.sum(cg.math.exp(a), axis=1).shape == (64,)
    assert functions(gpu.take()) == ["map_float", "reduce_float"] and not gpu.plans


@pytest.mark.parametrize("seed", range(30))
def test_shapes_follow_numpy(gpu, cg, cp, seed):
    pick = random.Random(seed).choice
    shape = [pick([1, 2, 8]) for _ in range(pick([2, 3, 4]))]
    shapes = [[pick([1, n]) for n in shape][pick([0, 0, 1]) :], shape]
    axis, keepdims = pick([None, 0, -1, (0, 1)]), pick([False, True])
    index = pick([0, slice(None, None, -1), (..., None), (slice(1), -1)])

    def function(x, y):
        z = x * y
        return z.sum(axis, keepdims=keepdims), z[index] + 1, z.T.reshape(-1), z @ y.swapaxes(-1, -2)

    found = cg.fuse(function)(*(cp.empty(each, "float32") for each in shapes))
    assert [each.shape for each in found] == [
        np.shape(each) for each in function(*map(np.ones, shapes))
    ]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("float16", "float32", "float32"),
        ("float16", "bfloat16", "float32"),
        ("float64", "float16", "float64"),
        ("float16", "int64", "float16"),
        ("bool", "bfloat16", "bfloat16"),
        ("bool", "bool", "float32"),
    ],
)
def test_types_are_promoted(gpu, cg, cp, first, second, expected):
    found = cg.fuse(lambda x, y: (x * y * 0.5, x < y))(cp.empty(8, first), cp.empty(8, second))
    assert [each.dtype.name for each in found] == [expected, "bool"]


def test_a_function_that_is_traced_for_each_number_plans_once(gpu, cg, a):
    function = cg.fuse(lambda x, t: x * math.sqrt(t))
    for t in (1, 4, 9, 4):
        function(a, t)
    assert [*map(numbers, gpu.take())] == [[1], [2], [3], [2]] and len(gpu.plans) == 1


def test_a_number_that_is_used_twice_at_each_step_is_computed_once(gpu, cg, a):
    @cg.fuse
    def function(x, n):
        root = 1.0
        for _ in range(200):
            root = (root + n / root) / 2
        return x * root

    function(a, 4.0), function(a, 49.0)
    assert [*map(numbers, gpu.take())] == [[2], [7]]


@pytest.mark.parametrize(
    "holds",
    [
        lambda x, n: x.dtype == np.float16 and x.dtype == np.dtype("float16") == x.dtype,
        lambda x, n: x.dtype != np.float32 and x.dtype in {"float16"} and x.dtype != 3,
        lambda x, n: isinstance(n, float) and not isinstance(n, int),
        lambda x, n: x[:, np.int64(1)].shape == (64,),
    ],
)
def test_stand_ins_answer_as_the_real_ones_would(gpu, cg, a, holds):
    cg.fuse(lambda x, n: -x if holds(x, n) else abs(x))(a, 0.5)
    assert steps(gpu.take()[0]) == ["NEG"]


def test_a_computed_value_changes_in_place_under_all_its_names(gpu, cg, cp, a):
    @cg.fuse
    def function(x, wide):
        y = alias = -x
        y *= wide
        return alias

    assert function(a, cp.empty(64, "float32")).dtype == a.dtype
    assert steps(gpu.take()[0])[:2] == ["NEG", "MUL"]


@pytest.mark.parametrize("target", [lambda x: x, lambda x: (-x)[0], lambda x: [y := -x, y.T][0]])
def test_memory_that_others_see_is_not_changed_in_place(cg, a, target):
    with pytest.raises(TypeError, match="pass it in `out`"):
        cg.fuse(lambda x: target(x).__iadd__(1))(a)


def test_an_inner_out_is_refused(cg, a):
    with pytest.raises(TypeError, match="not to a call in it"):
        cg.fuse(lambda x, y: cg.math.exp(x, out=y))(a, a)


def test_a_product_gets_a_stored_sum_in_its_declared_type(gpu, cg, cp, a):
    cg.fuse(lambda x, w: (x * x).mean(-1) @ w + 1)(cp.empty((64, 64, 16), "float16"), a)
    product = gpu.take()[-1].graph[0]
    assert product["a"]["data_type"] == product["b"]["data_type"]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_long_function_reuses_its_memory(gpu, cg, cp, dtype):
    @cg.fuse
    def function(x):
        for _ in range(150):
            x = x * x + 0.25
        return x

    x = cp.empty((64, 64), dtype)
    assert scratch_bytes(cg.plan(function, x)) <= 2 * 64 * 64 * np.dtype(dtype).itemsize
    function(x)
    assert len(gpu.take()) == (10 if dtype == "float32" else 300)


@pytest.mark.parametrize(
    "trouble",
    [{"refuses": "NOT_SUPPORTED"}, {"fails": "NOT_SUPPORTED"}, {"workspace": 99}],
    ids=str,
)
def test_an_operation_keeps_its_other_routes(gpu, cg, a, trouble):
    gpu.engines, gpu.fallbacks = [Engine(0, **trouble)], []
    with cg.options(workspace_limit=0):
        cg.fuse(lambda a, b: a @ b + 1)(a, a)
    assert "tiles_float" in functions(gpu.take())


@pytest.mark.parametrize(("dtype", "expected"), [("float16", "float32"), ("float64", "float64")])
def test_numbers_that_flags_choose_lose_no_digits(gpu, cg, cp, dtype, expected):
    found = cg.fuse(lambda x: (cg.math.where(x > 0, 0.1, 2), (x > 0) * 0.1))(cp.empty(8, dtype))
    assert [each.dtype.name for each in found] == [expected] * 2
