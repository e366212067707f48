"""Options, plans, tuning and memory."""

import time

import numpy as np
import pytest

import cudnn_gen as cg
from cudnn_bindings.v9 import Determinism, MathType, Status
from cudnn_gen._lowering import engines
from cudnn_gen._runtime import dispatch, trial_operands
from tests.operations.test_gpu_cases import near

pytestmark = pytest.mark.gpu


@pytest.fixture
def directions(torch):
    """Each direction of one convolution: its function, its arguments and its result."""
    x, w, dy = (
        torch.randn(shape, device="cuda")
        for shape in ((16, 64, 56, 56), (64, 64, 3, 3), (16, 64, 54, 54))
    )
    grad, (x64, w64, dy64) = torch.nn.grad, (each.double() for each in (x, w, dy))
    return [
        (cg.conv, (x, w), torch.conv2d(x64, w64)),
        (cg.conv_backward_data, (dy, w, x.shape), grad.conv2d_input(x.shape, w64, dy64)),
        (cg.conv_backward_filter, (dy, x, w.shape), grad.conv2d_weight(x64, w.shape, dy64)),
    ]


@pytest.mark.parametrize("autotune", [False, True])
def test_a_workspace_limit_holds(directions, autotune):
    with cg.options(workspace_limit=2**20, autotune=autotune):
        for function, arguments, expected in directions:
            near(function(*arguments), expected)
            assert max(c.workspace for c in cg.plan(function, *arguments).candidates()) <= 2**20


def test_candidates_are_ranked_filtered_and_can_be_forced(directions):
    for function, arguments, expected in directions:
        with cg.options(deterministic=True):
            table = cg.plan(function, *arguments).candidates()
            working = [row for row in table if row.status is Status.SUCCESS]
            assert len(working) > 1
            assert [row.time for row in table] == sorted(row.time for row in table)
            assert {(r.determinism, r.math) for r in table} == {
                (Determinism.DETERMINISTIC, MathType.FMA_MATH)
            }
            assert repr(table).splitlines()[0].split()[0] == "status"
            forced = cg.plan(function, *arguments, engine=working[1])
        assert forced.engine == working[1].engine
        near(forced(*arguments[:2]), expected, "float16")


def test_a_slow_host_does_not_change_an_engines_time(torch, monkeypatch):
    x, w = (torch.ones(8, 8, n, n, device="cuda", dtype=torch.half) for n in (9, 3))
    plan, real = cg.plan(cg.conv, x, w), trial_operands._launcher
    usual = plan.candidates()[0].time

    def launcher(*arguments):
        launch = real(*arguments)

        def slowly(repeats):
            for _ in range(repeats):
                until = time.perf_counter() + 100e-6
                while time.perf_counter() < until:
                    pass
                launch(1)

        return slowly

    monkeypatch.setattr(trial_operands, "_launcher", launcher)
    assert plan.candidates()[0].time < min(1.5 * usual, 0.05)


def test_the_engines_are_those_of_one_request_to_the_heuristics(directions, monkeypatch):
    def offered():
        plans = (cg.plan(function, *arguments) for function, arguments, _ in directions)
        return [(each.engine, {row.engine for row in each.candidates()}) for each in plans]

    in_parts = offered()
    monkeypatch.setattr(engines, "_COUNTS", (None,))
    cg.clear_caches()
    assert offered() == in_parts


def test_tuning_alters_none_of_the_arrays(torch):
    x, w = torch.ones(4, 8, 9, 9, device="cuda"), torch.ones(8, 8, 3, 3, device="cuda")
    out = torch.ones(4, 8, 7, 7, device="cuda")
    mean, var = torch.zeros(8, device="cuda"), torch.ones(8, device="cuda")
    with cg.options(autotune=True):
        cg.plan(cg.conv, x, w, beta=1, out=out).candidates()
        assert (out == 1).all()
        near(cg.conv(x, w, beta=1, out=out), torch.full_like(out, 73))
        cg.batch_norm_train(x, None, None, running_mean=mean, running_var=var)
    near(mean, torch.full_like(mean, 0.1))


def test_a_plan_for_every_stateless_operation(torch):
    x, c = torch.randn(2, 4, 6, 6, device="cuda"), torch.rand(4, device="cuda")
    w, small = torch.randn(4, 4, 1, 1, device="cuda"), torch.randn(2, 4, 3, 3, device="cuda")
    saved = cg.batch_norm_train(x, c, c).saved
    calls = [
        (cg.conv, (x, w, c), (), {"residual": x}),
        (cg.conv, (x, w), (), {"residual": x}),
        (cg.conv_transpose, (x, w), (), {}),
        (cg.conv_backward_data, (x, w), (x.shape,), {}),
        (cg.conv_backward_filter, (x, x), (w.shape,), {}),
        (cg.conv_backward_bias, (x,), (), {}),
        *((f, (x,), (1,), {}) for f in (cg.softmax, cg.log_softmax, cg.max_pool, cg.avg_pool)),
        *((f, (x, x), (), {}) for f in (cg.softmax_backward, cg.log_softmax_backward)),
        *((f, (small,), (2,), {"x": x}) for f in (cg.max_pool_backward, cg.avg_pool_backward)),
        (cg.activation, (x,), ("elu",), {}),
        (cg.activation_backward, (x,), ("tanh",), {"y": x}),
        (cg.batch_norm_train, (x, c, c), (), {}),
        (cg.batch_norm_backward, (x, saved), (), {}),
        (cg.batch_norm_infer, (x, c, c), (), {"mean": c, "var": c}),
        (cg.batch_norm_infer_backward, (x, x, c), (), {"mean": c, "var": c}),
    ]
    for function, arrays, settings, named in calls:
        plan = cg.plan(function, *arrays, *settings, **named)
        expected = function(*arrays, *settings, **named)
        for actual in (plan(*arrays, **named), plan(*arrays, **named)):
            near(*((a[0] if isinstance(a, tuple) else a) for a in (actual, expected)))
        assert plan.candidates()[0].status is Status.SUCCESS


def test_a_plan_freezes_its_options_and_shapes(torch, cp):
    x = (torch.ones(8, 64, 32, 32, device="cuda") + 2**-12).contiguous(
        memory_format=torch.channels_last
    )
    w = torch.ones(64, 64, 1, 1, device="cuda")
    plan = cg.plan(cg.conv, x, w)
    cg.clear_caches()
    with cg.options(tf32=True):
        assert (plan(x, w) == 64.015625).all()
        assert (plan(cp.asarray(x.contiguous()), w) == 64.015625).all()
    with pytest.raises(ValueError, match="make another plan"):
        plan(x[:4], w)
    with pytest.raises(TypeError, match="this plan takes x, w"):
        plan(x)


def test_lack_of_memory_falls_back_and_is_not_remembered(cp):
    x, w = cp.ones((16, 64, 56, 56), "e"), cp.ones((64, 64, 3, 3), "e")
    out, pool = cp.empty((16, 64, 54, 54), "e"), cp.cuda.MemoryPool()
    plan = cg.plan(cg.conv, x, w, out=out)
    best, repeated = plan.engine, cp.broadcast_to(x[:1], x.shape)  # which has to be copied
    assert next(row for row in plan.candidates() if row.engine == best).workspace > 2**21
    pool.set_limit(2**20)
    with cp.cuda.using_allocator(pool.malloc):
        for _ in range(2):
            plan(x, w, out=out)
        with pytest.raises(cg.OutOfMemoryError):
            cg.conv(repeated, w, out=out)
    assert (out == 576).all()
    assert plan.engine == best
    assert (cg.conv(repeated, w, out=out) == 576).all()


def test_caches_are_bounded(torch):
    x = torch.randn(dispatch.CAPACITY + 100, device="cuda")
    for length in range(1, len(x)):
        y = cg.activation(x[:length], "relu")
    assert torch.equal(y, x[:-1].relu())
    assert len(dispatch.SHARED.selections.entries) == dispatch.CAPACITY
    assert len(dispatch.SHARED.fast_paths.entries) == dispatch.CAPACITY


def test_deterministic_gradients_repeat_their_bits(directions):
    with cg.options(deterministic=True, autotune=True):
        for function, arguments, _ in directions:
            first = function(*arguments).cpu().numpy()
            cg.clear_caches()
            np.testing.assert_array_equal(function(*arguments).cpu().numpy(), first)


def test_engines_are_checked_on_the_least_alignment_and_timed_on_the_usual(torch, monkeypatch):
    x, w = torch.ones(2, 8, 9, 9, device="cuda"), torch.ones(8, 8, 3, 3, device="cuda")
    plan, launches, real = cg.plan(cg.conv, x, w), [], trial_operands._launcher

    def launcher(session, program, given, scalars):
        launches.append((program.engine, tuple(each % 256 for each in given[:2])))
        return real(session, program, given, scalars)

    monkeypatch.setattr(trial_operands, "_launcher", launcher)
    best = plan.candidates()[0].engine
    timed, *_, checked = [offsets for engine, offsets in launches if engine == best]
    assert (timed, checked) == ((0, 0), (16, 16))
