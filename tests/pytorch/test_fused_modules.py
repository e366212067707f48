"""A fused function's guards see into PyTorch's modules."""

import pytest

import cudnn_gen as cg
from cudnn_gen._ops.fuse.guards import Guards

torch = pytest.importorskip("torch")


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.alpha, self.steps = 2.0, torch.nn.Parameter(torch.ones(())), 0

    def forward(self, x):
        return x * self.gain * self.alpha.item() if self.training else x


def stepped(module):
    module.alpha.grad = torch.ones(())
    torch.optim.SGD(module.parameters(), 0.1).step()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda module: module,
        lambda module: lambda x: module(x),
        lambda module: torch.nn.Sequential(torch.nn.Identity(), module),
        lambda module: lambda x, layers=torch.nn.ModuleList([module]): layers[0](x),  # noqa: B008
        lambda module: lambda x, layers=torch.nn.ModuleDict({"a": module}): layers["a"](x),  # noqa: B008
    ],
)
@pytest.mark.parametrize(
    "change",
    [Scaled.eval, lambda e: setattr(e, "gain", 3.0), stepped, lambda e: e.alpha.data.mul_(2)],
)
def test_a_called_modules_state_is_watched(wrap, change):
    roots = [wrap(module := Scaled())]
    guards = Guards(roots, [0])
    module.steps += 1
    assert guards.hold(roots)
    change(module)
    assert not guards.hold(roots)


@pytest.mark.parametrize("first", [1.0, float("nan")])
def test_a_tensor_is_watched_in_inference_mode(first):
    with torch.inference_mode():
        gain = torch.tensor(first)
        roots = [lambda x: x * gain.item()]
        (guards := Guards(roots, [0])).ignore_changes(roots)
        assert guards.hold(roots)
        gain.fill_(2)
        assert not guards.hold(roots)


def test_a_child_that_is_reached_by_a_computed_name_is_watched():
    model = torch.nn.Module()
    model.layer0 = Scaled()
    roots = [lambda x, n: getattr(model, f"layer{n}")(x)]
    guards = Guards(roots, [0])
    assert guards.hold(roots)
    model.layer0.gain = 3.0
    assert not guards.hold(roots)


def test_a_method_watches_the_forward_that_it_calls_and_not_the_one_that_calls_it():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = Scaled()

        def forward(self, x):
            return self.called(self.inner(x))

        @cg.fuse
        def called(self, x):
            return -x

        @cg.fuse
        def calling(self, x):
            return self(x)

    model = Model()
    both = [model, Model.called.__wrapped__], [model, Model.calling.__wrapped__]
    guards = [Guards(roots, [0, 1]) for roots in both]
    model.inner.gain = 3.0
    assert [*map(Guards.hold, guards, both)] == [True, False]
