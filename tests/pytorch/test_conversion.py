"""`convert` and `revert`, on models of our own and of torchvision and torchaudio."""

import copy
import inspect
import io
import pickle
from itertools import permutations

import pytest

import cudnn_gen as cg
from cudnn_gen._core.cache import Cache
from tests.pytorch.cases import DEVICES, assert_near, ct, torch

nn, utils = torch.nn, torch.nn.utils
layers = pytest.importorskip("cudnn_gen.torch._norm_layers")
pytestmark = pytest.mark.filterwarnings("ignore")
everywhere = pytest.mark.parametrize("device", DEVICES)


class Own(nn.GRU):
    pass


class Model(nn.Module):
    """Its RNNs are too wide for PyTorch's operator to be left to run them."""

    def __init__(self):
        super().__init__()
        self.norm, self.lstm = nn.LayerNorm(8), nn.LSTM(8, 200, 2)
        self.grus = nn.ModuleList([nn.GRU(200, 200), nn.GRU(200, 200), Own(200, 4)])

    def forward(self, x):
        self.lstm.flatten_parameters()
        x = self.lstm(self.norm(x))[0]
        for gru in self.grus:
            x = gru(x)[0]
        return x


def kinds(model):
    return [type(each) for each in model.modules()]


def trained(model, optimizer=None, steps=3):
    """The losses and the parameters."""
    optimizer, losses = optimizer or torch.optim.SGD(model.parameters(), 0.5, momentum=0.9), []
    device = next(model.parameters()).device
    for step in range(steps):
        optimizer.zero_grad()
        x = (torch.arange(9 * 3 * 8.0).double() + step).sin().view(9, 3, 8).to(device)
        losses.append(loss := model(x).sin().sum())
        loss.backward()
        optimizer.step()
    return [*losses, *(getattr(p, "full_tensor", p.clone)() for p in model.parameters())]


def built(device, change=lambda model: None):
    torch.manual_seed(0)
    change(model := Model().double())
    return model.to(device)


def test_only_the_classes_change():
    model = built("cpu")
    before, objects = kinds(model), [*model.modules(), *model.parameters()]
    state = copy.deepcopy(model.state_dict())
    assert ct.convert(ct.convert(model)) is model
    assert kinds(model) == [Model, ct.LayerNorm, ct.LSTM, nn.ModuleList, ct.GRU, ct.GRU, Own]
    assert [*map(id, objects)] == [*map(id, [*model.modules(), *model.parameters()])]
    torch.testing.assert_close(model.state_dict(), state, atol=0, rtol=0)
    assert kinds(pickle.loads(pickle.dumps(model))) == kinds(model)
    assert b"cudnn_gen.torch._" not in pickle.dumps(model)
    assert ct.revert(model) is model and kinds(model) == before
    assert b"cudnn_gen" not in pickle.dumps(model)
    with pytest.raises(TypeError, match=r"must be a torch\.nn\.Module, not OrderedDict"):
        ct.convert(state)


@pytest.mark.parametrize("name", [name for name in ct.__all__ if "Norm" in name])
def test_a_layer_names_its_argument_as_pytorchs_does(name):
    ours, theirs = (inspect.signature(getattr(each, name).forward) for each in (ct, nn))
    assert [*ours.parameters] == [*theirs.parameters]


def tie(model):
    model.grus[1].weight_hh_l0 = model.grus[0].weight_ih_l0


def hook(model):
    model.lstm.register_forward_hook(lambda module, args, result: (result[0] * 2, result[1]))
    model.norm.register_forward_pre_hook(lambda module, args: args[0] + args[0].square())
    model.grus[0].weight_ih_l0.register_hook(torch.neg)


def parametrize(model):
    utils.parametrizations.weight_norm(model.lstm, "weight_hh_l0")
    utils.parametrizations.weight_norm(model.norm, "weight", None)


def prune(model):
    pytest.importorskip("torch.nn.utils.prune").l1_unstructured(model.lstm, "weight_ih_l1", 0.5)


@everywhere
@pytest.mark.parametrize("change", [tie, hook, parametrize, prune])
def test_training_goes_on_across_both_changes(change, device):
    results = []
    for place, swaps in ((device, (ct.convert, ct.revert)), ("cpu", (id, id))):
        model = built(place, change)
        optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
        trained(model, optimizer, 1)
        for swap in swaps:
            swap(model)
            assert isinstance(model.lstm, ct.LSTM) == (swap is ct.convert)
            results += trained(model, optimizer, 2)
    assert_near(results[: len(results) // 2], results[len(results) // 2 :])


def test_a_parametrization_can_be_removed_and_a_copy_keeps_its_class():
    utils.parametrizations.weight_norm(norm := nn.LayerNorm(4), "weight", None)
    other = copy.deepcopy(norm)
    utils.parametrize.remove_parametrizations(ct.convert(norm), "weight")
    assert type(norm) is ct.LayerNorm and not isinstance(other, ct.LayerNorm)
    assert_near([other.weight], [norm.weight])


class Doubled(ct.LayerNorm):
    def forward(self, x):
        return super().forward(x) * 2


def test_fx_runs_a_hook_once_and_traces_through_a_subclass():
    model, x = nn.Sequential(nn.BatchNorm2d(2), Doubled(4), ct.RMSNorm(4)), torch.randn(3, 2, 4, 4)
    for layer in (model[0], model[2]):
        layer.register_forward_hook(lambda module, args, y: y**2 if y.max() > 0 else y)
    expected, traced = model(x), torch.fx.symbolic_trace(ct.convert(model))
    assert_near([traced(x)], [expected])
    assert [node.target for node in traced.graph.nodes if node.op == "call_module"] == ["0", "2"]


def test_a_layer_stays_part_of_a_model_that_is_scripted():
    model = ct.convert(nn.Sequential(layer := nn.BatchNorm2d(2)))
    torch.jit.script(model)
    layer.eval()
    assert model(torch.ones(2, 2, 1, 1)).min() > 0.9


def test_quantize_dynamic_after_revert():
    model = ct.revert(ct.convert(nn.Sequential(nn.LSTM(8, 8))))
    quantized = torch.ao.quantization.quantize_dynamic(model, {nn.LSTM})
    assert "quantized" in type(quantized[0]).__module__
    assert_near(*([each(torch.ones(5, 2, 8))[0]] for each in (quantized, model)), 0.1)


@pytest.fixture
def process_group(tmp_path, device):
    backend = "nccl" if device == "cuda" else "gloo"
    torch.distributed.init_process_group(backend, f"file://{tmp_path}/store", rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


@everywhere
@pytest.mark.usefixtures("process_group")
@pytest.mark.parametrize("is_converted_first", [True, False])
def test_distributed_data_parallel(device, is_converted_first):
    model = ct.convert(built(device)) if is_converted_first else built(device)
    model = ct.convert(nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True))
    assert_near(trained(model), trained(built("cpu")))


@everywhere
@pytest.mark.usefixtures("process_group")
@pytest.mark.parametrize("shards_layers", [True, False])
@pytest.mark.skipif(torch.__version__ < "2.6", reason="FSDP2 is public from PyTorch 2.6")
def test_fsdp2(device, shards_layers):
    from torch.distributed.fsdp import fully_shard

    def without_subclass(model):  # PyTorch's own RNN would move its weights out of FSDP's memory
        model.grus[2] = nn.GRU(200, 4).double()

    model = ct.convert(built(device, without_subclass))
    mesh = torch.distributed.init_device_mesh(device, (1,))
    for each in [model.lstm, *model.grus] * shards_layers + [model]:
        fully_shard(each, mesh=mesh, reshard_after_forward=True)
    assert_near(trained(model), trained(built("cpu", without_subclass)))


def is_ours(y):
    return "Differentiated" in type(y.grad_fn).__name__


@pytest.fixture
def any_size(monkeypatch):
    for name in ("_FEWEST", "_FEWEST_CHANNELS", "_FEWEST_GROUPS", "_ELEMENTS_BEFORE_COMPILING"):
        monkeypatch.setattr(layers, name, 0)


@pytest.mark.gpu
@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("make", "channel_axis"),
    [
        (lambda: nn.BatchNorm2d(16, momentum=0.3, eps=0.1), -1),
        (lambda: nn.BatchNorm2d(16, momentum=0.3, eps=0.1), 1),
        (lambda: nn.BatchNorm2d(16, affine=False), -1),
        (lambda: nn.BatchNorm3d(16, track_running_stats=False), -1),
        (lambda: nn.GroupNorm(4, 16, eps=0.1), 1),
        (lambda: nn.GroupNorm(1, 16, affine=False), 1),
        (lambda: nn.LayerNorm(16, bias=False, eps=0.1), None),
        (lambda: nn.RMSNorm(16), None),
    ],
)
def test_a_norm_layer(make, channel_axis, dtype):
    torch.manual_seed(0)
    theirs, results, seconds = make().double(), [], []
    for each in theirs.parameters():
        each.data = torch.randn(16).bfloat16().double()
    dtype = torch.half if type(theirs) is nn.GroupNorm and dtype is torch.float32 else dtype
    ours = ct.convert(copy.deepcopy(theirs).to("cuda", dtype))
    x, dy = torch.randn(2, 6, *[5] * (2 + (type(theirs) is nn.BatchNorm3d)), 16).bfloat16()
    if channel_axis:
        x, dy = (t.movedim(-1, 1) for t in (x, dy))
        x = x.contiguous() if channel_axis == 1 else x
    kind = torch.bfloat16 if hasattr(theirs, "momentum") else dtype
    for layer, data in ((ours, x.to("cuda", kind)), (theirs, x.double())):
        y, leaves = layer(data.requires_grad_()), [data, *layer.parameters()]
        assert is_ours(y) == (layer is ours) and y.stride() == data.stride()
        gradients = torch.autograd.grad(y, leaves, dy.to(y), create_graph=True)
        seconds.append(torch.autograd.grad(gradients[0], data, dy.to(y)))
        results.append([y, *gradients, *layer.buffers(), layer.eval()(data)])
    assert_near(*results, 0.02)
    assert_near(*seconds, 0.04)


@pytest.mark.gpu
def test_a_norm_layer_gains_only_if_those_of_its_model_are_large(monkeypatch):
    from torch.utils.checkpoint import checkpoint

    monkeypatch.setattr(layers, "_FEWEST", 8 * 16)
    model = nn.Sequential(nn.BatchNorm2d(8), nn.AvgPool2d(2), nn.BatchNorm2d(8))
    model, seen = ct.convert(model).cuda(), []
    for each in model[::2]:
        each.register_forward_hook(lambda module, args, y: seen.append(is_ours(y)))

    def paths(size, call=model):
        x = torch.randn(size, 2, 2, 8, device="cuda").bfloat16().movedim(-1, 1)
        seen.clear()
        call(x).sum().backward()
        return seen[:2]

    def checkpointed(x):
        return checkpoint(model, x, use_reentrant=False)

    assert [paths(7, checkpointed), paths(8, checkpointed)] == [[False, False], [True, False]]
    assert [paths(6), paths(6)] == [[True, False], [False, False]]  # the first saw an older size
    assert [paths(7), paths(16)] == [[True, False], [True, True]]
    assert [paths(10), paths(9)] == [[True, True], [True, False]]  # with work to spare, and without


@everywhere
@pytest.mark.parametrize(
    "change",
    [
        lambda layer: None,
        lambda layer: setattr(layer, "momentum", None),
        lambda layer: setattr(layer, "track_running_stats", False),
        lambda layer: setattr(layer, "num_batches_tracked", None),
        lambda layer: setattr(layer, "bias", None),
        lambda layer: utils.parametrize.register_parametrization(layer, "weight", nn.Sigmoid()),
        lambda layer: utils.parametrize.register_parametrization(layer, "running_var", nn.ReLU()),
        nn.Module.eval,
    ],
)
def test_a_small_batch_norm_gives_pytorchs_very_bits(change, device):
    change(theirs := nn.BatchNorm2d(3, eps=0.1, momentum=0.3, device=device))
    ours, x = ct.convert(copy.deepcopy(theirs)), torch.randn(4, 3, 2, 2, device=device)
    found, expected = ([m(x), m(x + 1), m.state_dict()] for m in (ours, theirs))
    torch.testing.assert_close(found, expected, atol=0, rtol=0)
    with pytest.raises(ValueError, match="expected 4D input"):
        ours(x[0])


@everywhere
@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("how", ["property", "shadowed", "no statistics", "mixin", "patch"])
def test_a_batch_norm_that_was_tampered_with(how, device, monkeypatch):
    """Pyro puts its own look-up before the parameters, and LoRA tools patch `forward`."""

    class Rectified(nn.BatchNorm2d):
        def forward(self, x):
            return forward(self, x).relu()

    def tampered(layer):
        if how == "property":
            weight = property(lambda self: self._parameters["weight"] + 1)
            layer.__class__ = type("Shifted", (type(layer),), {"weight": weight})
        elif how == "shadowed":
            vars(layer)["weight"] = layer.weight * 2
        elif how == "no statistics":
            layer.track_running_stats = False
            del layer.running_mean, layer.running_var, layer.num_batches_tracked
        elif how == "mixin":
            is_converted = type(layer) is ct.BatchNorm2d
            layer.__class__ = type("Both", (*[ct.BatchNorm2d] * is_converted, Rectified), {})
        return layer

    forward, theirs = nn.BatchNorm2d.forward, nn.BatchNorm2d(8, device=device)
    if how == "patch":
        monkeypatch.setattr(nn.BatchNorm2d, "forward", Rectified.forward)
    ours = ct.convert(copy.deepcopy(theirs))
    x = torch.randn(4, 3, 3, 8, device=device).bfloat16().movedim(-1, 1)
    y = tampered(ours)(x)
    assert is_ours(y) == (device == "cuda" and how not in ("mixin", "patch"))
    torch.testing.assert_close(y, tampered(theirs)(x), atol=0.02, rtol=0.02)


@pytest.mark.gpu
@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("kind", [nn.BatchNorm2d, nn.BatchNorm3d])
def test_a_batch_norm_gives_pytorchs_strides_for_every_order_of_the_axes(kind):
    shape, theirs = (2, 8, 3, 4, 5)[: 4 + (kind is nn.BatchNorm3d)], kind(8).cuda()
    ours, taken = ct.convert(copy.deepcopy(theirs)), 0
    for order in permutations(range(len(shape))):
        x = torch.empty_permuted(shape, order, device="cuda", dtype=torch.bfloat16).normal_()
        taken += is_ours(y := ours(x))
        torch.testing.assert_close(y, theirs(x), atol=0.02, rtol=0.02, check_stride=True)
    assert taken == 2  # with the channels first, and last


@pytest.mark.gpu
@pytest.mark.parametrize("warmups", [1, 2])
def test_a_capture_runs_ours_only_after_a_warm_up_has(warmups, monkeypatch):
    """In the first step, the first layer does not yet know how large the last one's input is."""
    monkeypatch.setattr(layers, "_FEWEST", 2**10)
    monkeypatch.setattr(layers, "_warm", Cache(8))
    theirs = nn.ModuleList([nn.BatchNorm2d(8), nn.BatchNorm2d(8)]).cuda()
    ours, graph = ct.convert(copy.deepcopy(theirs)), torch.cuda.CUDAGraph()
    x = torch.randn(8, 4, 4, 8, device="cuda").bfloat16().movedim(-1, 1)

    def step(model):
        return model[0](x), model[1](x.float().repeat(4, 1, 1, 1))

    for _ in range(warmups):
        step(ours), step(theirs)
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        found = step(ours)
    assert is_ours(found[0]) == (warmups == 2)
    x.normal_(1, 2)
    graph.replay()
    assert_near([*found, *ours.buffers()], [*step(theirs), *theirs.buffers()], 0.02)


def test_a_copy_of_a_model_counts_its_own_sizes():
    model = ct.convert(nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 2), nn.GroupNorm(1, 2)))
    other = copy.deepcopy(model)
    other(torch.ones(3, 4))
    assert (model[0]._sizes, other[0]._sizes) == ([0, 0], [12, 6])
    nested = torch.nested.nested_tensor([torch.ones(2, 4), torch.ones(1, 4)])
    assert model[0](nested).is_nested and torch.func.vmap(model)(torch.ones(5, 3, 4)).dim() == 3


@pytest.mark.gpu
def test_a_row_norm_waits_until_its_shape_has_paid_for_compiling(monkeypatch):
    from torch.utils.checkpoint import checkpoint

    monkeypatch.setattr(layers, "_FEWEST", 64)
    monkeypatch.setattr(layers, "_ELEMENTS_BEFORE_COMPILING", 3 * 7 * 24)
    layer, x = ct.LayerNorm(24).cuda(), torch.randn(7, 24, device="cuda")
    with cg.options(autotune=True):  # which its recomputation does not see
        checkpointed = checkpoint(layer, x, use_reentrant=False)
    assert [is_ours(layer(x)) for _ in range(4)] == [False, False, True, True]
    assert not any(is_ours(layer(x[:2])) for _ in range(20))
    checkpointed.sum().backward()


def loss_of(outputs):
    outputs = [outputs] if torch.is_tensor(outputs) else outputs
    return sum(each.double().square().mean() for each in outputs if each.requires_grad)


def audio_model(name):
    """With its inputs. Tacotron2 packs its input, and flattens its LSTM at each call."""
    models = pytest.importorskip("torchaudio.models")
    if name == "DeepSpeech":
        return models.DeepSpeech(20, 320), [torch.randn(3, 1, 30, 20).double()]
    if name == "WaveRNN":
        model = models.WaveRNN([2, 2], 16, 4, 1, 200, 32, 5, 8, 16, 16)
        return model, [torch.randn(2, 1, 24).double(), torch.randn(2, 1, 8, 10).double()]
    encoder = models.Tacotron2(encoder_embedding_dim=64, symbol_embedding_dim=64).encoder.eval()
    return encoder, [torch.randn(3, 64, 12).double(), torch.tensor([12, 7, 4])]


@everywhere
@pytest.mark.parametrize("name", ["DeepSpeech", "WaveRNN", "Tacotron2"])
def test_torchaudios_models(name, device):
    (theirs, inputs), results = audio_model(name), []
    ours = ct.convert(copy.deepcopy(theirs.double()).to(device))
    assert any(isinstance(each, (ct.RNN, ct.LSTM, ct.GRU)) for each in ours.modules())
    for model, place in ((ours, device), (theirs, "cpu")):
        loss = loss_of(y := model(*(each.to(place) for each in inputs)))
        results.append([y, *torch.autograd.grad(loss, [*model.parameters()])])
    assert_near(*results)


@pytest.mark.gpu
@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v2", "convnext_tiny", "swin_t"])
def test_torchvisions_models(name):
    """In bfloat16, ours must be about as near to float32 as PyTorch's own is."""
    exact = pytest.importorskip("torchvision.models").get_model(name, num_classes=10)
    exact = exact.to("cuda", memory_format=torch.channels_last)
    x = torch.randn(16, 3, 64, 64, device="cuda").contiguous(memory_format=torch.channels_last)
    ours, theirs, seen = ct.convert(copy.deepcopy(exact)), copy.deepcopy(exact), []
    for each in ours.modules():
        each.register_forward_hook(lambda module, args, y: seen.append(is_ours(y)))

    def results(model):
        torch.manual_seed(0)
        with torch.autocast("cuda", torch.bfloat16, enabled=model is not exact):
            loss_of(y := model(x)).backward()
        gradients = torch.cat([each.grad.flatten() for each in model.parameters()])
        return y, gradients, torch.cat([y[0], *(each.flatten() for each in model.buffers())])

    for module in (m for model in (exact, ours, theirs) for m in model.modules()):
        if isinstance(module, nn.Dropout) or type(module).__name__ == "StochasticDepth":
            module.p = 0.0
    for found, plain, wanted in zip(*map(results, (ours, theirs, exact)), strict=True):
        assert (found - wanted).norm() <= 2 * (plain - wanted).norm() + 1e-3 * wanted.norm()
    assert sum(seen) >= 10


@everywhere
def test_torchvisions_feature_extractor_traces_a_converted_model(device):
    extraction = pytest.importorskip("torchvision.models.feature_extraction")
    model = pytest.importorskip("torchvision.models").resnet18().to(device).eval()
    expected = model(x := torch.randn(1, 3, 32, 32, device=device))
    extractor = extraction.create_feature_extractor(ct.convert(model), ["layer1.0.bn1", "fc"])
    assert_near([extractor(x)["fc"]], [expected], 1e-4)
    torch.save(model, io.BytesIO())
