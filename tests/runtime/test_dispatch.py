"""What a call launches, the first time and when it is repeated."""

import functools

import numpy as np
import pytest

from tests.runtime.support import REPEATS, block_of, engines, functions


def test_a_convolution_is_one_launch_on_the_users_memory(gpu, cg, x, w):
    y = cg.conv(x, w, stride=2, padding=1, alpha=0.5)
    (launch,) = gpu.launches
    (operation,) = launch.graph
    assert launch.reads(x) and launch.reads(w) and launch.writes(y)
    assert (y.shape, y.dtype) == ((2, 4, 3, 3), np.float32)
    assert (operation["kind"], operation["alpha"]) == ("ConvolutionForward", 0.5)
    assert operation["conv"]["filter_strides"] == (2, 2)
    assert operation["x"]["strides"] == (288, 36, 6, 1)
    assert (launch.stream.address, gpu.waits) == (0, 0)


def test_repeats_plan_nothing_and_use_each_calls_own_addresses(gpu, cg, cp, x, w):
    kept = []
    for _ in range(40):
        kept.append(given := cp.empty(x.shape, x.dtype))
        kept.append(y := cg.conv(given, w))
        (launch,) = gpu.take()
        assert launch.reads(given) and launch.writes(y)
    assert (len(gpu.plans), len(gpu.handles), gpu.waits) == (1, 1, 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda cp, x: x[:1],
        lambda cp, x: cp.empty(x.shape, "float64"),
        lambda cp, x: cp.empty((2, 8, 6, 12), x.dtype)[..., ::2],
        lambda cp, x: cp.empty((x.size + 1,), x.dtype)[1:].reshape(x.shape),
    ],
    ids=["shape", "dtype", "strides", "alignment"],
)
def test_a_changed_array_is_not_taken_for_a_repeat(gpu, cg, cp, x, change):
    def described(launches):
        return [(each.function, each.arguments.get("xDesc")) for each in launches]

    for _ in REPEATS:
        cg.softmax(x)
    before = described(gpu.take()[-1:])
    cg.softmax(change(cp, x))
    after = described(gpu.take())
    cg.clear_caches()
    cg.softmax(change(cp, x))
    assert before != after == described(gpu.take())


def test_a_changed_second_array_is_checked_again(gpu, cg, cp, x, w):
    for _ in REPEATS:
        cg.conv(x, w)
    assert cg.conv(x, w[:2]).shape == (2, 2, 4, 4)
    assert gpu.take()[-1].graph[0]["w"]["dimensions"] == (2, 8, 3, 3)
    with pytest.raises(ValueError, match="channels"):
        cg.conv(x, cp.empty((4, 5, 3, 3), "float32"))
    assert not gpu.launches


def test_an_array_that_was_absent_is_noticed(gpu, cg, cp, x, w):
    bias, out = cp.empty((4,), "float32"), cp.empty((2, 4, 4, 4), "float32")
    for _ in REPEATS:
        cg.conv(x, w)
    cg.conv(x, w, bias)
    assert any(each.reads(bias) for each in gpu.take())
    assert cg.conv(x, w, out=out) is out
    assert gpu.take()[-1].writes(out)


@pytest.mark.parametrize("good, bad", [(1, 1.0), ((1, 1), (1, 1.0)), ([1, 1], [1.0, 1])])
def test_an_equal_parameter_of_a_wrong_type_is_refused_on_a_repeat(gpu, cg, x, w, good, bad):
    for _ in REPEATS:
        cg.conv(x, w, stride=good)
    gpu.take()
    with pytest.raises((TypeError, ValueError), match="stride"):
        cg.conv(x, w, stride=bad)
    assert not gpu.launches


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_parameter_that_is_changed_in_place_is_read_again(gpu, cg, x, w, kind):
    stride = kind([1, 1])
    for _ in REPEATS:
        cg.conv(x, w, stride=stride)
    stride[1] = 2
    assert cg.conv(x, w, stride=stride).shape == (2, 4, 4, 2)
    assert len(gpu.plans) == 2


def test_arrays_and_dicts_are_no_parameters(cg, cp, x, w):
    with pytest.raises(TypeError, match="GPU array"):
        cg.conv(x, w, alpha=cp.empty((), "float32"))
    with pytest.raises(TypeError, match="dict"):
        cg.conv(x, w, stride={})


def test_overlap_is_refused_on_a_repeat(gpu, cg, cp):
    buffer, separate = cp.empty((64,), "float32"), cp.empty((32,), "float32")
    for _ in REPEATS:
        cg.softmax(buffer[:32], out=separate)
    gpu.take()
    with pytest.raises(ValueError, match="out overlaps x"):
        cg.softmax(buffer[:32], out=buffer[16:48])
    assert not gpu.launches
    cg.softmax(buffer[:32], out=buffer[32:])
    assert gpu.take()[-1].writes(buffer[32:])


def test_an_input_that_is_also_out_is_copied_first_even_after_repeats(gpu, cg, cp, x, w):
    residual, out = (cp.empty((2, 4, 4, 4), "float32") for _ in range(2))
    for _ in REPEATS:
        cg.conv(x, w, residual=residual, out=out)
    gpu.take()
    for _ in REPEATS:
        cg.conv(x, w, residual=residual, out=residual)
        copy, *rest = gpu.take()
        assert copy.reads(residual) and not copy.writes(residual) and rest[-1].writes(residual)


def test_softmax_runs_in_place_with_no_copy(gpu, cg, x):
    for _ in REPEATS:
        assert cg.softmax(x, out=x) is x
        (launch,) = gpu.take()
        assert launch.reads(x) and launch.writes(x)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_each_call_gets_its_own_factors(gpu, cg, cp, dtype):
    x, out = cp.empty((4, 8), dtype), cp.empty((4, 8), dtype)
    for alpha, beta in [(1, 0)] * 3 + [(2, 0.5)] * 3 + [(0.25, 0.5), (1, 0), (2, 0.5), (2, 1)]:
        cg.softmax(x, alpha=alpha, beta=beta, out=out)
        (launch,) = gpu.take()
        assert (launch.arguments["alpha"], launch.arguments["beta"]) == (alpha, beta)


def test_beta_needs_out_even_after_repeats_without_it(cg, x):
    for _ in REPEATS:
        cg.softmax(x)
    with pytest.raises(ValueError, match="beta"):
        cg.softmax(x, beta=1.0)


def test_each_call_gets_its_own_momentum(gpu, cg, cp, x):
    scale, bias, mean, var = (cp.empty((8,), "float32") for _ in range(4))
    for momentum in (0.1, 0.1, 0.1, 0.5, 0.25, 0.1):
        y, saved = cg.batch_norm_train(
            x, scale, bias, running_mean=mean, running_var=var, momentum=momentum
        )
        (launch,) = gpu.take()
        assert launch.arguments["exponentialAverageFactor"] == momentum
        assert all(map(launch.writes, (y, mean, var, saved.mean)))


@pytest.mark.parametrize("can_compile", [True, False])
def test_narrow_parameters_are_converted_together_unless_ptx_is_refused(gpu, cg, cp, can_compile):
    if not can_compile:
        gpu.driver_failure = {"cuModuleLoadData": "JIT_COMPILER_NOT_FOUND"}.get
    x = cp.empty((2, 8, 6, 6), "float16")
    scale, bias, mean, var = (cp.empty((8,), "float16") for _ in range(4))
    y, saved = cg.batch_norm_train(x, scale, bias, running_mean=mean, running_var=var)
    cg.batch_norm_backward(y, saved)
    launched = [each.function for each in gpu.take()]
    counts = (launched.count("convert"), launched.count("cudnnTransformTensor"))
    assert counts == ((4, 0) if can_compile else (0, 9))


def test_backward_gets_the_reserve_of_its_own_forward_call(gpu, cg, cp):
    x = cp.empty((2, 6, 6, 8), "float16")
    scale, bias = cp.empty((8,), "float32"), cp.empty((8,), "float32")
    calls = [
        cg.batch_norm_train(x, scale, bias, activation="relu", channel_axis=-1) for _ in REPEATS
    ]
    reserves = [each.arguments["reserveSpace"].address for each in gpu.take()]
    assert len(set(reserves)) == len(calls)
    for (y, saved), reserve in zip(calls, reserves, strict=True):
        dx = cg.batch_norm_backward(y, saved).dx
        (launch,) = gpu.take()
        assert launch.writes(dx) and launch.arguments["reserveSpace"].address == reserve


def test_options_are_part_of_the_problem(gpu, cg, x, w):
    gpu.engines[0].notes = ("TENSOR_CORE",)
    for _ in REPEATS:
        cg.conv(x, w)
        with cg.options(tf32=True):
            cg.conv(x, w)
    cg.set_options(tf32=True)
    cg.conv(x, w)
    assert engines(gpu.launches) == [2, 1] * len(REPEATS) + [1]


def test_an_empty_result_launches_nothing(gpu, cg, x, w):
    for _ in REPEATS:
        assert cg.conv(x[:0], w).shape == (0, 4, 4, 4)
    assert not gpu.launches


def test_results_keep_the_inputs_memory_order(gpu, cg, cp):
    x = cp.empty((2, 6, 6, 8), "float32").transpose(0, 3, 1, 2)
    for _ in REPEATS:
        assert cg.activation(x, "relu").strides == x.strides
    assert set(functions(gpu.launches)) == {"ActivationForward"}


def test_an_array_that_splits_its_elements_is_copied_as_bytes(gpu, cg, cp):
    odd = cp.ndarray((8,), "float32", cp.empty((40,), "uint8")[1:].data)
    cg.softmax(odd, out=odd)
    first, *_, last = gpu.launches
    assert first.reads(odd) and last.writes(odd)
    assert {each.dtype for each in first.pointers + last.pointers} == {"int8"}


@pytest.mark.parametrize("workspace", [1000, 2**20])
def test_workspace_is_apart_from_the_operands_and_is_not_hoarded(gpu, cg, x, w, workspace):
    gpu.engines[0].workspace = workspace
    before = gpu.memory.used
    for _ in REPEATS:
        y = cg.conv(x, w)
        (launch,) = gpu.take()
        assert launch.arguments["workspace"].block not in [block_of(gpu, a) for a in (x, w, y)]
    del y
    assert gpu.memory.used - before < 2**18


def test_a_plan_takes_new_arrays_and_keeps_its_options(gpu, cg, cp, x, w):
    gpu.engines[0].notes = ("TENSOR_CORE",)
    with cg.options(tf32=True):
        plan = cg.plan(cg.conv, x, w, padding=1)
    assert not gpu.launches and plan.engine.number == 1
    out = cp.empty((2, 4, 6, 6), "float32")
    for given in [None, out] * len(REPEATS):
        y = plan(other := cp.empty(x.shape, x.dtype), w, out=given)
        (launch,) = gpu.take()
        assert launch.reads(other) and launch.writes(y) and launch.engine.number == 1
        assert (y is out) == (given is out)
    with pytest.raises(ValueError, match="make another plan"):
        plan(x[:1], w)
    with pytest.raises(TypeError, match="this plan takes x, w"):
        plan(x)


def test_a_plan_keeps_none_of_the_arrays_that_it_was_shown(gpu, cg, cp):
    x = cp.empty((4, 8), "float32")
    block, plan = block_of(gpu, x), cg.plan(cg.softmax, x)
    for _ in REPEATS:
        plan(x)
    del x
    assert block.freed


def test_a_plan_of_a_decorated_operation_has_the_wrappers_settings_and_options(gpu, cg, x, w):
    @functools.wraps(cg.conv)
    def padded(*args, **kwargs):
        with cg.options(tf32=True):
            return cg.conv(*args, padding=1, **kwargs)

    gpu.engines[0].notes = ["TENSOR_CORE"]
    plan = cg.plan(padded, x, w, stride=2)
    assert not gpu.launches
    assert plan(x, w).shape == plan(x, w=w).shape == (2, 4, 3, 3)
    assert [each.engine.number for each in gpu.launches] == [1, 1]


def decorated(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


def test_a_decorated_operation_with_several_results_can_be_planned(gpu, cg, cp, x):
    arrays = (x, cp.empty((8,), "float32"), cp.empty((8,), "float32"))
    y, saved = cg.plan(decorated(cg.batch_norm_train), *arrays)(*arrays)
    dx = cg.plan(decorated(cg.batch_norm_backward), y, saved)(y, saved).dx
    assert any(each.writes(dx) for each in gpu.launches)


@pytest.mark.parametrize(
    ("name", "shapes", "settings"),
    [
        ("attention_train", [(2, 4, 70, 64)] * 3, {}),
        ("batch_norm_train", [(2, 8, 6, 6), (8,), (8,)], {"activation": "relu"}),
    ],
)
def test_a_decorated_operation_that_saves_y_can_be_planned(gpu, cg, cp, name, shapes, settings):
    arrays = [cp.empty(shape, "float16") for shape in shapes]
    y, _ = cg.plan(decorated(getattr(cg, name)), *arrays, **settings)(*arrays)
    assert any(each.writes(y) for each in gpu.launches)


@pytest.mark.parametrize(
    "body",
    [
        lambda cg, x, stream: cg.softmax(x),
        lambda cg, x, stream: cg.softmax(x[:1], stream=stream),
        lambda cg, x, stream: cg.log_softmax(x, stream=stream),
        lambda cg, x, stream: [cg.softmax(x, stream=stream)],
        lambda cg, x, stream: cg.softmax(x, stream=stream) and cg.softmax(x, stream=stream),
    ],
)
def test_a_wrapper_that_a_plan_cannot_stand_for_is_refused(cg, x, body):
    wrapper = functools.wraps(cg.softmax)(lambda x, stream: body(cg, x, stream))
    with pytest.raises(TypeError, match="plan the operation itself"):
        cg.plan(wrapper, x)
