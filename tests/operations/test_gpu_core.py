"""Integer arrays, scalars that are bound at the launch, and launches from bare addresses."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cudnn_gen as cg
from cudnn_gen._adapters import framework_of, view_of
from cudnn_gen._core.dtypes import element_type
from cudnn_gen._core.layout import dense
from cudnn_gen._core.operation import Operation, Problem
from cudnn_gen._core.options import current_options
from cudnn_gen._core.routes import in_each_form
from cudnn_gen._ops.batch_norm.operations import TRAIN
from cudnn_gen._ops.conv.operations import CONV
from cudnn_gen._runtime import dispatch
from cudnn_gen._runtime.executable import Executable
from tests.operations.masked_scale import MaskedScaleParameters, masked_scale
from tests.operations.test_gpu_cases import near

pytestmark = pytest.mark.gpu
WHOLE_TYPES = ["int8", "uint8", "int32", "int64", "bool"]


@pytest.mark.parametrize("dtype", WHOLE_TYPES)
def test_integers_are_copied_exactly_from_any_layout(cp, dtype):
    random = np.random.default_rng(0)
    values = random.integers(-(2**63), 2**63 - 1, (6, 70, 9)).astype(dtype)
    values = values if dtype != "bool" else random.random(values.shape) < 0.5
    for _ in range(8):
        index = tuple(slice(None, None, int(random.choice([1, 2, -1]))) for _ in range(3))
        axes = random.permutation(3)
        copied = cg.to_device(cp.asarray(values)[index].transpose(axes))
        np.testing.assert_array_equal(copied.to_numpy(), values[index].transpose(axes), strict=True)
    target = cg.to_device(np.zeros_like(values))
    target[::2].copy_from(cp.broadcast_to(cp.asarray(values)[:1], (3, 70, 9)))
    assert (target.to_numpy()[::2] == values[:1]).all() and not target.to_numpy()[1::2].any()


@pytest.mark.parametrize("dtype", WHOLE_TYPES)
def test_integers_are_filled(cp, dtype):
    value = {"int8": -128, "uint8": 200, "int32": -70_000, "int64": 2**40 + 5, "bool": 1}[dtype]
    fill = Operation(
        name="fill",
        parameters=MaskedScaleParameters,
        inputs=("like",),
        infer_problem=lambda like, p: Problem(
            results=(dense(like.shape, element_type(dtype, "")),)
        ),
        routes=in_each_form(lambda problem, b, like, out: b.fill(out, value)),
    )
    result = dispatch.dispatch(fill, MaskedScaleParameters(1), (cp.ones((37, 5)), None))
    assert result.dtype == dtype and (result == value).all()


@pytest.mark.parametrize("mask_type", ["bool", "int32"])
def test_a_graph_takes_integers_and_a_new_scalar_at_each_launch(torch, mask_type):
    x, keep = torch.randn(2, 64, 32, device="cuda").unbind()
    keep = (keep > 0).to(getattr(torch, mask_type)).T.contiguous().T
    cg.clear_caches()
    for gain in (2.0, 3.0, 2.0, -0.5, 3.0, 3.0):
        near(masked_scale(x, keep, gain), x.double() * gain * keep)
    assert len(dispatch.SHARED.selections.entries) == 1
    replay = cg.capture(lambda: masked_scale(x, keep, 7.0))
    masked_scale(x, keep, 9.0)
    near(replay(), x.double() * 7 * keep)


def test_a_factor_that_changes_at_every_call(torch):
    x = torch.randn(4, 8, 6, 6, device="cuda")
    c, total, mean, var = torch.ones(8, device="cuda"), x * 0, *torch.zeros(2, 8, device="cuda")
    calls = [
        lambda **more: cg.softmax(x, **more),
        lambda **more: cg.activation(x, "tanh", **more),
        lambda **more: cg.activation(x, "gelu", **more),
        lambda **more: cg.avg_pool(x, 3, stride=1, padding=1, **more),
        lambda **more: cg.batch_norm_infer(x, c, c, mean=c, var=c, **more),
    ]
    cg.clear_caches()
    for call in calls:
        plain = call().double()
        for step in range(2, 8):
            expected = plain / step + total.double() * (1 - 1 / step)
            near(call(alpha=1 / step, beta=1 - 1 / step, out=total), expected)
    assert len(dispatch.SHARED.selections.entries) == 2 * len(calls)
    for step in range(1, 6):  # the plain mean of all batches
        cg.batch_norm_train(x + step, c, c, running_mean=mean, running_var=var, momentum=1 / step)
    near(mean, x.double().mean((0, 2, 3)) + 3)


def test_each_graph_of_a_route_is_tuned_and_recalled(torch):
    x, y = torch.randn(2000, 4096, device="cuda"), torch.randn(64, device="cuda")
    both = cg.fuse(lambda x, y: (x * x + 1, y * y - 1))  # two shapes, and so two graphs
    with cg.options(autotune=True):
        first = cg.plan(both, x, y)
        cg.clear_caches()
        assert cg.plan(both, x, y).engine == first.engine
    found = cg.plan(both, x, y, engine=first.engine)(x, y)
    near(found[0], x * x + 1)
    near(found[1], y * y - 1)


def launched(torch, operation, inputs, parameters):
    """Planned before its results exist, and launched by another thread on a stream of its own."""
    layouts = [each if each is None else view_of(each, "").layout for each in inputs]
    runtime = framework_of(inputs[0], "x").runtime()
    plan = Executable(operation, layouts, parameters, current_options(), runtime, 0)
    allocate = framework_of(inputs[0], "x").fast_path_hooks.allocator
    outputs = [each and allocate(each)() for each in (*plan.results, plan.reserve)]
    scratch = torch.empty(plan.scratch_bytes, dtype=torch.uint8, device="cuda")
    addresses = tuple(0 if t is None else t.data_ptr() for t in (*inputs, *outputs, scratch))
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    ThreadPoolExecutor(1).submit(plan.launch, addresses, side.cuda_stream).result()
    side.synchronize()
    return outputs[0]


def test_operations_are_launched_from_addresses(torch):
    random = np.random.default_rng(0)
    x, w = (torch.tensor(random.standard_normal(s)).cuda() for s in ((2, 4, 9, 9), (6, 4, 3, 3)))
    y = launched(torch, CONV, (x[..., ::2], w, None, None), CONV.parameters(padding=1))
    near(y, torch.conv2d(x[..., ::2], w, padding=1))
    half = x.half().contiguous(memory_format=torch.channels_last)
    y = launched(torch, TRAIN, (half, *[None] * 5), TRAIN.parameters(activation="relu"))
    near(y, torch.nn.functional.batch_norm(x, None, None, training=True).relu(), "float16")
