"""What PyTorch's users do beyond a plain training step."""

import copy
import gc
import weakref

import pytest

import cudnn_gen as cg
from cudnn_bindings import v9 as cudnn
from tests.pytorch.test_gpu_modules import assert_same, flat, pair

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudnn_gen.torch")
pytestmark = pytest.mark.gpu


def randn(*shape, dtype=torch.double):
    return torch.randn(shape, device="cuda", dtype=dtype)


@pytest.mark.parametrize("kind", ["attention", "batch norm", "layer norm", "RNN"])
def test_saved_in_a_users_own_function_makes_no_cycle(kind):
    x = randn(2, 3, 4, 8).requires_grad_()
    rnn = cg.RNN("gru", 8, 8, dtype="float64", like=x.detach())

    class Own(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            y, ctx.kept = {
                "attention": lambda: cg.attention_train(x, x, x),
                "batch norm": lambda: cg.batch_norm_train(x, None, None, activation="relu"),
                "layer norm": lambda: cg.layer_norm_train(x),
                "RNN": lambda: rnn.forward_train(x[0]),
            }[kind]()
            return y[0] if kind == "RNN" else y

    gc.disable()
    try:
        result = weakref.ref(Own.apply(x))
        assert result() is None
    finally:
        gc.enable()


KINDS = ["relu", "sigmoid", "tanh", "elu", "clipped_relu", "swish", "gelu", "gelu_tanh"]


@pytest.mark.parametrize("kind", KINDS)
def test_second_derivatives_of_each_activation(kind):
    tensors = [randn(*s).requires_grad_() for s in ((2, 2, 5), (3, 2, 2), (3, 1), (2, 3, 4))]
    assert torch.autograd.gradgradcheck(
        lambda x, w, b, z: ct.conv(x, w, b, residual=z, activation=kind), tensors, nondet_tol=1e-10
    )


def test_a_hessian_of_one_tensor_in_two_places():
    a = randn(2, 2, 3)
    hessians = [
        torch.autograd.functional.hessian(lambda a, f=f: f(a, a).square().sum(), a)
        for f in (ct.conv, torch.conv1d)
    ]
    assert_same(hessians[:1], hessians[1:])


def test_second_derivatives_of_a_packed_lstm_with_a_projection():
    x, h, c = (torch.randn(s, dtype=torch.double) for s in ((5, 3, 4), (4, 3, 2), (4, 3, 6)))
    results = []
    for module, device in zip(pair(proj_size=2, bidirectional=True), ("cuda", "cpu"), strict=True):
        leaves = [each.to(device, copy=True).requires_grad_() for each in (x, h, c)]
        packed = torch.nn.utils.rnn.pack_padded_sequence(leaves[0], [2, 5, 4], False, False)
        loss = sum(each.square().sum() for each in flat(module(packed, leaves[1:])))
        leaves += module.parameters()
        firsts = torch.autograd.grad(loss, leaves, create_graph=True)
        results.append(torch.autograd.grad(sum(each.square().sum() for each in firsts), leaves))
    assert_same(*results)


@pytest.mark.parametrize("name", ["attention", "GRU"])
def test_with_dropout_a_second_derivative_is_an_error_that_names_its_cure(name):
    x, gru = randn(4, 2, 3, 4).requires_grad_(), pair("GRU", dropout=0.5)[0]

    def gradient():
        y = gru(x[0])[0] if name == "GRU" else ct.attention(x, x, x, dropout_p=0.5)
        return torch.autograd.grad(y.square().sum(), x, create_graph=True)[0].sum()

    first = gradient()
    with pytest.raises(RuntimeError, match=r"no second derivatives.*enabled=False"):
        first.backward()
    with torch.backends.cudnn.flags(enabled=False):
        gradient().backward()
    assert x.grad.any()


def test_a_hessian_is_an_error_where_pytorchs_operators_run_too():
    gru = ct.GRU(4, 6).cuda()
    with pytest.raises(RuntimeError, match=r"not implemented|not supported"):
        torch.autograd.functional.hessian(lambda a: gru(a)[0].sum(), randn(2, 2, 4).float())


def test_hooks_that_compress_float32_spare_the_reserve():
    ours, theirs = pair(dtype=torch.half)
    x, packed = torch.randn(5, 3, 4).half(), []

    def pack(tensor):
        packed.append(tensor.dtype)
        return tensor.dtype, tensor.bfloat16() if tensor.dtype is torch.float32 else tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda kept: kept[1].to(kept[0])):
        y, _ = ours(x.cuda())
        image = randn(8, 4, 4, 8, dtype=torch.half).movedim(-1, 1).requires_grad_()
        z = ct.batch_norm(image, None, None, training=True, residual=image, activation="relu")
    assert packed.count(torch.uint8) == 2
    y.sum().backward()
    theirs(x.double())[0].sum().backward()
    assert_same(*([each.grad for each in m.parameters()] for m in (ours, theirs)), 0.01)
    assert torch.autograd.grad(z.sum(), image)[0].isfinite().all()


@pytest.mark.parametrize("algorithm", ["standard", "persist_static", "auto"])
@pytest.mark.parametrize("autocasts", [False, True])
def test_bfloat16_where_cudnn_has_none(monkeypatch, autocasts, algorithm):
    types, set_v8 = set(), cudnn.RNNDescriptor.set_v8
    monkeypatch.setattr(cudnn, "get_version", lambda: 9_10_02)
    monkeypatch.setattr(cudnn.RNNDescriptor, "set_v8", lambda *a: types.add(a[6]) or set_v8(*a))
    dtype = torch.float32 if autocasts else torch.bfloat16
    ours, theirs = pair(dtype=dtype, algorithm=algorithm, bias=autocasts)
    x, results = torch.randn(5, 3, 4).to(dtype), []
    lengths = [2, 5, 4]
    cg.clear_caches()
    for module, data in ((ours, x.cuda()), (theirs, x.double())):
        packed = torch.nn.utils.rnn.pack_padded_sequence(data, lengths, enforce_sorted=False)
        with torch.autocast("cuda", torch.bfloat16, enabled=autocasts):
            outputs = flat(module(packed))
        sum(each.sum() for each in outputs).backward()
        results.append([*outputs, *(each.grad for each in module.parameters())])
    assert (results[0][0].dtype, types) == (torch.bfloat16, {cudnn.DataType.FLOAT})
    assert_same(*results, 0.05)


@pytest.mark.xdist_group("large")
def test_a_reserve_of_more_than_two_to_the_31_elements():
    ours = ct.LSTM(8, 1024, algorithm="standard").cuda()
    theirs, x = copy.deepcopy(ours).double().cpu(), randn(520, 1024, 8, dtype=torch.float32)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        loss = ours(x)[0][:, -1].sum()
        loss.backward(retain_graph=True)
        loss.backward()
    (2 * theirs(x[:, -1].double().cpu())[0].sum()).backward()
    assert_same(*([each.grad for each in m.parameters()] for m in (ours, theirs)), 1e-2)
    del loss
    torch.cuda.empty_cache()


@pytest.mark.xdist_group("large")
@pytest.mark.parametrize("algorithm", ["persist_static", "persist_static_small_h"])
def test_a_persistent_algorithm_runs_chunks_from_two_to_the_31_gates(algorithm):
    ours = ct.LSTM(8, 128, 2, bidirectional=True, algorithm=algorithm).to("cuda", torch.half)
    x = randn(2048, 1024, 8, dtype=torch.half).requires_grad_()
    rows = x[:, [0, -1]].detach().double().cpu().requires_grad_()
    y = ours(x)[0]
    assert y.grad_fn.trace.route == f"{algorithm}, in chunks"
    y, expected = y[:, [0, -1]], copy.deepcopy(ours).double().cpu()(rows)[0]
    (y.sum() + expected.sum()).backward()
    assert_same([y, x.grad[:, [0, -1]]], [expected, rows.grad], 0.01)
    torch.cuda.empty_cache()


def test_a_relu_layer_gets_a_fast_algorithm():
    y, _ = ct.RNN(128, 128, 2, nonlinearity="relu").to("cuda", torch.half)(
        randn(500, 32, 128).half()
    )
    assert y.grad_fn.trace.route.startswith("persist")


def test_y_is_contiguous_wherever_pytorchs_is():
    ours, theirs = pair()
    x = randn(3, 5, 4).transpose(0, 1)
    assert_same([ours(x)[0].view(-1, 6)], [theirs(x.cpu())[0].view(-1, 6)])


@pytest.mark.parametrize("change", ["inference mode", "tied", "emptied", "deleted"])
def test_flattening_as_pytorch_does(change):
    ours, theirs = pair()
    x = torch.randn(5, 3, 4, dtype=torch.double)
    for module, data in ((ours, x.cuda()), (theirs, x)):
        weight = module.weight_hh_l0
        values = weight.data = weight.data.clone()  # no longer in the block
        if change == "tied":
            module.weight_hh_l1.data = values
        elif change == "emptied":
            weight.data = values[:0]
        elif change == "deleted":
            del module._parameters["weight_hh_l0"]
        with torch.inference_mode(change == "inference mode"):
            module.flatten_parameters()
        if change == "emptied":
            weight.data = values
        elif change == "deleted":
            module.weight_hh_l0 = 2 * weight
        weight.data *= 0.5
        module(data)[0].sum().backward()
    assert_same(*([each.grad for each in m.parameters()] for m in (ours, theirs)))


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda m: m(randn(5, 3, 9)), ValueError),
        (lambda m: m(randn(5, 3, 4), randn(1, 3, 6)), ValueError),
        (lambda m: m(randn(5, 3, 4), randn(2, 3, 6).cpu()), TypeError),
        (lambda m: ct.conv(randn(1, 2, 5), randn(1, 3, 1)), ValueError),
    ],
)
def test_errors_are_also_of_pytorchs_type(call, kind):
    with pytest.raises(kind) as caught:
        call(pair("GRU")[0])
    assert isinstance(caught.value, RuntimeError)


@pytest.mark.parametrize("share", [0.5, 1.5])  # too much for the reserve, and for y
def test_lack_of_memory_is_also_of_pytorchs_type(share):
    lstm = ct.LSTM(1, 512, algorithm="standard").cuda()
    torch.cuda.empty_cache()
    limit = torch.cuda.memory_reserved() + 2**30
    room = limit - torch.cuda.memory_allocated()
    x = randn(256, int(share * room / (256 * 512 * 4)), 1, dtype=torch.float32)
    total = torch.cuda.get_device_properties(x.device).total_memory
    torch.cuda.set_per_process_memory_fraction(limit / total)
    try:
        with pytest.raises(torch.cuda.OutOfMemoryError, match="CUDA out of memory") as caught:
            lstm(x)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert isinstance(caught.value, cg.OutOfMemoryError)
    assert lstm(x[:2])[0].isfinite().all()
