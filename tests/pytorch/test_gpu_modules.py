"""`cudnn_gen.torch` against `torch.nn` in float64 on the CPU."""

import copy
import io
import itertools
import runpy
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
cgt = pytest.importorskip("cudnn_gen.torch")
F, packing = torch.nn.functional, torch.nn.utils.rnn
pytestmark = pytest.mark.gpu


def flat(result):
    y, states = result
    y = y.data if isinstance(y, packing.PackedSequence) else y
    return [y, *(states if isinstance(states, tuple) else [states])]


def assert_same(ours, theirs, tolerance=1e-9):
    ours, theirs = ([each.double().cpu() for each in side] for side in (ours, theirs))
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=tolerance)


def pair(name="LSTM", dtype=torch.double, algorithm="standard", **settings):
    theirs = getattr(torch.nn, name)(4, 6, 2, **settings).double()
    ours = getattr(cgt, name)(4, 6, 2, algorithm=algorithm, **settings).to("cuda", dtype)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


@pytest.mark.parametrize("form", ["batched", "unbatched", "packed"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("LSTM", {"bidirectional": True, "proj_size": 3}),
        ("GRU", {"batch_first": True, "bias": False}),
        ("RNN", {"nonlinearity": "relu", "bidirectional": True}),
    ],
)
def test_modules_match(name, settings, form):
    modules, results = pair(name, **settings), []
    assert list(modules[0].state_dict()) == list(modules[1].state_dict())
    x = torch.randn((5, 4) if form == "unbatched" else (5, 5, 4), dtype=torch.double)
    first = [each.detach() for each in flat(modules[1](x))[1:]]
    for module, device in zip(modules, ("cuda", "cpu"), strict=True):
        leaves = [each.to(device, copy=True).requires_grad_() for each in (x, *first)]
        given = leaves[0]
        if form == "packed":
            given = packing.pack_padded_sequence(given, [2, 5, 1, 5, 3], module.batch_first, False)
        outputs = flat(module(given, tuple(leaves[1:]) if name == "LSTM" else leaves[1]))
        loss = sum(each.square().sum() for each in outputs)
        loss.backward(retain_graph=True)
        loss.backward()
        results.append([*outputs, *(each.grad for each in (*leaves, *module.parameters()))])
    assert_same(*results)


def test_copies_moves_and_optimizers():
    ours, theirs = pair()
    x = torch.randn(5, 3, 4, dtype=torch.double)
    ours(x.cuda())
    torch.save(ours, file := io.BytesIO())
    file.seek(0)
    for module in (
        copy.deepcopy(ours),
        torch.load(file, weights_only=False),
        copy.deepcopy(ours).cpu().cuda(),
    ):
        assert len({each.untyped_storage().data_ptr() for each in module.parameters()}) == 1
        assert_same(flat(module(x.cuda())), flat(theirs(x)))
    assert_same(flat(copy.deepcopy(ours).cpu()(x)), flat(theirs(x)))
    ours.weight_hh_l0 = torch.nn.Parameter(ours.weight_hh_l0.detach().clone())  # no longer flat
    for module, data in ((ours, x.cuda()), (theirs, x)):
        optimizer = torch.optim.Adam(module.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            module(data)[1][0].sum().backward()
            optimizer.step()
    assert_same(ours.parameters(), theirs.parameters(), 1e-6)


def test_what_pytorch_users_do_to_modules():
    ours, theirs = pair(proj_size=3)
    x = torch.randn(5, 3, 4, dtype=torch.double)
    ours(x.cuda()[:, :0])[0].sum().backward()
    assert not ours.weight_hr_l0.grad.any()
    packed = packing.pack_padded_sequence(x, [5, 3, 2])
    on_gpu, expected = packed.to("cuda"), flat(theirs(packed))
    with torch.device("cuda"):
        assert_same(flat(ours(on_gpu)), expected)
    assert_same(flat(torch.compile(ours, backend="eager")(x.cuda())), flat(theirs(x)))
    torch.nn.utils.parametrizations.weight_norm(ours, "weight_hh_l0")
    with torch.no_grad():
        ours(x.cuda())
        ours._flat_weights = [each.detach() for each in ours._flat_weights]  # as torch.nn needs too
        assert_same(flat(copy.deepcopy(ours)(x.cuda())), flat(theirs(x)), 1e-6)


def test_a_weight_changed_before_backward_is_noticed():
    ours, _ = pair()
    y, _ = ours(torch.ones(2, 1, 4, device="cuda", dtype=torch.double))
    with torch.no_grad():
        ours.bias_hh_l1.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast(dtype):
    ours, theirs = pair(dtype=torch.float32)
    x = torch.randn(5, 3, 4)
    with torch.autocast("cuda", dtype):
        y, _ = ours(x.cuda())
    y.sum().backward()
    theirs(x.double())[0].sum().backward()
    assert (y.dtype, ours.weight_ih_l0.grad.dtype) == (dtype, torch.float32)
    assert_same(*([each.grad for each in m.parameters()] for m in (ours, theirs)), 0.05)


def test_dropout_follows_the_seed_and_the_mode():
    ours, theirs = pair(dropout=0.5)
    x = torch.ones(5, 3, 4, dtype=torch.double)

    def two_steps():
        torch.manual_seed(5)
        return [ours(x.cuda())[0] for _ in range(2)]

    first = two_steps()
    assert not torch.equal(*first)
    assert_same(two_steps(), first, 0)
    assert_same(flat(ours.eval()(x.cuda())), flat(theirs.eval()(x)))


def test_pytorchs_switches_are_followed():
    module, x = (
        cgt.RNN(256, 256, algorithm="standard").cuda(),
        torch.randn(2, 64, 256, device="cuda"),
    )
    exact, errors = copy.deepcopy(module).double()(x.double())[0], []
    for tf32 in (True, False):
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=tf32):
            errors.append((module(x)[0] - exact).abs().max().item())
    assert errors[1] < 1e-5 < errors[0]
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        y, _ = cgt.LSTM(256, 64).cuda()(torch.randn(1000, 1, 256, device="cuda"))
    assert y.grad_fn.trace.options.deterministic
    assert y.grad_fn.trace.route == "persist_static_small_h"  # as in PyTorch


def test_distributed_data_parallel(tmp_path):
    ours, theirs = pair()
    x = torch.randn(5, 3, 4, dtype=torch.double)
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        for module, data in (
            (torch.nn.parallel.DistributedDataParallel(ours), x.cuda()),
            (theirs, x),
        ):
            for _ in range(2):
                module(data)[0].sum().backward()
    finally:
        torch.distributed.destroy_process_group()
    assert_same(*([each.grad for each in module.parameters()] for module in (ours, theirs)))


def gradients_of(function, tensors, device):
    leaves = [each.to(device, copy=True).requires_grad_() for each in tensors]
    y = function(*leaves)
    y.square().sum().backward()
    return [y, *(each.grad for each in leaves)]


@pytest.mark.parametrize("kind", [None, "relu", "gelu"])
def test_fused_conv(kind):
    tensors = [
        torch.randn(s, dtype=torch.double) for s in ((2, 3, 6, 6), (4, 3, 3, 3), (4,), (2, 4, 3, 3))
    ]
    after = getattr(F, kind) if kind else torch.clone
    assert_same(
        gradients_of(
            lambda x, w, b, z: cgt.conv(x, w, b, stride=2, padding=1, residual=z, activation=kind),
            tensors,
            "cuda",
        ),
        gradients_of(lambda x, w, b, z: after(F.conv2d(x, w, b, 2, 1) + z), tensors, "cpu"),
    )


@pytest.mark.parametrize("training", [False, True])
def test_fused_batch_norm(training):
    tensors = [torch.randn(s, dtype=torch.double) for s in ((4, 3, 5), (3,), (3,), (4, 3, 5))]
    ours, theirs = (
        [torch.full((3,), v, dtype=torch.double, device=d) for v in (0.5, 2)]
        for d in ("cuda", "cpu")
    )
    assert_same(
        gradients_of(
            lambda x, w, b, z: cgt.batch_norm(
                x, *ours, w, b, training, residual=z, activation="relu"
            ),
            tensors,
            "cuda",
        ),
        gradients_of(
            lambda x, w, b, z: F.relu(F.batch_norm(x, *theirs, w, b, training) + z), tensors, "cpu"
        ),
    )
    assert_same(ours, theirs)


def test_the_character_model_learns_as_pytorchs_does():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/char_model.py"))
    ours, theirs = (example["train"](kind, 60)[0] for kind in (cgt.LSTM, torch.nn.LSTM))
    assert ours == pytest.approx(theirs, rel=0.02)
    assert ours < 3


def test_one_shape_whose_strides_change_from_call_to_call():
    """The calls share a plan, which copies other arrays for each of them."""
    ours, theirs = pair()
    values = [torch.randn(shape, dtype=torch.double) for shape in ((5, 3, 6), *[(2, 3, 6)] * 4)]
    x = torch.randn(5, 3, 4, dtype=torch.double)

    def step(module, x, dy, h, c, dh, dc):
        leaves = [each.detach().requires_grad_() for each in (x, h, c)]
        results = flat(module(leaves[0], tuple(leaves[1:])))
        sources = [*leaves, *module.parameters()]
        return [*results, *torch.autograd.grad(results, sources, (dy, dh, dc))]

    expected = step(theirs, x, *values)
    for choice in itertools.product((False, True), repeat=len(values)):
        pairs = zip(values, choice, strict=True)
        given = [t.cuda().mT.contiguous().mT if is_strided else t.cuda() for t, is_strided in pairs]
        assert_same(step(ours, x.cuda(), *given), expected)
