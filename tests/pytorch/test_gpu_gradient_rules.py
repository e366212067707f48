"""Each operation's gradient rule, through the one adapter, against finite differences."""

from random import Random

import pytest

import cudnn_gen as cg
from cudnn_gen._core.options import current_options
from cudnn_gen._runtime.plan import PLANNABLE
from tests.operations.masked_scale import MASKED_SCALE
from tests.operations.test_operations import FORWARD

pytestmark = pytest.mark.gpu
torch = pytest.importorskip("torch")
autograd = pytest.importorskip("cudnn_gen.torch._autograd")
CONSTANTS = ("mean", "var", "running_mean", "running_var")


def check(operation, shapes, settings):
    torch.manual_seed(0)
    inputs = [shape and torch.randn(shape, device="cuda", dtype=torch.double) for shape in shapes]
    for name, each in zip(operation.inputs, inputs, strict=True):
        if each is not None:
            each.abs_() if name in CONSTANTS else each.requires_grad_()
    parameters = operation.parameters(**settings)
    assert torch.autograd.gradcheck(
        lambda *tensors: autograd.with_gradients(
            operation, parameters, current_options(), *tensors
        ),
        inputs,
        nondet_tol=1e-10,
        fast_mode=True,
    )


@pytest.mark.parametrize(("function", "layouts", "settings"), FORWARD)
def test_a_rule_gives_the_slope(function, layouts, settings):
    check(PLANNABLE[function].operation, [each and each.shape for each in layouts], settings)


@pytest.mark.parametrize("seed", range(12))
def test_the_transposed_convolutions_rule(seed):
    random = Random(seed)
    stride, dilation, groups = (random.randint(1, 3) for _ in range(3))
    settings = {
        "stride": stride,
        "dilation": dilation,
        "groups": groups,
        "output_padding": random.randrange(max(stride, dilation)),
        "padding": random.choice(["same", 1, ((0, 2),), ((2, 1),)]),
        "flip": bool(seed % 2),
    }
    shapes = [(2, 2 * groups, 6), (2 * groups, 3, 3), (3 * groups,)]
    check(PLANNABLE[cg.conv_transpose].operation, shapes, settings)


def test_a_new_operation_gets_autograd_from_its_rule():
    x = torch.randn(8, 16, device="cuda", requires_grad=True)
    keep, parameters = x.detach() > 0, MASKED_SCALE.parameters(3.0)
    autograd.with_gradients(MASKED_SCALE, parameters, current_options(), x, keep).sum().backward()
    assert torch.equal(x.grad, 3.0 * keep)


def test_running_statistics_stay_out_of_the_graph():
    batch_norm = pytest.importorskip("cudnn_gen.torch").batch_norm
    x, w = torch.randn(8, 4, device="cuda"), torch.ones(4, device="cuda", requires_grad=True)
    mean, var = torch.ones(2, 4, device="cuda").unbind()
    for _ in range(2):
        mean = mean * (x * w).mean(0)
        batch_norm(x * w, mean, var, training=True).square().sum().backward()
    mean = torch.nn.Parameter(torch.zeros(4, device="cuda"))
    assert not batch_norm(x, mean, var, training=True).requires_grad
    torch.testing.assert_close(mean.detach(), 0.1 * x.mean(0))
