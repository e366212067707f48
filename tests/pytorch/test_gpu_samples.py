"""PyTorch's own samples, from the installed package, beside its float64 results on the CPU."""

import copy
from functools import partial

import pytest

import cudnn_gen as cg
from tests.operations.frameworks import DTYPES, assert_close

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudnn_gen.torch")
tree_leaves, tree_map = torch.utils._pytree.tree_leaves, torch.utils._pytree.tree_map
DEVICE = "cuda"
pytestmark = pytest.mark.gpu
each_dtype = pytest.mark.parametrize(  # in groups, since importing the samples is slow
    "dtype", [pytest.param(each, marks=pytest.mark.xdist_group(each)) for each in DTYPES]
)


class NotOfferedError(Exception):
    """The sample uses an option that the operation does not have."""


class Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx, forward, backward, x):
        ctx.gradient = backward
        ctx.save_for_backward(x, y := forward(x))
        return y

    @staticmethod
    def backward(ctx, dy):
        return None, None, ctx.gradient(dy, *ctx.saved_tensors)


def batched(function, spatial, x):
    return function(x) if x.ndim == spatial + 2 else function(x[None])[0]


def conv(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    settings = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    return batched(lambda x: ct.conv(x, weight, bias, **settings), weight.ndim - 2, x)


@torch.no_grad()
def conv_transpose(x, weight, bias=None, **settings):
    return batched(lambda x: cg.conv_transpose(x, weight, bias, **settings), weight.ndim - 2, x)


def pool(kind, spatial, x, window, **settings):
    forward, backward = getattr(cg, f"{kind}_pool"), getattr(cg, f"{kind}_pool_backward")
    passes = (
        lambda x: forward(x, window, **settings),
        lambda dy, x, y: backward(dy, window, x=x, **settings),
    )
    return batched(partial(Differentiable.apply, *passes), spatial, x)


def max_pool(spatial, x, kernel_size, return_indices=False, **settings):
    return pool("max", spatial, x, kernel_size, **settings)


def avg_pool(spatial, x, kernel_size, *args, **settings):
    names = ("stride", "padding", "ceil_mode", "count_include_pad", "divisor_override")
    settings |= dict(zip(names, args, strict=False))
    if settings.pop("divisor_override", None):
        raise NotOfferedError
    return pool("avg", spatial, x, kernel_size, **settings)


def softmax(name, x, dim):
    forward, backward = getattr(cg, name), getattr(cg, f"{name}_backward")
    return Differentiable.apply(
        partial(forward, axis=dim), lambda dy, x, y: backward(dy, y, dim), x
    )


def activation(kind, x, alpha=None, approximate="none"):
    kind += "_tanh" * (approximate == "tanh")
    return Differentiable.apply(
        partial(cg.activation, kind=kind, coefficient=alpha),
        lambda dy, x, y: cg.activation_backward(dy, kind, x=x, coefficient=alpha),
        x,
    )


def batch_norm(x, *args, **settings):
    if x.ndim < 2 or (settings.get("training") and settings.get("momentum", 0) < 0):
        raise NotOfferedError
    return ct.batch_norm(x, *args, **settings)


OPERATIONS = {
    **{f"nn.functional.conv{n}d": conv for n in (1, 2, 3)},
    **{f"nn.functional.conv_transpose{n}d": conv_transpose for n in (1, 2, 3)},
    **{f"nn.functional.max_pool{n}d": partial(max_pool, n) for n in (1, 2, 3)},
    **{f"nn.functional.avg_pool{n}d": partial(avg_pool, n) for n in (1, 2, 3)},
    **{name: partial(softmax, name) for name in ("softmax", "log_softmax")},
    **{name: partial(activation, name) for name in ("sigmoid", "tanh")},
    **{f"nn.functional.{name}": partial(activation, name) for name in ("relu", "elu", "gelu")},
    "nn.functional.relu6": partial(activation, "clipped_relu"),
    "nn.functional.silu": partial(activation, "swish"),
    "nn.functional.batch_norm": batch_norm,
}


def in_float64(value):
    if not torch.is_tensor(value):
        return value
    if not value.is_floating_point():
        return value.cpu()
    return value.detach().to("cpu", torch.double, copy=True).requires_grad_(value.requires_grad)


def floats(tree):
    return [t for t in tree_leaves(tree) if torch.is_tensor(t) and t.is_floating_point()]


def compare(ours, theirs, given, dtype, what, parameters=((), ())):
    """The results, what is updated in place, and all gradients."""
    wide = tree_map(in_float64, given)
    sides = []
    for function, (args, kwargs), own in zip(
        (ours, theirs), (given, wide), parameters, strict=True
    ):
        outputs, inputs = floats(function(*args, **kwargs)), [*floats((args, kwargs)), *own]
        sides.append([*outputs, *inputs])
        if sides[0][0].requires_grad:
            seeded = torch.Generator().manual_seed(0)
            slopes = [torch.randint(-4, 5, y.shape, generator=seeded).to(y) / 4 for y in outputs]
            leaves = [each for each in inputs if each.requires_grad]
            sides[-1] += torch.autograd.grad(outputs, leaves, slopes, materialize_grads=True)
    for place, pair in enumerate(zip(*sides, strict=True)):
        actual, expected = (each.detach().double().cpu().numpy() for each in pair)
        assert_close(actual, expected, dtype, f"[{place}] of {what}", slack=5)


@pytest.fixture(autouse=True)
def without_tf32():
    pytest.importorskip("expecttest")  # PyTorch's samples import it
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@each_dtype
@pytest.mark.parametrize("name", OPERATIONS)
def test_op_db(name, dtype):
    from torch.testing._internal.common_methods_invocations import op_db

    info = next(each for each in op_db if each.name == name and not each.variant_test_name)
    samples, count = list(info.sample_inputs(DEVICE, getattr(torch, dtype), requires_grad=True)), 0
    for sample in samples[:: 1 + len(samples) // 300]:  # max pooling has thousands
        if "max_pool" in name:
            sample.kwargs["return_indices"] = False
        for each in (sample, sample.noncontiguous()):
            given = (each.input, *each.args), each.kwargs
            try:
                compare(OPERATIONS[name], info.op, given, dtype, each.summary())
            except NotOfferedError:
                continue
            count += 1
    assert count


@each_dtype
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_module_db(name, training, dtype):
    from torch.testing._internal.common_modules import module_db

    torch.manual_seed(0)
    info = next(each for each in module_db if each.module_cls is getattr(torch.nn, name))
    samples = info.module_inputs_func(info, DEVICE, getattr(torch, dtype), True, training)
    count = 0
    for sample in samples:
        made, called = sample.constructor_input, sample.forward_input
        if made.kwargs.get("nonlinearity") == "relu" and "16" in dtype:
            continue  # its gradient jumps at zero, so rounding alone could fail it
        ours = getattr(ct, name)(*made.args, **made.kwargs).to(DEVICE, getattr(torch, dtype))
        theirs = info.module_cls(*made.args, **made.kwargs).double()
        theirs.load_state_dict(ours.state_dict())
        given = ((called.args, called.kwargs), dtype, made.kwargs)
        rival = copy.deepcopy(theirs).to(DEVICE, getattr(torch, dtype)).train()
        if dtype != "bfloat16" or is_within_bounds(rival, theirs.train(), *given):
            compare_modules(ours.train(training), theirs.train(training), *given)
            count += 1
    assert count > len(samples) / 3


def compare_modules(ours, theirs, *given):
    compare(ours, theirs, *given, [list(each.parameters()) for each in (ours, theirs)])


def is_within_bounds(*arguments):
    """In bfloat16, states of up to 9 put a few gradients out of them, PyTorch's own too."""
    try:
        compare_modules(*arguments)
    except AssertionError:
        return False
    return True
