"""Programs and graphs, built against the real library, and the keys that they are cached by."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest

import cudnn_gen as cg
from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import BackendNumericalNote as Note
from cudnn_gen._adapters.base import DEFAULT_STREAM, View
from cudnn_gen._adapters.device_array import OnCore
from cudnn_gen._core.axes import Axis
from cudnn_gen._core.cache import Cache
from cudnn_gen._core.dtypes import FLOAT16, FLOAT32, element_type
from cudnn_gen._core.layout import Layout, alignment_of, channel_order, dense
from cudnn_gen._core.options import Options, current_options
from cudnn_gen._lowering import copying, trust
from cudnn_gen._lowering.engines import why_not_allowed
from cudnn_gen._ops.conv import lowering as conv_lowering
from cudnn_gen._ops.pool import lowering as pool
from cudnn_gen._ops.pool.functions import MAX_POOL
from cudnn_gen._runtime import operands
from cudnn_gen._runtime.arguments import has_type_of
from cudnn_gen._runtime.choices import lowered
from tests.operations.frameworks import scattered
from tests.operations.requests import request_for


def layout_of(array):
    dtype = element_type(array.dtype, "array")
    return Layout(array.shape, array.strides, dtype, alignment_of(array.ctypes.data))


class OnNoGpu(OnCore):
    """Reads a NumPy array's layout as if it were on a GPU. Nothing is ever launched on it."""

    keeps_order = True

    def view(self, array, name, stream):
        return View(array, array.ctypes.data, layout_of(array), 0, DEFAULT_STREAM)


@pytest.fixture
def requested(monkeypatch):
    monkeypatch.setattr(operands, "framework_of", lambda array, name: OnNoGpu())
    monkeypatch.setattr(operands, "require_gpu", lambda: None)
    return request_for


def builders(request):
    task = request.selection.task
    routes = task.operation.routes(task.problem, task.options)
    return {route.name: lowered(task, route, None) for route in routes}


def a(*shape, dtype="f"):
    size = int(np.prod(shape))
    room = np.zeros(size + 16, dtype)
    return room[-room.ctypes.data % 16 // room.itemsize :][:size].reshape(shape)


@pytest.mark.parametrize("seed", range(30))
def test_every_route_of_a_convolution_is_a_graph_that_engines_can_be_trusted_with(requested, seed):
    random = np.random.default_rng(seed)
    spatial, groups, dtype = int(random.integers(1, 4)), int(random.integers(1, 3)), "efd"[seed % 3]
    x, w, bias = (
        a(2, 2 * groups, *[7] * spatial, dtype=dtype),
        a(4, 2, *[3] * spatial, dtype=dtype),
        a(4, dtype=dtype),
    )
    x, w = (scattered(each, random, flips=True)[1] for each in (x, w))
    settings = {
        "stride": random.integers(1, 4, spatial),
        "padding": random.integers(0, 3, (spatial, 2)),
        "groups": groups,
        "flip": bool(seed % 2),
    }
    forward = requested(cg.conv, x, w, bias, activation="relu", **settings)
    dy = a(*forward.selection.task.problem.results[0].shape, dtype=dtype)
    for each in (
        forward,
        requested(cg.conv_backward_data, dy, w, x.shape, **settings),
        requested(cg.conv_backward_filter, dy, x, w.shape, **settings),
    ):
        for name, builder in builders(each).items():
            (graph,) = builder.graphs
            operations = graph.finalized(None).ops
            assert len(operations) == (3 if "fused" in name else 1)
            orders = [channel_order(graph.operands[0].ndim, last) for last in (False, True)]
            assert any(all(each.is_dense(order) for each in graph.operands) for order in orders)
            assert {each.alignment for each in graph.operands} == {16}
            conv = operations[0].conv
            assert each is forward or conv.pre_paddings == conv.post_paddings
            assert conv.conv_mode is cudnn.ConvolutionMode.CROSS_CORRELATION


def test_the_padded_copy_of_x_has_the_windows_of_the_original():
    def windows(values, axis):
        places = np.add.outer(np.arange(axis.y) * axis.stride, np.arange(axis.w) * axis.dilation)
        return np.pad(values, (axis.before, places.max()))[places]

    def viewed(values, layout):
        start, step = layout.offset // 4, layout.strides[2] // 4
        return values[start::step][: layout.shape[2]]

    random = np.random.default_rng(0)
    for _ in range(500):
        axis = Axis(*map(int, random.integers(1, 9, 5)), before=int(random.integers(12)))
        x, padded = np.arange(1, axis.x + 1), np.zeros(axis.gathered.x)
        layouts = (dense((1, 1, len(each)), FLOAT32) for each in (padded, x))
        to, origin = conv_lowering._shared_parts(*layouts, [axis])
        assert to.shape == origin.shape == (1, 1, len(viewed(padded, to)))
        viewed(padded, to)[...] = viewed(x, origin)
        np.testing.assert_array_equal(windows(padded, axis.gathered), windows(x, axis))


def test_the_graph_says_what_the_user_asked(requested):
    call = requested(cg.conv, a(2, 4, 9), a(6, 2, 3), stride=2, padding=1, groups=2, alpha=3)
    builder = builders(call)["as is"]
    (operation,) = builder.graphs[0].finalized(None).ops
    assert (len(builder.steps), builder.temporary_bytes) == (1, 0)
    assert (operation.alpha, operation.y.dimensions) == (3, [2, 6, 1, 5])
    conv = operation.conv
    assert (conv.filter_strides, conv.pre_paddings, conv.post_paddings) == ([1, 2], [0, 1], [0, 1])


@pytest.mark.parametrize(
    "call",
    [
        lambda r: r(cg.conv, a(2, 4, 6, 12), a(6, 4, 3, 3), padding="same"),
        lambda r: r(cg.conv, a(2, 6, 6, 4), a(6, 3, 3, 4), channel_axis=-1),
        lambda r: r(cg.softmax, a(2, 3, 4, 5, 6, 7), 3),
        lambda r: r(cg.softmax, a(6)[::2]),
        lambda r: r(cg.activation, a(4, 6).T[:4], "tanh"),
        lambda r: r(cg.max_pool, a(2, 4, 6, 12)[..., ::2], 2),
        lambda r: r(cg.batch_norm_infer, a(2, 4, 6, 12)[..., ::2], a(4), a(4), mean=a(4), var=a(4)),
    ],
)
def test_what_cudnn_takes_as_it_is_is_not_copied(requested, call):
    builder = builders(call(requested))["as is"]
    assert (len(builder.steps), builder.temporary_bytes) == (1, 0)


def test_all_that_changes_a_program_changes_its_key(requested):
    x, w = a(2, 4, 6, 6), a(6, 4, 3, 3)

    def key(*args, options=None, **kwargs):
        with cg.options(**(options or {})):
            return requested(cg.conv, *args, **kwargs).key

    assert key(x, w, stride=[1, 1]) == key(a(2, 4, 6, 6), a(6, 4, 3, 3), stride=np.array([1, 1]))
    settings = {
        "stride": 2,
        "padding": 1,
        "dilation": 2,
        "flip": True,
        "alpha": 2,
        "activation": "elu",
    }
    options = {"tf32": True, "deterministic": True, "autotune": True, "workspace_limit": 0}
    keys = [
        key(x, w),
        key(x[:1], w),
        key(x.swapaxes(2, 3), w),
        key(a(289)[1:].reshape(x.shape), w),
        key(a(*x.shape, dtype="e"), a(*w.shape, dtype="e")),
        key(x, w, a(6)),
        *(key(x, w, **{name: value}) for name, value in settings.items()),
        *(key(x, w, options={name: value}) for name, value in options.items()),
    ]
    assert len(set(keys)) == len(keys)


def test_options_filter_engines():
    tensor_core, racy = frozenset([Note.TENSOR_CORE]), frozenset([Note.NONDETERMINISTIC])
    assert why_not_allowed(tensor_core, FLOAT32, Options())
    assert not why_not_allowed(tensor_core, FLOAT32, Options(tf32=True))
    assert not why_not_allowed(tensor_core | racy, FLOAT16, Options())
    assert why_not_allowed(racy, FLOAT16, Options(deterministic=True))
    assert why_not_allowed(frozenset([Note.DOWN_CONVERT_INPUTS]), FLOAT32, Options(tf32=True))


def test_options_nest_and_stay_in_their_thread():
    seen = []
    with cg.options(tf32=True), cg.options(workspace_limit=5):
        thread = threading.Thread(target=lambda: seen.append(current_options()))
        thread.start()
        thread.join()
        assert (current_options().tf32, current_options().workspace_limit) == (True, 5)
    assert seen == [current_options()]
    assert not current_options().tf32


def test_the_cache_evicts_what_is_not_used():
    cache = Cache(3)
    for key in range(100):
        cache.add(key, str(key))
        assert cache.get(0) == "0"
    assert set(cache.entries) == {0, 98, 99}


@pytest.mark.parametrize("seed", range(200))
def test_the_pieces_of_a_copy_add_up_to_it(seed, monkeypatch):
    monkeypatch.setattr(copying, "MAX_ELEMENTS", 40)
    monkeypatch.setattr(copying, "MAX_AXES", 3)
    monkeypatch.setattr(trust, "MAX_PERMUTED", 2)
    monkeypatch.setattr(trust, "MAX_LAUNCH", 20)
    random = np.random.default_rng(seed)
    shape = random.integers(1, 5, random.integers(0, 6))
    values = random.standard_normal([n if random.integers(4) else 1 for n in shape])
    source = np.broadcast_to(scattered(values, random, flips=True)[1], shape)
    target = scattered(np.zeros(shape), random, flips=True)[1]
    arrays = (target, source)

    def viewed(layout):
        interface = {
            "version": 3,
            "shape": layout.shape,
            "strides": layout.strides,
            "typestr": "<f8",
        }
        interface["data"] = (arrays[layout.slot].ctypes.data + layout.offset, False)
        return np.asarray(SimpleNamespace(__array_interface__=interface))

    for pair in copying.broadcast_copies(layout_of(target), layout_of(source)._replace(slot=1)):
        for to, origin in copying.pieces(*pair):
            assert to.is_plain and to.ndim <= 3 and max(to.span, origin.span) <= 40
            assert 0 not in origin.strides
            assert to.size <= 20
            viewed(to)[...] = viewed(origin)
    np.testing.assert_array_equal(target, source)


@pytest.mark.parametrize("stride", [1.0, (1.0, 1.0), [1, 1.0], np.ones(2)])
def test_a_parameter_that_only_equals_a_checked_one_is_checked_too(requested, stride):
    cache, x, w = Cache(8), a(2, 4, 6, 6), a(6, 4, 3, 3)
    for good in (1, (1, 1)):
        first = requested(cg.conv, x, w, stride=good, cache=cache)
        cache.add(first.key, first.selection)
    with pytest.raises(TypeError, match="stride must be an int"):
        requested(cg.conv, x, w, stride=stride, cache=cache)


def test_the_fast_path_tells_equal_parameters_of_other_types_apart():
    known = (1, (1, (2, 3)), 0.5)
    assert has_type_of((1, (1, (2, 3)), float("0.5")), known)
    for other in ((1.0, *known[1:]), (1, (1, (2, 3.0)), 0.5), (True, *known[1:])):
        assert not has_type_of(other, known)


@pytest.mark.parametrize("seed", range(100))
def test_the_tiles_of_a_pooling_have_the_windows_of_the_whole(seed, monkeypatch):
    monkeypatch.setattr(trust, "MAX_GRID", 2)
    monkeypatch.setattr(trust, "MAX_POOLING_THREADS", 30)
    random = np.random.default_rng(seed)
    window, stride = (tuple(map(int, random.integers(1, 6, 2))) for _ in range(2))
    padding = tuple(int(random.integers(each // 2 + 1)) for each in window)
    x = np.arange(3 * 3 * 9 * 12).reshape(3, 3, 9, 12)
    parameters = MAX_POOL.parameters(window, stride, padding, ceil_mode=bool(seed % 2))
    y = MAX_POOL.infer([dense(x.shape, FLOAT32)], parameters).results[0].shape

    def windows(x, y, padding):
        for n, c, *place in np.ndindex(*y):
            starts = np.array(place) * stride - padding
            yield x[n, c, *map(slice, starts.clip(0), starts + window)].tolist()

    found = []
    size = trust.pooling_tile(x.shape, y, window)
    for tile in pool.tiles(pool.Pooling(None, window, padding, stride), x.shape, y, size):
        shape = [stop - start for start, stop in tile.y]
        assert max(shape[:2]) <= 2 and np.prod([*shape, *window]) <= 30
        found += windows(x[*(slice(*each) for each in tile.x)], shape, tile.pooling.padding)
    assert sorted(found) == sorted(windows(x, y, padding))


def test_no_launch_comes_near_two_to_the_31(requested):
    x = np.lib.stride_tricks.as_strided(a(1, dtype="e"), (2**31 - 128,), (2,))
    steps = builders(requested(cg.activation, x, "relu"))["as is"].steps
    parts = [(each.offset, each.size) for step in steps for each in step.targets]
    assert parts == [(0, 2**30), (2**31, 2**30 - 128)]
